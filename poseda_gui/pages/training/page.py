"""The run in training, or the history of the open one."""

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QProgressBar, QWidget

from poseda.catalog import BACKBONES, METHODS
from poseda.config import AUTO
from poseda.figures import caption_of
from poseda_gui.session import Session
from poseda_gui.times import duration
from poseda_gui.trainer import Trainer
from poseda_gui.views.curves import Curves
from poseda_gui.views.figure import Panel
from poseda_gui.views.training_status import outlook
from poseda_gui.widgets import ElidedLabel, button, card, column, holder, row


class TrainingPage(QWidget):
    def __init__(self, session: Session, trainer: Trainer) -> None:
        super().__init__()
        self.session, self.trainer = session, trainer
        self.title, self.stage, self.bar = ElidedLabel("title"), ElidedLabel("muted"), QProgressBar(textVisible=False)
        self.pause = button("Pause", lambda: trainer.set_paused(not trainer.paused))
        self.stop = button("Stop and keep", trainer.stop_and_keep, "Score and save the model as it is now")
        self.cancel = button("Cancel", trainer.cancel, "Throw this run away")
        self.controls, self.curves = holder(row(self.pause, self.stop, self.cancel)), Curves(session)
        texts = column(self.title, self.stage)
        figure = Panel(
            session,
            "Curves by step. Target accuracy is only watched: it never steers training",
            self.curves,
            caption=self._caption,
        )
        self.setLayout(column(card(column(row(texts, self.controls, grow=texts), self.bar)), figure, grow=figure))
        for signal in (trainer.state_changed, trainer.progressed, session.run_changed):
            signal.connect(self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()

    def _caption(self) -> str:
        return self.title.text() if self.trainer.queue or not self.session.run else caption_of(self.session.run.summary)

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        queue, monitor, run = self.trainer.queue, self.trainer.monitor, self.session.run
        self.controls.setVisible(bool(queue))
        self.bar.setVisible(bool(queue))
        if queue:
            order, progress = queue[0], monitor.latest
            settings, data = order.settings, order.data if isinstance(order.data, str) else order.data.title
            method = METHODS.title(settings["method"])
            if order.saved_model:
                method += " on a saved model"
            elif settings["backbone"] != AUTO:
                method += f" on {BACKBONES.title(settings['backbone'])}"
            self.title.setText(f"{method}: {data}, target {settings['target']}, {settings['protocol']}")
            facts = [progress.stage.capitalize()]
            if progress.total > 1:
                facts.append(f"step {progress.done:,} of {progress.total:,}")
            self.stage.setText("  ·  ".join([*facts, *outlook(self.trainer)]))
            self.pause.setText("Resume" if self.trainer.paused else "Pause")
            self.bar.setValue(100 * progress.done // progress.total)
            self.curves.show_histories({f"training {order.folder}": list(monitor.points)}, progress.total)
        elif run:
            self.title.setText(run.folder.name)
            stages = ", then ".join(dict.fromkeys(point.stage for point in run.history)).capitalize()
            self.stage.setText(f"{stages}  ·  {duration(run.summary.seconds)}")
            self.curves.show_histories(
                {str(run.folder): run.history}, max((point.step for point in run.history), default=0)
            )
