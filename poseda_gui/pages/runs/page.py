"""All runs: sort, compare, rename, delete, resume."""

from datetime import datetime
from pathlib import Path

from PySide6.QtCore import QFile, Qt
from PySide6.QtGui import QColor, QGuiApplication, QShowEvent
from PySide6.QtWidgets import QInputDialog, QTableWidget, QTableWidgetItem, QWidget

from poseda.catalog import BACKBONES, METHODS
from poseda.errors import PosedaError, RunError
from poseda.figures import caption_of
from poseda.runs import Summary, store
from poseda.settings import format_setting
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.state.trainer import Trainer
from poseda_gui.views import dialogs
from poseda_gui.views.curves import Curves
from poseda_gui.views.figure import Panel
from poseda_gui.views.tables import as_row_list
from poseda_gui.views.widgets import button, column, holder, label, row, splitter, tip

_HEADINGS = (
    "Name",
    "Data",
    "Target",
    "Method",
    "Backbone",
    "Protocol",
    "Window",
    "Frame accuracy",
    "F1@50",
    "Windows, per class",
    "When",
)
_WIDEST_COLUMN = 210
_MEASURES = ("frame_accuracy", "f1_50", "balanced_accuracy")
_SORT_KEY = Qt.ItemDataRole.UserRole + 1


class _Cell(QTableWidgetItem):
    def __init__(self, text: str, key: float | None = None) -> None:
        super().__init__(text)
        self.setData(_SORT_KEY, text.casefold() if key is None else key)

    def __lt__(self, other: QTableWidgetItem) -> bool:
        mine = self.data(_SORT_KEY)
        theirs = other.data(_SORT_KEY)
        return (not isinstance(mine, str), mine) < (not isinstance(theirs, str), theirs)


def _cells(summary: Summary) -> list[_Cell]:
    method = [METHODS.title(summary.value("method"))]
    if summary.adapted_from:
        method.append("source-free")
    if share := summary.value("target_labels"):
        method.append(f"{share:.0%} labels")
    elif summary.supervised:
        method.append("with labels")
    protocol = summary.value("protocol") if summary.labelled else "not scored"
    texts = (
        summary.data_title,
        summary.target or "everyone",
        ", ".join(method),
        BACKBONES.title(summary.value("backbone")),
        protocol,
        str(summary.window),
    )
    cells = list(map(_Cell, texts))
    for measure in _MEASURES:
        before, after = getattr(summary.baseline, measure), getattr(summary.final, measure)
        if None in (before, after):
            cells.append(_Cell("–"))
        else:
            cells.append(_Cell(f"{after:.1%} ({100 * (after - before):+.1f})", after))
            cells[-1].setForeground(QColor(theme.change_colour(round(after - before, 3))))
    when = datetime.fromisoformat(summary.created).astimezone()
    ending = ", stopped early" if summary.stopped_early else ""
    return [*cells, _Cell(f"{when:%d %b %H:%M}{ending}", when.timestamp())]


def incomparable(summaries: list[Summary]) -> str:
    """Why these runs' scores should not be ranked against each other; empty if they may be."""
    aspects: dict[str, set[object]] = {
        "protocols": {summary.value("protocol") for summary in summaries},
        "windows": {str(summary.window) for summary in summaries},
        "data or labels": {summary.data_fingerprint for summary in summaries},
        "shares of target labels": {summary.value("target_labels") for summary in summaries},
    }
    differing = [name for name, values in aspects.items() if len(values) > 1]
    return f"These scores are not comparable: the runs have different {' and '.join(differing)}." if differing else ""


class RunsPage(QWidget):
    def __init__(self, session: Session, trainer: Trainer) -> None:
        super().__init__()
        self.session = session
        self.trainer = trainer
        self.summaries: dict[Path, Summary] = {}
        self._in_studies: list[Path] = []
        self.table = QTableWidget(0, len(_HEADINGS))
        self.differences = QTableWidget()
        self.table.setHorizontalHeaderLabels(_HEADINGS)
        self.table.sortByColumn(len(_HEADINGS) - 1, Qt.SortOrder.DescendingOrder)
        for table in (self.table, self.differences):
            as_row_list(table)
        self.table.itemSelectionChanged.connect(self._compare)
        self.table.itemActivated.connect(lambda _: self._open())
        self.warning = label(kind="problem", wrap=True)
        self.curves = Curves(session)
        self.open = button("Open", self._open)
        self.apply = button(
            "Apply to the open data",
            lambda: session.open_run(self.selected()[0], announce=False, on_open_data=True),
            "Open the run, but keep the data that is open, and work out all of its timelines",
        )
        self.compare = button(
            "Compare", self._open_both, "Open the newer of two runs, with the older beside it in every view"
        )
        self.rename = button("Rename…", self._ask_name)
        self.load_settings = button(
            "Load settings",
            lambda: session.settings_loaded.emit(self._summary()),
            "Put this run's settings in the form",
        )
        self.copy_command = button("Copy command", self._copy_command)
        self.delete = button("Move to trash", self._delete)
        controls = row(
            self.open,
            self.compare,
            self.apply,
            self.rename,
            self.load_settings,
            self.copy_command,
            self.delete,
            None,
        )
        listing = Panel(session, "Runs", holder(column(self.table, self.warning, controls, grow=self.table)))
        listing.explain("In brackets is the gain over source only. Select several to compare them.")
        overlay = Panel(session, "Curves of the selected runs", self.curves, caption=self._caption)
        self.differences_panel = Panel(session, "Settings that differ", self.differences)
        lower = splitter("runs-lower", {overlay: 3, self.differences_panel: 2})
        self.setLayout(column(splitter("runs", {listing: 4, lower: 5}, vertical=True)))
        for signal in (session.runs_changed, trainer.state_changed):
            signal.connect(self._list)

    def showEvent(self, event: QShowEvent) -> None:
        self._list()

    def selected(self) -> list[Path]:
        return [Path(index.data(Qt.ItemDataRole.UserRole)) for index in self.table.selectionModel().selectedRows()]

    def _name(self, folder: Path) -> str:
        name = folder.name.removesuffix(store.UNFINISHED)
        return f"study {folder.parents[1].name}: {name}" if folder in self._in_studies else name

    def _summary(self) -> Summary:
        return self.summaries[self.selected()[0]]

    def _copy_command(self) -> None:
        from poseda.cli import equivalent_command

        with dialogs.reporting(self.session):
            QGuiApplication.clipboard().setText(equivalent_command(self._summary()))

    def _caption(self) -> str:
        return " ".join(
            f"{folder.name}. {caption_of(self.summaries[folder])}"
            for folder in self.selected()
            if folder in self.summaries
        )

    def _list(self) -> None:
        if not self.isVisible():
            return
        chosen = self.selected() or ([self.session.run.folder] if self.session.run else [])
        self.summaries = {}
        rows = {
            order.folder: [_Cell("queued" if place else "training")] for place, order in enumerate(self.trainer.queue)
        }
        self._in_studies = self.session.preferences.study_runs()
        for folder in dict.fromkeys([*self.session.preferences.run_folders(), *self._in_studies]):
            if folder.suffix == store.UNFINISHED:
                if folder.with_suffix("") not in rows:
                    rows[folder] = [_Cell("interrupted")]
            else:
                try:
                    self.summaries[folder] = store.read_summary(folder)
                    rows[folder] = _cells(self.summaries[folder])
                except RunError as error:
                    rows[folder] = [_Cell("unreadable")]
                    rows[folder][0].setToolTip(tip(str(error)))
        self.table.setSortingEnabled(False)
        self.table.setRowCount(0)
        self.table.setRowCount(len(rows))
        for index, (folder, cells) in enumerate(rows.items()):
            name = _Cell(self._name(folder))
            name.setData(Qt.ItemDataRole.UserRole, str(folder))
            name.setToolTip(tip(str(folder)))
            if len(cells) == 1:
                # Work that is not finished sorts as the newest.
                cells += [*(_Cell("") for _ in _HEADINGS[3:]), _Cell("", float("inf"))]
            for place, cell in enumerate([name, *cells]):
                self.table.setItem(index, place, cell)
        self.table.setSortingEnabled(True)
        for place, heading in enumerate(_HEADINGS):
            # Qt's own fit leaves room for a sort arrow in every column, too much for a small screen.
            least = self.fontMetrics().horizontalAdvance(heading) + 16
            self.table.setColumnWidth(place, max(least, min(self.table.sizeHintForColumn(place), _WIDEST_COLUMN)))
        model = self.table.selectionModel()
        flags = self.table.selectionModel().SelectionFlag
        for first in (self.table.model().index(place, 0) for place in range(len(rows))):
            if Path(first.data(Qt.ItemDataRole.UserRole)) in chosen:
                model.select(first, flags.Select | flags.Rows)
        self._compare()

    def _compare(self) -> None:
        chosen = self.selected()
        finished = {folder: self.summaries[folder] for folder in chosen if folder in self.summaries}
        is_one = len(chosen) == len(finished) == 1
        for control in (self.load_settings, self.copy_command):
            control.setEnabled(is_one)
        # A study finds its runs by their names.
        self.rename.setEnabled(is_one and chosen[0] not in self._in_studies)
        self.apply.setEnabled(is_one and self.session.lab is not None)
        self.open.setEnabled(len(chosen) == 1 and chosen[0].exists())
        self.open.setText("Resume" if chosen and chosen[0].suffix == store.UNFINISHED else "Open")
        self.compare.setEnabled(len(chosen) == len(finished) == 2)
        self.delete.setEnabled(bool(chosen))
        self.warning.setText(incomparable(list(finished.values())))
        self.warning.setVisible(bool(self.warning.text()))
        settings = [
            {**summary.settings, **summary.used, "data": summary.data_title, "sources": summary.sources}
            for summary in finished.values()
        ]
        every = dict.fromkeys(name for values in settings for name in values)
        texts = {name: [format_setting(values.get(name, "–")) for values in settings] for name in every}
        names = [name for name in every if len(set(texts[name])) > 1]
        self.differences_panel.explain("" if len(finished) > 1 else "Select two runs or more, with Ctrl.")
        self.differences.setRowCount(len(names))
        self.differences.setColumnCount(len(finished) + 1)
        self.differences.setHorizontalHeaderLabels(["", *map(self._name, finished)])
        for index, name in enumerate(names):
            for place, text in enumerate([name, *texts[name]]):
                self.differences.setItem(index, place, QTableWidgetItem(text))
        self.differences.resizeColumnsToContents()
        named = {self._name(folder): folder for folder in finished}
        self.session.jobs.start(
            "histories",
            lambda job: {name: store.read_run(folder).history for name, folder in named.items()},
            self.curves.show_histories,
        )

    def _open(self) -> None:
        for folder in self.selected()[:1]:
            if folder.suffix == store.UNFINISHED:
                with dialogs.reporting(self.session):
                    self.trainer.resume(folder)
            elif folder.exists():
                self.session.open_run(folder)

    def _open_both(self) -> None:
        older, newer = sorted(self.selected(), key=lambda folder: self.summaries[folder].created)
        self.session.open_run(newer, beside=older)

    def _ask_name(self) -> None:
        folder = self.selected()[0]
        name, accepted = QInputDialog.getText(self, "Rename run", "Name", text=folder.name)
        if accepted and (name := name.strip()) != folder.name:
            with dialogs.reporting(self.session):
                self._rename(folder, name)

    def _rename(self, folder: Path, name: str) -> None:
        if not name or name.startswith(".") or name.endswith(store.UNFINISHED) or set(name) & set('/\\:*?"<>|'):
            raise PosedaError(
                "A run's name is its folder's, so it cannot be empty, start with a dot, or hold / \\ : * ? \" < > |."
            )
        renamed = folder.with_name(name)
        if renamed.exists() or any(order.folder == renamed for order in self.trainer.queue):
            raise PosedaError(f"There is already a run named {name}.")
        folder.rename(renamed)
        self.session.preferences.remember("opened_runs", str(renamed), most=None)
        if self.session.run and self.session.run.folder == folder:
            self.session.show_run(store.read_run(renamed))
        self.session.runs_changed.emit()

    def _delete(self) -> None:
        for folder in self.selected():
            if order := next((order for order in self.trainer.queue if order.folder == folder), None):
                self.trainer.withdraw(order)
            elif not QFile(str(folder)).moveToTrash():
                self.session.jobs.failed.emit(f"{folder} could not be moved to the trash, and was left where it is.")
            elif self.session.run and self.session.run.folder == folder:
                self.session.show_run(None)
        self.session.runs_changed.emit()
