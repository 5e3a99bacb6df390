# This package's door: all that the window may take from it. Each name is imported when it is first used.

from . import experiment as experiment, store as store
from .cost import estimate_run as estimate_run, estimate_study as estimate_study
from .experiment import retrain as retrain, update as update
from .plan import Plan as Plan
from .run import (
    ADAPTED as ADAPTED,
    CORRECTED as CORRECTED,
    MEASURES as MEASURES,
    REFIT as REFIT,
    SOURCE_ONLY as SOURCE_ONLY,
    Measure as Measure,
    Role as Role,
    Run as Run,
    Scores as Scores,
    Summary as Summary,
)
from .study import design as design
from .study.design import (
    STUDY_FILE as STUDY_FILE,
    Cell as Cell,
    Study as Study,
    design_study as design_study,
    read_study as read_study,
    run_folder as run_folder,
    runs_folder as runs_folder,
    typed_grid as typed_grid,
    up_to_date as up_to_date,
)
from .study.ready import READY_STUDIES as READY_STUDIES
from .study.results import (
    MEASURES_BY_NAME as MEASURES_BY_NAME,
    WINDOW_MEASURE as WINDOW_MEASURE,
    LabelCurve as LabelCurve,
    Results as Results,
    label_curve as label_curve,
)
from .study.runner import default_workers as default_workers, run_study as run_study
from .timelines import (
    Predictor as Predictor,
    find_in as find_in,
    known_people as known_people,
    outdated_people as outdated_people,
    to_review as to_review,
)
