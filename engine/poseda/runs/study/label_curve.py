"""What adaptation without labels is worth, measured against training on shares of the target's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from poseda.catalog import METHODS
from poseda.runs.study.results import Results, RowResult, mean_and_margin, mean_of
from poseda.runs.summary import Summary

_FEWEST_SHARES = 3
_COMPARED = ("method", "target_labels")


@dataclass(frozen=True)
class LabelCurve:
    """Window accuracies, of the people and seeds that every row has finished."""

    people: tuple[str, ...]
    shares: np.ndarray
    # By share, then by person; and adaptation's, by person.
    labelled: np.ndarray
    adapted: np.ndarray
    method: str
    # The steps that adaptation, and that the labels, were trained for. Format 1 did not record them.
    adapt_steps: tuple[int, ...]
    label_steps: tuple[int, ...]

    @property
    def scores(self) -> np.ndarray:
        return self.labelled.mean(axis=1)

    def sentence(self) -> str:
        if not (self.label_steps and self.adapt_steps):
            return (
                "The target's labels only joined the source's windows, with less weight than adaptation had, "
                "so the two are not compared. Run the study again to compare them."
            )
        people = "1 person" if len(self.people) == 1 else f"{len(self.people)} people"
        compared = (
            f"Compared on {people}, by per-class accuracy of single windows: {self.method} for "
            f"{_steps(self.adapt_steps)}, against the same source-only model tuned for {_steps(self.label_steps)} "
            "on the first part of each action in the target's adaptation data, with its labels."
        )
        return f"{self._verdict()} {compared}"

    def _verdict(self) -> str:
        shares, scores, adapted = self.shares, self.scores, float(self.adapted.mean())
        opening = f"Adaptation without labels ({adapted:.3f})"
        if adapted <= scores[0]:
            first = f"{shares[0]:.0%} of the labels" if shares[0] else "the source-only model"
            return f"{opening} is no better than {first} ({scores[0]:.3f})."
        if adapted > scores.max():
            best = int(scores.argmax())
            lead, margin = mean_and_margin((self.adapted - self.labelled[best]).tolist())
            rival = f"the best share of labels, {shares[best]:.0%} ({scores[best]:.3f})"
            if lead > margin:
                return f"{opening} beats {rival}, by {lead:.3f} ± {margin:.3f}."
            return f"{opening} cannot be told from {rival}."
        above = int(np.argmax(scores >= adapted))
        around = slice(above - 1, above + 1)
        share = float(np.interp(adapted, scores[around], shares[around]))
        return (
            f"{opening} is worth labelling about {share:.0%}: it lies between {shares[above - 1]:.0%} "
            f"({scores[above - 1]:.3f}) and {shares[above]:.0%} ({scores[above]:.3f})."
        )


def _steps(counts: Sequence[int]) -> str:
    return f"{counts[0]:,} steps" if len(counts) == 1 else f"{counts[0]:,} to {counts[-1]:,} steps"


def label_curve(results: Results) -> LabelCurve | None:
    """If the rows are shares of labels and one adaptation, and differ in nothing else."""
    rows = results.rows
    if not all(row.summaries for row in rows) or len({_rest(row) for row in rows}) > 1:
        return None
    by_share = {_setting(row, "target_labels"): row for row in rows if _setting(row, "method") == "none"}
    adapting = [row for row in rows if _setting(row, "method") != "none" and not _setting(row, "target_labels")]
    if len(by_share) < _FEWEST_SHARES or len(adapting) != 1 or len(by_share) + 1 != len(rows):
        return None
    common = set.intersection(*({_place(run) for run in row.summaries if _has_score(run)} for row in rows))
    people = tuple(target for target in results.study.targets if any(target == own for own, _ in common))
    if not people:
        return None

    def by_person(row: RowResult) -> list[float]:
        shared = [[run for run in row.runs[target] if _place(run) in common] for target in people]
        return [mean_of(run.final.balanced_accuracy or 0.0 for run in runs) for runs in shared]

    def steps(own: Sequence[RowResult], name: str) -> tuple[int, ...]:
        return tuple(sorted({run.used[name] for row in own for run in row.summaries if run.used.get(name)}))

    shares = sorted(by_share)
    return LabelCurve(
        people,
        np.array(shares),
        np.array([by_person(by_share[share]) for share in shares]),
        np.array(by_person(adapting[0])),
        METHODS.title(_setting(adapting[0], "method")),
        steps(adapting, "adapt_steps"),
        steps(list(by_share.values()), "correct_steps"),
    )


def label_worth(results: Results) -> str:
    """Empty if the study cannot say."""
    curve = label_curve(results)
    return curve.sentence() if curve else ""


def _setting(row: RowResult, name: str) -> Any:
    return row.summaries[0].settings[name]


def _rest(row: RowResult) -> str:
    others = sorted((name, value) for name, value in row.row.settings.items() if name not in _COMPARED)
    return repr((others, row.row.source_free))


def _place(run: Summary) -> tuple[str, int]:
    return run.target, run.settings["seed"]


def _has_score(run: Summary) -> bool:
    return run.final.balanced_accuracy is not None
