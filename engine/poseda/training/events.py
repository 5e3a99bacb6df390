"""How training talks to whoever started it."""

from typing import NamedTuple

from poseda.runs.run import Point


class Progress(NamedTuple):
    stage: str
    # Steps over all stages.
    done: int
    total: int


class Monitor:
    """Called on the training thread. Any method may block, to pause, or raise Cancelled."""

    def progress(self, progress: Progress) -> None:
        """After every step, and between the parts of slower work."""

    def point(self, point: Point) -> None:
        """A new value of a curve."""

    def should_stop(self) -> bool:
        """True ends training, and keeps the model as it is."""
        return False
