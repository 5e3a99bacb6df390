"""What the Label tab's keys, buttons and menu do to the marks and labels."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from operator import attrgetter

from poseda import labels
from poseda.core.timeline import Interval, Origin, interval_at, touching, within
from poseda.errors import DataError
from poseda_gui.pages.label.state import Labelling, Span
from poseda_gui.views.timeline import LABELS, PREDICTED, TimelineView

# In seconds: less than any frame, and more than any rounding.
_HAIR = 1e-5


class Commands:
    """A command that cannot be done raises DataError with advice; `run` shows it."""

    def __init__(self, labelling: Labelling, timeline: TimelineView) -> None:
        self.labelling, self.session, self.timeline = labelling, labelling.session, timeline

    def run(self, command: Callable[[], object]) -> None:
        try:
            if self.session.recording:
                command()
        except DataError as advice:
            self.labelling.told.emit(str(advice))

    @property
    def _rate(self) -> float:
        assert self.session.recording is not None
        return self.session.recording.rate

    def span_of(self, bout: Interval) -> Span:
        predicted = bout.action if bout.origin == Origin.PREDICTED else ""
        return Span(self.labelling.on_frame(bout.start), self.labelling.on_frame(bout.end), predicted)

    def _label_in_hand(self) -> Interval:
        """The marked label, or else the one at the playhead."""
        bout = self.labelling.bout or interval_at(self.labelling.bouts, self.labelling.now)
        if bout is None:
            raise DataError("Choose a label first: click it, or press ↑ or ↓.")
        return bout

    def _span_in_hand(self) -> Span:
        return self.labelling.marked or Span(*self._label_in_hand()[:2])

    def step(self, lane: str, direction: int) -> None:
        """Mark the next or previous bout of a lane, and go to it. With a question in hand, go to another."""
        if self.labelling.question and lane == LABELS:
            self.labelling.passed.emit(self.labelling.question, direction)
            return
        bouts = self.timeline.lanes[lane].bouts if lane in self.timeline.lanes else []
        marked, start = self.labelling.marked, attrgetter("start")
        if marked is None:
            place = bisect_right(bouts, self.session.clock.seconds, key=attrgetter("end")) + min(direction, 0)
        elif direction > 0:
            place = bisect_right(bouts, marked.start + 0.5 / self._rate + _HAIR, key=start)
        else:
            place = bisect_left(bouts, marked.start - 0.5 / self._rate - _HAIR, key=start) - 1
        if not 0 <= place < len(bouts):
            side = "later" if direction > 0 else "earlier"
            kind = "label" if lane == LABELS else "predicted bout"
            raise DataError(f"There is no {side} {kind} in this recording.")
        self.labelling.mark(self.span_of(bouts[place]))
        if self.session.clock.loop:
            self.loop()
        else:
            self.session.clock.seek(bouts[place].start)

    def step_recording(self, direction: int) -> None:
        assert self.session.lab is not None
        recordings = self.session.lab.recordings
        self.session.show_recording(
            recordings[(recordings.index(self.session.recording) + direction) % len(recordings)]
        )

    def loop(self) -> None:
        span, clock = self._span_in_hand(), self.session.clock
        clock.load(clock.duration, (span.start, max(span.end, span.start + 1 / self._rate)))
        clock.set_playing(True)

    def move_edges(self, bout: Interval, start: float, end: float) -> None:
        assert self.session.recording is not None
        start, end = (
            self.labelling.on_frame(min(max(edge, 0), self.session.recording.seconds)) for edge in (start, end)
        )
        if (start, end) == bout[:2] or self.labelling.do(labels.move_edges(self.labelling.name, bout, start, end)):
            self.labelling.mark(Span(start, end))

    def nudge(self, start_by: int, end_by: int) -> None:
        """Move an edge by some frames, and show the pose there."""
        bout = self._label_in_hand()
        self.move_edges(bout, bout.start + start_by / self._rate, bout.end + end_by / self._rate)
        self.session.clock.set_playing(False)
        self.session.clock.seek(bout.start + start_by / self._rate if start_by else bout.end + end_by / self._rate)

    def start_here(self) -> None:
        bout = self._label_in_hand()
        self.move_edges(bout, self.labelling.now, bout.end)

    def end_here(self) -> None:
        bout = self._label_in_hand()
        self.move_edges(bout, bout.start, self.labelling.now)

    def split(self) -> None:
        frame = self.labelling.now
        if (bout := interval_at(self.labelling.bouts, frame)) is None:
            raise DataError("Put the playhead inside a label to split it.")
        if self.labelling.do(labels.split(self.labelling.name, bout, frame)):
            self.labelling.mark(Span(frame, bout.end))

    def merge(self) -> None:
        """The labels that the marked span touches; or one label with the next."""
        bouts, span = self.labelling.bouts, self._span_in_hand()
        place = touching(bouts, span.start, span.end)
        if place.start >= place.stop:
            raise DataError("Mark the labels to merge, or choose the first of two.")
        chosen = bouts[place.start : max(place.stop, place.start + 2)]
        if self.labelling.do(labels.merge(self.labelling.name, chosen)):
            self.labelling.mark(Span(chosen[0].start, chosen[-1].end))

    def delete(self) -> None:
        if windows := self.labelling.windows:
            blanks = {name: [Interval(start, end, "") for start, end in own] for name, own in windows.items()}
            self.labelling.do(labels.label(blanks, "delete"))
            return
        span = self._span_in_hand()
        self.labelling.do(labels.delete(self.labelling.name, span.start, span.end))

    def restore(self) -> None:
        span = self._span_in_hand()
        self.labelling.do(labels.restore(self.labelling.name, span.start, span.end))

    def accept(self) -> None:
        """The marked predicted bout, or the one at the playhead; then on to the next. In a marked span, all."""
        marked, predicted = self.labelling.marked, self._predicted
        if question := self.labelling.question:
            if question.is_check:
                raise DataError("A check shows no prediction to agree with. Press the action's key.")
            if self.labelling.accept([Interval(*question.span)], over_labels=True):
                self.labelling.answered.emit(question)
            return
        if marked and not marked.predicted:
            self._accept_between(marked.start, marked.end)
            return
        if marked is None:
            if not (found := predicted(self.session.clock.seconds, self.session.clock.seconds + _HAIR)):
                raise DataError("Nothing is predicted at the playhead.")
            self.labelling.mark(marked := self.span_of(found[0]))
        if self.labelling.accept([Interval(*marked)], over_labels=True):
            self.labelling.mark(Span(marked.start, marked.end))
            self.step(PREDICTED, 1)

    def accept_in_view(self) -> None:
        self._accept_between(self.timeline.start, self.timeline.end)

    def _accept_between(self, start: float, end: float) -> None:
        inside = within(self._predicted(start, end), start, end)
        before = self.session.recording
        if self.labelling.accept([*inside]) and self.session.recording is before:
            raise DataError("That time is labelled already. To replace a label, accept one predicted bout.")

    def _predicted(self, start: float, end: float) -> list[Interval]:
        if self.session.timeline is None:
            raise DataError("There are no predictions yet. Train a model, or open a run.")
        return list(self.timeline.lanes[PREDICTED].between(start, end))
