"""A finished run: its settings, and for each of its people the scores, windows and timelines of each result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from poseda.analysis import metrics, projection
from poseda.core.spelling import folded, listed
from poseda.core.text import counted, duration
from poseda.core.timeline import Interval, Prediction, Timeline
from poseda.errors import ConfigError
from poseda.learn.curves import Point
from poseda.prepare.windows import WindowShape

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser

SOURCE_ONLY = "source only"
ADAPTED = "adapted"
CORRECTED = "corrected"
REFIT = "refit"
# In the order in which they are made. Everyone in a run shares the models of the first two.
RESULTS = (SOURCE_ONLY, ADAPTED, CORRECTED, REFIT)

MODEL_FILE = "model.safetensors"
BASELINE_FILE = "baseline.safetensors"


def model_name(result: str, results: Sequence[str]) -> str:
    """The file, at the top of a run's folder, of the model of one of its `results`."""
    if result == results[-1]:
        return MODEL_FILE
    return BASELINE_FILE if result == SOURCE_ONLY else f"{result}.safetensors"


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
    """How well one model did. The scores that need labels are None without them."""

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
    # What `poseda.evaluate` left out. A run keeps such notes in its summary.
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


def mean_scores(people: Sequence[Scores]) -> Scores:
    """Each score's mean over the people who have it. Checks are pooled."""
    means: dict[str, Any] = {}
    for name in (score.name for score in fields(Scores) if score.name != "notes"):
        values = [value for scores in people if (value := getattr(scores, name)) not in (None, ())]
        if name in ("checks", "checks_right"):
            means[name] = sum(values)
        elif values:
            mean = np.mean(values, axis=0).tolist()
            means[name] = tuple(mean) if isinstance(mean, list) else mean
    return Scores(**means)


class Change(NamedTuple):
    """Time that the source-only timeline gave one action, and the final one another."""

    before: str
    after: str
    seconds: float


def summed_changes(changes: Iterable[Change]) -> tuple[Change, ...]:
    """One for each pair of actions, the longest first."""
    totals: dict[tuple[str, str], float] = {}
    for before, after, seconds in changes:
        totals[before, after] = totals.get((before, after), 0.0) + seconds
    summed = [Change(before, after, round(seconds, 2)) for (before, after), seconds in totals.items()]
    return tuple(sorted(summed, key=lambda change: -change.seconds))


@dataclass(frozen=True, eq=False)
class Summary:
    """The part of a run that is small enough to list. For several people, scores are means over them."""

    # As asked for. They are plain values, so that a run opens without its plug-ins.
    settings: dict[str, Any]
    # Those who have a result.
    people: tuple[str, ...]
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
    # The label file that was given, and how much of these people's time had labels to learn from.
    labels_file: str | None = None
    answered_seconds: float = 0.0
    target_seconds: float = 0.0
    changes: tuple[Change, ...] = ()  # the longest first
    # Names the code that made its windows. Other code might make others from the same model.
    code_key: str = ""

    @property
    def target(self) -> str:
        """The person whom it is about; empty if there are several."""
        return self.people[0] if len(self.people) == 1 else ""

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
        """Whether there were labels to score with."""
        return self.final.accuracy is not None or self.final.frame_accuracy is not None

    @property
    def supervised(self) -> bool:
        """Whether any labels of its people were learned from."""
        return bool(self.settings["target_labels"] or self.answered_seconds)

    def value(self, name: str) -> Any:
        """A setting as it was used."""
        return self.used.get(name, self.settings.get(name))

    def latest(self, result: str) -> str:
        """That result or, where there is none such, the last one made before it."""
        return [name for name in RESULTS[: RESULTS.index(result) + 1] if name in self.results][-1]

    @property
    def conditions(self) -> str:
        """What any figure from this run must be quoted with."""
        if self.labelled:
            protocol = self.settings["protocol"]
        elif self.final.checks:
            protocol = "scored by random checks"
        else:
            protocol = "not scored" if self.supervised else "unlabelled"
        who = f"target {self.target}" if self.target else f"{len(self.people)} people"
        whose = "the target's" if self.target else "their"
        parts = [self.data_title, who, protocol, str(self.window)]
        if self.settings["target_labels"]:
            parts.append(f"supervised by {self.settings['target_labels']:.0%} of {whose} labels")
        elif self.answered_seconds:
            parts.append(f"supervised by {duration(self.answered_seconds)} of {whose} labels")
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
        """For people without labels, where nothing says whether a change is for the better."""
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
        final = self.final
        names = [measure.name for measure in MEASURES]
        checked = metrics.wilson_interval(final.checks_right, final.checks) if final.checks else None
        return {
            **vars(final),
            **{f"baseline_{name}": getattr(self.baseline, name) for name in (*names, "smoothed_balanced_accuracy")},
            "predicted_shares": dict(zip(self.classes, final.predicted_shares, strict=True)),
            "checked_interval": checked,
            "results": {
                result: {name: getattr(scores, name) for name in names} for result, scores in self.results.items()
            },
            "model": self.kept,
            "changes": [change._asdict() for change in self.changes[:10]],
            "agreement": self.agreement,
            "window_seconds": self.window.seconds,
            "whole_clips": self.window.whole_clips,
            **{name: self.value(name) for name in ("protocol", "preset", "backbone", "method", "seed")},
            "target": self.target,
            "sources": self.sources,
            "supervised": self.supervised,
            "source_free": bool(self.adapted_from),
            "data": self.data_title,
            **{name: getattr(self, name) for name in ("synthetic", "scored_windows", "seconds", "notes")},
        }


class Role(IntEnum):
    SOURCE = 0
    TARGET = 1  # predicted, but not scored
    SCORED = 2  # for a person without labels: the windows that would be


class RecordingRef(NamedTuple):
    """How a run knows a recording again, and what the user had said about it by then.

    Attributes:
        motion_key: Changes with anything about its motion that could change a timeline. Formats 1 and 2 stored
            neither this nor the labels below.
        answers, checks: Those made in the window.
        file_labels: Those from `--labels`, which lie under the answers.
    """

    name: str
    subject: str
    digest: str
    motion_key: str = ""
    answers: Timeline = Timeline()
    checks: tuple[Interval, ...] = ()
    file_labels: tuple[Interval, ...] = ()


@dataclass(frozen=True, eq=False)
class WindowTable:
    """A row for each window: a sample of the sources' labelled ones, and all of those of the run's people."""

    recording: np.ndarray  # index into Run.recordings
    start: np.ndarray  # seconds
    end: np.ndarray
    label: np.ndarray  # -1 for none
    role: np.ndarray
    # By result. An action that a result's model lacks has a probability of zero.
    probabilities: dict[str, np.ndarray]
    embeddings: dict[str, np.ndarray]

    def __post_init__(self) -> None:
        columns = (self.recording, self.start, self.end, self.label, self.role)
        if len({len(column) for column in (*columns, *self.probabilities.values(), *self.embeddings.values())}) != 1:
            raise ValueError("its columns differ in length")

    def predicted(self, result: str) -> np.ndarray:
        return self.probabilities[result].argmax(axis=1)

    @property
    def scored(self) -> np.ndarray:
        """The rows that accuracy is measured on."""
        return np.flatnonzero((self.role == Role.SCORED) & (self.label >= 0))

    def confusion(self, result: str) -> np.ndarray:
        rows = self.scored
        classes = self.probabilities[result].shape[1]
        return metrics.confusion_matrix(self.label[rows], self.predicted(result)[rows], classes)

    def nearest_sources(self, row: int, result: str, count: int) -> np.ndarray:
        """The source rows most like this one, each from another recording: neighbours in time would look the same."""
        candidates = np.flatnonzero((self.role == Role.SOURCE) & (self.recording != self.recording[row]))
        ranked = projection.nearest(self.embeddings[result], row, candidates)
        _, firsts = np.unique(self.recording[ranked], return_index=True)
        return ranked[np.sort(firsts)][:count]


def stacked(tables: Sequence[WindowTable]) -> WindowTable:
    """The rows of tables with the same results and classes. Narrower embeddings are padded with zeros."""
    plain = {
        name: np.concatenate([getattr(table, name) for table in tables])
        for name in ("recording", "start", "end", "label", "role")
    }
    probabilities, embeddings = {}, {}
    for result in tables[0].probabilities:
        probabilities[result] = np.concatenate([table.probabilities[result] for table in tables])
        parts = [table.embeddings[result] for table in tables]
        width = max(part.shape[1] for part in parts)
        embeddings[result] = np.concatenate([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])
    return WindowTable(**plain, probabilities=probabilities, embeddings=embeddings)


def in_classes(values: np.ndarray, classes: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """Values (..., classes) as (..., wanted): summed where a name is repeated, and zero where it is absent."""
    return values @ np.equal.outer(np.array(classes), np.array(wanted)).astype(values.dtype)


class LearnedLabels(NamedTuple):
    """The labels that a run's shared models learned from one recording, and its frames that they never saw."""

    recording: RecordingRef
    labels: Timeline
    unseen: tuple[tuple[int, int], ...] = ()


@dataclass(frozen=True, eq=False)
class SharedModels:
    """The source-only and adapted models that each personal update starts from.

    Attributes:
        files: By result.
        held_out: The frames that were scored and that the adapted model never saw, by their recording's digest.
        learned: None in runs of formats 1 and 2, which did not store it.
    """

    files: dict[str, Path]
    history: tuple[Point, ...] = ()
    held_out: dict[str, list[tuple[int, int]]] = field(default_factory=dict)
    learned: tuple[LearnedLabels, ...] | None = None


@dataclass(frozen=True, eq=False)
class Run:
    """The results of one person or, side by side, of several.

    Example:
        >>> run = read_run(Path("runs/lab"))
        >>> for person in run.people:
        ...     print(person, run.of(person).summary.final.checked())

    Attributes:
        bouts: By result, then by the index of a recording in `recordings`.
        history: The training curves.
        files: Each result's model, within `folder`. For several people these are the shared models.
        by_person: Empty if the run is of one person.
    """

    folder: Path
    summary: Summary
    recordings: tuple[RecordingRef, ...]
    windows: WindowTable
    bouts: dict[str, dict[int, tuple[Interval, ...]]]
    history: tuple[Point, ...]
    files: dict[str, Path]
    shared: SharedModels
    by_person: "Mapping[str, Run]" = field(default_factory=dict)

    @property
    def people(self) -> tuple[str, ...]:
        return self.summary.people

    def of(self, person: str) -> "Run":
        """The run of one of its `people`."""
        name = person_named(person, self.people, self.folder)
        return replace(self.by_person[name], folder=self.folder) if self.by_person else self

    def model_file(self, result: str = "") -> Path:
        """By default of the model that the user takes away. Read it with `model`."""
        return self.folder / self.files[result or self.summary.kept]

    def model(self, result: str = "") -> "Recogniser":
        """By default the one that the user takes away. This imports torch."""
        from poseda.runs.store import read_result

        return read_result({name: self.model_file(name) for name in self.files}, result or self.summary.kept)

    @property
    def targets(self) -> list[int]:
        """The indices of the recordings that have timelines, by name."""
        return sorted(self.bouts[self.summary.kept], key=lambda index: self.recordings[index].name)

    def target_rows(self, recording: int) -> np.ndarray:
        """The rows of the windows along a recording's timeline, in time order."""
        along = self.windows.role != Role.SOURCE
        if self.summary.settings["protocol"] == "paper" and self.summary.target and self.summary.labelled:
            # The paper's test windows are scored beside them.
            along = self.windows.role == Role.TARGET
        rows = np.flatnonzero((self.windows.recording == recording) & along)
        return rows[np.argsort(self.windows.start[rows], kind="stable")]

    def timeline(self, recording: int, result: str = "") -> Prediction:
        """As stored. `poseda.runs.timelines.Predictor` gives it with the answers and names of today."""
        result = result or self.summary.kept
        rows = self.target_rows(recording)
        return Prediction(
            self.bouts[result][recording],
            classes=self.summary.classes,
            start=self.windows.start[rows],
            end=self.windows.end[rows],
            probabilities=self.windows.probabilities[result][rows],
        )


def is_source(person: str, target: str, sources: Sequence[str]) -> bool:
    """Whether a run with these settings learns from the labels that came with this person's data."""
    if sources:
        return folded(person) in map(folded, sources)
    return not target or folded(person) != folded(target)


def person_named(name: str, people: Sequence[str], folder: Path) -> str:
    """A run's spelling of a person's name."""
    if name in people:
        return name
    for person in people:
        if folded(person) == folded(name):
            return person
    raise ConfigError(f"{folder} has no result for {name!r}. It has: {listed(people, 20)}.")


def combined_summary(latest: Summary, people: Sequence[Summary]) -> Summary:
    """Of several people. What is not theirs, such as the settings and notes, is taken from `latest`."""
    classes = tuple(dict.fromkeys(action for summary in (latest, *people) for action in summary.classes))

    def scores_of(summary: Summary, result: str) -> Scores:
        scores = summary.results[summary.latest(result)]
        if not any(scores.predicted_shares):
            return replace(scores, predicted_shares=())
        shares = in_classes(np.array(scores.predicted_shares), summary.classes, classes)
        return replace(scores, predicted_shares=tuple(shares.tolist()))

    results = {}
    for result in RESULTS:
        if any(result in summary.results for summary in people):
            mean = mean_scores([scores_of(summary, result) for summary in people])
            results[result] = replace(mean, predicted_shares=mean.predicted_shares or (0.0,) * len(classes))
    return replace(
        latest,
        people=tuple(summary.target for summary in people),
        classes=classes,
        results=results,
        scored_windows=sum(summary.scored_windows for summary in people),
        agreement=float(np.mean([summary.agreement for summary in people])),
        answered_seconds=round(sum(summary.answered_seconds for summary in people), 2),
        target_seconds=sum(summary.target_seconds for summary in people),
        changes=summed_changes(change for summary in people for change in summary.changes),
    )


def combined_run(folder: Path, summary: Summary, people: Sequence[Run], shared: SharedModels) -> Run:
    """Everyone's rows and bouts in one run, with the source rows of the first."""
    if len(people) == 1:
        return replace(people[0], folder=folder, summary=summary, shared=shared)
    references: dict[tuple[str, str], RecordingRef] = {}
    for run in people:
        references |= {(reference.name, reference.digest): reference for reference in run.recordings}
    for run in people:
        references |= {(run.recordings[at].name, run.recordings[at].digest): run.recordings[at] for at in run.targets}
    places = {key: place for place, key in enumerate(references)}
    tables = []
    bouts: dict[str, dict[int, tuple[Interval, ...]]] = {result: {} for result in summary.results}
    for run in people:
        table = run.windows
        rows = np.flatnonzero((table.role != Role.SOURCE) | (run is people[0]))
        indices = np.array([places[reference.name, reference.digest] for reference in run.recordings])
        # A label of -1 takes the last entry, and so stays -1.
        labels = np.array([*map(summary.classes.index, run.summary.classes), -1])
        probabilities, embeddings = {}, {}
        for result in summary.results:
            latest = run.summary.latest(result)
            probabilities[result] = in_classes(table.probabilities[latest][rows], run.summary.classes, summary.classes)
            embeddings[result] = table.embeddings[latest][rows]
            bouts[result] |= {int(indices[index]): layer for index, layer in run.bouts[latest].items()}
        columns = indices[table.recording], table.start, table.end, labels[table.label], table.role
        recording, start, end, label, role = (column[rows] for column in columns)
        tables.append(WindowTable(recording, start, end, label, role, probabilities, embeddings))
    last_shared = list(shared.files.values())[-1]
    files = {result: shared.files.get(result, last_shared) for result in summary.results}
    by_person = {run.summary.target: run for run in people}
    recordings = tuple(references.values())
    return Run(folder, summary, recordings, stacked(tables), bouts, shared.history, files, shared, by_person)
