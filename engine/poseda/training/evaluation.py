"""Looking at models. This is the only part of training that reads the target's labels unasked."""

from collections.abc import Callable

import numpy as np
import torch

from poseda import metrics
from poseda.losses import mmd_squared
from poseda.model.batches import Feed, FrameStore
from poseda.model.recogniser import INFERENCE_BATCH, Outputs, Recogniser
from poseda.runs.run import SOURCE_VALIDATION, TARGET_WATCHED, Role, Scores, WindowTable
from poseda.training.loop import Check
from poseda.training.plan import Plan
from poseda.windows import SCORING_STRIDE_SECONDS, Windows, tile, whole

_CHECK_WINDOWS, _SOURCE_SAMPLE, _DISTANCE_SAMPLE = 400, 1500, 500
_SMOOTHING_SECONDS = 5.0


def make_check(plan: Plan, store: FrameStore) -> Check:
    """Curves for the user to watch. Only the source's loss goes back to the loop."""
    samples = {}
    for name, windows in ((SOURCE_VALIDATION, plan.validation), (TARGET_WATCHED, plan.scored)):
        windows = windows[plan.labels(windows) >= 0]
        if len(windows):
            windows = windows[windows.thinned(_CHECK_WINDOWS)]
            samples[name] = Feed(store, windows, augment=False, mirror=False), plan.labels(windows)

    def check(model: Recogniser) -> tuple[float | None, dict[str, float]]:
        loss, accuracies = None, {}
        for name, (feed, labels) in samples.items():
            predictions = feed.log_probabilities(model)
            accuracies[name] = metrics.balanced_accuracy(labels, predictions.argmax(axis=1)) or 0.0
            if name == SOURCE_VALIDATION:
                loss = -float(predictions[np.arange(len(labels)), labels].mean())
        return loss, accuracies

    return check


def tabulate(plan: Plan, model: Recogniser, baseline: Recogniser, between_batches: Callable[[], None]) -> WindowTable:
    """Both models on a sample of the source, the scored windows, and the rest of the target."""
    spans = [whole(index, plan.recordings[index]) for index in range(plan.source_count, len(plan.recordings))]
    rest = tile(spans, plan.recordings, plan.vocabulary.shape, SCORING_STRIDE_SECONDS)
    parts = {
        Role.SOURCE: plan.training[plan.training.thinned(min(_SOURCE_SAMPLE, max(200, len(plan.scored))))],
        Role.SCORED: plan.scored,
        Role.TARGET: rest[~_near(rest, plan.scored, plan)],
    }
    windows = parts[Role.SOURCE] + parts[Role.SCORED] + parts[Role.TARGET]

    def infer(recogniser: Recogniser) -> Outputs:
        batches = []
        for first in range(0, len(windows), INFERENCE_BATCH):
            between_batches()
            batches.append(recogniser.infer(windows[first : first + INFERENCE_BATCH], plan.recordings))
        probabilities, embeddings = map(np.concatenate, zip(*batches, strict=True))
        return Outputs(probabilities, embeddings.clip(-6e4, 6e4).astype(np.float16))

    adapted = infer(model)
    rates = np.array([recording.rate for recording in plan.recordings])[windows.recording]
    roles = np.repeat(np.array(list(parts), np.int8), [len(part) for part in parts.values()])
    before = adapted if baseline is model else infer(baseline)
    return WindowTable(
        windows.recording,
        windows.start / rates,
        (windows.end + 1) / rates,
        plan.labels(windows),
        roles,
        *adapted,
        *before,
    )


def _near(windows: Windows, others: Windows, plan: Plan) -> np.ndarray:
    """Which windows start within half a stride of one of the others."""

    def clock(some: Windows) -> np.ndarray:
        rates = np.array([recording.rate for recording in plan.recordings])
        return some.recording * 1e7 + some.start / rates[some.recording]

    ours, theirs = clock(windows), np.sort(clock(others))
    reach = SCORING_STRIDE_SECONDS / 2
    return np.searchsorted(theirs, ours - reach) < np.searchsorted(theirs, ours + reach)


def score(table: WindowTable, baseline: bool) -> Scores:
    probabilities, predicted = table.probabilities_of(baseline), table.predicted(baseline)
    rows, shown = table.scored, np.flatnonzero(table.role == Role.SCORED)
    true = table.label[rows]
    return Scores(
        metrics.accuracy(true, predicted[rows]),
        metrics.balanced_accuracy(true, predicted[rows]),
        metrics.balanced_accuracy(true, _smoothed(table, probabilities, shown)[rows].argmax(axis=1)),
        float(probabilities[shown].max(axis=1).mean()),
        _domain_distance(table.embeddings_of(baseline), np.flatnonzero(table.role == Role.SOURCE), shown),
        (np.bincount(predicted[shown], minlength=probabilities.shape[1]) / len(shown)).tolist(),
    )


def _smoothed(table: WindowTable, probabilities: np.ndarray, rows: np.ndarray) -> np.ndarray:
    clock = table.recording[rows] * 1e7 + table.start[rows]
    rows, clock = rows[np.argsort(clock)], np.sort(clock)
    running = np.vstack([np.zeros(probabilities.shape[1]), probabilities[rows].cumsum(axis=0, dtype=float)])
    sums = np.zeros(probabilities.shape)
    sums[rows] = (
        running[np.searchsorted(clock, clock + _SMOOTHING_SECONDS, "right")]
        - running[np.searchsorted(clock, clock - _SMOOTHING_SECONDS)]
    )
    return sums


def _domain_distance(embeddings: np.ndarray, source: np.ndarray, target: np.ndarray) -> float | None:
    if min(len(source), len(target)) < 2:
        return None
    samples = [torch.from_numpy(embeddings[rows[:: len(rows) // _DISTANCE_SAMPLE + 1]]) for rows in (source, target)]
    return float(mmd_squared(*samples))
