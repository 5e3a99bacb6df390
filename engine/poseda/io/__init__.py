"""Files in and out. Nothing outside this package knows a format of motion or labels."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
