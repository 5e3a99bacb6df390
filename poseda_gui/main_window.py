"""The window: it lays out the pages, opens what it is given, and offers the next step."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QMainWindow, QProgressBar, QSplitter, QStackedWidget, QTabBar, QWidget

from poseda import labels
from poseda.core import counted
from poseda.io import SUFFIXES as VIDEO_SUFFIXES
from poseda.runs import STUDY_FILE, store
from poseda_gui import theme
from poseda_gui.footer import Footer
from poseda_gui.menus import Menus
from poseda_gui.next_step import Step, Task, next_step
from poseda_gui.opening.import_dialog import ImportDialog
from poseda_gui.opening.names_dialog import NamesDialog
from poseda_gui.opening.pose_estimation import estimate_and_open
from poseda_gui.pages.explore.page import ExplorePage
from poseda_gui.pages.gap.page import GapPage
from poseda_gui.pages.label.exchange import StrayDialog
from poseda_gui.pages.label.page import CHECK, PASS_ON, REVIEW, UPDATE, LabelPage
from poseda_gui.pages.measures.page import MeasuresPage
from poseda_gui.pages.playback.page import PlaybackPage
from poseda_gui.pages.runs.page import RunsPage
from poseda_gui.pages.study.page import StudyPage
from poseda_gui.pages.training.page import TrainingPage
from poseda_gui.scoreboard import Scoreboard
from poseda_gui.sidebar.sidebar import Sidebar, remarks_on
from poseda_gui.state.labelling import Labelling
from poseda_gui.state.layouts import Layouts
from poseda_gui.state.session import Filter, Session
from poseda_gui.state.trainer import Trainer
from poseda_gui.views import dialogs
from poseda_gui.views.figure import WORKSPACE, Panel, scrolled
from poseda_gui.views.widgets import SHARES, IconButton, Placeholder, button, column, holder, row, splitter, tip

_WELCOME = "Open or drop a folder of recordings (C3D, BVH, TRC, CSV, NumPy, Kinect) or videos, labelled or not."
_NEEDS_DATA = "Open a folder of recordings, or the demo."
_NEEDS_RUN = "Press Train in the side bar, or open an earlier run from the Runs tab."
_USUAL_SIZE = QSize(1600, 950)
# Room for the title bar and borders, which the screen's available size includes.
_FRAME = QSize(16, 48)
_FILTER_WIDTH = 240
_SIDEBAR_WIDTH = 410


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.session = session = Session(self)
        self.trainer = trainer = Trainer(session)
        self.theme_name = str(session.preferences.value("theme", "system"))
        theme.choose(self.theme_name)
        self.labelling = Labelling(session)
        self.layouts = Layouts(session)
        self.sidebar = Sidebar(session, trainer)
        self.scoreboard = Scoreboard(session)
        self.footer = Footer(trainer)
        self.banner = self.footer.banner
        self.playback = PlaybackPage(session)
        self.label = LabelPage(self.labelling, trainer, self.sidebar.run_for)
        self.training = TrainingPage(session, trainer)
        self.explore = ExplorePage(self.labelling, self.layouts)
        self.gap = GapPage(session, self.sidebar.split, self.layouts)
        self.measures = MeasuresPage(self.labelling)
        self.runs = RunsPage(session, trainer)
        self.study = StudyPage(session)
        self.pages: dict[str, QWidget] = {
            "Playback": self.playback,
            "Label": self.label,
            "Training": self.training,
            "Explore": self.explore,
            "Gap": self.gap,
            "Measures": self.measures,
            "Runs": self.runs,
            "Study": self.study,
        }
        self.step: Step | None = None
        self._has_seen_gap = False
        self._make_placeholders()
        self._lay_out()
        theme.style_widgets(self)
        self.menus = Menus(self)
        self.setAcceptDrops(True)
        self._connect()
        self._restore_layout()
        self._refresh()
        self._show_filter()
        QTimer.singleShot(200, self, session.jobs.warm_up)

    def _make_placeholders(self) -> None:
        self.demo_button = button("Try the synthetic demo", lambda: self.open_path("demo"))
        opener = button("Open folder…", self.ask_folder, primary=True)
        advice = {
            self.label: ("Nothing to label yet", _NEEDS_DATA),
            self.training: ("Nothing is training", "Click a person to make them the target, and press Train."),
            self.explore: ("No run to explore", _NEEDS_RUN),
            self.gap: ("Nobody to compare yet", _NEEDS_DATA),
            self.measures: ("Nothing to measure yet", _NEEDS_DATA),
        }
        self.placeholders: dict[QWidget, Placeholder] = {
            page: Placeholder(page, *texts) for page, texts in advice.items()
        }
        self.placeholders[self.playback] = Placeholder(
            self.playback, "Welcome to poseda", _WELCOME, opener, self.demo_button
        )
        busy = QProgressBar(maximum=0, textVisible=False)
        busy.setFixedWidth(240)
        self.opening = Placeholder(QWidget(), "", "", busy, button("Cancel", self.session.cancel_opening))

    def _lay_out(self) -> None:
        self.tabs = QTabBar(drawBase=False, expanding=False, usesScrollButtons=False)
        self._stack = QStackedWidget()
        for title, page in self.pages.items():
            self.tabs.addTab(title)
            # A page too large for a small window scrolls, in place of pushing the window off the screen.
            self._stack.addWidget(scrolled(self.placeholders.get(page, page), least_width=200))
        self._stack.addWidget(self.opening)
        self.folder = IconButton("side bar", "Show or fold the side bar (F9)", self.toggle_sidebar)
        self.filter_button = button("", lambda: self.session.set_filter(Filter()))
        self.strays_button = button("", lambda: StrayDialog(self.labelling, self).open())
        self.next_button = button("", self.take_next_step)
        for name, control in (
            ("filter", self.filter_button),
            ("warning", self.strays_button),
            ("next", self.next_button),
        ):
            control.setObjectName(name)
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        header = row(self.folder, self.tabs, self.filter_button, None, self.strays_button, self.next_button)
        main = splitter("sidebar-and-page", {self.sidebar: 1, self._stack: 1})
        main.setStretchFactor(1, 1)
        main.setProperty(SHARES, [_SIDEBAR_WIDTH, _SIDEBAR_WIDTH])
        main.setSizes(main.property(SHARES))
        workspace = holder(column(self.scoreboard, main, grow=main))
        workspace.setObjectName(WORKSPACE)
        self.setCentralWidget(holder(layout := column(header, workspace, self.footer, grow=workspace)))
        layout.setContentsMargins(8, 0, 8, 3)
        layout.setSpacing(3)

    def _connect(self) -> None:
        session = self.session
        trainer = self.trainer
        session.jobs.failed.connect(lambda cause: self.banner.tell(cause, error=True))
        session.jobs.status_changed.connect(self.opening.advice.setText)
        session.notice.connect(self.banner.tell)
        session.opening.connect(self._show_opening)
        session.videos_found.connect(partial(estimate_and_open, self, session))
        session.data_failed.connect(self._data_failed)
        session.dataset_changed.connect(self._data_opened)
        session.run_left.connect(self._offer_to_apply)
        session.run_opened.connect(lambda: self.show_page(self.explore))
        session.filter_changed.connect(self._show_filter)
        trainer.started.connect(self._training_started)
        trainer.finished.connect(self._training_finished)
        self.tabs.currentChanged.connect(self._turn_page)
        self.measures.checks_wanted.connect(lambda: self.do_on_label_page(CHECK))
        self.sidebar.people.finished_ticked.connect(self._mark_finished)
        for signal in (session.dataset_changed, session.run_changed, trainer.state_changed):
            signal.connect(self._refresh)
        for signal in (session.labels_changed, session.actions_changed, self.sidebar.split.changed):
            signal.connect(self._lead)
        self.labelling.question_changed.connect(self._lead)

    # Pages and room

    @property
    def page(self) -> QWidget:
        return list(self.pages.values())[self.tabs.currentIndex()]

    def show_page(self, page: QWidget) -> None:
        self.tabs.setCurrentIndex(list(self.pages.values()).index(page))

    def _turn_page(self) -> None:
        self._bring_back_panels()
        # Folding first saves laying the page out twice.
        self.sidebar.setVisible(self._wants_sidebar())
        self.scoreboard.set_wanted(self.page not in (self.label, self.study))
        self._stack.setCurrentIndex(self.tabs.currentIndex())
        if self.page is self.gap and self.session.run:
            self._has_seen_gap = True
        self._lead()

    def _sidebar_key(self) -> str:
        return f"sidebar/{self.tabs.tabText(self.tabs.currentIndex())}"

    def _wants_sidebar(self) -> bool:
        """As the user last left it on this tab. At first it is shown only where the next run is set up."""
        usual = self.page in (self.playback, self.training)
        if self.session.run is None:
            usual = usual or self.page in (self.explore, self.gap)
        return bool(self.session.preferences.value(self._sidebar_key(), usual, bool))

    def toggle_sidebar(self) -> None:
        self._bring_back_panels()
        self.session.preferences.setValue(self._sidebar_key(), self.sidebar.isHidden())
        self.sidebar.setVisible(self._wants_sidebar())

    def _filling(self) -> list[Panel]:
        return [panel for panel in self.findChildren(Panel) if panel.is_filling]

    def _bring_back_panels(self) -> None:
        for panel in self._filling():
            panel.come_back()

    def step_back(self) -> None:
        """Esc: a panel that fills the window comes back. Otherwise playback stops, and nothing is picked out."""
        if self._filling():
            self._bring_back_panels()
            return
        self.labelling.stop()
        self.session.select(self.session.selection[:0], "")
        self.session.set_filter(Filter())

    def reset_layout(self) -> None:
        for group in ("sidebar", "dividers"):
            self.session.preferences.remove(group)
        self._turn_page()
        for divider in self.findChildren(QSplitter):
            divider.setSizes(divider.property(SHARES) or divider.sizes())

    def _restore_layout(self) -> None:
        preferences = self.session.preferences
        room = self.screen().availableSize() - _FRAME
        self.resize(room.boundedTo(_USUAL_SIZE))
        if isinstance(geometry := preferences.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        for divider in self.findChildren(QSplitter):
            divider.splitterMoved.connect(self._remember_divider)
            if isinstance(state := preferences.value(f"dividers/{divider.objectName()}"), QByteArray):
                orientation = divider.orientation()
                divider.restoreState(state)
                divider.setOrientation(orientation)

    def _remember_divider(self) -> None:
        divider = self.sender()
        assert isinstance(divider, QSplitter)
        self.session.preferences.setValue(f"dividers/{divider.objectName()}", divider.saveState())

    def set_theme(self, name: str) -> None:
        self.theme_name = name
        self.session.preferences.setValue("theme", name)
        theme.choose(name)
        theme.style_widgets(self)
        self.session.theme_changed.emit()

    def _refresh(self) -> None:
        lab = self.session.lab
        run = self.session.run
        needs: dict[QWidget, object] = {
            self.playback: lab,
            self.label: lab,
            self.training: run or self.trainer.queue,
            self.explore: run,
            self.gap: lab or run,
            self.measures: lab,
        }
        if run is None:
            self._bring_back_panels()
        for page, placeholder in self.placeholders.items():
            placeholder.show_content(bool(needs[page]))
        if not self._filling():
            self.sidebar.setVisible(self._wants_sidebar())
        self.setWindowTitle(f"{lab.title} – poseda" if lab else "poseda")
        self._lead()

    def _show_filter(self) -> None:
        chosen = self.session.filter
        names = ", ".join([*sorted(chosen.actions), *sorted(chosen.people)])
        shown = self.fontMetrics().elidedText(names, Qt.TextElideMode.ElideRight, _FILTER_WIDTH)
        self.filter_button.setText(f"Only {shown}   ×".replace("&", "&&"))
        self.filter_button.setToolTip(tip(f"Every view picks out {names}. Click, or press Esc, to see all again."))
        self.filter_button.setVisible(bool(chosen))

    # The next step

    def _lead(self) -> None:
        self.step = step = next_step(
            self.session,
            self.sidebar.split,
            is_asking=self.labelling.question is not None,
            is_training=bool(self.trainer.queue),
            has_seen_gap=self._has_seen_gap,
        )
        self.next_button.setText(f"Next: {step.title}")
        self.next_button.setToolTip(tip(step.reason))
        self.footer.hint.setText(step.reason)
        strays = sum(len(stray.labels) for stray in self.session.lab.strays) if self.session.lab else 0
        self.strays_button.setText(f"{counted(strays, 'label')} without a recording…")
        self.strays_button.setVisible(bool(strays))

    def take_next_step(self) -> None:
        assert self.step is not None
        ways: dict[Task, Callable[[], object]] = {
            Task.OPEN: self.ask_folder,
            Task.NAMES: self.review_names,
            Task.LABEL: partial(self.show_page, self.label),
            Task.FIRST_MODEL: partial(self.do_on_label_page, UPDATE),
            Task.TRAIN: self._train,
            Task.TRAIN_EVERYONE: self.sidebar.train_everyone.click,
            Task.WATCH: partial(self.show_page, self.training),
            Task.GAP: partial(self.show_page, self.gap),
            Task.EXPORT: self.menus.export.checkpoint.trigger,
            Task.REVIEW: partial(self.do_on_label_page, REVIEW),
            Task.UPDATE: partial(self.do_on_label_page, UPDATE),
            Task.PASS_ON: partial(self.do_on_label_page, PASS_ON),
            Task.CHECK: partial(self.do_on_label_page, CHECK),
            Task.MEASURE: partial(self.show_page, self.measures),
        }
        ways[self.step.task]()

    def _train(self) -> None:
        if self.sidebar.train.isEnabled():
            self.sidebar.train.click()
        else:
            self.banner.tell(self.sidebar.problem.text(), error=True)

    def do_on_label_page(self, command: str) -> None:
        self.show_page(self.label)
        self.label.commands[command].trigger()

    def _mark_finished(self, person: str, is_finished: bool) -> None:
        self.labelling.do(labels.mark_finished(self.labelling.book, person, is_finished))

    def _training_started(self) -> None:
        self._refresh()
        if not (self.page is self.runs or self.trainer.queue[0].is_update):
            self.show_page(self.training)

    def _training_finished(self) -> None:
        self._has_seen_gap = self.page is self.gap
        if self.page is self.training and not self.trainer.queue:
            self.show_page(self.explore)
        self._lead()

    # Opening

    def ask_folder(self) -> None:
        self.open_path(dialogs.ask_folder(self, "Open data, a run or a study"))

    def open_path(self, location: str) -> None:
        """Data, a run, a study, a checkpoint or a video, by what the path holds."""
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
            self.show_page(self.playback)
            self.banner.tell(f"{path.name} will be adapted to the target when you press Adapt.")
        elif path.suffix.lower() in VIDEO_SUFFIXES and path.is_file():
            self.show_page(self.playback)
            estimate_and_open(self, self.session, path, [path])
        else:
            if self.page is not self.label:
                self.show_page(self.playback)
            self.session.open_data(location)

    def _show_opening(self, location: str) -> None:
        self._bring_back_panels()
        self.opening.headline.setText(f"Opening {Path(location).name}…")
        self._stack.setCurrentIndex(self._stack.indexOf(self.opening) if location else self.tabs.currentIndex())

    def review_import(self, location: str = "") -> None:
        if not location and self.session.lab:
            location = self.session.lab.location
        if location:
            ImportDialog(self.session, Path(location).absolute(), self).open()

    def review_names(self) -> None:
        if self.session.lab:
            NamesDialog(self.session, Path(self.session.lab.location), self).open()

    def estimate_poses(self) -> None:
        """For the open data's videos that have none yet."""
        if (lab := self.session.lab) and lab.videos_without_poses:
            estimate_and_open(self, self.session, Path(lab.location), lab.videos_without_poses)

    def _data_opened(self) -> None:
        lab = self.session.lab
        if lab is None or lab.synthetic:
            return
        if not (remarks := remarks_on(lab)):
            return
        text = remarks[0]
        if len(remarks) > 1:
            text += f"  The notes in the side bar have {len(remarks) - 1} more."
        if lab.questions:
            self.banner.tell(text, action=("Answer…", self.review_names), waits=True)
        elif lab.videos_without_poses and not lab.problems:
            text = f"No poses have been estimated for {counted(len(lab.videos_without_poses), 'video')} yet."
            self.banner.tell(text, action=("Estimate poses…", self.estimate_poses), waits=True)
        else:
            self.banner.tell(text, bool(lab.problems), ("Import settings…", self.review_import))

    def _offer_to_apply(self, folder: Path) -> None:
        apply = partial(self.session.open_run, folder, announce=False, on_open_data=True)
        text = f"The run {folder.name} was closed, as this is other data. Its model can be applied to it."
        self.banner.tell(text, action=("Apply the model", apply), waits=True)

    def _data_failed(self, location: str, cause: str) -> None:
        action = ("Import settings…", lambda: self.review_import(location)) if Path(location).exists() else None
        self.banner.tell(cause, error=True, action=action)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_path(next(url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()))

    def closeEvent(self, event: QCloseEvent) -> None:
        preferences = self.session.preferences
        preferences.setValue("geometry", self.saveGeometry())
        preferences.sync()
        self.session.clock.set_playing(False)
        self.trainer.interrupt()
        self.session.jobs.shut_down()
        event.accept()
