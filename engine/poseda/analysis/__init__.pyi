# This package's door: all that the window may take from it. Each name is imported when it is first used.

from . import projection as projection
from .budgets import Budget as Budget, BudgetLine as BudgetLine
from .checks import verdicts as verdicts
from .comparisons import (
    Mean as Mean,
    Points as Points,
    difference_between as difference_between,
    mean_over_people as mean_over_people,
    points_by_measure as points_by_measure,
)
from .gap import (
    MannerGap as MannerGap,
    PeopleGap as PeopleGap,
    Performance as Performance,
    action_distances as action_distances,
    manner_gap as manner_gap,
    people_gap as people_gap,
)
from .measures import (
    BANDS as BANDS,
    OVERALL as OVERALL,
    MeasuredRecording as MeasuredRecording,
    Measurements as Measurements,
    Moment as Moment,
    Value as Value,
    checked_bands as checked_bands,
    labelled_timeline as labelled_timeline,
    measure_recording as measure_recording,
)
from .metrics import class_scores as class_scores, confusion_matrix as confusion_matrix
from .motion_map import MotionMap as MotionMap, map_motion as map_motion
from .motion_traces import (
    HEIGHT_OF as HEIGHT_OF,
    SPEED as SPEED,
    SPEED_OF as SPEED_OF,
    TRUNK_ANGLE as TRUNK_ANGLE,
    WRIST_HEIGHT as WRIST_HEIGHT,
    Trace as Trace,
    trace_of as trace_of,
)
from .repetitions import (
    bout_angles as bout_angles,
    curves_of as curves_of,
    is_corrected as is_corrected,
    joined_with_next as joined_with_next,
    odd_one_out as odd_one_out,
    split_at as split_at,
)
from .review import Stretch as Stretch, draw_checks as draw_checks, suggest as suggest
from .scores import changed_share as changed_share
