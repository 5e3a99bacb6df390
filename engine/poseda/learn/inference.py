"""Asking a model about a whole recording."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from poseda.core.frames import mask_of
from poseda.core.recording import Recording
from poseda.core.timeline import OTHER, Interval, Origin, Prediction, overlaid, painted
from poseda.learn.decode import Decoder, bouts_along
from poseda.learn.novelty import GLIMPSE_SAMPLES, SPAN_SAMPLES, SPAN_SECONDS, Moments
from poseda.learn.preprocess import TRAVEL_FRAMES
from poseda.learn.recogniser import INFERENCE_BATCH, Recogniser
from poseda.prepare.windows import Windows, at_centres, sample_positions, shown_extent, table_rows, tile

# A per-frame network is run over about this many ticks at once.
_TICKS_AT_ONCE = 2048
# The chance of `other` where motion is novel, and where it is not. Neither is sure, so novelty must last.
_NOVEL, _FAMILIAR = 0.99, 0.005
# Stillness is judged over this long or, if actions are briefer, over a usual bout.
_STILL_SECONDS = 4.0
# It is judged from glimpses at these uneven places in that time, with which no gait or other rhythm keeps step,
_GLIMPSES = np.array([-1, -0.77, -0.58, -0.09, 0.03, 1])
# each of a few samples this far apart.
_GLIMPSE_STEP_SECONDS = 0.06
# What was interpolated across a gap counts for this much.
_GAP_WEIGHT = 0.1

# Per-frame rows (windows, frames, rows, 3) at frame numbers (windows, frames) of each window's recording.
RowSource = Callable[[np.ndarray, np.ndarray], Tensor]


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a model makes of each window of a timeline, before decoding.

    Attributes:
        log_probabilities: (windows, classes).
        state_logs: (windows, states): the same for each phase of each class.
        novel: (windows,) whether the motion is like none that was labelled.
        gaps: The ranges of frames in which the model lacks what it needs.
    """

    windows: Windows
    log_probabilities: np.ndarray
    state_logs: np.ndarray
    novel: np.ndarray
    gaps: tuple[tuple[int, int], ...]
    embeddings: np.ndarray | None


class _Positions:
    """A recording on the model's skeleton. Only the frames asked for are moved there, as it may be hours long."""

    def __init__(self, model: Recogniser, recording: Recording) -> None:
        self.recording, self.carry = model.spec.body.carrier(recording)
        self.missing = model.spec.body.missing(recording) if model.preprocess.takes_mask else None
        self.model = model

    def at(self, times: np.ndarray) -> np.ndarray:
        """(*times.shape, joints, 3), with NaN for missing joints."""
        positions = sample_positions(self.recording.positions, times, self.carry)
        self.recording.poses.release()
        if self.missing is not None:
            for frames in (np.floor(times + 1e-6), np.ceil(times - 1e-6)):
                positions[self.missing[frames.astype(int).clip(0, len(self.missing) - 1)]] = np.nan
        return positions

    def rows(self, _: np.ndarray, times: np.ndarray) -> Tensor:
        return self.model.preprocess.per_frame(torch.from_numpy(self.at(times)).to(self.model.device))


def rows_of(model: Recogniser, recording: Recording) -> RowSource:
    return _Positions(model, recording).rows


def positions_at(model: Recogniser, recording: Recording, times: np.ndarray) -> np.ndarray:
    """(*times.shape, joints, 3): poses at fractional frame numbers, as the model takes them."""
    return _Positions(model, recording).at(times)


@torch.no_grad()
def features(
    model: Recogniser, windows: Windows, rows: RowSource, between: Callable[[], None] = lambda: None
) -> Tensor:
    """(windows, features), of windows that are in order of recording. `between` may raise to cancel."""
    was_training = model.training
    model.eval()
    found = [torch.zeros(0, model.encoder.features, device=model.device)]
    if model.spec.window.per_frame:
        for recordings, times, centres in _passes(windows):
            between()
            found.append(model.embed(rows(recordings, times[:, None]).transpose(0, 1))[centres])
    else:
        for first in range(0, len(windows), INFERENCE_BATCH):
            between()
            part = windows[first : first + INFERENCE_BATCH]
            found.append(model.embed_windows(rows(part.recording, part.times)))
    model.train(was_training)
    return torch.cat(found)


def _passes(windows: Windows) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Sequences that cover a per-frame network's windows, in which overlapping windows share their ticks.

    Each is the recording and the frame number of every tick, and the ticks at which windows are centred.
    """
    if not len(windows):
        return
    apart = np.diff(windows.start) / windows.step[1:]
    overlaps = (np.diff(windows.recording) == 0) & (np.diff(windows.low) == 0) & (apart > 0.5)
    overlaps &= (apart < windows.frames) & np.isclose(apart, apart.round(), atol=1e-4, rtol=0)
    # Ticks to spare before each window keep the jump from the one before out of its travel.
    length = windows.frames + TRAVEL_FRAMES
    added = np.r_[length, np.where(overlaps, apart.round(), length)].astype(int)
    starts = np.flatnonzero(np.diff(added.cumsum() // _TICKS_AT_ONCE, prepend=-1))
    for part in np.split(np.arange(len(windows)), starts[1:]):
        counts = np.r_[length, added[part[1:]]]
        ends = counts.cumsum()
        owners = windows[np.repeat(part, counts)]
        before_end = np.repeat(ends, counts) - 1 - np.arange(ends[-1])
        times = (owners.end - before_end * owners.step).clip(owners.low, owners.high)
        yield owners.recording, times, ends - 1 - windows.frames // 2


@torch.no_grad()
def log_probabilities(model: Recogniser, embeddings: Tensor) -> np.ndarray:
    """(windows, classes)."""
    return model.head(embeddings).float().log_softmax(dim=1).cpu().numpy()


@torch.no_grad()
def state_logs(model: Recogniser, embeddings: Tensor) -> np.ndarray:
    """(windows, states): the log-probability of each phase of each class."""
    return model.head.states(embeddings).float().log_softmax(dim=1).cpu().numpy()


def stored_form(embeddings: Tensor) -> np.ndarray:
    limit = torch.finfo(torch.float16).max
    return embeddings.clamp(-limit, limit).half().cpu().numpy()


def moments_around(
    model: Recogniser, windows: Windows, rows: RowSource, rates: np.ndarray, mirrored: bool = False
) -> Moments:
    """The motion around the windows' centres, as novelty is judged. `rates` are the recordings'."""
    span_times = _times_around(windows, rates, SPAN_SECONDS, np.linspace(-1, 1, SPAN_SAMPLES))
    seconds = float(np.clip(np.median(model.spec.bout_seconds), SPAN_SECONDS, _STILL_SECONDS))
    steps = np.maximum(_GLIMPSE_STEP_SECONDS * rates[windows.recording], 1)[:, None, None]
    within = steps * (np.arange(GLIMPSE_SAMPLES) - GLIMPSE_SAMPLES // 2)
    glimpse_times = (_times_around(windows, rates, seconds, _GLIMPSES)[:, :, None] + within).reshape(len(windows), -1)
    times = np.column_stack([span_times, glimpse_times]).clip(windows.low[:, None], windows.high[:, None])
    found = rows(windows.recording, times.round())
    poses = model.preprocess.pose(model.preprocess.mirrored(found) if mirrored else found)
    return model.familiarity.describe(poses[:, :SPAN_SAMPLES], poses[:, SPAN_SAMPLES:])


def _times_around(windows: Windows, rates: np.ndarray, seconds: float, places: np.ndarray) -> np.ndarray:
    """`places` run from -1 to 1 over `seconds`."""
    half = np.minimum(rates[windows.recording] * seconds, windows.high - windows.low) / 2
    # Moved in from a recording's ends, where a span cut short would seem still.
    centres = windows.centre.clip(windows.low + half, windows.high - half)
    return centres[:, None] + half[:, None] * places


@torch.no_grad()
def novelty(
    model: Recogniser, windows: Windows, rows: RowSource, rates: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """(windows,): above 1 where the motion is like none that was labelled. `predicted` are the windows' classes."""
    if not len(model.familiarity.known) or not len(windows):
        return np.zeros(len(windows))
    # Once a second is enough, as each look takes in two or more.
    every = 2 * model.spec.window.ticks
    stretches = [np.arange(part.start, part.stop) for part in windows.stretches()]
    groups = [group for rows_in in stretches for group in np.array_split(rows_in, -(-len(rows_in) // every))]
    asked = np.array([group[len(group) // 2] for group in groups])
    scores = []
    for first in range(0, len(asked), INFERENCE_BATCH):
        part = asked[first : first + INFERENCE_BATCH]
        scores.append(model.familiarity.novelty(moments_around(model, windows[part], rows, rates), predicted[part]))
    return np.repeat(torch.cat(scores).cpu().numpy(), [len(group) for group in groups])


def look(
    model: Recogniser, recording: Recording, embeddings: bool = False, between: Callable[[], None] = lambda: None
) -> Predictions:
    """Run the network along a recording. `between` is called now and then, and may raise to cancel."""
    windows, positions = tile([recording], model.spec.window), _Positions(model, recording)
    by_class, by_state, kept = [], [], []
    for first in range(0, len(windows), _TICKS_AT_ONCE):
        found = features(model, windows[first : first + _TICKS_AT_ONCE], positions.rows, between)
        by_class.append(log_probabilities(model, found))
        by_state.append(state_logs(model, found))
        if embeddings:
            kept.append(stored_form(found))
    logs = np.concatenate(by_class)
    novel = novelty(model, windows, positions.rows, np.array([recording.rate]), logs.argmax(axis=1)) > 1
    gaps = positions.recording.poses.gaps
    return Predictions(windows, logs, np.concatenate(by_state), novel, gaps, np.concatenate(kept) if kept else None)


def timeline_classes(model: Recogniser) -> tuple[str, ...]:
    return model.classes if OTHER in model.classes else (*model.classes, OTHER)


def _with_other(model: Recogniser, predictions: Predictions, tick_seconds: float) -> tuple[np.ndarray, Decoder]:
    """Log-probabilities of the states of `timeline_classes`, in which novel motion is `other`, and their decoder."""
    decoder, chances = model.spec.decoder(tick_seconds), np.exp(predictions.state_logs)
    share = np.where(predictions.novel, _NOVEL, 0.0 if OTHER in model.classes else _FAMILIAR)
    if OTHER not in model.classes:
        seconds = np.r_[decoder.bout_seconds, np.median(decoder.bout_seconds)]
        decoder = replace(decoder, bout_seconds=seconds, phases=np.r_[decoder.phases, 1])
        chances = np.column_stack([chances, np.zeros(len(chances))])
    chances = chances * (1 - share[:, None])
    chances[:, decoder.first_states[timeline_classes(model).index(OTHER)]] += share
    return np.log(chances + 1e-12), decoder


def standing_answers(model: Recogniser, recording: Recording) -> list[Interval]:
    """The recording's answers, over those that the model was given in a file, which nothing else keeps."""
    answers = recording.training_answers
    if any(answer.origin == Origin.IMPORTED for answer in answers):
        return list(answers)
    given = [answer for answer in model.spec.learned_answers(recording) if answer.origin == Origin.IMPORTED]
    return list(painted((), [*given, *answers]))


def timeline_of(
    model: Recogniser, recording: Recording, predictions: Predictions, answers: list[Interval]
) -> Prediction:
    """Decode what `look` found. The answers stand in the result, and steer the decoding around them."""
    windows, shape, rate, classes = predictions.windows, model.spec.window, recording.rate, timeline_classes(model)
    evidence, decoder = _with_other(model, predictions, shape.tick(rate) / rate)
    in_gap = at_centres(windows, [mask_of(predictions.gaps, len(recording))])
    weighted = evidence * np.where(in_gap, _GAP_WEIGHT, 1)[:, None]
    known, stretches = at_centres(windows, [recording.frame_classes(answers, classes)]), windows.stretches()
    paths = decoder.decode([weighted[part] for part in stretches], [known[part] for part in stretches])
    centres, by_action, bouts = windows.centre / rate, decoder.by_action(evidence), []
    for part, path in zip(stretches, paths, strict=True):
        extent = float(windows.low[part.start] / rate), float((windows.high[part.start] + 1) / rate)
        bouts += bouts_along(decoder.action_of[path], by_action[part], centres[part], extent, classes)
    blanks = [Interval(start / rate, end / rate, "") for start, end in predictions.gaps]
    rows = table_rows(windows, recording, shape)
    start, end = shown_extent(windows[rows], recording, shape)
    return Prediction(
        overlaid(bouts, [*blanks, *answers]),
        classes=model.classes,
        start=start,
        end=end,
        probabilities=np.exp(predictions.log_probabilities[rows]),
    )


def predict(model: Recogniser, recording: Recording, between: Callable[[], None] = lambda: None) -> Prediction:
    return timeline_of(model, recording, look(model, recording, between=between), standing_answers(model, recording))


def raw_windows(model: Recogniser, recording: Recording) -> np.ndarray:
    """(windows, frames, joints, 3): the positions behind `predict`'s table, with NaN for missing joints."""
    windows = tile([recording], model.spec.window)
    return positions_at(model, recording, windows[table_rows(windows, recording, model.spec.window)].times)
