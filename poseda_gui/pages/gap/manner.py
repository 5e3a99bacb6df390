"""The target's typical pose in one action, over the sources'."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from poseda.analysis import MannerGap, Performance, manner_gap
from poseda.core import OTHER, Recording, Timeline
from poseda.figures import Plot, manner_plot
from poseda_gui import theme
from poseda_gui.state.session import Session
from poseda_gui.state.split import Split
from poseda_gui.views.figure import Canvas, Panel, set_text_size, write
from poseda_gui.views.saving import data_caption
from poseda_gui.views.widgets import Choice, when_shown

_LINE = 15
_WORDS_WIDTH = 150


class MannerView(Canvas):
    def __init__(self) -> None:
        super().__init__()
        self.gap: MannerGap | None = None
        self.person = ""
        self.setMinimumSize(_WORDS_WIDTH + 130, 11 * _LINE)
        set_text_size(self, 11)

    def show_gap(self, gap: MannerGap | None, person: str = "") -> None:
        self.gap = gap
        self.person = person
        self.update()

    def lines(self) -> list[tuple[str, str]]:
        """What stands beside the figures, each with its colour."""
        if (gap := self.gap) is None:
            return []
        colours = theme.colours
        lines = [(f"━ {self.person}", colours.target), ("━ sources", colours.source)]
        for heading, findings in gap.findings.items():
            lines += [("", ""), (heading, colours.muted), *((finding, colours.text) for finding in findings)]
        return lines

    def draw(self, painter: QPainter) -> None:
        if (gap := self.gap) is None:
            return
        lines = self.lines()
        room = self.width() - _WORDS_WIDTH
        top = (self.height() - _LINE * len(lines)) / 2
        for place, (text, colour) in enumerate(lines):
            write(painter, QRectF(room + 6, top + place * _LINE, _WORDS_WIDTH - 6, _LINE), text, colour)
        # Down the screen is down the body.
        views = {name: flat * (1, -1) for name, flat in gap.views.items()}
        extents = {name: np.nanmax(flat, axis=(0, 1)) - np.nanmin(flat, axis=(0, 1)) for name, flat in views.items()}
        widest, tallest = np.max(list(extents.values()), axis=0) + 1e-9
        width, height = room / len(views), self.height() - _LINE
        scale = min(0.8 * width / widest, 0.84 * height / tallest)
        for place, (name, flat) in enumerate(views.items()):
            middle = np.nanmin(flat, axis=(0, 1)) + extents[name] / 2
            self._draw_poses(
                painter, gap, (flat - middle) * scale + ((place + 0.5) * width, 0.53 * height), scale * tallest
            )
            caption = QRectF(place * width, height, width, _LINE)
            write(painter, caption, name, theme.colours.muted, Qt.AlignmentFlag.AlignHCenter)

    def _draw_poses(self, painter: QPainter, gap: MannerGap, points: np.ndarray, height: float) -> None:
        """`points` are (sources and target, joints, 2) pixels."""
        colours = theme.colours
        width = max(1.6, height / 70)
        pens = ((theme.faded(colours.source, 0.45), 2.4 * width), (QColor(colours.target), width))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for pose, (colour, thickness) in zip(points, pens, strict=True):
            painter.setPen(QPen(colour, thickness, c=Qt.PenCapStyle.RoundCap))
            bones = pose[np.array(gap.bones)].reshape(-1, 4)
            painter.drawLines([QLineF(*bone) for bone in bones[~np.isnan(bones).any(axis=1)].tolist()])
            if "head" in gap.joints and not np.isnan(head := pose[gap.joints.index("head")]).any():
                painter.drawEllipse(QPointF(*head), height / 18, height / 18)
        for joint, _ in gap.most_different():
            painter.setPen(QPen(QColor(colours.text), 1, Qt.PenStyle.DotLine))
            painter.drawLine(QLineF(*points[:, joint].ravel()))
            painter.setPen(QPen(QColor(colours.text), 2.6 * width, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoint(QPointF(*points[1, joint]))


class MannerPanel(Panel):
    """Of the open run's target and sources or, without a run, of those chosen for the next.

    Args:
        suggested: Gives the action to show until the user chooses one.
    """

    def __init__(self, session: Session, split: Split, suggested: Callable[[], str]) -> None:
        self.session = session
        self.split = split
        self.suggested = suggested
        self.view = MannerView()
        self.action = Choice(self.refresh, "The action whose poses are compared", characters=16)
        self.action.setMinimumWidth(110)
        self._wanted: object = None
        self._action_shown = ""
        self._sources_shown: tuple[str, ...] = ()
        super().__init__(session, "Typical pose", self.view, self.action, caption=self._caption, plot=self._plot)
        session.filter_changed.connect(self._follow_filter)
        changes = (session.labels_changed, session.actions_changed, session.timelines_changed, session.filter_changed)
        when_shown(self, self.refresh, split.changed, *changes)

    def _follow_filter(self) -> None:
        if len(self.session.filter.actions) == 1:
            (self.action.wanted,) = self.session.filter.actions

    def refresh(self) -> None:
        session = self.session
        lab = self.session.lab
        run = self.session.run
        actions = [action for action in session.styles.actions if action != OTHER]
        self.action.offer(actions, self.suggested())
        action = self.action.currentText()
        person, sources = self.split.target, self.split.sources
        if run and run.summary.target:
            person = run.summary.target
            sources = tuple(name for name in run.summary.sources if name != person)
        recordings = lab.recordings if lab else ()
        theirs = _doing(action, [(item, item.standing_labels) for item in recordings if item.subject in sources])
        takes = [item for item in recordings if item.subject == person]
        target = _doing(action, [(item, item.standing_labels) for item in takes])
        basis = "labels"
        if not target:
            target = _doing(action, [(item, session.predictions.shown(item)) for item in takes])
            basis = "timeline"
        if (theirs, target) == self._wanted:
            return
        self._wanted = theirs, target
        session.jobs.cancel("manner gap")
        if not theirs:
            self._refuse(f"No source has a label of {action or 'any action'} to compare with.")
        elif not target:
            self._refuse(f"{person} has no {action}, labelled or predicted.")
        else:

            def done(gap: MannerGap) -> None:
                self._action_shown = action
                self._sources_shown = sources
                self.view.show_gap(gap, person)
                self.explain(f"{action} in {person}'s {basis}, at the sources' size.")

            session.jobs.start("manner gap", lambda job: manner_gap(theirs, target), done, self._refuse)

    def _plot(self) -> Plot | None:
        return manner_plot(self.view.gap, self.view.person, self._action_shown) if self.view.gap else None

    def _caption(self) -> str:
        return (
            f"Median pose of {self.note.text()} Sources: {', '.join(self._sources_shown)}. {data_caption(self.session)}"
        )

    def _refuse(self, cause: str) -> None:
        self.view.show_gap(None)
        self.explain(cause)


def _doing(action: str, timelines: Sequence[tuple[Recording, Timeline | None]]) -> list[Performance]:
    found = []
    for recording, timeline in timelines:
        if timeline and (bouts := [bout for bout in timeline.bouts if bout.action == action]):
            found.append((recording, bouts))
    return list(found)
