"""The run in training, or the history of the open one."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QWidget

from poseda.catalog import BACKBONES, METHODS
from poseda.config import AUTO
from poseda.core import duration
from poseda.figures import caption_of
from poseda_gui.pages.training.live import LiveEmbedding
from poseda_gui.state.session import Session
from poseda_gui.state.trainer import Trainer
from poseda_gui.views.curves import Curves
from poseda_gui.views.figure import Panel
from poseda_gui.views.widgets import ElidedLabel, button, card, column, holder, row, set_shown, splitter, when_shown

_IDLE_MILLISECONDS = 1000
_USUAL_PLOTS = 3


class TrainingPage(QWidget):
    def __init__(self, session: Session, trainer: Trainer) -> None:
        super().__init__()
        self.session = session
        self.trainer = trainer
        self.title = ElidedLabel("title")
        self.stage = ElidedLabel("muted")
        self.bar = QProgressBar(textVisible=False)
        self.pause = button("Pause", lambda: trainer.set_paused(not trainer.paused))
        self.stop = button("Stop and keep", trainer.stop_and_keep, "Score and save the model as it is now")
        self.cancel = button("Cancel", trainer.cancel, "Throw this run away")
        self.controls = holder(row(self.pause, self.stop, self.cancel))
        self.curves = Curves(session)
        texts = column(self.title, self.stage)
        self.curves_panel = Panel(session, "Curves", self.curves, caption=self._caption)
        self.curves_panel.explain(
            "Accuracy is of single windows. The target's is only watched, and never steers training."
        )
        self.live = LiveEmbedding(trainer)
        self.live_panel = Panel(session, "Live embedding", self.live)
        self.live_panel.explain(
            "A sample of windows as the model sees them now. The target's have their predicted action."
        )
        figures = splitter("training", {self.curves_panel: 1, self.live_panel: 1})
        self.setLayout(column(card(column(row(texts, self.controls, grow=texts), self.bar)), figures, grow=figures))
        when_shown(self, self._refresh, trainer.state_changed, trainer.progressed, session.pair_changed)
        session.run_opened.connect(
            lambda: QTimer.singleShot(_IDLE_MILLISECONDS, self, lambda: self.curves.make_plots(_USUAL_PLOTS))
        )

    def _caption(self) -> str:
        return self.title.text() if self.trainer.queue or not self.session.run else caption_of(self.session.run.summary)

    def _refresh(self) -> None:
        queue = self.trainer.queue
        monitor = self.trainer.monitor
        run = self.session.run
        self.controls.setVisible(bool(queue))
        self.bar.setVisible(bool(queue))
        set_shown(self.live_panel, bool(queue and monitor.watcher))
        if queue:
            order = queue[0]
            progress = monitor.latest
            settings = order.settings
            data = order.data if isinstance(order.data, str) else order.data.title
            method = METHODS.title(settings["method"])
            if order.saved_model:
                method += " on a saved model"
            elif settings["backbone"] != AUTO:
                method += f" on {BACKBONES.title(settings['backbone'])}"
            whom = f"target {settings['target']}, {settings['protocol']}" if settings["target"] else "everyone"
            self.title.setText(f"{method}: {data}, {whom}")
            facts = [progress.stage.capitalize()]
            if progress.total > 1:
                facts.append(f"step {progress.done:,} of {progress.total:,}")
            self.stage.setText("  ·  ".join([*facts, *self.trainer.outlook]))
            self.pause.setText("Resume" if self.trainer.paused else "Pause")
            self.bar.setValue(100 * progress.done // max(progress.total, 1))
            # Under the name that the run will have, so that its curves need not be drawn anew when it ends.
            self.curves.show_histories({order.folder.name: list(monitor.points)}, progress.total)
        elif run:
            self.title.setText(run.folder.name)
            stages = ", then ".join(dict.fromkeys(point.stage for point in run.history)).capitalize()
            self.stage.setText(f"{stages}  ·  {duration(run.summary.seconds)}")
            assert self.session.before is not None
            histories = {item.folder.name: item.history for item in (self.session.before.run, run)}
            steps = max((point.step for history in histories.values() for point in history), default=0)
            self.curves.show_histories(histories, steps)
