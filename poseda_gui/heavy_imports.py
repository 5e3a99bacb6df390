"""The part of the engine that needs torch, which takes seconds to import."""

import threading
from importlib import import_module

_ONE_AT_A_TIME = threading.Lock()


def import_engine() -> None:
    """Jobs call this first: two threads that import torch at once can each see half of it."""
    with _ONE_AT_A_TIME:
        for name in ("poseda.runs.experiment", "torch._dynamo"):
            import_module(name)
