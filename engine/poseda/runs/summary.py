"""The part of a run that is small enough to list: its settings, and the scores of its named results."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from poseda.analysis import metrics
from poseda.core.text import counted, duration
from poseda.prepare.windows import WindowShape

SOURCE_ONLY, ADAPTED, CORRECTED, REFIT = "source only", "adapted", "corrected", "refit"


class Measure(NamedTuple):
    name: str  # of a field of Scores
    title: str
    higher_is_better: bool = True


MEASURES = (
    Measure("frame_accuracy", "frame accuracy"),
    Measure("frame_balanced_accuracy", "frames, per class"),
    Measure("f1_50", "F1@50"),
    Measure("edit", "edit score"),
    Measure("budget_error", "time budget error", higher_is_better=False),
    Measure("balanced_accuracy", "windows, per class"),
    Measure("accuracy", "window accuracy"),
)


@dataclass(frozen=True)
class Scores:
    """Of one model. All that need labels are None without them."""

    # Of single windows, labelled by their centre.
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    # The same windows, given the action of the decoded timeline.
    smoothed_balanced_accuracy: float | None = None
    # Of the decoded timeline.
    frame_accuracy: float | None = None
    frame_balanced_accuracy: float | None = None
    f1_50: float | None = None
    edit: float | None = None
    budget_error: float | None = None
    # Of the moments that were drawn at random and checked by the user.
    checks: int = 0
    checks_right: int = 0
    confidence: float | None = None
    # MMD² between the source's and the target's embeddings; None without source windows.
    domain_distance: float | None = None
    predicted_shares: tuple[float, ...] = ()
    # What `poseda.evaluate` assumed and left out. A run keeps such notes in its summary.
    notes: tuple[str, ...] = ()

    def checked(self) -> str:
        """The accuracy that the checks show, as a sentence; empty without any."""
        if not self.checks:
            return ""
        low, high = metrics.wilson_interval(self.checks_right, self.checks)
        return (
            f"Right at {self.checks_right} of {counted(self.checks, 'random check')}: "
            f"{self.checks_right / self.checks:.0%} (95% interval {low:.0%} to {high:.0%})."
        )


class Change(NamedTuple):
    """Time that the source-only timeline gave one action, and the final one another."""

    before: str
    after: str
    seconds: float


@dataclass(frozen=True, eq=False)
class Summary:
    # As asked for. They are plain values, so that a run opens without its plug-ins.
    settings: dict[str, Any]
    created: str
    seconds: float
    data_title: str
    data_location: str
    data_fingerprint: str
    synthetic: bool
    classes: tuple[str, ...]
    sources: tuple[str, ...]
    window: WindowShape
    # The model that a source-free run started from.
    adapted_from: str | None
    stopped_early: bool
    scored_windows: int
    # In the order in which they were made. A refit has seen what is scored, so it has no scores.
    results: dict[str, Scores]
    # The share of the windows on which the first and the last scored result agree.
    agreement: float
    notes: tuple[str, ...]
    # What the settings that were left to poseda came to.
    used: dict[str, Any] = field(default_factory=dict)
    # The label file that was given, and how much of the target had labels to learn from.
    labels_file: str | None = None
    answered_seconds: float = 0.0
    target_seconds: float = 0.0
    changes: tuple[Change, ...] = ()  # the longest first
    # An update with the same key takes over the rows and bouts of the models that it takes over.
    table_key: str = ""

    @property
    def target(self) -> str:
        return self.settings["target"]

    @property
    def kept(self) -> str:
        """The result whose model the user takes away."""
        return list(self.results)[-1]

    @property
    def scored(self) -> str:
        """The last result that has scores."""
        return [name for name in self.results if name != REFIT][-1]

    @property
    def baseline(self) -> Scores:
        return self.results[SOURCE_ONLY]

    @property
    def final(self) -> Scores:
        return self.results[self.scored]

    @property
    def labelled(self) -> bool:
        return self.final.accuracy is not None or self.final.frame_accuracy is not None

    @property
    def supervised(self) -> bool:
        return bool(self.settings["target_labels"] or self.answered_seconds)

    def value(self, name: str) -> Any:
        """A setting as it was used."""
        return self.used.get(name, self.settings.get(name))

    @property
    def conditions(self) -> str:
        """What any figure from this run must be quoted with."""
        if self.labelled:
            protocol = self.settings["protocol"]
        elif self.final.checks:
            protocol = "scored by random checks"
        else:
            protocol = "not scored" if self.supervised else "unlabelled"
        parts = [self.data_title, f"target {self.target}", protocol, str(self.window)]
        if self.settings["target_labels"]:
            parts.append(f"supervised by {self.settings['target_labels']:.0%} of the target's labels")
        elif self.answered_seconds:
            parts.append(f"supervised by {duration(self.answered_seconds)} of the target's labels")
        if self.adapted_from:
            parts.append("source-free")
        if self.stopped_early:
            parts.append("stopped early")
        return ", ".join(parts)

    def measures(self) -> list[tuple[Measure, dict[str, float]]]:
        """The measures that this run has, each by result."""
        found = []
        for measure in MEASURES:
            values = {name: getattr(scores, measure.name) for name, scores in self.results.items() if name != REFIT}
            if None not in values.values():
                found.append((measure, values))
        return found

    def what_changed(self) -> str:
        """For a target without labels, where nothing says whether a change is for the better."""
        if self.scored == SOURCE_ONLY:
            return "This is the source-only model."
        if not self.target_seconds:
            return f"The two models differ on {1 - self.agreement:.0%} of the windows."
        if not self.changes:
            return "The timeline is the source-only model's."
        share = sum(change.seconds for change in self.changes) / self.target_seconds
        main = ", ".join(f"{old} → {new} {duration(seconds)}" for old, new, seconds in self.changes[:3])
        return f"{share:.0%} of the timeline changed, most of all {main}."

    def report(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        final, names = self.final, [measure.name for measure in MEASURES]
        checked = metrics.wilson_interval(final.checks_right, final.checks) if final.checks else None
        return {
            **vars(final),
            **{f"baseline_{name}": getattr(self.baseline, name) for name in (*names, "smoothed_balanced_accuracy")},
            "predicted_shares": dict(zip(self.classes, final.predicted_shares, strict=True)),
            "checked_interval": checked,
            "results": {result: {name: getattr(own, name) for name in names} for result, own in self.results.items()},
            "model": self.kept,
            "changes": [change._asdict() for change in self.changes[:10]],
            "agreement": self.agreement,
            "window_seconds": self.window.seconds,
            "whole_clips": self.window.whole_clips,
            **{name: self.value(name) for name in ("protocol", "target", "preset", "backbone", "method", "seed")},
            "sources": self.sources,
            "supervised": self.supervised,
            "source_free": bool(self.adapted_from),
            "data": self.data_title,
            **{name: getattr(self, name) for name in ("synthetic", "scored_windows", "seconds", "notes")},
        }
