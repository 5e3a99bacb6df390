"""Everything that the views show: data, run, selection and playhead."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication

from poseda.catalog import load_plugin
from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.core.timeline import Interval, Prediction
from poseda.errors import DataError
from poseda.figures.by_class import Side
from poseda.io.lab.book import LabelBook
from poseda.io.lab.catalogue import Catalogue
from poseda.runs import store
from poseda.runs.run import Role, Run
from poseda.runs.summary import SOURCE_ONLY
from poseda_gui import theme
from poseda_gui.action_styles import ActionStyles
from poseda_gui.clock import Clock
from poseda_gui.heavy_imports import import_engine
from poseda_gui.jobs import Job, Jobs
from poseda_gui.matching import match_recordings
from poseda_gui.opening.loading import load_book
from poseda_gui.playhead import Nearest
from poseda_gui.predictions import Predictions
from poseda_gui.preferences import Preferences
from poseda_gui.scatters import Scatter, scatter_run


@dataclass(frozen=True)
class Filter:
    """The actions and people that the views pick out. An empty set hides nothing."""

    actions: frozenset[str] = frozenset()
    people: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.actions or self.people)

    def shows_action(self, action: str) -> bool:
        return not self.actions or action in self.actions

    def shows_person(self, person: str) -> bool:
        return not self.people or person in self.people


def _after_click(chosen: frozenset[str], clicked: frozenset[str]) -> frozenset[str]:
    """A click chooses only these, and a second one lets them go. With Ctrl or Shift, it adds or removes them."""
    if QGuiApplication.keyboardModifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier):
        return chosen ^ clicked
    return frozenset() if chosen == clicked else clicked


class Session(QObject):
    dataset_changed = Signal()
    data_failed = Signal(str, str)  # location, cause
    labels_changed = Signal()
    actions_changed = Signal()  # their names, colours or keys
    run_changed = Signal()  # another run, or another of its results
    pair_changed = Signal()  # `before` or `after`
    filter_changed = Signal()
    run_opened = Signal()
    runs_changed = Signal()
    recording_changed = Signal()
    timelines_changed = Signal()
    selection_changed = Signal()
    scatters_changed = Signal()
    settings_loaded = Signal(object)  # the Summary of a run whose settings the form should show
    plugins_changed = Signal()
    theme_changed = Signal()
    notice = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.preferences, self.jobs, self.clock = Preferences(), Jobs(self), Clock(self)
        self.styles = ActionStyles(self.preferences)
        self.predictions = Predictions(self.jobs)
        self.run_changed.connect(self.pair_changed)
        self.predictions.changed.connect(self.timelines_changed)
        self.predictions.notice.connect(self.notice)
        self.book: LabelBook | None = None
        # With the current answers: an edit replaces it, and the recordings that were edited.
        self.lab: Lab | None = None
        self.run: Run | None = None
        self.filter = Filter()
        self._compared_with: Side | None = None
        self.recording: Recording | None = None
        # Whether a run that finishes must leave the recording on screen.
        self.keeps_recording = False
        # The form's current settings, which studies start from.
        self.settings: dict[str, Any] = {}
        self.scatters: dict[str, Scatter] = {}  # by result
        self.projection = "PCA"
        self.selection, self.selection_title = np.zeros(0, int), ""
        self.focus: int | None = None
        self._run_recordings: list[Recording | None] = []
        self._rows_in_time: Nearest | None = None
        self._scatter_cache: dict[str, dict[str, Scatter]] = {}

    @property
    def result(self) -> str:
        """The name of the open run's result that is shown."""
        return self.predictions.result

    @property
    def after(self) -> Side | None:
        """The result that every view shows."""
        return Side(self.run, self.result) if self.run else None

    @property
    def before(self) -> Side | None:
        """The result that every view compares it with: the source-only model's, unless the user chose another."""
        if self.run is None:
            return None
        return self._compared_with or Side(self.run, SOURCE_ONLY)

    @property
    def before_name(self) -> str:
        if (before := self.before) is None:
            return SOURCE_ONLY
        return before.result if before.run is self.run else f"{before.run.folder.name}: {before.result}"

    def compare_with(self, side: Side) -> None:
        self._compared_with = side
        self.pair_changed.emit()
        self.timelines_changed.emit()

    def timeline_before(self, recording: Recording) -> Prediction | None:
        """The timeline of `before`. Only the open run's source-only model is applied to recordings that it lacks."""
        if (before := self.before) is None:
            return None
        if before == (self.run, SOURCE_ONLY):
            return self.predictions.baseline(recording)
        for index in before.run.targets:
            if before.run.recordings[index].digest == recording.digest:
                return before.run.timeline(index, before.result).renamed(self.styles.catalogue.renames)
        return None

    def set_filter(self, wanted: Filter) -> None:
        if wanted != self.filter:
            self.filter = wanted
            self.filter_changed.emit()

    def filter_action(self, action: str) -> None:
        """Follow a click on an action's name."""
        self.set_filter(replace(self.filter, actions=_after_click(self.filter.actions, frozenset([action]))))

    def filter_person(self, *people: str) -> None:
        """Follow a click on a person's name, or on a name for several."""
        self.set_filter(replace(self.filter, people=_after_click(self.filter.people, frozenset(people))))

    def shade(self, action: str | None) -> str:
        """The action's colour, washed out if the filter hides it."""
        colour = self.styles.colour(action)
        return colour if self.filter.shows_action(self.styles.name(action or "")) else theme.washed_out(colour)

    @property
    def bouts(self) -> tuple[Interval, ...]:
        """The open recording's labels."""
        return self.recording.standing_labels.bouts if self.recording else ()

    @property
    def timeline(self) -> Prediction | None:
        """The open recording's."""
        return self.predictions.shown(self.recording) if self.recording else None

    def timelines(self) -> list[tuple[Recording, Prediction]]:
        """Of the run's own target where that is open, or of all that it was applied to. Answers and renames stand."""
        recordings = self.lab.recordings if self.lab else ()
        covered = [recording for recording in recordings if recording.name in self.predictions.covered]
        return [(recording, timeline) for recording in covered if (timeline := self.predictions.shown(recording))]

    def apply_run(self) -> None:
        """To all of the open data, in the background."""
        if self.predictions.unusable:
            self.jobs.failed.emit(self.predictions.unusable)
        elif self.run:
            self.predictions.cover_all()
            self.timelines_changed.emit()

    def load_plugin(self, file: str) -> None:
        def work(job: Job) -> None:
            import_engine()
            load_plugin(file)

        def done(_: None) -> None:
            self.predictions.start_again()
            self.plugins_changed.emit()
            self.notice.emit(f"Loaded {Path(file).name}. Its backbones and methods are in the side bar.")

        self.jobs.start("plug-in", work, done, status="Loading the plug-in…")

    def show_result(self, result: str) -> None:
        self.predictions.result = result
        self.predictions.refresh()
        for signal in (self.run_changed, self.scatters_changed, self.selection_changed, self.timelines_changed):
            signal.emit()

    def open_data(self, location: str) -> None:
        self.jobs.start(
            "data",
            partial(load_book, location, self.run),
            self.show_dataset,
            lambda cause: self.data_failed.emit(location, cause),
            "Reading…",
        )

    def show_dataset(self, book: LabelBook) -> None:
        self.book, self.lab, self.recording = book, book.lab, None
        self.set_filter(Filter())
        self.preferences.remember("recent_data", book.lab.location)
        self._match_recordings()
        self.predictions.open_name = ""
        self.predictions.reset(self.run, book, self._run_recordings)
        self._list_actions()
        self.dataset_changed.emit()
        self.actions_changed.emit()
        self.show_recording(book.lab.recordings[0])
        self.timelines_changed.emit()

    def take_labels(self) -> None:
        """Follow the book after an edit. Playback and the selection stay as they are."""
        assert self.book is not None and self.recording is not None
        edited, self.lab = self.lab is not self.book.lab, self.book.lab
        if (recording := self.book.recording(self.recording.name)) is not self.recording:
            self.recording = recording
        self._match_recordings()
        self.predictions.follow_labels()
        if relisted := self._list_actions():
            self.actions_changed.emit()
        if edited:
            self.labels_changed.emit()
        if self.run and (edited or relisted):
            self.timelines_changed.emit()

    def _list_actions(self) -> bool:
        """Says whether they changed."""
        before = self.styles.catalogue, self.styles.actions
        seen = list(self.run.summary.classes) if self.run else []
        if self.lab:
            seen += {bout.action for item in self.lab.recordings for bout in (*item.answers.bouts, *item.checks)}
            seen += self.lab.actions
        self.styles.update(self.book.catalogue if self.book else Catalogue({}), seen)
        return (self.styles.catalogue, self.styles.actions) != before

    def open_run(self, folder: Path, announce: bool = True, on_open_data: bool = False) -> None:
        """With its own data, unless it is to be applied to the data that is open."""
        current = self.lab

        def work(job: Job) -> tuple[Run, LabelBook | str | None]:
            run = store.read_run(folder.resolve())
            if all(match_recordings(run, current)):
                return run, None
            if current and on_open_data:
                return run, load_book(current.location, run, job)
            try:
                return run, load_book(run.summary.data_location, run, job)
            except DataError as error:
                return run, f"{error} Open the run's data from its new place to play it."

        def done(result: tuple[Run, LabelBook | str | None]) -> None:
            run, data = result
            if isinstance(data, LabelBook):
                self.show_dataset(data)
            if isinstance(data, LabelBook) and not on_open_data:
                self.settings_loaded.emit(run.summary)
            if announce:
                self.run_opened.emit()
            self.show_run(run)
            if on_open_data:
                self.apply_run()
            if isinstance(data, str):
                self.notice.emit(data)

        self.jobs.start("run", work, done, status="Opening the run…")

    def show_run(self, run: Run | None) -> None:
        self.run, self.scatters, self._scatter_cache = run, {}, {}
        self._compared_with = None
        self.set_filter(Filter())
        self.selection, self.selection_title, self.focus = np.zeros(0, int), "", None
        self._match_recordings()
        self.predictions.reset(run, self.book, self._run_recordings)
        self._list_actions()
        self.run_changed.emit()
        self.actions_changed.emit()
        self.selection_changed.emit()
        self.timelines_changed.emit()
        self.project("PCA")
        if run is None or self.keeps_recording:
            return
        scored = map(self.recording_at, np.unique(run.windows.recording[run.windows.role == Role.SCORED]))
        if first := min(filter(None, scored), key=lambda recording: recording.name, default=None):
            self.show_recording(first)

    def _match_recordings(self) -> None:
        self._run_recordings = match_recordings(self.run, self.lab) if self.run else []
        self._rows_in_time = None

    def recording_at(self, index: int) -> Recording | None:
        """The loaded recording that the run knows by this index."""
        return self._run_recordings[index]

    @property
    def recording_index(self) -> int | None:
        if self.recording is None or self.recording not in self._run_recordings:
            return None
        return self._run_recordings.index(self.recording)

    def show_recording(self, recording: Recording, loop: tuple[float, float] | None = None) -> None:
        changed, self.recording = recording is not self.recording, recording
        if changed:
            self._rows_in_time = None
        self.clock.load(recording.seconds, loop)
        if changed:
            self.predictions.show_recording(recording.name)
            self.recording_changed.emit()

    def row_at_playhead(self) -> int | None:
        """The run's window that is playing."""
        if self.run is None or (index := self.recording_index) is None:
            return None
        if self.clock.loop and self.focus is not None and self.run.windows.recording[self.focus] == index:
            return self.focus
        if self._rows_in_time is None:
            table, rows = self.run.windows, np.flatnonzero(self.run.windows.recording == index)
            self._rows_in_time = Nearest((table.start[rows] + table.end[rows]) / 2, rows)
        return self._rows_in_time.at(self.clock.seconds)

    def select(self, rows: np.ndarray, title: str) -> None:
        """Select windows, and play the first."""
        self.selection, self.selection_title, self.focus = rows, title, None
        self.selection_changed.emit()
        if len(rows):
            self.play_window(int(rows[0]))

    def play_window(self, row: int) -> None:
        assert self.run is not None
        table, self.focus = self.run.windows, row
        if recording := self.recording_at(table.recording[row]):
            self.show_recording(recording, (float(table.start[row]), float(table.end[row])))
            self.clock.set_playing(True)
        else:
            self.notice.emit(f"Open {self.run.summary.data_title} to play this run's windows.")

    def step_selection(self, direction: int) -> None:
        if len(self.selection):
            places = np.flatnonzero(self.selection == self.focus)
            self.play_window(int(self.selection[(places[0] + direction) % len(self.selection) if len(places) else 0]))

    def project(self, kind: str) -> None:
        """Place each result's embeddings by "PCA" or "t-SNE". Asking for one cancels the other."""
        self.jobs.cancel("projection")
        self.projection, run = kind, self.run

        def done(scatters: dict[str, Scatter]) -> None:
            self.scatters = self._scatter_cache[kind] = scatters
            self.scatters_changed.emit()

        def failed(cause: str) -> None:
            self.jobs.failed.emit(cause)
            if kind != "PCA":
                self.project("PCA")

        if run is None or kind in self._scatter_cache:
            done(self._scatter_cache.get(kind, {}))
        else:
            self.jobs.start("projection", lambda job: scatter_run(run, kind, job), done, failed, f"{kind}…")
            self.scatters_changed.emit()
