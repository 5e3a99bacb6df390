# This package's door: all that the window may take from it. Each name is imported when it is first used.

from .bouts import (
    budget_plot as budget_plot,
    ethogram_plot as ethogram_plot,
    stacked as stacked,
    time_ticks as time_ticks,
)
from .by_class import (
    TIME_SHARE as TIME_SHARE,
    TIMELINE_RECALL as TIMELINE_RECALL,
    WINDOW_PRECISION as WINDOW_PRECISION,
    WINDOW_RECALL as WINDOW_RECALL,
    Pair as Pair,
    Side as Side,
    compare as compare,
    measures_for as measures_for,
    unlike as unlike,
)
from .captions import caption_of as caption_of
from .classes import comparison_plot as comparison_plot, confusion_plot as confusion_plot
from .curves import (
    ACCURACY as ACCURACY,
    BAND as BAND,
    BAND_OPACITY as BAND_OPACITY,
    DASHED as DASHED,
    RING as RING,
    SOLID as SOLID,
    Chart as Chart,
    Line as Line,
    chart_of as chart_of,
    curves_plot as curves_plot,
)
from .embedding import embedding_plot as embedding_plot
from .gap import action_gap_plot as action_gap_plot, manner_plot as manner_plot, people_gap_plot as people_gap_plot
from .labels import add_legend as add_legend, wrapped as wrapped
from .measures import (
    MEAN_OFFSET as MEAN_OFFSET,
    budget_intervals_plot as budget_intervals_plot,
    in_words as in_words,
    people_plot as people_plot,
    person_offsets as person_offsets,
    repetitions_plot as repetitions_plot,
    unit_sign as unit_sign,
)
from .page import (
    FORMATS as FORMATS,
    UNITS as UNITS,
    USUAL_WIDTH_CM as USUAL_WIDTH_CM,
    Page as Page,
    Plot as Plot,
    inline_svg as inline_svg,
    save_figure as save_figure,
)
from .pose import pose_plot as pose_plot
