"""How much longer the target takes over its actions than the sources do. A slow patient is a domain of their own."""

from dataclasses import replace

import numpy as np
from scipy.special import entr, log_softmax

from poseda.learn.batches import Feed
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import Windows

# Stretches of time are tried this far apart, up to so many steps either way: from 0.4 to 2.4 times.
_STEP, _MOST_STEPS = 1.25, 4
# A step must make the model this much clearer, in nats, to be taken.
_LEAST_GAIN = 0.01
_EXCERPTS, _EXCERPT_TICKS = 8, 600


def find_stretch(model: Recogniser, target: Feed) -> float:
    """Above 1 for a slower person. Played that much faster, their motion is clearest to a per-frame network."""
    runs = [
        target.windows[first : min(first + _EXCERPT_TICKS, part.stop)]
        for part in target.windows.stretches()
        for first in range(part.start, part.stop, _EXCERPT_TICKS)
    ]
    runs = runs[:: sum(map(len, runs)) // (_EXCERPTS * _EXCERPT_TICKS) + 1]

    def clarity(steps: int) -> float:
        """Sure of each moment, and yet not of one action throughout."""
        logs = [target.log_probabilities(model, _hastened(run, _STEP**steps)) for run in runs]
        chances = np.exp(np.concatenate(logs))
        return float(entr(chances.mean(axis=0)).sum() - entr(chances).sum(axis=1).mean())

    best = clarity(0)
    for direction in (1, -1):
        steps = 0
        while abs(steps) < _MOST_STEPS and (found := clarity(steps + direction)) > best + _LEAST_GAIN:
            best, steps = found, steps + direction
        if steps:
            return _STEP**steps
    return 1.0


def log_probabilities(model: Recogniser, target: Feed, stretch: float) -> np.ndarray:
    """Of each of the target's windows, with its motion played `stretch` times as fast."""
    if stretch == 1:
        return target.log_probabilities(model)
    found = []
    for run in (target.windows[part] for part in target.windows.stretches()):
        hastened = _hastened(run, stretch)
        logs = target.log_probabilities(model, hastened)
        found.append(np.column_stack([np.interp(run.centre, hastened.centre, column) for column in logs.T]))
    return log_softmax(np.concatenate(found), axis=1).astype(np.float32)


def _hastened(run: Windows, stretch: float) -> Windows:
    """Consecutive windows over the same time, with their samples `stretch` times as far apart."""
    step = run.step[0] * stretch
    centres = np.arange(run.centre[0], run.centre[-1] + step / 2, step)
    alike = run[np.zeros(len(centres), int)]
    return replace(alike, start=centres - step * (run.frames - 1) / 2, step=np.full(len(centres), step))
