"""The parts of the engine that take seconds to import."""

import threading
from importlib import import_module

_ONE_AT_A_TIME = threading.Lock()


def import_engine() -> None:
    """Jobs call this first: two threads that import torch at once can each see half of it."""
    with _ONE_AT_A_TIME:
        for name in ("poseda.runs.experiment", "torch._dynamo"):
            import_module(name)


def import_tsne() -> None:
    """It shares SciPy with the engine, and so waits its turn too."""
    with _ONE_AT_A_TIME:
        import_module("openTSNE")
