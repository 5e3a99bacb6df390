"""What the Label tab's keys, buttons and menu do to the marks and labels."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from operator import attrgetter

from poseda import labels
from poseda.core import Interval, Origin, duration, erased, interval_at, touching, within
from poseda.errors import DataError
from poseda_gui.state.labelling import Labelling, Layer, Span


class Commands:
    """A command that cannot be done raises DataError with advice, which `run` shows."""

    def __init__(self, labelling: Labelling) -> None:
        self.labelling = labelling
        self.session = labelling.session

    def run(self, command: Callable[[], object]) -> None:
        try:
            if self.session.recording:
                command()
        except DataError as advice:
            self.labelling.told.emit(str(advice))

    @property
    def _frame_seconds(self) -> float:
        return 1 / self.labelling.recording.rate

    def label_in_hand(self) -> Interval | None:
        """The chosen label, or else the one at the playhead, or else the one that was just made."""
        labelling = self.labelling
        if bout := labelling.chosen or labelling.bout_after(labelling.now):
            return bout
        return labelling.bout_before(labelling.now if labelling.mark_in is None else labelling.mark_in)

    def _needed_label(self) -> Interval:
        if (bout := self.label_in_hand()) is None:
            raise DataError("Choose a label first: click it, or press ↑ or ↓.")
        return bout

    def _needed_span(self) -> Span:
        return self.labelling.marked or self.labelling.span_of(self._needed_label())

    @property
    def _predicted(self) -> Layer:
        if self.session.timeline is None:
            raise DataError("There are no predictions yet. Press First model, or open a run.")
        return self.session.timeline.bouts

    def predicted_span(self, bout: Interval) -> Span:
        return self.labelling.span_of(bout)._replace(predicted=bout.action)

    # Moving about

    def step_label(self, direction: int) -> None:
        """Choose the next or previous label. A check has none, so another is drawn."""
        labelling = self.labelling
        if labelling.question and labelling.question.is_check:
            labelling.passed.emit(labelling.question, direction)
        elif labelling.stretch:
            draft = labelling.draft_of(labelling.stretch)
            self._go_to(labelling.span_of(self._neighbour(draft, direction, "bout in this stretch")))
        else:
            self._go_to(labelling.span_of(self._neighbour(labelling.bouts, direction, "label in this recording")))

    def step_predicted(self, direction: int) -> None:
        bout = self._neighbour(self._predicted, direction, "predicted bout in this recording")
        span = self.predicted_span(bout)
        if self.labelling.question:
            self.labelling.clear()
        self._go_to(span)

    def _neighbour(self, bouts: Layer, direction: int, kind: str) -> Interval:
        marked = self.labelling.marked
        # Marks lie on frames, and predicted bouts need not.
        tolerance = 0.501 * self._frame_seconds
        if marked is None:
            place = bisect_right(bouts, self.session.clock.seconds, key=attrgetter("end")) + min(direction, 0)
        elif direction > 0:
            place = bisect_right(bouts, marked.start + tolerance, key=attrgetter("start"))
        else:
            place = bisect_left(bouts, marked.start - tolerance, key=attrgetter("start")) - 1
        if not 0 <= place < len(bouts):
            raise DataError(f"There is no {'later' if direction > 0 else 'earlier'} {kind}.")
        return bouts[place]

    def _go_to(self, span: Span) -> None:
        self.labelling.mark(span)
        if self.session.clock.loop and not self.labelling.stretch:
            self.loop()
        else:
            self.session.clock.seek(span.start)

    def turn_page(self, direction: int) -> None:
        """Go to the next or previous question, or without one, recording."""
        if self.labelling.question:
            self.labelling.passed.emit(self.labelling.question, direction)
            return
        recordings = self.labelling.book.lab.recordings
        place = recordings.index(self.labelling.recording) + direction
        self.session.show_recording(recordings[place % len(recordings)])

    def loop(self) -> None:
        span = self._needed_span()
        clock = self.session.clock
        clock.load(clock.duration, (span.start, max(span.end, span.start + self._frame_seconds)))
        clock.set_playing(True)

    # Edges

    def edge_stroke(self, edge: float, to: float) -> Interval:
        """What to paint so that an edge moves: the label behind it grows, or without one, the label ahead shrinks."""
        growing = self.labelling.bout_before(edge) if to > edge else self.labelling.bout_after(edge)
        if growing is None:
            return Interval(min(edge, to), max(edge, to), "")
        return Interval(min(growing.start, to), max(growing.end, to), growing.action)

    def move_edge(self, edge: float, to: float) -> bool:
        """An edge between two labels moves for both. Says whether that worked."""
        return to == edge or self.labelling.paint([self.edge_stroke(edge, to)], "move an edge")

    def _resize(self, span: Span, start: float, end: float) -> None:
        """Give a label new edges, of which one differs."""
        start, end = self.labelling.on_frame(start), self.labelling.on_frame(end)
        if start >= end:
            raise DataError("A label must start before it ends.")
        if self.move_edge(span.start, start) and self.move_edge(span.end, end):
            self.labelling.mark(Span(start, end))

    def nudge(self, start_frames: int, end_frames: int) -> None:
        """Move an edge by some frames, and show the pose there."""
        span = self.labelling.span_of(self._needed_label())
        start = span.start + start_frames * self._frame_seconds
        end = span.end + end_frames * self._frame_seconds
        self._resize(span, start, end)
        self.session.clock.set_playing(False)
        self.session.clock.seek(start if start_frames else end)

    def start_here(self) -> None:
        span = self.labelling.span_of(self._needed_label())
        self._resize(span, self.labelling.now, span.end)

    def end_here(self) -> None:
        span = self.labelling.span_of(self._needed_label())
        self._resize(span, span.start, self.labelling.now)

    # Whole labels

    def split(self) -> None:
        now = self.labelling.now
        bout = self.labelling.bout_after(now)
        if bout is None or bout != self.labelling.bout_before(now):
            raise DataError("Put the playhead inside a label to split it.")
        if self.labelling.paint([bout._replace(end=now), bout._replace(start=now)], "split"):
            self.labelling.mark(self.labelling.span_of(bout._replace(start=now)))

    def merge(self) -> None:
        """The labels that the marked span touches, or one label with the next. The first's action stays."""
        bouts = self.labelling.bouts
        span = self._needed_span()
        touched = touching(bouts, span.start, span.end)
        if touched.start >= touched.stop:
            raise DataError("Mark the labels to merge, or choose the first of two.")
        first, *others = bouts[touched.start : max(touched.stop, touched.start + 2)]
        if not others:
            raise DataError("There is no later label to merge with.")
        merged = Interval(first.start, others[-1].end, first.action)
        if self.labelling.paint([merged], "merge"):
            self.labelling.mark(self.labelling.span_of(merged))

    def delete(self) -> None:
        if self.labelling.windows:
            self.labelling.do(self.labelling.labelling_windows("", "delete"))
        else:
            span = self._needed_span()
            self.labelling.paint([Interval(span.start, span.end, "")], "delete")

    def restore(self) -> None:
        span = self._needed_span()
        self.labelling.do(labels.restore(self.labelling.recording.name, span.start, span.end))

    # Time that has been looked through

    @property
    def is_looked_through(self) -> bool:
        """Whether someone has said so of all the marked span, or without one, of the whole recording."""
        span = self._span_or_recording()
        reviewed = self.labelling.recording.standing_labels.reviewed
        parts = [part for part in within(reviewed, span.start, span.end) if part.origin != Origin.ASSUMED]
        return math.isclose(sum(part.seconds for part in parts), span.end - span.start, abs_tol=self._frame_seconds / 2)

    def _span_or_recording(self) -> Span:
        return self.labelling.marked or Span(0.0, self.labelling.recording.seconds)

    def toggle_looked_through(self) -> None:
        labelling = self.labelling
        if labelling.question:
            raise DataError("Accepting a stretch marks it as looked through. Press Esc to mark other time.")
        span = self._span_or_recording()
        wanted = not self.is_looked_through
        if labelling.do(labels.mark_reviewed(labelling.recording.name, span.start, span.end, wanted)):
            unlabelled = erased([Interval(span.start, span.end, "")], within(labelling.bouts, span.start, span.end))
            amount = duration(sum(part.seconds for part in unlabelled))
            labelling.mark(labelling.marked)
            labelling.told.emit(f"The {amount} without a label now count as {'other' if wanted else 'unknown'}.")

    # Predictions

    def accept(self) -> None:
        """The stretch in hand; or all in a marked span; or one predicted bout, and then on to the next."""
        labelling = self.labelling
        marked = labelling.marked
        if labelling.stretch:
            labelling.accept_stretch()
        elif labelling.question:
            raise DataError("A check shows no prediction to agree with. Press the action's key.")
        elif marked and not marked.predicted:
            self.accept_between(marked.start, marked.end)
        else:
            self._accept_bout(marked or self._predicted_at_playhead())

    def _predicted_at_playhead(self) -> Span:
        if (bout := interval_at(self._predicted, self.session.clock.seconds)) is None:
            raise DataError("Nothing is predicted at the playhead.")
        return self.predicted_span(bout)

    def _accept_bout(self, span: Span) -> None:
        if self.labelling.paint([Interval(span.start, span.end, span.predicted, Origin.ACCEPTED)], "accept"):
            self.labelling.mark(Span(span.start, span.end))
            self.step_predicted(1)

    def accept_between(self, start: float, end: float) -> None:
        """Fill the unlabelled time with what is predicted."""
        labelling = self.labelling
        if labelling.question:
            raise DataError("Answer the question first, or press Esc.")
        before = labelling.recording
        edit = labels.accept(before.name, within(self._predicted, start, end))
        if labelling.do(edit) and labelling.recording is before:
            raise DataError("That time is labelled already. To replace a label, accept one predicted bout.")
