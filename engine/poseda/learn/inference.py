"""Asking a model about a whole recording."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from poseda.core.recording import Recording
from poseda.core.timeline import OTHER, Interval, Origin, Prediction, overlaid, painted
from poseda.learn.decode import bouts_along, decode
from poseda.learn.familiarity import GLIMPSE_SAMPLES, SPAN_SAMPLES, SPAN_SECONDS
from poseda.learn.recogniser import INFERENCE_BATCH, Recogniser
from poseda.prepare.windows import Windows, at_centres, sample_positions, shown_extent, table_rows, tile

# A per-frame network is run over this many ticks at once.
_TICKS_AT_ONCE = 2048
# The chance of `other` where motion is strange, and where it is not. Neither is sure, so strangeness must last.
_STRANGE, _FAMILIAR = 0.99, 0.005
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
class Opinion:
    """What a model makes of each window of a timeline."""

    windows: Windows
    log_probabilities: np.ndarray
    strange: np.ndarray
    embeddings: np.ndarray | None


def rows_of(model: Recogniser, recording: Recording) -> RowSource:
    """Only the frames that are asked for go onto the model's skeleton, as a recording may be hours long."""
    recording, carry = model.spec.body.carrier(recording)

    def rows(_: np.ndarray, times: np.ndarray) -> Tensor:
        positions = torch.from_numpy(sample_positions(recording.positions, times, carry))
        recording.poses.release()
        return model.preprocess.per_frame(positions.to(model.device))

    return rows


@torch.no_grad()
def features(
    model: Recogniser, windows: Windows, rows: RowSource, between: Callable[[], None] = lambda: None
) -> Tensor:
    """Of any windows. A per-frame network does each run of consecutive ones in one pass."""
    was_training, found = model.training, [torch.zeros(0, model.encoder.features, device=model.device)]
    model.eval()
    per_frame = model.spec.window.per_frame
    for own in (windows[stretch] for stretch in windows.stretches()) if per_frame else [windows]:
        consecutive = per_frame and np.allclose(np.diff(own.start), own.step[0])
        size = _TICKS_AT_ONCE if consecutive else INFERENCE_BATCH
        for part in (own[first : first + size] for first in range(0, len(own), size)):
            between()
            if consecutive:
                times = part.start[0] + part.step[0] * np.arange(len(part) + part.frames - 1)
                passed = model.embed(rows(part.recording[:1], times.clip(part.low[0], part.high[0])[None]))
                found.append(passed[part.frames // 2 :][: len(part)])
            else:
                found.append(model.embed_windows(rows(part.recording, part.times)))
    model.train(was_training)
    return torch.cat(found)


@torch.no_grad()
def log_probabilities(model: Recogniser, embeddings: Tensor) -> np.ndarray:
    return model.head(embeddings).float().log_softmax(dim=1).cpu().numpy()


def stored_form(embeddings: Tensor) -> np.ndarray:
    limit = torch.finfo(torch.float16).max
    return embeddings.clamp(-limit, limit).half().cpu().numpy()


def spans_around(windows: Windows, rows: RowSource, rates: np.ndarray) -> Tensor:
    """Per-frame rows around the windows' centres, to compare poses by. `rates` are the recordings'."""
    return _rows_at(windows, rows, _times_around(windows, rates, SPAN_SECONDS, np.linspace(-1, 1, SPAN_SAMPLES)))


def glimpses_around(model: Recogniser, windows: Windows, rows: RowSource, rates: np.ndarray) -> Tensor:
    """The same, to measure movement by."""
    seconds = float(np.clip(np.median(model.spec.bout_seconds), SPAN_SECONDS, _STILL_SECONDS))
    steps = np.maximum(_GLIMPSE_STEP_SECONDS * rates[windows.recording], 1)[:, None, None]
    within = steps * (np.arange(GLIMPSE_SAMPLES) - GLIMPSE_SAMPLES // 2)
    times = _times_around(windows, rates, seconds, _GLIMPSES)[:, :, None] + within
    return _rows_at(windows, rows, times.reshape(len(windows), -1))


def _times_around(windows: Windows, rates: np.ndarray, seconds: float, places: np.ndarray) -> np.ndarray:
    """`places` run from -1 to 1 over `seconds`."""
    half = np.minimum(rates[windows.recording] * seconds, windows.high - windows.low) / 2
    # Moved in from a recording's ends, where a span cut short would seem still.
    centres = windows.centre.clip(windows.low + half, windows.high - half)
    return centres[:, None] + half[:, None] * places


def _rows_at(windows: Windows, rows: RowSource, times: np.ndarray) -> Tensor:
    return rows(windows.recording, times.clip(windows.low[:, None], windows.high[:, None]).round())


@torch.no_grad()
def strangeness(
    model: Recogniser, windows: Windows, rows: RowSource, rates: np.ndarray, predicted: np.ndarray
) -> np.ndarray:
    """Which windows of one recording are unlike all that the model knows, or too still for their predicted action."""
    familiarity, every = model.familiarity, 2 * model.spec.window.ticks
    if not len(familiarity.known) or not len(windows):
        return np.zeros(len(windows), bool)
    # Once a second is enough, as each look takes in two or more.
    asked, strange, movement = windows[::every], [], []
    for part in (asked[first : first + INFERENCE_BATCH] for first in range(0, len(asked), INFERENCE_BATCH)):
        spans, glimpses = spans_around(part, rows, rates), glimpses_around(model, part, rows, rates)
        strange.append(familiarity.is_strange(familiarity.describe(spans)) | familiarity.is_noise(glimpses))
        movement.append(familiarity.movement(glimpses))
    nearest = np.minimum((np.arange(len(windows)) + every // 2) // every, len(asked) - 1)
    too_still = torch.cat(movement)[nearest] < familiarity.least_movement[predicted]
    return (torch.cat(strange)[nearest] | too_still).cpu().numpy()


def look(
    model: Recogniser, recording: Recording, embeddings: bool = False, between: Callable[[], None] = lambda: None
) -> Opinion:
    """`between` is called now and then, and may raise to cancel."""
    windows, rows = tile([recording], model.spec.window), rows_of(model, recording)
    chances, kept = [], []
    for first in range(0, len(windows), _TICKS_AT_ONCE):
        found = features(model, windows[first : first + _TICKS_AT_ONCE], rows, between)
        chances.append(log_probabilities(model, found))
        if embeddings:
            kept.append(stored_form(found))
    logs = np.concatenate(chances)
    strange = strangeness(model, windows, rows, np.array([recording.rate]), logs.argmax(axis=1))
    return Opinion(windows, logs, strange, np.concatenate(kept) if embeddings else None)


def evidence_with_other(model: Recogniser, logs: np.ndarray, strange: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Log-probabilities of `timeline_classes`, and how long each of them usually lasts."""
    seconds, other = np.array(model.spec.bout_seconds), timeline_classes(model).index(OTHER)
    chances = np.exp(logs)
    if OTHER not in model.classes:
        chances, seconds = np.column_stack([chances, np.zeros(len(logs))]), np.r_[seconds, np.median(seconds)]
    share = np.where(strange, _STRANGE, 0.0 if OTHER in model.classes else _FAMILIAR)
    chances = chances * (1 - share[:, None])
    chances[:, other] += share
    return np.log(chances + 1e-12), seconds


def timeline_classes(model: Recogniser) -> tuple[str, ...]:
    return model.classes if OTHER in model.classes else (*model.classes, OTHER)


def standing_answers(model: Recogniser, recording: Recording) -> list[Interval]:
    """The recording's own, over those that the model was given in a file, which nothing else keeps."""
    own = recording.training_answers
    if not any(answer.origin == Origin.IMPORTED for answer in own):
        own = painted(
            (), [*(item for item in model.spec.learned_answers(recording) if item.origin == Origin.IMPORTED), *own]
        )
    return list(own)


def timeline_of(model: Recogniser, recording: Recording, opinion: Opinion, answers: list[Interval]) -> Prediction:
    windows, shape, rate, classes = opinion.windows, model.spec.window, recording.rate, timeline_classes(model)
    evidence, bout_seconds = evidence_with_other(model, opinion.log_probabilities, opinion.strange)
    weighted = evidence * np.where(at_centres(windows, [recording.tracked]), 1, _GAP_WEIGHT)[:, None]
    known, stretches = at_centres(windows, [recording.frame_classes(answers, classes)]), windows.stretches()
    paths = decode(
        [weighted[part] for part in stretches],
        shape.tick(rate) / rate,
        bout_seconds,
        [known[part] for part in stretches],
        idle=model.spec.idle,
    )
    centres, bouts = windows.centre / rate, []
    for part, path in zip(stretches, paths, strict=True):
        extent = float(windows.low[part.start] / rate), float((windows.high[part.start] + 1) / rate)
        bouts += bouts_along(path, evidence[part], centres[part], extent, classes)
    blanks = [Interval(start / rate, end / rate, "") for start, end in recording.poses.gaps]
    rows = table_rows(windows, recording, shape)
    start, end = shown_extent(windows[rows], recording, shape)
    return Prediction(
        overlaid(bouts, [*blanks, *answers]),
        classes=model.classes,
        start=start,
        end=end,
        probabilities=np.exp(opinion.log_probabilities[rows]),
    )


def predict(model: Recogniser, recording: Recording, between: Callable[[], None] = lambda: None) -> Prediction:
    return timeline_of(model, recording, look(model, recording, between=between), standing_answers(model, recording))


def raw_windows(model: Recogniser, recording: Recording) -> np.ndarray:
    recording, carry = model.spec.body.carrier(recording)
    windows = tile([recording], model.spec.window)
    times = windows[table_rows(windows, recording, model.spec.window)].times
    return sample_positions(recording.positions, times, carry)
