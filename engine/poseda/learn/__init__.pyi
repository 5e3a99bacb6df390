# This package's door: all that the window may take from it. Each name is imported when it is first used.

from . import explain as explain, inference as inference
from .checkpoint import read_model as read_model
from .curves import Point as Point
from .events import Monitor as Monitor, Progress as Progress
from .recogniser import Recogniser as Recogniser
