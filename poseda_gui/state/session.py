"""Everything that the views show: data, run, selection and playhead."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication

from poseda.catalog import load_plugin
from poseda.core import Interval, Lab, Prediction, Recording
from poseda.errors import DataError
from poseda.figures import Side
from poseda.io import Catalogue, LabelBook, OnlyVideos
from poseda.runs import SOURCE_ONLY, Role, Run, Summary, outdated_people, store
from poseda_gui import theme
from poseda_gui.state.action_styles import ActionStyles
from poseda_gui.state.clock import Clock
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.jobs import Job, Jobs
from poseda_gui.state.loading import load_book
from poseda_gui.state.matching import match_recordings, match_windows
from poseda_gui.state.playhead import Nearest
from poseda_gui.state.predictions import Predictions
from poseda_gui.state.preferences import Preferences
from poseda_gui.state.verdicts import NO_ACTION, Verdicts, verdicts_of

_TURN_SECONDS = 0.03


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


def is_adding() -> bool:
    """Whether a click is meant to add to what is chosen."""
    held = QGuiApplication.keyboardModifiers()
    return bool(held & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier))


def _after_click(chosen: frozenset[str], clicked: frozenset[str]) -> frozenset[str]:
    """A click chooses only these, and a second one lets them go. With Ctrl or Shift, it adds or removes them."""
    if is_adding():
        return chosen ^ clicked
    return frozenset() if chosen == clicked else clicked


class Session(QObject):
    dataset_changed = Signal()
    opening = Signal(str)  # what is being read in place of the open data; empty once that is over
    run_left = Signal(object)  # the folder of a run that was closed because other data was opened
    videos_found = Signal(object, object)  # a location, and its videos, of which none has poses yet
    data_failed = Signal(str, str)  # location, cause
    labels_changed = Signal()
    actions_changed = Signal()  # their names, colours or keys
    run_changed = Signal()  # another run, or another of its results
    pair_changed = Signal()  # `before`, `after` or `by_timeline`
    filter_changed = Signal()
    run_opened = Signal()
    runs_changed = Signal()
    recording_changed = Signal()
    timelines_changed = Signal()
    selection_changed = Signal()
    settings_loaded = Signal(object)  # the Summary of a run whose settings the form should show
    plugins_changed = Signal()
    theme_changed = Signal()
    notice = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.preferences = Preferences()
        self.jobs = Jobs(self)
        self.clock = Clock(self)
        self.styles = ActionStyles(self.preferences)
        self.predictions = Predictions(self.jobs)
        # Connected first, so that nothing draws one run's layout with another's rows.
        self.run_changed.connect(self.pair_changed)
        self.predictions.changed.connect(self.timelines_changed)
        self.predictions.notice.connect(self.notice)
        self.book: LabelBook | None = None
        # With the current answers: an edit replaces it, and the recordings that were edited.
        self.lab: Lab | None = None
        # The run as it is stored, and the part of it that the views show: one person's, or again all of it.
        self.whole_run: Run | None = None
        self.run: Run | None = None
        self._by_person: dict[tuple[Run, str], Run] = {}
        self._outdated: tuple[object, list[str]] = None, []
        self.filter = Filter()
        self.recording: Recording | None = None
        # Whether a run that finishes must leave the recording on screen.
        self.keeps_recording = False
        # The form's current settings, which studies start from.
        self.settings: dict[str, Any] = {}
        # Whether views judge a window by the timeline at its middle, or by what the model makes of it alone.
        self.by_timeline = True
        self._prefers_timeline = True
        # Rows of the run's table of windows, and the one of them that is playing.
        self.selection = np.zeros(0, int)
        self.selection_title = ""
        self.focus: int | None = None
        self._run_recordings: list[Recording | None] = []
        self._rows_in_time: Nearest | None = None
        self._verdicts: dict[tuple[Side, bool], Verdicts] = {}
        self._rows_before: np.ndarray | None = None

    @property
    def result(self) -> str:
        """The name of the open run's result that is shown. Someone who lacks the chosen one has the one before it."""
        return self.run.summary.latest(self.predictions.result) if self.run else ""

    @property
    def after(self) -> Side | None:
        """The result that every view shows."""
        return Side(self.run, self.result) if self.run else None

    @property
    def before(self) -> Side | None:
        """The result that every view compares it with: the source-only model's, unless the user chose another."""
        if self.run is None or self.predictions.compared_with is None:
            return None
        whole, result = self.predictions.compared_with
        run = self._part_of(whole, self.run.summary.target)
        return Side(run, run.summary.latest(result))

    def _part_of(self, run: Run, person: str) -> Run:
        """The person's part of a run, or all of it if they have none. It is the same object each time."""
        if person not in run.people:
            return run
        if (run, person) not in self._by_person:
            self._by_person[run, person] = run.of(person)
        return self._by_person[run, person]

    @property
    def before_name(self) -> str:
        if (before := self.before) is None:
            return SOURCE_ONLY
        return before.result if before.run is self.run else f"{before.run.folder.name}: {before.result}"

    def compare_with(self, side: Side) -> None:
        self.predictions.compared_with = side
        self.predictions.refresh()
        self._rows_before = None
        self.pair_changed.emit()
        self.timelines_changed.emit()

    def compare_with_run(self, folder: Path, result: str = "") -> None:
        """By default, with its last result that has scores."""

        def done(run: Run) -> None:
            self.compare_with(Side(run, result or run.summary.scored))

        def failed(cause: str) -> None:
            self.jobs.failed.emit(cause)
            self.pair_changed.emit()

        if self.whole_run and folder == self.whole_run.folder:
            self.jobs.cancel("other run")
            done(self.whole_run)
        else:
            self.jobs.start("other run", lambda job: store.read_run(folder), done, failed, "Reading the run…")

    @property
    def rows_before(self) -> np.ndarray:
        """For each window of `after`, the row of `before` that shows the same moment, or -1."""
        assert self.run is not None and self.before is not None
        if self._rows_before is None:
            self._rows_before = match_windows(self.run, self.before.run)
        return self._rows_before

    @property
    def judged(self) -> str:
        return "the timeline" if self.by_timeline else "single windows"

    def judge_by_timeline(self, by_timeline: bool) -> None:
        self.by_timeline = self._prefers_timeline = by_timeline
        self.pair_changed.emit()

    def verdicts(self, side: Side) -> Verdicts:
        if (side, self.by_timeline) not in self._verdicts:
            self._verdicts[side, self.by_timeline] = verdicts_of(side, self.by_timeline, self.styles.name)
        return self._verdicts[side, self.by_timeline]

    def shows_scores_of(self, action: str) -> bool:
        """Whether the filter lets through an action of the people whose result is shown."""
        people = self.run.people if self.run else ()
        return self.filter.shows_action(action) and any(map(self.filter.shows_person, people))

    def passes_filter(self, rows: np.ndarray) -> np.ndarray:
        """Which of these windows the filter shows. A window's action is its label or, lacking one, its prediction."""
        assert self.after is not None
        run = self.after.run
        verdicts = self.verdicts(self.after)
        actions = np.where(verdicts.true == NO_ACTION, verdicts.predicted, verdicts.true)[rows]
        shown_actions = np.array([self.filter.shows_action(action) for action in verdicts.actions])
        shown_recordings = np.array([self.filter.shows_person(recording.subject) for recording in run.recordings])
        return shown_actions[actions] & shown_recordings[run.windows.recording[rows]]

    @property
    def people_with_results(self) -> tuple[str, ...]:
        return self.whole_run.people if self.whole_run else ()

    def summary_of(self, person: str) -> Summary | None:
        """None for someone to whom the open run gives no result."""
        if self.whole_run is None or person not in self.whole_run.people:
            return None
        return self._part_of(self.whole_run, person).summary

    @property
    def outdated_people(self) -> list[str]:
        """Those whose latest labels the open run has not learned."""
        asked_of, people = self._outdated
        if asked_of != (self.whole_run, self.lab):
            people = outdated_people(self.whole_run, self.lab) if self.whole_run and self.lab else []
            self._outdated = (self.whole_run, self.lab), people
        return people

    def show_person(self, person: str) -> None:
        """Play their recordings, and show their result. If that is shown already, or they have none, pick them out."""
        if self.run and (person == self.run.summary.target or person not in self.people_with_results):
            self.filter_person(person)
        else:
            self.show_result_of(person)
        if self.lab and person in self.lab.subjects and not (self.recording and self.recording.subject == person):
            self.show_recording(self.lab.of(person)[0])

    def show_result_of(self, person: str) -> None:
        """No name stands for all of the run's people together."""
        if self.whole_run and (run := self._part_of(self.whole_run, person)) is not self.run:
            self.filter = replace(self.filter, people=frozenset())
            self._take_part(run)
            self._announce_run()

    def _take_part(self, run: Run | None) -> None:
        self.run = run
        self._rows_before = None
        self._verdicts = {}
        self.selection = np.zeros(0, int)
        self.selection_title = ""
        self.focus = None
        self.by_timeline = self._prefers_timeline
        if run and not run.summary.labelled:
            self.by_timeline = True
        elif run and run.summary.final.frame_accuracy is None:
            # The paper's protocol, and runs of format 1, score no timeline.
            self.by_timeline = False
        self._match_recordings()

    def _announce_run(self) -> None:
        for signal in (self.run_changed, self.filter_changed, self.selection_changed, self.timelines_changed):
            signal.emit()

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
        """Of the run's people where their data is open, or of all that it was applied to, with today's labels."""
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
        for signal in (self.run_changed, self.selection_changed, self.timelines_changed):
            signal.emit()

    def open_data(self, location: str) -> None:
        """The open run stays only if this is its data, or the data that it was applied to."""
        is_reloading = self.lab is not None and location == self.lab.location
        applied = self.whole_run if is_reloading else None

        def work(job: Job) -> LabelBook | OnlyVideos:
            try:
                return load_book(location, applied, job)
            except OnlyVideos as error:
                return error

        def done(book: LabelBook | OnlyVideos) -> None:
            if isinstance(book, OnlyVideos):
                self.videos_found.emit(Path(location).expanduser().absolute(), book.videos)
                return
            run = self.whole_run
            is_left = run is not None and not is_reloading and not any(match_recordings(run, book.lab))
            if is_left:
                self.show_run(None)
            self.show_dataset(book)
            if run and is_left:
                self.run_left.emit(run.folder)

        self._open("" if is_reloading else location, work, done, partial(self.data_failed.emit, location))

    def _open(
        self, location: str, work: Callable[[Job], Any], done: Callable[[Any], None], failed: Callable[[str], None]
    ) -> None:
        def ended(then: Callable[[Any], None], outcome: Any) -> None:
            then(outcome)
            if not self.jobs.is_running("opening"):
                self.opening.emit("")

        self.jobs.start("opening", work, partial(ended, done), partial(ended, failed), "Reading…")
        self.opening.emit(location)

    def cancel_opening(self) -> None:
        self.jobs.cancel("opening")
        self.opening.emit("")

    def show_dataset(self, book: LabelBook) -> None:
        self.book = book
        self.lab = book.lab
        self.recording = None
        self.set_filter(Filter())
        self.preferences.remember("recent_data", book.lab.location)
        self._match_recordings()
        self.predictions.open_name = ""
        self.predictions.reset(
            self.whole_run, book, match_recordings(self.whole_run, self.lab) if self.whole_run else []
        )
        self._list_actions()
        self.dataset_changed.emit()
        self.actions_changed.emit()
        self.show_recording(book.lab.recordings[0])
        self.timelines_changed.emit()

    def take_labels(self) -> None:
        """Follow the book after an edit. Playback and the selection stay as they are."""
        assert self.book is not None and self.recording is not None
        edited = self.lab is not self.book.lab
        self.lab = self.book.lab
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
        seen = list(self.whole_run.summary.classes) if self.whole_run else []
        if self.lab:
            seen += {bout.action for item in self.lab.recordings for bout in (*item.answers.bouts, *item.checks)}
            seen += self.lab.actions
        self.styles.update(self.book.catalogue if self.book else Catalogue({}), seen)
        if (self.styles.catalogue, self.styles.actions) == before:
            return False
        self._verdicts = {}
        self.set_filter(replace(self.filter, actions=self.filter.actions & set(self.styles.actions)))
        return True

    def open_run(
        self, folder: Path, announce: bool = True, on_open_data: bool = False, beside: Path | None = None
    ) -> None:
        """With its own data, unless it is to be applied to the data that is open. `beside` is a run to compare with."""
        current = self.lab
        location = "" if on_open_data else str(folder)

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

        def show_data(result: tuple[Run, LabelBook | str | None]) -> None:
            run, data = result
            if isinstance(data, LabelBook):
                self.show_run(None)
                self.show_dataset(data)
                if not on_open_data:
                    self.settings_loaded.emit(run.summary)
            elif data:
                self.notice.emit(data)
            # The window gets a turn between the two, which together would hold it for a tenth of a second.
            self._open(location, lambda job: time.sleep(_TURN_SECONDS), lambda _: show(run), self.jobs.failed.emit)

        def show(run: Run) -> None:
            self.show_run(run)
            if announce:
                self.run_opened.emit()
            if beside:
                self.compare_with_run(beside)
            if on_open_data:
                self.apply_run()

        self._open(location, work, show_data, self.jobs.failed.emit)

    def show_run(self, run: Run | None) -> None:
        """None closes the open one. Of several people, it shows the one on screen, or else the first without labels."""
        self.jobs.cancel("other run")
        self.whole_run = run
        self._by_person = {}
        self.filter = Filter()
        self._take_part(self._part_of(run, self._first_person(run)) if run else None)
        self.predictions.reset(run, self.book, match_recordings(run, self.lab) if run else [])
        self._list_actions()
        self._announce_run()
        self.actions_changed.emit()
        if self.run is None or self.keeps_recording:
            return
        table = self.run.windows
        scored = map(self.recording_at, np.unique(table.recording[table.role == Role.SCORED]))
        if first := min(filter(None, scored), key=lambda recording: recording.name, default=None):
            self.show_recording(first)

    def _first_person(self, run: Run) -> str:
        if self.keeps_recording and self.recording and self.recording.subject in run.people:
            return self.recording.subject
        return min(run.people, key=lambda person: person in run.summary.sources)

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
        """Of a run for several people, the views turn to this recording's. `loop` repeats between two times."""
        if self.run and self.run.summary.target and recording.subject in self.people_with_results:
            self.show_result_of(recording.subject)
        self._play(recording, loop)

    def _play(self, recording: Recording, loop: tuple[float, float] | None) -> None:
        changed = recording is not self.recording
        self.recording = recording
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
            table = self.run.windows
            rows = np.flatnonzero(self.run.windows.recording == index)
            self._rows_in_time = Nearest((table.start[rows] + table.end[rows]) / 2, rows)
        return self._rows_in_time.at(self.clock.seconds)

    def select(self, rows: np.ndarray, title: str) -> None:
        """Select windows, and play the first."""
        self.selection = rows
        self.selection_title = title
        self.focus = None
        self.selection_changed.emit()
        if len(rows):
            self.play_window(int(rows[0]))

    def play_window(self, row: int) -> None:
        assert self.run is not None
        table = self.run.windows
        self.focus = row
        if recording := self.recording_at(table.recording[row]):
            self._play(recording, (float(table.start[row]), float(table.end[row])))
            self.clock.set_playing(True)
        else:
            self.notice.emit(f"Open {self.run.summary.data_title} to play this run's windows.")

    def step_selection(self, direction: int) -> None:
        if len(self.selection):
            places = np.flatnonzero(self.selection == self.focus)
            self.play_window(int(self.selection[(places[0] + direction) % len(self.selection) if len(places) else 0]))
