"""A run's windows as points: click one to play it, or draw a lasso around many."""

import numpy as np
from PySide6.QtWidgets import QComboBox

from poseda.core.palette import NO_CLASS, class_colour
from poseda.figures import Plot
from poseda.figures.embedding import embedding_plot
from poseda.runs.run import Role
from poseda.runs.summary import REFIT, SOURCE_ONLY
from poseda_gui import theme
from poseda_gui.scatters import Scatter
from poseda_gui.session import Session
from poseda_gui.views.lasso import LassoView, brushes_for
from poseda_gui.widgets import combo

COLOURINGS = ("action", "predicted", "domain", "subject", "correctness")
_COLOURING_WORDS = {"action": "true action", "predicted": "predicted action"}


def colour_groups(
    session: Session, rows: np.ndarray, colouring: str, result: str
) -> tuple[np.ndarray, list[tuple[str, str]]]:
    """For each row its place in the legend, and the legend's names and colours."""
    assert session.run is not None
    run, table = session.run, session.run.windows
    source, true, predicted = table.role[rows] == Role.SOURCE, table.label[rows], table.predicted(result)[rows]
    if colouring == "domain":
        return np.where(source, 0, 1), [("source", class_colour(0)), ("target", class_colour(1))]
    if colouring == "subject":
        names, of_recording = np.unique([recording.subject for recording in run.recordings], return_inverse=True)
        return of_recording[table.recording[rows]], [(str(name), class_colour(i)) for i, name in enumerate(names)]
    if colouring == "correctness":
        legend = [("right", theme.colours.accent), ("wrong", theme.colours.bad), ("source or not scored", NO_CLASS)]
        names = np.array([session.styles.name(action) for action in run.summary.classes])
        return np.where(source | (true < 0) | (result == REFIT), 2, names[true] != names[predicted]), legend
    groups = true if colouring == "action" else predicted
    legend = [(session.styles.name(action), session.styles.colour(action)) for action in run.summary.classes]
    if (groups < 0).any():
        legend.append(("(no label)", NO_CLASS))
    return groups, legend


def projection_choice(session: Session) -> QComboBox:
    choice = combo(("PCA", "t-SNE"), help="t-SNE takes a while; choosing PCA cancels it.")
    choice.textActivated.connect(session.project)
    session.scatters_changed.connect(lambda: choice.setCurrentText(session.projection))
    return choice


class EmbeddingView(LassoView):
    def __init__(self, session: Session, baseline: bool = False) -> None:
        super().__init__()
        self.session, self.baseline, self.colouring = session, baseline, COLOURINGS[0]
        self.legend.most_lines = 4
        for signal in (
            session.scatters_changed,
            session.selection_changed,
            session.theme_changed,
            session.actions_changed,
        ):
            signal.connect(self.redraw)
        session.clock.moved.connect(self._follow_playhead)

    @property
    def result(self) -> str:
        return SOURCE_ONLY if self.baseline else self.session.result

    @property
    def placed(self) -> Scatter | None:
        return self.session.scatters.get(self.result)

    @property
    def is_ready(self) -> bool:
        return self.placed is not None and self.placed.kind == self.session.projection

    @property
    def description(self) -> str:
        if self.placed and self.is_ready:
            return self.placed.description
        return f"Working out the {self.session.projection}…"

    def paper_plot(self) -> Plot | None:
        if self.session.run is None or (placed := self.placed) is None:
            return None
        groups, legend = colour_groups(self.session, placed.rows, self.colouring, self.result)
        source = self.session.run.windows.role[placed.rows] == Role.SOURCE
        title = f"Embedding: {placed.description}, coloured by {_COLOURING_WORDS.get(self.colouring, self.colouring)}"
        return embedding_plot(placed.points, groups, legend, source, placed.kind, title)

    def colour_by(self, colouring: str) -> None:
        self.colouring = colouring
        self.redraw()

    def draw_dots(self, placed: Scatter) -> None:
        assert self.session.run is not None
        groups, legend = colour_groups(self.session, placed.rows, self.colouring, self.result)
        source = self.session.run.windows.role[placed.rows] == Role.SOURCE
        strong = np.ones(len(source), bool)
        if len(self.session.selection):
            strong = np.isin(placed.rows, self.session.selection)
        # The selection is drawn last, and the target over the source.
        order = np.lexsort((~source, strong))
        self.dots.setData(
            pos=placed.points[order],
            brush=brushes_for([colour for _, colour in legend], groups, strong)[order],
            symbol=np.where(source, "+", "o")[order].tolist(),
            size=5,
        )
        if source.any():
            legend[:0] = [("+ source", "transparent"), ("● target", "transparent")]
        self.legend.show_entries(dict(legend))
        self._follow_playhead()

    def chosen(self, rows: np.ndarray, by_lasso: bool) -> None:
        if by_lasso:
            self.session.select(rows, "Inside the lasso")
        else:
            self.session.select(rows, "Clicked" if len(rows) else "")

    def _follow_playhead(self) -> None:
        run, placed = self.session.run, self.placed
        if not self.isVisible() or run is None or placed is None:
            return
        if (playing := self.session.row_at_playhead()) == self.playing:
            return
        self.playing, table = playing, run.windows
        self.playhead.clear()
        if playing is None:
            return
        # t-SNE may have left that very window out, so one that overlaps it stands in.
        same_recording = table.recording[placed.rows] == table.recording[playing]
        apart = np.where(same_recording, np.abs(table.start[placed.rows] - table.start[playing]), np.inf)
        if apart.min() < table.end[playing] - table.start[playing]:
            self.playhead.setData(pos=placed.points[[apart.argmin()]])
