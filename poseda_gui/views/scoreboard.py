"""The open run's headline: what adaptation bought, and under which conditions."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFrame, QMessageBox

from poseda.catalog import BACKBONES, METHODS
from poseda.runs.summary import REFIT, SOURCE_ONLY, Summary
from poseda.settings import format_setting
from poseda_gui.pages.label.checks import checked_accuracy
from poseda_gui.session import Session
from poseda_gui.widgets import ElidedLabel, button, column, combo, holder, label, row, tip

# By field of `Scores`.
_HEADLINE = {
    "frame_accuracy": "Frame accuracy",
    "f1_50": "F1@50",
    "edit": "Edit score",
    "budget_error": "Budget error",
    "balanced_accuracy": "Windows, per class",
}
_WHAT_TO_CHECK = "No labels to score. In the Label tab, review the least sure bouts, and make random checks."


class Scoreboard(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self.session = session
        self.figures = {name: label(kind="figure") for name in _HEADLINE}
        self._tiles = {
            name: holder(column(self.figures[name], label(title, "muted"))) for name, title in _HEADLINE.items()
        }
        self.change, self.advice, self.conditions = (
            ElidedLabel("title", Qt.TextElideMode.ElideRight),
            ElidedLabel(),
            ElidedLabel("muted"),
        )
        self._unscored = holder(column(self.change, self.advice))
        self.result = combo((), help="Which of the run's models the views and exports show")
        self.result.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.result.activated.connect(lambda _: session.show_result(self.result.currentData()))
        self.details = button("Details…", self._show_details, "Every score, note and setting of this run")
        top = row(*self._tiles.values(), self._unscored, None, self.result, self.details)
        top.setStretchFactor(self._unscored, 1000)
        for part in (*self._tiles.values(), self._unscored):
            if inner := part.layout():
                inner.setSpacing(0)
                inner.setContentsMargins(0, 0, 12, 0)
        self.setLayout(layout := column(top, self.conditions))
        layout.setContentsMargins(12, 3, 10, 3)
        layout.setSpacing(0)
        for signal in (session.run_changed, session.plugins_changed):
            signal.connect(self._refresh)
        session.timelines_changed.connect(self._advise)
        self._refresh()

    def _refresh(self) -> None:
        run = self.session.run
        self.setVisible(run is not None)
        if run is None:
            return
        summary = run.summary
        scored = summary.scored if self.session.result == REFIT else self.session.result
        measures = {measure.name: values for measure, values in summary.measures()}
        for name, tile in self._tiles.items():
            tile.setVisible(name in measures)
            if values := measures.get(name):
                compared = dict.fromkeys((SOURCE_ONLY, scored))
                self.figures[name].setText(" → ".join(f"{values[result]:.1%}" for result in compared))
                tile.setToolTip(tip(_by_result(values)))
        self._unscored.setVisible(not summary.labelled)
        self.change.setText(summary.what_changed())
        self.result.clear()
        for result in summary.results:
            self.result.addItem(_with_role(summary, result), result)
        self.result.setCurrentIndex(self.result.findData(self.session.result))
        compared_words = SOURCE_ONLY if scored == SOURCE_ONLY else f"{SOURCE_ONLY} → {scored}"
        method = METHODS.title(summary.value("method"))
        facts = [f"{run.folder.name}:  {method}, {compared_words}", summary.conditions]
        for catalog in (BACKBONES, METHODS):
            if (needed := summary.value(catalog.kind)) not in catalog:
                facts.insert(0, f"Needs the plug-in {catalog.kind} {needed} (File > Load plug-in)")
        self.conditions.setText(".  ".join(facts) + ".")
        self.details.setText(f"Details ({len(summary.notes)})…" if summary.notes else "Details…")

    def _checked(self) -> str:
        if (run := self.session.run) is None:
            return ""
        if any(map(self.session.recording_at, run.targets)):
            return checked_accuracy(self.session, run.summary.target)
        return run.summary.final.checked()

    def _advise(self) -> None:
        self.advice.setText(self._checked() or _WHAT_TO_CHECK)

    def _show_details(self) -> None:
        if (run := self.session.run) is None:
            return
        summary = run.summary
        scores = [f"{measure.title}: {_by_result(values)}" for measure, values in summary.measures()]
        models = f"{METHODS.title(summary.value('method'))} on {BACKBONES.title(summary.value('backbone'))}"
        parts = [f"{models}. {summary.conditions}.", "\n".join(scores), summary.what_changed(), self._checked()]
        text = "\n\n".join(filter(None, [*parts, *summary.notes]))
        box = QMessageBox(QMessageBox.Icon.NoIcon, run.folder.name, text, QMessageBox.StandardButton.Close, self)
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setDetailedText("\n".join(f"{name} = {format_setting(summary.value(name))}" for name in summary.settings))
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()


def _by_result(values: dict[str, float]) -> str:
    return ", ".join(f"{result} {value:.1%}" for result, value in values.items())


def _with_role(summary: Summary, result: str) -> str:
    roles = []
    if summary.labelled and result == summary.scored:
        roles.append("scored")
    if result == summary.kept:
        roles.append("kept")
    return f"{result} ({', '.join(roles)})" if roles else result
