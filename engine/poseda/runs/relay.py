"""What a run tells its monitor: the steps of all its fits on one count, and the target's accuracy to watch."""

import numpy as np

from poseda.analysis import metrics
from poseda.learn import inference
from poseda.learn.batches import FrameStore
from poseda.learn.curves import TARGET_WATCHED, Point
from poseda.learn.events import Monitor, Progress
from poseda.learn.recogniser import Recogniser
from poseda.learn.sources import labels_of
from poseda.prepare.windows import Windows, at_centres, tile
from poseda.runs.plan import Plan

_WATCHED_WINDOWS, _WATCHED_TICKS = 400, 4000


class Relay(Monitor):
    def __init__(self, plan: Plan, monitor: Monitor, total: int) -> None:
        self.plan, self.monitor, self.total = plan, monitor, total
        self.points: list[Point] = []
        # Steps of the stages that have ended, and what stages are called for now.
        self.before, self.prefix = 0, ""
        self.stopped = False
        self._latest = Progress("", 0, 0)
        self._watched: tuple[FrameStore, Windows, np.ndarray] | None = None

    def begin(self, before: int, prefix: str = "") -> None:
        self.before, self.prefix, self._latest = before, prefix, Progress("", 0, 0)

    def _enter(self, stage: str) -> None:
        if stage != self._latest.stage:
            self.before, self._latest = self.before + self._latest.total, Progress(stage, 0, 0)

    def progress(self, progress: Progress) -> None:
        self._enter(progress.stage)
        self._latest = progress
        self.monitor.progress(Progress(self.prefix + progress.stage, self.before + progress.done, self.total))

    def point(self, point: Point) -> None:
        self._enter(point.stage)
        self.replay(point._replace(stage=self.prefix + point.stage, step=self.before + point.step))

    def replay(self, point: Point) -> None:
        self.points.append(point)
        self.monitor.point(point)

    def should_stop(self) -> bool:
        self.stopped = self.stopped or self.monitor.should_stop()
        return self.stopped

    def watch(self, model: Recogniser) -> dict[str, float]:
        # A refit adapts on what is scored.
        if not self.plan.labelled or self.prefix:
            return {}
        store, windows, labels = self._watched = self._watched or self._sample(model)
        predicted = inference.log_probabilities(model, inference.features(model, windows, store.sample)).argmax(axis=1)
        score = metrics.balanced_accuracy(labels[labels >= 0], predicted[labels >= 0])
        return {} if score is None else {TARGET_WATCHED: score}

    def _sample(self, model: Recogniser) -> tuple[FrameStore, Windows, np.ndarray]:
        pairs = [pair for pair in zip(self.plan.targets, self.plan.splits, strict=True) if pair[1].scored.any()]
        recordings = [model.spec.body.adopt(recording) for recording, _ in pairs]
        windows = tile(recordings, model.spec.window)
        windows = windows[at_centres(windows, [split.scored for _, split in pairs])]
        windows = (
            windows[:_WATCHED_TICKS] if model.spec.window.per_frame else windows[windows.thinned(_WATCHED_WINDOWS)]
        )
        return FrameStore(model, recordings), windows, labels_of(windows, recordings, model.classes)
