"""Adapt a skeleton action recogniser to a new person without labelling their data."""

import os

import lazy_loader

# OpenMP's threads otherwise spin while they wait, and beside any busy program training takes several times as long.
# It is read once, when torch loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# The names in __init__.pyi are imported when first used, so that commands that need no torch never wait for it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
