"""The window: it lays out the pages, and opens what it is given."""

import gc
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QTabWidget, QWidget

from poseda.runs import store
from poseda.runs.study.design import STUDY_FILE
from poseda_gui import dialogs, theme
from poseda_gui.heavy_imports import import_engine
from poseda_gui.menus import Menus, WindowCommands
from poseda_gui.opening.import_dialog import ImportDialog
from poseda_gui.opening.names_dialog import NamesDialog
from poseda_gui.pages.budget.page import BudgetPage
from poseda_gui.pages.compare.page import ComparePage
from poseda_gui.pages.explore.page import ExplorePage
from poseda_gui.pages.label.page import LabelPage
from poseda_gui.pages.label.state import Labelling
from poseda_gui.pages.playback.page import PlaybackPage
from poseda_gui.pages.runs.page import RunsPage
from poseda_gui.pages.study.page import StudyPage
from poseda_gui.pages.training.page import TrainingPage
from poseda_gui.session import Session
from poseda_gui.sidebar.sidebar import Sidebar
from poseda_gui.trainer import Trainer
from poseda_gui.views.banner import Banner
from poseda_gui.views.scoreboard import Scoreboard
from poseda_gui.views.training_status import TrainingStatus
from poseda_gui.widgets import Placeholder, button, column, holder, splitter

_NEEDS_RUN = "Press Train, or open an earlier run from the Runs tab."


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.session = session = Session(self)
        self.trainer = trainer = Trainer(session)
        self.theme_name = str(session.preferences.value("theme", "system"))
        theme.choose(self.theme_name)
        self.labelling = Labelling(session)
        self.sidebar, self.scoreboard, self.tabs = Sidebar(session, trainer), Scoreboard(session), QTabWidget()
        self.label = LabelPage(self.labelling, trainer, self.sidebar.run_for)
        self.playback, self.training = PlaybackPage(session), TrainingPage(session, trainer)
        self.explore, self.compare = ExplorePage(self.labelling), ComparePage(session)
        self.runs, self.study = RunsPage(session, trainer), StudyPage(session)
        self.budget = BudgetPage(session)
        self.budget.moment_chosen.connect(lambda: self.show_page(self.playback))
        self.demo_button = button("Try the synthetic demo", lambda: self.open_path("demo"))
        welcome = "Open a folder of recordings (C3D, BVH, TRC, CSV, NumPy, Kinect), labelled or not, or drop it here."
        self.placeholders: dict[QWidget, Placeholder] = {
            self.playback: Placeholder(
                self.playback,
                "Welcome to poseda",
                welcome,
                button("Open folder…", self.ask_folder, primary=True),
                self.demo_button,
            ),
            self.label: Placeholder(self.label, "Nothing to label yet", "Open a folder of recordings, or the demo."),
            self.training: Placeholder(
                self.training,
                "Nothing is training",
                "Click a subject to make it the target, tick the sources, and press Train.",
            ),
            self.explore: Placeholder(self.explore, "No run to explore", _NEEDS_RUN),
            self.compare: Placeholder(self.compare, "Nothing to compare yet", _NEEDS_RUN),
            self.budget: Placeholder(self.budget, "No time budget yet", _NEEDS_RUN),
        }
        pages = {
            "Playback": self.playback,
            "Label": self.label,
            "Training": self.training,
            "Explore": self.explore,
            "Before and after": self.compare,
            "Time budget": self.budget,
            "Runs": self.runs,
            "Study": self.study,
        }
        for title, page in pages.items():
            self.tabs.addTab(self.placeholders.get(page, page), title)
        main = splitter("main", {self.sidebar: 5, holder(column(self.scoreboard, self.tabs, grow=self.tabs)): 17})
        main.setStretchFactor(1, 1)
        main.setSizes([310, 1000])
        self.setCentralWidget(holder(layout := column(main)))
        layout.setContentsMargins(8, 4, 8, 0)
        theme.style_widgets()
        self.banner, self.training_status = Banner(self, self.tabs.tabBar()), TrainingStatus(trainer)
        self.statusBar().addPermanentWidget(self.training_status)
        commands = WindowCommands(
            self.open_path,
            self.ask_folder,
            self.review_import,
            self.review_names,
            self.sidebar.train.click,
            self.set_theme,
            lambda: self.playback.player.scene.camera,
            self.label.command_groups,
        )
        self.menus = Menus(self, self.tabs, trainer, self.labelling, commands)
        self.setAcceptDrops(True)
        self._connect()
        self._restore_layout()
        self._refresh()
        QTimer.singleShot(200, self, self._warm_up)

    def _connect(self) -> None:
        session, trainer = self.session, self.trainer
        session.jobs.failed.connect(lambda cause: self.banner.tell(cause, error=True))
        session.jobs.status_changed.connect(self.statusBar().showMessage)
        session.notice.connect(self.banner.tell)
        session.data_failed.connect(self._data_failed)
        session.dataset_changed.connect(self._data_opened)
        session.run_opened.connect(lambda: self.show_page(self.explore))
        trainer.started.connect(self._training_started)
        trainer.finished.connect(self._training_finished)
        for signal in (session.dataset_changed, session.run_changed, trainer.state_changed):
            signal.connect(self._refresh)

    def _warm_up(self) -> None:
        """torch takes seconds to import. Its objects live for good, so the collector need never visit them."""
        self.session.jobs.start("imports", lambda job: import_engine(), lambda _: gc.freeze())

    def show_page(self, page: QWidget) -> None:
        self.tabs.setCurrentWidget(self.placeholders.get(page, page))

    def set_theme(self, name: str) -> None:
        self.theme_name = name
        self.session.preferences.setValue("theme", name)
        theme.choose(name)
        theme.style_widgets()
        self.session.theme_changed.emit()

    def ask_folder(self) -> None:
        self.open_path(dialogs.ask_folder(self, "Open data, a run or a study"))

    def open_path(self, location: str) -> None:
        """Data, a run, a study or a checkpoint, by what the path holds."""
        if not location:
            return
        self.banner.hide()
        path = Path(location).expanduser().absolute()
        if path.name in (store.SUMMARY_FILE, STUDY_FILE):
            path = path.parent
        if location != "demo" and (store.is_run(path) or path.suffix == store.UNFINISHED):
            self.session.preferences.remember("opened_runs", str(path.resolve()), most=None)
            if path.suffix == store.UNFINISHED:
                self.show_page(self.runs)
            else:
                self.session.open_run(path)
        elif location != "demo" and (path / STUDY_FILE).is_file():
            self.session.preferences.remember("opened_studies", str(path.resolve()), most=None)
            self.study.open_folder(path)
            self.show_page(self.study)
        elif path.suffix == ".safetensors":
            self.sidebar.adapt_from(path)
            self.banner.tell(f"{path.name} will be adapted to the target when you press Adapt.")
        else:
            self.session.open_data(location)
            if self.tabs.currentWidget() is not self.placeholders[self.label]:
                self.show_page(self.playback)

    def review_import(self, location: str = "") -> None:
        if location := location or (self.session.lab.location if self.session.lab else ""):
            ImportDialog(self.session, Path(location).absolute(), self).open()

    def review_names(self) -> None:
        if self.session.lab:
            NamesDialog(self.session, Path(self.session.lab.location), self).open()

    def _data_opened(self) -> None:
        lab = self.session.lab
        if lab is None or lab.synthetic:
            return
        remarks = [*lab.questions, *(f"Left out {problem}" for problem in lab.problems), *lab.notes]
        if not remarks:
            return
        text = remarks[0]
        if len(remarks) > 1:
            text += f"  (and {len(remarks) - 1} more, under the button above the subjects)"
        if lab.questions:
            self.banner.tell(text, action=("Answer…", self.review_names), waits=True)
        else:
            self.banner.tell(text, bool(lab.problems), ("Import settings…", self.review_import))

    def _data_failed(self, location: str, cause: str) -> None:
        action = ("Import settings…", lambda: self.review_import(location)) if Path(location).exists() else None
        self.banner.tell("\n".join(cause.splitlines()[:4]), error=True, action=action)

    def _training_started(self) -> None:
        self._refresh()
        if not (self.runs.isVisible() or self.trainer.queue[0].is_update):
            self.show_page(self.training)

    def _training_finished(self) -> None:
        if self.training.isVisible() and not self.trainer.queue:
            self.show_page(self.explore)

    def _refresh(self) -> None:
        lab, run = self.session.lab, self.session.run
        needs: dict[QWidget, object] = {
            self.playback: lab,
            self.label: lab,
            self.training: run or self.trainer.queue,
            self.explore: run,
            self.compare: run,
            self.budget: run,
        }
        for page, placeholder in self.placeholders.items():
            placeholder.show_content(bool(needs[page]))
        self.setWindowTitle(f"{lab.title} – poseda" if lab else "poseda")

    def _restore_layout(self) -> None:
        preferences = self.session.preferences
        self.resize(self.screen().availableSize().boundedTo(QSize(1500, 900)))
        if isinstance(geometry := preferences.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        for part in self.findChildren(QSplitter):
            if isinstance(state := preferences.value(f"splitters/{part.objectName()}"), QByteArray):
                part.restoreState(state)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_path(next(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        preferences = self.session.preferences
        preferences.setValue("geometry", self.saveGeometry())
        for part in self.findChildren(QSplitter):
            preferences.setValue(f"splitters/{part.objectName()}", part.saveState())
        preferences.sync()
        self.session.clock.set_playing(False)
        self.trainer.interrupt()
        self.session.jobs.shut_down()
        event.accept()
