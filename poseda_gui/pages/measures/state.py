"""The measures of the open data, kept in step with its timelines in the background."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from poseda.analysis import (
    BANDS,
    Budget,
    MeasuredRecording,
    Measurements,
    Moment,
    labelled_timeline,
    measure_recording,
    points_by_measure,
)
from poseda.core import Recording, Timeline, overlaid
from poseda.report import Cell, Grid, counts_grid, describe_model
from poseda_gui.pages.measures.pairing import paired_grid
from poseda_gui.state.jobs import Job
from poseda_gui.state.session import Session

SOURCES = MODEL, BEFORE_AND_AFTER, LABELS = ("From the model", "Before and after", "From labels alone")
_JOB = "measures"


class _Found(NamedTuple):
    measurements: Measurements
    budget: Budget
    before: Measurements | None = None


_NOTHING = _Found(Measurements(()), Budget((), 0.0, 0.0, predicted=False))


class Measuring(QObject):
    """Of the people that the window's filter shows.

    Attributes:
        source: One of the SOURCES, which holds while a run is open.
        before: The same recordings along the timelines of the result that is compared with, if that is asked for.
    """

    changed = Signal()
    action_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.session = session
        self.source = MODEL
        self.bands: tuple[float, ...] = BANDS
        self.action = ""
        self.measurements, self.budget, self.before = _NOTHING
        # An edit leaves the other recordings' measures as they are.
        self._measured: dict[Recording, list[MeasuredRecording]] = {}
        session.dataset_changed.connect(self._forget)

    @property
    def uses_model(self) -> bool:
        return self.session.run is not None and self.source != LABELS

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
        shown = {
            recording: timeline for recording, timeline in timelines if session.filter.shows_person(recording.subject)
        }
        compares = self.uses_model and self.source == BEFORE_AND_AFTER
        session.predictions.prepare_before(list(shown) if compares else [])
        earlier = {recording: timeline for recording in shown if (timeline := session.predictions.before(recording))}
        if compares:
            shown = {recording: shown[recording] for recording in earlier}
        measure = partial(_measure, self._measured, self.bands, model)

        def work(job: Job) -> _Found:
            after = measure(shown, job)
            if not compares:
                return _Found(after, after.budget())
            # The user's labels stand in both, so that only the models differ.
            before = {take: Timeline(overlaid(earlier[take].bouts, take.training_answers)) for take in earlier}
            return _Found(after, after.budget(), measure(before, job))

        session.jobs.start(_JOB, work, self._keep, in_turn=True)

    def _keep(self, found: _Found) -> None:
        self.measurements, self.budget, self.before = found
        latest: dict[Recording, list[MeasuredRecording]] = {}
        for item in (*found.measurements.measured, *(found.before.measured if found.before else ())):
            latest.setdefault(item.recording, []).append(item)
        unedited = set(self.session.lab.recordings if self.session.lab else ())
        self._measured = {take: items for take, items in self._measured.items() if take in unedited} | latest
        self.changed.emit()

    def _forget(self) -> None:
        self.session.jobs.cancel(_JOB)
        self._measured = {}
        self._keep(_NOTHING)

    @property
    def sides(self) -> dict[str, Measurements]:
        """What the views show: the measurements under no name, or two under "before" and "after"."""
        return {"before": self.before, "after": self.measurements} if self.before else {"": self.measurements}

    def grid(self, grid_of: Callable[[Measurements], Grid]) -> Grid:
        """With each number as "before → after" if two results are compared."""
        grids = [grid_of(measurements) for measurements in self.sides.values()]
        return paired_grid(*grids) if self.before else grids[0]

    def counts(self) -> str:
        """The action's time, bouts and repetitions, in one line."""

        def named_counts(measurements: Measurements) -> Grid:
            header, (counts,) = counts_grid(points_by_measure(measurements, self.action))
            return Grid(["action", *header], [[Cell(self.action), *counts]])

        header, (counts,) = self.grid(named_counts)
        return "  ·  ".join(f"{title}: {cell.text}" for title, cell in zip(header[1:], counts[1:], strict=True))

    def play(self, moment: Moment) -> None:
        """Over and over, until the playhead is moved."""
        if self.session.book:
            self.session.show_recording(self.session.book.recording(moment.file), (moment.start, moment.end))
            self.session.clock.set_playing(True)

    def caption(self) -> str:
        title = self.session.lab.title if self.session.lab else ""
        caption = f"Recordings: {title}. Actions are from {self.measurements.model or 'labels alone'}."
        return f"{caption} Before is {self.session.before_name}." if self.before else caption


def _measure(
    known: Mapping[Recording, Sequence[MeasuredRecording]],
    bands: tuple[float, ...],
    model: str,
    timelines: Mapping[Recording, Timeline | None],
    job: Job,
) -> Measurements:
    """A recording without a timeline is measured along its labels."""
    measured = []
    for place, (recording, predicted) in enumerate(timelines.items(), 1):
        timeline = labelled_timeline(recording) if predicted is None else predicted
        item = next((item for item in known.get(recording, ()) if item.timeline.bouts == timeline.bouts), None)
        if item is None:
            job.status = f"Measuring recording {place} of {len(timelines)}…"
            job.check()
            item = measure_recording(recording, timeline, bands)
        measured.append(item)
    return Measurements(tuple(measured), bands, model)
