# This package's door: all that the window may take from it. Each name is imported when it is first used.

from .windows import tile as tile
