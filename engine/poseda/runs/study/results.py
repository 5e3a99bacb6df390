"""A study's scores, from whichever of its runs have finished. Seeds are averaged within a person, and then people."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from poseda.analysis import metrics
from poseda.core.spelling import listed
from poseda.errors import RunError
from poseda.runs import store
from poseda.runs.study.design import Row, Study
from poseda.runs.study.folders import run_folder
from poseda.runs.summary import MEASURES, SOURCE_ONLY, Summary

WINDOW_MEASURE = "balanced_accuracy"
TIMELINE_MEASURES = ("frame_accuracy", "f1_50", "edit", "budget_error")
MEASURES_BY_NAME = {measure.name: measure for measure in MEASURES}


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
        """By target, over each run's own source-only model."""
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
        rows = [RowResult(index, row, {own: [] for own in targets}) for index, row in enumerate(self.study.rows)]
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
        study, sentences = self.study, []
        if study.format == 1:
            sentences.append("Trained by poseda 0.1, which scored no timelines.")
        if self.unlabelled:
            sentences.append(f"Left out of the means, having no labels to score: {listed(self.unlabelled)}.")
        missing = [cell for cell in study.distinct_cells() if cell.name not in self.finished]
        failed = [cell for cell in missing if cell.name in self.failures]
        for kind, cells in (("failed", failed), ("have not finished", [own for own in missing if own not in failed])):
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
            "Gain is over each run's own source-only model, with a 95% interval over targets.",
        ]
        if self.has("frame_accuracy"):
            opening.append("Prediction scores stand beside the source-only model's, decoded alike.")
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
