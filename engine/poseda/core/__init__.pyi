# This package's door: all that the window may take from it. Each name is imported when it is first used.

from .frames import runs_of as runs_of
from .lab import Lab as Lab, StrayLabels as StrayLabels
from .palette import (
    NO_CLASS as NO_CLASS,
    OTHER_COLOUR as OTHER_COLOUR,
    class_colour as class_colour,
    free_colour as free_colour,
)
from .poses import Poses as Poses, Space as Space
from .presets import KNOWN_SKELETONS as KNOWN_SKELETONS
from .reading import (
    MAX_RATE as MAX_RATE,
    METRES_PER_UNIT as METRES_PER_UNIT,
    UP_AXES as UP_AXES,
    Reading as Reading,
    TypeSettings as TypeSettings,
)
from .recording import Recording as Recording, actions_of as actions_of
from .roles import LIMB_ROLES as LIMB_ROLES, ROLES as ROLES
from .spelling import clean as clean, listed as listed, name_key as name_key, natural_key as natural_key
from .text import counted as counted, duration as duration, timestamp as timestamp
from .timeline import (
    OTHER as OTHER,
    Interval as Interval,
    Origin as Origin,
    Prediction as Prediction,
    Share as Share,
    Timeline as Timeline,
    budget_of as budget_of,
    erased as erased,
    interval_at as interval_at,
    joined as joined,
    named as named,
    overlaid as overlaid,
    painted as painted,
    touching as touching,
    within as within,
)
