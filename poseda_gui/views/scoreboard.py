"""The open run's headline: what adaptation bought, and under which conditions."""

from PySide6.QtWidgets import QFrame

from poseda_gui.session import Session
from poseda_gui.widgets import ElidedLabel, column, label, row, tip


class Scoreboard(QFrame):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setObjectName("card")
        self.session = session
        self.figure, self.meaning, self.conditions = label(kind="headline"), ElidedLabel(), ElidedLabel("muted")
        texts = column(self.meaning, self.conditions)
        texts.setSpacing(0)
        self.setLayout(layout := row(self.figure, texts, grow=texts))
        layout.setContentsMargins(12, 3, 10, 3)
        layout.setSpacing(14)
        session.run_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        run = self.session.run
        self.setVisible(run is not None)
        if run is None:
            return
        summary, measures = run.summary, run.summary.comparison()
        name, before, after = measures[0]
        adapted = summary.config.method != "none" or summary.config.target_labels
        figures = f"{before:.1%} → {after:.1%}" if adapted else f"{after:.1%}"
        self.figure.setText(figures if summary.labelled else f"Confidence {figures}")
        meaning = f"{name.capitalize()}, source only" + f" → {summary.config.method}" * bool(adapted)
        if not summary.labelled:
            distance = "".join(
                f"; domain distance {old:.3f} → {new:.3f}" for title, old, new in measures if title == "domain distance"
            )
            meaning += f" (not accuracy). The two agree on {summary.agreement:.0%}{distance}"
        self.meaning.setText(f"{run.folder.name}:  {meaning}")
        self.conditions.setText(" ".join([summary.conditions + ".", *summary.notes]))
        self.figure.setToolTip(tip("\n".join(f"{title}: {old:.3f} → {new:.3f}" for title, old, new in measures)))
