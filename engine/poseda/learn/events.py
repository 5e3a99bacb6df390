"""How training talks to whoever started it."""

from typing import TYPE_CHECKING, NamedTuple

from poseda.learn.curves import Point

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser


class Progress(NamedTuple):
    stage: str
    done: int
    total: int


class Monitor:
    """Called on the training thread. Any method may block, to pause, or raise Cancelled."""

    def progress(self, progress: Progress) -> None:
        """After every step, and between the parts of slower work."""

    def point(self, point: Point) -> None:
        """A new value of a curve."""

    def watch(self, model: "Recogniser") -> dict[str, float]:
        """Values for curves of the monitor's own. They are drawn, and never steer training."""
        return {}

    def should_stop(self) -> bool:
        """True ends training, and keeps the model as it is."""
        return False
