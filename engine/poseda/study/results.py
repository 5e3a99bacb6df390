"""A study's table, from whichever of its runs have finished."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from poseda.errors import RunError
from poseda.files import write_csv, write_text
from poseda.runs import store
from poseda.runs.run import Summary
from poseda.study.design import Row, Study, run_folder


@dataclass(frozen=True)
class RowResult:
    row: Row
    # By target, the finished runs that have a score: one for each seed.
    runs: dict[str, list[Summary]]

    def by_target(self, baseline: bool = False) -> dict[str, float]:
        return {
            target: float(
                np.mean([(run.baseline if baseline else run.adapted).balanced_accuracy or 0.0 for run in runs])
            )
            for target, runs in self.runs.items()
            if runs
        }

    def mean(self, baseline: bool = False) -> float:
        return float(np.mean(list(self.by_target(baseline).values()) or np.nan))

    @property
    def spread(self) -> float:
        """The standard deviation between targets."""
        scores = list(self.by_target().values())
        return float(np.std(scores, ddof=1)) if len(scores) > 1 else np.nan

    @property
    def gain(self) -> tuple[float, float]:
        """The mean gain over each run's own source-only model, and its 95% interval's half-width."""
        before = self.by_target(baseline=True)
        return mean_and_margin([score - before[target] for target, score in self.by_target().items()])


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
    rows: list[RowResult]

    @classmethod
    def read(cls, study: Study, folder: Path) -> "Results":
        def finished(row: Row, target: str) -> list[Summary]:
            summaries = []
            for seed in study.seeds:
                try:
                    summaries.append(store.read_summary(run_folder(folder, study.cell(row, target, seed))))
                except RunError:
                    continue
            return [summary for summary in summaries if summary.labelled]

        return cls(
            study, [RowResult(row, {target: finished(row, target) for target in study.targets}) for row in study.rows]
        )

    @property
    def caption(self) -> str:
        runs = [run for row in self.rows for runs in row.runs.values() for run in runs]
        if not runs:
            return "No run has finished yet."
        facts = [
            {run.data_title for run in runs},
            {run.config.protocol for run in runs},
            {"whole clips" if run.window.whole_clips else str(run.window) for run in runs},
            {f"{run.config.steps} steps" for run in runs if run.config.steps},
            {"seeds " + ", ".join(map(str, self.study.seeds))},
        ]
        unfinished = len(self.rows) * len(self.study.targets) * len(self.study.seeds) - len(runs)
        return (
            "Mean per-class accuracy. "
            + "; ".join(" / ".join(sorted(fact)) for fact in facts if fact)
            + ". Gain is over each run's own source-only model, with a 95% interval over targets."
            + f" Runs without a score: {unfinished}." * bool(unfinished)
        )

    def cells(self) -> list[list[str]]:
        """The table as text, header first."""
        published = any(result.row.published for result in self.rows)
        sections = len({result.row.section for result in self.rows}) > 1
        table = [["", *self.study.targets, "mean", "sd", "source only", "gain", "±", *["published"] * published]]
        for result in self.rows:
            scores, row = result.by_target(), result.row
            values = [scores.get(target, np.nan) for target in self.study.targets]
            values += [
                result.mean(),
                result.spread,
                result.mean(baseline=True),
                *result.gain,
                *[row.published or np.nan] * published,
            ]
            label = f"{row.section}: {row.label}" if sections else row.label
            table.append([label, *("" if np.isnan(value) else f"{value:.3f}" for value in values)])
        return table

    def label_curve(self) -> tuple[np.ndarray, np.ndarray, float] | None:
        """Shares of target labels, the accuracy each gives, and adaptation's accuracy; if the study has them."""
        curve, adapted = {}, []
        for result in self.rows:
            config = self.study.cell(result.row, self.study.targets[0], 0).config
            if result.by_target() and config.method == "none":
                curve[config.target_labels] = result.mean()
            elif result.by_target() and not config.target_labels:
                adapted.append(result.mean())
        if len(curve) < 3 or len(adapted) != 1 or len(curve) + 1 != len(self.rows):
            return None
        return np.array(sorted(curve)), np.array([curve[share] for share in sorted(curve)]), adapted[0]

    def label_worth(self) -> str:
        """How many labels the adaptation is worth, as a sentence; empty if the study cannot say."""
        if (curve := self.label_curve()) is None:
            return ""
        shares, scores, adapted = curve
        if adapted > scores.max():
            return f"Adaptation without labels beats training with {shares[-1]:.0%} of the target's labels."
        share = np.interp(adapted, np.maximum.accumulate(scores), shares)
        return f"Adaptation without labels is worth labelling about {share:.0%} of the target's adaptation data."

    def markdown(self) -> str:
        header, *rows = [[re.sub(r"([\\|*_<\[`])", r"\\\1", cell) for cell in row] for row in self.cells()]
        lines = ["| " + " | ".join(row) + " |" for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows)]
        return "\n".join([*lines, "", f"{self.caption} {self.label_worth()}".strip(), ""])

    def latex(self) -> str:
        header, *rows = [" & ".join(map(_latex_text, row)) + r" \\" for row in self.cells()]
        columns = "l" + "r" * (len(self.cells()[0]) - 1)
        opening = [r"\begin{table}", rf"\caption{{{_latex_text(self.caption)}}}", rf"\begin{{tabular}}{{{columns}}}"]
        return "\n".join(
            [*opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", r"\end{table}", ""]
        )

    def save(self, path: Path) -> None:
        """As .csv, .tex or Markdown, by the suffix."""
        if path.suffix.lower() == ".csv":
            header, *rows = self.cells()
            numbers = [
                [label, *(float(value) if value else "" for value in values), self.caption] for label, *values in rows
            ]
            write_csv(path, [["row", *header[1:], "conditions"], *numbers])
        else:
            write_text(path, self.latex() if path.suffix.lower() == ".tex" else self.markdown())


def _latex_text(text: str) -> str:
    special = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    return re.sub(r"[\\~^±&%$#_{}]", lambda match: special.get(match[0], "\\" + match[0]), text)
