"""From captured points to motion that a model can take: repaired, upright and on its skeleton."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
