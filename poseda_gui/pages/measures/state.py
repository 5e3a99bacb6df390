"""The measures of the open data, kept in step with its timelines in the background."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QObject, Signal

from poseda.analysis import BANDS, Budget, MeasuredRecording, Measurements, Moment, labelled_timeline, measure_recording
from poseda.core import Recording, Timeline
from poseda.report import describe_model
from poseda_gui.jobs import Job
from poseda_gui.session import Session

_JOB = "measures"


class Measuring(QObject):
    """Of the people that the window's filter shows."""

    changed = Signal()
    action_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.labels_alone = False
        self.bands: tuple[float, ...] = BANDS
        self.action = ""
        self.measurements = Measurements(())
        self.budget = Budget((), 0.0, 0.0, predicted=False)
        # By name. An edit leaves the other recordings' measures as they are.
        self._measured: dict[str, MeasuredRecording] = {}
        session.dataset_changed.connect(self._forget)

    @property
    def uses_model(self) -> bool:
        return self.session.run is not None and not self.labels_alone

    @property
    def is_busy(self) -> bool:
        return self.session.jobs.is_running(_JOB)

    def set_bands(self, bands: tuple[float, ...]) -> None:
        if bands != self.bands:
            self.bands = bands
            self._measured = {}
            self.refresh()

    def set_action(self, action: str) -> None:
        self.action = action
        self.action_changed.emit()

    def refresh(self) -> None:
        session = self.session
        timelines: Sequence[tuple[Recording, Timeline | None]]
        model = ""
        if session.whole_run and self.uses_model:
            timelines = session.timelines()
            model = describe_model(session.whole_run.summary, session.predictions.result)
        else:
            timelines = [(recording, None) for recording in (session.lab.recordings if session.lab else ())]
        shown = [pair for pair in timelines if session.filter.shows_person(pair[0].subject)]
        work = partial(_measure, shown, dict(self._measured), self.bands, model)
        session.jobs.start(_JOB, work, self._keep, in_turn=True)

    def _keep(self, found: tuple[Measurements, Budget]) -> None:
        self.measurements, self.budget = found
        self._measured |= {item.recording.name: item for item in self.measurements.measured}
        self.changed.emit()

    def _forget(self) -> None:
        self.session.jobs.cancel(_JOB)
        self._measured = {}
        self._keep((Measurements(()), Budget((), 0.0, 0.0, predicted=False)))

    def play(self, moment: Moment) -> None:
        """Over and over, until the playhead is moved."""
        if self.session.book:
            self.session.show_recording(self.session.book.recording(moment.file), (moment.start, moment.end))
            self.session.clock.set_playing(True)

    def caption(self) -> str:
        title = self.session.lab.title if self.session.lab else ""
        return f"Recordings: {title}. Actions are from {self.measurements.model or 'labels alone'}."


def _measure(
    timelines: Sequence[tuple[Recording, Timeline | None]],
    earlier: Mapping[str, MeasuredRecording],
    bands: tuple[float, ...],
    model: str,
    job: Job,
) -> tuple[Measurements, Budget]:
    """A recording without a timeline is measured along its labels."""
    measured = []
    for place, (recording, predicted) in enumerate(timelines, 1):
        timeline = labelled_timeline(recording) if predicted is None else predicted
        item = earlier.get(recording.name)
        if item is None or item.recording is not recording or item.timeline.bouts != timeline.bouts:
            job.status = f"Measuring recording {place} of {len(timelines)}…"
            job.check()
            item = measure_recording(recording, timeline, bands)
        measured.append(item)
    measurements = Measurements(tuple(measured), bands, model)
    return measurements, measurements.budget()
