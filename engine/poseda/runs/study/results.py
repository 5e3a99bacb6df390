"""A study's scores, from whichever of its runs have finished. Seeds are averaged within a person, and then people."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from poseda.analysis import metrics
from poseda.catalog import METHODS
from poseda.core.spelling import listed
from poseda.errors import RunError
from poseda.runs import store
from poseda.runs.run import MEASURES, SOURCE_ONLY, Summary
from poseda.runs.study.design import Row, Study, run_folder

WINDOW_MEASURE = "balanced_accuracy"
TIMELINE_MEASURES = ("frame_accuracy", "f1_50", "edit", "budget_error")
MEASURES_BY_NAME = {measure.name: measure for measure in MEASURES}
# A label curve's rows differ only in these settings, and have at least so many shares of labels.
_COMPARED = ("method", "target_labels")
_FEWEST_SHARES = 3


@dataclass(frozen=True)
class RowResult:
    index: int
    row: Row
    # By target, the finished runs that have a score: one for each seed.
    runs: dict[str, list[Summary]]

    @property
    def summaries(self) -> list[Summary]:
        return [run for runs in self.runs.values() for run in runs]

    def by_target(self, baseline: bool = False, measure: str = WINDOW_MEASURE) -> dict[str, float]:
        """A run counts only if both of its models have the score, so that the two are of the same people."""
        found = {}
        for target, runs in self.runs.items():
            pairs = [(getattr(run.final, measure), getattr(run.baseline, measure)) for run in runs]
            if scores := [before if baseline else after for after, before in pairs if None not in (after, before)]:
                found[target] = float(np.mean(scores))
        return found

    def mean(self, baseline: bool = False, measure: str = WINDOW_MEASURE) -> float:
        return mean_of(self.by_target(baseline, measure).values())

    def spread(self, measure: str = WINDOW_MEASURE) -> float:
        """The standard deviation between targets."""
        scores = list(self.by_target(measure=measure).values())
        return float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan

    def gains(self, measure: str = WINDOW_MEASURE) -> dict[str, float]:
        """By target, over each run's source-only model."""
        before = self.by_target(True, measure)
        return {target: score - before[target] for target, score in self.by_target(False, measure).items()}

    def gain(self, measure: str = WINDOW_MEASURE) -> tuple[float, float]:
        """The mean, and its 95% interval's half-width."""
        return mean_and_margin(list(self.gains(measure).values()))


def mean_of(values: Iterable[float]) -> float:
    return float(np.mean(list(values) or np.nan))


def mean_and_margin(differences: list[float]) -> tuple[float, float]:
    """Student's t over targets: seeds of one target are no independent evidence about people."""
    from scipy.special import stdtrit

    count = len(differences)
    if count < 2:
        return (differences[0] if differences else np.nan), np.nan
    return float(np.mean(differences)), float(stdtrit(count - 1, 0.975) * np.std(differences, ddof=1) / count**0.5)


@dataclass(frozen=True)
class Results:
    study: Study
    folder: Path
    # By cell name: the finished runs, and why others have failed or cannot be read.
    finished: Mapping[str, Summary]
    failures: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, study: Study, folder: Path, failures: Mapping[str, str] | None = None) -> "Results":
        finished, failed = {}, {}
        for cell in study.distinct_cells():
            if store.is_run(run := run_folder(folder, cell)):
                try:
                    finished[cell.name] = store.read_summary(run)
                except RunError as error:
                    failed[cell.name] = f"{str(error).rstrip('.')}. Remove its folder to run it again."
            elif failures and cell.name in failures:
                failed[cell.name] = failures[cell.name]
        return cls(study, folder, finished, failed)

    @cached_property
    def rows(self) -> list[RowResult]:
        targets = self.study.targets
        rows = [RowResult(index, row, {target: [] for target in targets}) for index, row in enumerate(self.study.rows)]
        for cell in self.study.cells:
            if (run := self.finished.get(cell.name)) and run.labelled:
                rows[cell.row].runs[cell.target].append(run)
        return rows

    @cached_property
    def unlabelled(self) -> list[str]:
        """The targets whose runs have finished with nothing to score."""
        scored = {run.target for run in self.finished.values() if run.labelled}
        ended = {run.target for run in self.finished.values()}
        return [target for target in self.study.targets if target in ended - scored]

    def has(self, measure: str) -> bool:
        return any(row.by_target(measure=measure) for row in self.rows)

    def is_whole(self, row: RowResult) -> bool:
        """Whether its mean is over the same people and seeds as that of any row that has finished."""
        scored = {run.target for run in self.finished.values() if run.labelled}
        return all(len(row.runs[target]) == len(self.study.seeds) for target in scored)

    @property
    def conditions(self) -> str:
        """What any figure from this study must be quoted with."""
        runs = list(self.finished.values())
        facts = [
            {_data_title(run) for run in runs},
            {run.settings["protocol"] for run in runs},
            {"whole clips" if run.window.whole_clips else str(run.window) for run in runs},
            {f"{run.settings['steps']} steps" for run in runs if run.settings.get("steps")},
            {"sources " + ", ".join(sources) for sources in [self.study.settings.get("sources")] if sources},
            {"seeds " + ", ".join(map(str, self.study.seeds))},
        ]
        return "; ".join(" / ".join(sorted(fact)) for fact in facts if fact) + "."

    @property
    def caveats(self) -> list[str]:
        """Sentences on what the scores leave out."""
        study = self.study
        sentences = []
        if study.format == 1:
            sentences.append("Trained by poseda 0.1, which scored no timelines.")
        if self.unlabelled:
            sentences.append(f"Left out of the means, having no labels to score: {listed(self.unlabelled)}.")
        missing = [cell for cell in study.distinct_cells() if cell.name not in self.finished]
        failed = [cell for cell in missing if cell.name in self.failures]
        for kind, cells in (
            ("failed", failed),
            ("have not finished", [cell for cell in missing if cell not in failed]),
        ):
            if cells:
                targets = listed(list(dict.fromkeys(cell.target for cell in cells)))
                sentences.append(f"Runs that {kind}: {len(cells)}, of {targets}.")
        if any(row.summaries and not self.is_whole(row) for row in self.rows):
            sentences.append("Some rows' means are therefore over fewer people or seeds than others'.")
        return sentences

    def captioned(self, *opening: str) -> str:
        if not self.finished:
            return " ".join(["No run has finished.", *self.caveats])
        return " ".join([*opening, self.conditions, *self.caveats])

    @property
    def caption(self) -> str:
        opening = [
            "Mean per-class accuracy of single windows.",
            "Gain is over each run's source-only model, with a 95% interval over targets.",
        ]
        if self.has("frame_accuracy"):
            opening.append("Timeline scores stand beside the source-only model's, decoded alike.")
        if any(row.published for row in self.study.rows):
            opening.append("Published figures are Billast et al.'s, over six targets of Human3.6M.")
        return self.captioned(*opening)

    def recalls(self, row: int, baseline: bool = False) -> dict[str, float]:
        """By action, the share of its windows that are right: the mean over the people who do it."""
        by_action: dict[str, dict[str, list[float]]] = {}
        for cell in self.study.cells:
            if cell.row == row and (run := self.finished.get(cell.name)):
                recalls = _recalls(run_folder(self.folder, cell), run.created)
                for action, recall in recalls.get(SOURCE_ONLY if baseline else run.scored, {}).items():
                    by_action.setdefault(action, {}).setdefault(cell.target, []).append(recall)
        return {action: mean_of(map(mean_of, people.values())) for action, people in by_action.items()}

    def report(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        rows = []
        for row in self.rows:
            scores = {"row": row.row.label, WINDOW_MEASURE: row.by_target(), "baseline": row.by_target(True)}
            for measure in TIMELINE_MEASURES:
                scores[measure] = row.by_target(False, measure)
                scores[f"baseline_{measure}"] = row.by_target(True, measure)
            rows.append(scores)
        failures = dict(self.failures)
        return {"conditions": self.caption, "rows": rows, "failures": failures, "unlabelled": self.unlabelled}


def _data_title(run: Summary) -> str:
    if run.synthetic and "synthetic" not in run.data_title.casefold():
        return f"{run.data_title} (synthetic)"
    return run.data_title


@lru_cache(maxsize=4096)
def _recalls(folder: Path, created: str) -> dict[str, dict[str, float]]:
    """By result and action. `created` tells a run from an earlier one of its name."""
    try:
        run = store.read_run(folder)
    except RunError:
        # Its scores still stand in the other tables, as they do when its models were removed to save space.
        return {}
    found = {}
    for result in (SOURCE_ONLY, run.summary.scored):
        recalls = zip(run.summary.classes, metrics.class_scores(run.windows.confusion(result)).recall, strict=True)
        found[result] = {action: float(recall) for action, recall in recalls if not np.isnan(recall)}
    return found


@dataclass(frozen=True)
class LabelCurve:
    """What adaptation is worth beside shares of labels, on the people and seeds that every row has finished."""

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
        shares, scores = self.shares, self.scores
        adapted = float(self.adapted.mean())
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
    people = tuple(target for target in results.study.targets if any(target == person for person, _ in common))
    if not people:
        return None

    def by_person(row: RowResult) -> list[float]:
        shared = [[run for run in row.runs[target] if _place(run) in common] for target in people]
        return [mean_of(run.final.balanced_accuracy or 0.0 for run in runs) for runs in shared]

    def steps(chosen: Sequence[RowResult], name: str) -> tuple[int, ...]:
        return tuple(sorted({run.used[name] for row in chosen for run in row.summaries if run.used.get(name)}))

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
