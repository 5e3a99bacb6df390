"""Finding actions that the model lacks but that resemble its own. No label takes part.

A new person lowers the confidence in all that they do, so only their own bouts are a fair measure.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from poseda.learn.methods.pseudo_labels import pool

# Only a bout that lasts this long is judged.
_JUDGED_SECONDS = 20.0
# Where actions are briefer than that, decoding may have merged this many doubtful ones into one bout.
_MOST_MERGED = 4
# An unknown action fits its best action less than this share as well as the person's best bouts of it do,
_WEAKEST_FIT = 0.6
# and its pieces fit theirs less than this. A known action done in several ways has pieces that are clear.
_PIECE_SECONDS, _WEAKEST_PIECES = 10.0, 0.72
# The best bouts of an action are those that fill this share of an average action's time,
_BEST_SHARE = 0.25
# and count as no worse than this share of the person's usual confidence.
_LEAST_BEST = 0.2


def unknown_bouts(evidence: np.ndarray, bouts: Sequence[slice], tick_seconds: float) -> np.ndarray:
    """The windows of long bouts that fit every action poorly."""
    chances = np.exp(pool(evidence, bouts))
    best_count = max(1, int(_BEST_SHARE * len(chances) / chances.shape[1]))
    best = np.sort(chances, axis=0)[-best_count:].mean(axis=0)
    best = np.maximum(best, _LEAST_BEST * np.median(chances.max(axis=1)))
    unknown, least_ticks = np.zeros(len(evidence), bool), _judged_seconds(bouts, tick_seconds) / tick_seconds
    for rows in bouts:
        if rows.stop - rows.start >= least_ticks and (chances[rows.start] / best).max() < _WEAKEST_FIT:
            pieces = np.array_split(evidence[rows], math.ceil((rows.stop - rows.start) * tick_seconds / _PIECE_SECONDS))
            fits = softmax([piece.mean(axis=0) for piece in pieces], axis=1) / best
            unknown[rows] = fits.max(axis=1).mean() < _WEAKEST_PIECES
    return unknown


def _judged_seconds(bouts: Sequence[slice], tick_seconds: float) -> float:
    ticks = [rows.stop - rows.start for rows in bouts]
    usual = tick_seconds * float(np.median(np.repeat(ticks, ticks)))
    return _JUDGED_SECONDS if usual >= _JUDGED_SECONDS else max(_JUDGED_SECONDS, _MOST_MERGED * usual)
