"""Networks, methods, fitting and decoding. Nothing here knows of protocols, scores or run folders."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
