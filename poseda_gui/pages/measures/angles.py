"""Range of motion, speed and posture during one action."""

from PySide6.QtWidgets import QLineEdit, QWidget

from poseda.analysis import checked_bands, points_by_measure
from poseda.report import angle_caveats, motion_grid, posture_grid
from poseda_gui.pages.measures.state import Measuring
from poseda_gui.pages.measures.widgets import GridTable
from poseda_gui.views import dialogs
from poseda_gui.views.figure import Panel
from poseda_gui.views.widgets import column, label, splitter, tip, when_shown

_NO_ANGLES = "No angle can be measured: the joints that they need were not seen, or have no names that poseda knows."


class AnglesView(QWidget):
    def __init__(self, measuring: Measuring) -> None:
        super().__init__()
        self.measuring = measuring
        self.motion = GridTable()
        self.posture = GridTable()
        for table in (self.motion, self.posture):
            table.moment_chosen.connect(measuring.play)
        self.bands = QLineEdit(self._bands_text())
        self.bands.setMaximumWidth(90)
        self.bands.setToolTip(tip("The limits between the posture bands, in degrees."))
        self.bands.editingFinished.connect(self._set_bands)
        self.motion_panel = Panel(measuring.session, "Motion", self.motion)
        self.posture_panel = Panel(measuring.session, "Posture", self.posture, label("Bands at", "muted"), self.bands)
        self.setLayout(
            column(splitter("measures-angles", {self.motion_panel: 2, self.posture_panel: 1}, vertical=True))
        )
        when_shown(self, self._refresh, measuring.changed, measuring.action_changed)

    def _refresh(self) -> None:
        measuring = self.measuring
        measurements = measuring.measurements
        points = {side: points_by_measure(side, measuring.action) for side in measuring.sides.values()}
        self.motion.show_grid(measuring.grid(lambda side: motion_grid(points[side], side.angles)))
        self.posture.show_grid(measuring.grid(lambda side: posture_grid(points[side], side.angles, side.bands)))
        notes = [measuring.counts()]
        if len(measurements.split("subject")) > 1:
            means = "Means over people" if measuring.before else "Means over people, with 95% intervals"
            notes.append(f"{means}. A click plays the person who is nearest to the mean.")
        notes += angle_caveats(measurements)
        self.motion_panel.explain("\n".join(notes) if measurements.angles else _NO_ANGLES)

    def _bands_text(self) -> str:
        return ", ".join(f"{limit:g}" for limit in self.measuring.bands)

    def _set_bands(self) -> None:
        with dialogs.reporting(self.measuring.session):
            self.measuring.set_bands(checked_bands(self.bands.text().replace(",", " ").replace("°", " ").split()))
        self.bands.setText(self._bands_text())
