"""A lab's folder: its recordings, and the tables that keep every decision about them."""

import lazy_loader

# The door of the package above hands these out, and they may not have been imported yet.
__getattr__, _, _ = lazy_loader.attach(__name__, ["corrections"])
