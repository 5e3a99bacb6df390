"""When self-training should leave a model alone, and how far to trust it otherwise. No label takes part."""

import numpy as np

from poseda.learn.spec import ModelSpec

# With less than this of most actions, or this share of a usual bout if that is less, adapting does harm.
_LEAST_SECONDS, _LEAST_BOUTS = 15.0, 0.6
# This much of an action is enough to learn it anew from the target alone.
_AMPLE_SECONDS, _AMPLE_BOUTS = 40.0, 3
# Training beside the source forgets less, and so is trusted more.
_LEAST_TRUST_WITH_SOURCE, _MOST_TRUST_WITHOUT_SOURCE = 0.5, 0.9
# Halfway to its first self, a per-frame network keeps what it gained and loses most of what it got wrong.
_MOST_TRUST_PER_FRAME = 0.5
# A model this near to the most confidence that label smoothing allows has nothing to gain.
_AT_HOME = 0.91
# Labels that end up agreeing less than this with the first ones have drifted.
_LEAST_AGREEMENT = 0.6


def too_little(seconds: np.ndarray, spec: ModelSpec) -> str:
    """Why these seconds of each action are not enough, or nothing."""
    least = min(_LEAST_SECONDS, _LEAST_BOUTS * float(np.median(spec.bout_seconds)))
    if not seconds.any():
        return "none of the target's motion is like the model's actions"
    if (usual := np.median(seconds[seconds > 0])) < least:
        return f"only about {usual:.0f} s of each action were seen, and it takes {least:.0f}"
    return ""


def at_home(logs: np.ndarray, smoothing: float) -> str:
    """Why self-training would only move a per-frame network's boundaries about, or nothing."""
    chances, actions = np.exp(logs), logs.argmax(axis=1)
    sureness = np.mean([chances[actions == action, action].mean() for action in np.unique(actions)])
    # Without smoothing, a network is sure of everyone.
    if smoothing and sureness >= _AT_HOME * (1 - smoothing + smoothing / logs.shape[1]):
        return "it is already about as sure of this person as of the sources"
    return ""


def drifted(first: np.ndarray, last: np.ndarray) -> str:
    """Why the last labels cannot be believed, or nothing."""
    if (agreement := np.mean(first == last)) < _LEAST_AGREEMENT:
        return f"its labels drifted, on {1 - agreement:.0%} of the time, from those it began with"
    return ""


def trust(seconds: np.ndarray, spec: ModelSpec, with_source: bool) -> float:
    """The share of the way from the first weights to the tuned ones: the less was seen of each action, the lower."""
    ample = np.minimum(_AMPLE_SECONDS, _AMPLE_BOUTS * np.array(spec.bout_seconds[: len(seconds)]))
    seen = float(np.minimum(seconds / ample, 1).mean())
    earned = _LEAST_TRUST_WITH_SOURCE + seen if with_source else _MOST_TRUST_WITHOUT_SOURCE * seen
    return min(earned, _MOST_TRUST_PER_FRAME if spec.window.per_frame else 1.0)
