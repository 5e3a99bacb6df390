"""One of a study's tables, whose scores lead to their runs."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QTableWidget, QTableWidgetItem

from poseda.report import Table
from poseda.runs import Cell, Results, run_folder
from poseda_gui import theme
from poseda_gui.views.tables import as_row_list
from poseda_gui.views.widgets import tip

_WIDEST_NAME = 260


class StudyTable(QTableWidget):
    run_chosen = Signal(object)  # its folder

    def __init__(self) -> None:
        super().__init__()
        as_row_list(self)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectItems)
        self.setHorizontalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setStretchLastSection(False)
        self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom)
        self.results: Results | None = None
        self.shown: Table | None = None
        self.cellActivated.connect(self._choose)

    def show_table(self, results: Results, table: Table) -> None:
        self.results = results
        self.shown = table
        self.setColumnCount(1 + len(table.columns))
        self.setRowCount(len(table.lines))
        # On two lines, so that a column is no wider than its numbers.
        self.setHorizontalHeaderLabels(["", *(column.heading.replace(" ", "\n", 1) for column in table.columns)])
        for place, line in enumerate(table.lines):
            name = QTableWidgetItem(f"{line.section}: {line.readable}" if line.section else line.readable)
            name.setToolTip(tip(name.text()))
            self.setItem(place, 0, name)
            for column, text in enumerate(table.texts(line)):
                item = self._score(text, self._cells_at(place, column + 1))
                font = item.font()
                font.setBold(table.is_best(line, column))
                item.setFont(font)
                self.setItem(place, column + 1, item)
        self.resizeColumnsToContents()
        self.setColumnWidth(0, min(self.columnWidth(0), _WIDEST_NAME))

    def _score(self, text: str, cells: list[Cell]) -> QTableWidgetItem:
        assert self.results is not None
        causes = [self.results.failures[cell.name] for cell in cells if cell.name in self.results.failures]
        item = QTableWidgetItem(text)
        if causes:
            item.setText(text or "failed")
            item.setForeground(QColor(theme.colours.bad))
            item.setToolTip(tip("\n".join(dict.fromkeys(causes))))
        elif cells and cells[0].target in self.results.unlabelled:
            item.setText("no labels")
        return item

    def _cells_at(self, place: int, column: int) -> list[Cell]:
        assert self.results is not None and self.shown is not None
        target = self.shown.columns[column - 1].target if column else ""
        return self.results.study.cells_at(self.shown.lines[place].row, target)

    def _choose(self, place: int, column: int) -> None:
        assert self.results is not None
        if finished := [cell for cell in self._cells_at(place, column) if cell.name in self.results.finished]:
            self.run_chosen.emit(run_folder(self.results.folder, finished[0]))
