"""The open run's headline: which two results are compared, what was gained, and under which conditions."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QWidget

from poseda.analysis import changed_share, verdicts
from poseda.catalog import BACKBONES, METHODS
from poseda.core import Recording, Timeline
from poseda.errors import RunError
from poseda.figures import Side, unlike
from poseda.runs import ADAPTED, CORRECTED, MEASURES, REFIT, SOURCE_ONLY, Run, Scores, Summary, store
from poseda.settings import format_setting
from poseda_gui.state.session import Session
from poseda_gui.views.widgets import (
    Choice,
    IconButton,
    button,
    column,
    combo,
    label,
    row,
    set_kind,
    set_shown,
    show_text,
    tip,
)

# Fields of `Scores`, by whether they are of the timeline.
_HEADLINES = {True: ("frame_accuracy", "f1_50", "edit", "budget_error"), False: ("balanced_accuracy", "accuracy")}
_RESULTS = {
    SOURCE_ONLY: "This model has not seen the target.",
    ADAPTED: "This model has adapted to the target without labels.",
    CORRECTED: "This model has also learned from your labels of the target.",
    REFIT: "This model has adapted on what was scored too, so it has no scores of its own.",
}
_LEAST_CHOICE = 120
_JUDGING_HELP = (
    "What the scores, Explore and Gap are of. The timeline is the smoothed result that you play, measure and export. "
    "Single windows are the network's guesses before smoothing, as the paper scores them."
)


class _Tile(QWidget):
    def __init__(self, title: str = "", higher_is_better: bool = True) -> None:
        super().__init__()
        self.higher_is_better = higher_is_better
        self.figure = label(kind="figure")
        self.gain = label()
        self.title = label(title[:1].upper() + title[1:], "note")
        self.setLayout(layout := column(self.figure, row(self.title, self.gain, None)))
        layout.setSpacing(0)
        layout.setContentsMargins(8, 0, 4, 0)

    def show_scores(self, before: float | None, after: float) -> None:
        self.figure.setText(f"{after:.1%}" if before is None else f"{before:.1%} → {after:.1%}")
        points = 0.0 if before is None else round(100 * after, 1) - round(100 * before, 1)
        self.gain.setText(f"{points:+.1f}" if points else "")
        set_kind(self.gain, "gain" if (points > 0) == self.higher_is_better else "loss")


class Scoreboard(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self.session = session
        self._is_wanted = True
        self.judging = combo(("Timeline", "Single windows"), help=_JUDGING_HELP)
        self.judging.activated.connect(lambda index: session.judge_by_timeline(index == 0))
        headlines = [name for names in _HEADLINES.values() for name in names]
        measures = {measure.name: measure for measure in MEASURES}
        self.tiles = {name: _Tile(measures[name].title, measures[name].higher_is_better) for name in headlines}
        self.change = _Tile("Timeline changed")
        self.change.setToolTip(tip("The share of the time to which the two results give different actions"))
        self.checked = _Tile()
        self.person = Choice(self._choose_person, "Whose result is shown", characters=7)
        self.before = Choice(self._choose_before, "What every view compares with: any result of any run", characters=16)
        self.before.setMinimumWidth(_LEAST_CHOICE)
        self.before.about_to_open.connect(lambda: self._list_before(with_other_runs=True))
        self._offered: list[tuple[Path, str]] = []
        self.after = Choice(self._choose_after, "The result that every view and export shows", characters=9)
        self.details = button("About this run", self._show_details, "Every score, note and setting")
        self.closer = IconButton("close", "Close the run (Ctrl+W)", lambda: session.show_run(None))
        self.conditions = label(kind="note", wrap=True)
        self.warning = label(kind="problem", wrap=True)
        pair = (label("Before", "muted"), self.before, label("After", "muted"), self.after)
        scores = (self.judging, *self.tiles.values(), self.change, self.checked)
        top = row(*scores, None, self.person, *pair, self.details, self.closer)
        self.setLayout(layout := column(top, self.conditions, self.warning))
        layout.setContentsMargins(10, 4, 6, 3)
        layout.setSpacing(1)
        for signal in (session.pair_changed, session.plugins_changed):
            signal.connect(self._refresh)
        session.timelines_changed.connect(self._show_checks)
        self._refresh()

    def set_wanted(self, is_wanted: bool) -> None:
        """Pages that show no scores have better uses for the room."""
        self._is_wanted = is_wanted
        set_shown(self, is_wanted and self.session.run is not None)

    def _refresh(self) -> None:
        session = self.session
        before = self.session.before
        after = self.session.after
        if before is None or after is None or session.whole_run is None:
            set_shown(self, False)
            return
        summary = after.run.summary
        self.judging.setCurrentIndex(0 if session.by_timeline else 1)
        self.judging.setVisible(summary.labelled)
        # All are hidden first, as the window would grow to hold both sets for a moment.
        for part in (*self.tiles.values(), self.change, self.checked):
            part.hide()
        for name, tile in self.tiles.items():
            value = getattr(_scores(after), name) if name in _HEADLINES[session.by_timeline] else None
            tile.setVisible(value is not None)
            if value is not None:
                tile.show_scores(None if before == after else getattr(_scores(before), name), value)
        if not summary.labelled:
            self._show_change(before, after)
            self._show_checks()
        self.person.offer(["everyone", *session.people_with_results])
        self.person.setCurrentIndex(["", *session.people_with_results].index(summary.target))
        self.person.setVisible(len(session.people_with_results) > 1)
        self._list_before(with_other_runs=False)
        results = list(session.whole_run.summary.results)
        self.after.show_items(results, session.predictions.result)
        for place, result in enumerate(results):
            self.after.setItemData(place, tip(_RESULTS.get(result, "")), Qt.ItemDataRole.ToolTipRole)
        self._describe(before, after)
        set_shown(self, self._is_wanted)

    def _describe(self, before: Side, after: Side) -> None:
        summary = after.run.summary
        facts = [f"{after.run.folder.name}: {METHODS.title(summary.value('method'))}", summary.conditions]
        if after.result == REFIT:
            facts.append(f"The refit has seen everything, so the scores are of the {summary.scored} model")
        if after.result != self.session.predictions.result:
            facts.append(
                f"{summary.target} has no {self.session.predictions.result} result, so this is the {after.result}"
            )
        if before.run is not after.run:
            facts.append(f"Before is {self.session.before_name}")
        self.conditions.setText(".  ".join(facts) + ".")
        warnings = [unlike(before.run, after.run)]
        for catalog in (BACKBONES, METHODS):
            if (needed := summary.value(catalog.kind)) not in catalog:
                warnings.append(f"Its model needs the plug-in {catalog.kind} {needed} (File > Load plug-in).")
        self.warning.setText(" ".join(filter(None, warnings)))
        self.warning.setVisible(bool(self.warning.text()))

    def _list_before(self, with_other_runs: bool) -> None:
        run = self.session.whole_run
        before = self.session.before
        assert run is not None and before is not None
        chosen = before.run.folder, before.result
        offered = [*((run.folder, result) for result in run.summary.results), chosen]
        for folder in self.session.preferences.run_folders() if with_other_runs else ():
            # The Runs tab says why a run cannot be read.
            with suppress(RunError):
                if folder.suffix != store.UNFINISHED:
                    offered += [(folder.resolve(), result) for result in store.read_summary(folder).results]
        self._offered = list(dict.fromkeys(offered))
        self.before.offer([result if at == run.folder else f"{at.name}: {result}" for at, result in self._offered])
        self.before.setCurrentIndex(self._offered.index(chosen))

    def _choose_person(self) -> None:
        session = self.session
        if self.person.currentIndex() == 0:
            session.show_result_of("")
        elif session.run and self.person.currentText() != session.run.summary.target:
            session.show_person(self.person.currentText())

    def _choose_before(self) -> None:
        self.session.compare_with_run(*self._offered[self.before.currentIndex()])

    def _choose_after(self) -> None:
        self.session.show_result(self.after.currentText())

    def _stored_timelines(self, side: Side) -> dict[str, Timeline]:
        """By the digests of their recordings."""
        renames = self.session.styles.catalogue.renames
        layers = side.run.bouts[side.result]
        return {side.run.recordings[index].digest: Timeline(bouts).renamed(renames) for index, bouts in layers.items()}

    def _show_change(self, before: Side, after: Side) -> None:
        first, second = self._stored_timelines(before), self._stored_timelines(after)
        share = changed_share((first[digest], second[digest]) for digest in first.keys() & second.keys())
        self.change.setVisible(share is not None)
        self.change.figure.setText(f"{share or 0:.0%}")

    def _checked_recordings(self) -> list[Recording]:
        run = self.session.run
        recordings = map(self.session.recording_at, run.targets if run else ())
        return [recording for recording in recordings if recording and recording.checks]

    def _check_scores(self, run: Run) -> Scores:
        """Of today's checks or, without the run's data, of those that it was scored with."""
        if any(map(self.session.recording_at, run.targets)):
            return self.session.predictions.check_scores(self._checked_recordings())
        return run.summary.final

    def _show_checks(self) -> None:
        before, after = self.session.before, self.session.after
        if before is None or after is None or after.run.summary.labelled:
            return
        self.checked.show()
        scores = self._check_scores(after.run)
        self.checked.title.setText(scores.checked() or "There are no labels to score. Random checks give an accuracy.")
        if not scores.checks:
            self.checked.figure.setText("No accuracy yet")
            return
        stored = self._stored_timelines(before) if before != after else {}
        right = verdicts((item, stored[item.digest]) for item in self._checked_recordings() if item.digest in stored)
        earlier = f"{sum(right) / len(right):.0%} → " if len(right) == scores.checks else ""
        self.checked.figure.setText(f"{earlier}{scores.checks_right / scores.checks:.0%}")

    def _show_details(self) -> None:
        if (run := self.session.run) is None:
            return
        summary = run.summary
        models = f"{METHODS.title(summary.value('method'))} on {BACKBONES.title(summary.value('backbone'))}"
        parts = [
            f"{models}. {summary.conditions}.",
            _all_scores(summary),
            summary.what_changed(),
            self._check_scores(run).checked(),
        ]
        parts.append(f"poseda predict uses the {summary.kept} model.")
        settings = "\n".join(f"{name} = {format_setting(summary.value(name))}" for name in summary.settings)
        show_text(self, run.folder.name, "\n\n".join(filter(None, [*parts, *summary.notes])), settings)


def _scores(side: Side) -> Scores:
    summary = side.run.summary
    return summary.results[summary.scored if side.result == REFIT else side.result]


def _all_scores(summary: Summary) -> str:
    lines = []
    for measure, values in summary.measures():
        lines.append(f"{measure.title}: " + ", ".join(f"{result} {value:.1%}" for result, value in values.items()))
    return "\n".join(lines)
