"""Grids of runs, and the tables that they fill."""

import lazy_loader

# The door of the package above hands these out, and they may not have been imported yet.
__getattr__, _, _ = lazy_loader.attach(__name__, ["design"])
