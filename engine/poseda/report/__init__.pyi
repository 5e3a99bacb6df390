# This package's door: all that the window may take from it. Each name is imported when it is first used.

from . import measure_report as measure_report, run_report as run_report, study_report as study_report, tables as tables
from .export import export_run as export_run, save_model_as as save_model_as
from .measure_grids import (
    Cell as Cell,
    Grid as Grid,
    budget_grid as budget_grid,
    counts_grid as counts_grid,
    difference_cells as difference_cells,
    heading as heading,
    mean_cell as mean_cell,
    motion_grid as motion_grid,
    number_text as number_text,
    posture_grid as posture_grid,
    unit_of as unit_of,
)
from .measure_report import angle_caveats as angle_caveats, describe_model as describe_model
from .measure_tables import GROUPINGS as GROUPINGS, measure_rows as measure_rows
from .study_report import gains_caption as gains_caption, write_report as write_report
from .study_tables import Table as Table, all_tables as all_tables, save_table as save_table
from .tables import write_table as write_table
