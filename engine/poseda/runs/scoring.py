"""Models on recordings: their windows, timelines and scores. Only here are the labels that are scored read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch

from poseda.analysis import metrics
from poseda.analysis.checks import verdicts
from poseda.analysis.scores import Tracks, score_tracks, seconds_by_names
from poseda.core.recording import Recording, actions_of
from poseda.core.spelling import name_key
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval, Prediction
from poseda.errors import ConfigError, TrainingError
from poseda.learn import inference
from poseda.learn.losses import mmd_squared, thinned
from poseda.learn.recogniser import Recogniser
from poseda.learn.sources import with_all_labels
from poseda.prepare.copies import find_overlaps
from poseda.prepare.windows import TABLE_STRIDE_SECONDS, WindowShape, at_centres, shown_extent, table_rows, tile
from poseda.runs import protocols
from poseda.runs.plan import Plan, unknown_actions, unknown_note
from poseda.runs.protocols import Split
from poseda.runs.run import (
    CORRECTED,
    REFIT,
    SOURCE_ONLY,
    Change,
    RecordingRef,
    Role,
    Run,
    Scores,
    WindowTable,
    in_classes,
    mean_scores,
    stacked,
    summed_changes,
)
from poseda.runs.timelines import motion_key

# Called now and then during slow work. It may raise to cancel.
Between = Callable[[], None]
# A run shows about as many source windows as one person has, within these limits.
_FEWEST_SOURCE_WINDOWS = 200
_MOST_SOURCE_WINDOWS = 1500


@dataclass(frozen=True, eq=False)
class Outputs:
    """What one model makes of one recording.

    Attributes:
        prediction: Its windows are followed by the paper's test windows, if the split has any.
        embeddings: (windows, features).
    """

    recording: Recording
    split: Split
    prediction: Prediction
    embeddings: np.ndarray

    @property
    def is_scored(self) -> np.ndarray:
        """(windows,): whether each lies wholly in scored time, and is a test window if there are any."""
        unscored = np.r_[0, np.cumsum(~self.split.scored)]
        start, end = (
            np.rint(edge * self.recording.rate).astype(int).clip(0, len(self.recording))
            for edge in (self.prediction.start, self.prediction.end)
        )
        scored = unscored[start] == unscored[end]
        scored[: -len(self.split.test_starts)] = False
        return scored

    def true_frames(self, classes: Sequence[str]) -> np.ndarray:
        """(frames,): the place in `classes` of each frame's label, or -1."""
        return np.where(self.recording.tracked, self.recording.frame_classes(self.recording.labels.bouts, classes), -1)

    def predicted_frames(self, classes: Sequence[str]) -> np.ndarray:
        return self.recording.frame_classes(self.prediction.bouts, classes)

    def at_windows(self, by_frame: np.ndarray) -> np.ndarray:
        centres = np.floor(self.prediction.centre * self.recording.rate + 1e-6).astype(int)
        return by_frame[centres.clip(0, len(by_frame) - 1)].astype(int)

    def window_labels(self, taught: Sequence[str]) -> np.ndarray:
        """(windows,): the class at each centre, or -1 where there is none or it is not among those `taught`."""
        places = np.array([*map(self.prediction.classes.index, taught), -1])
        return places[self.at_windows(self.true_frames(taught))]


def outputs_of(
    model: Recogniser, recording: Recording, split: Split, answers: Sequence[Interval], between: Between
) -> Outputs:
    """`answers` stand in the timeline."""
    shape = model.spec.window
    looked = inference.look(model, recording, embeddings=True, between=between)
    if not np.isfinite(looked.log_probabilities).all():
        raise TrainingError("The model's outputs became NaN. Lower the learning rate and train again.")
    prediction = inference.timeline_of(model, recording, looked, list(answers))
    assert looked.embeddings is not None
    embeddings = looked.embeddings[table_rows(looked.windows, recording, shape)]
    if len(split.test_starts):
        tests = split.test_windows(recording, shape)
        features = inference.features(model, tests, inference.rows_of(model, recording), between)
        start, end = shown_extent(tests, recording, shape)
        prediction = replace(
            prediction,
            start=np.r_[prediction.start, start],
            end=np.r_[prediction.end, end],
            probabilities=np.r_[prediction.probabilities, np.exp(inference.log_probabilities(model, features))],
        )
        embeddings = np.r_[embeddings, inference.stored_form(features)]
    return Outputs(recording, split, prediction, embeddings)


def score(outputs: Sequence[Outputs], taught: Sequence[str]) -> Scores:
    """Of one person. Windows are scored only for the classes that were `taught`, and timelines for every action."""
    classes = outputs[0].prediction.classes
    probabilities = np.concatenate([item.prediction.probabilities[item.is_scored] for item in outputs])
    predicted = probabilities.argmax(axis=1)
    true = np.concatenate([item.window_labels(taught)[item.is_scored] for item in outputs])
    smoothed = np.concatenate([item.at_windows(item.predicted_frames(classes))[item.is_scored] for item in outputs])
    labelled = true >= 0
    checks = verdicts((item.recording, item.prediction) for item in outputs)
    scores = Scores(
        accuracy=metrics.accuracy(true[labelled], predicted[labelled]),
        balanced_accuracy=metrics.balanced_accuracy(true[labelled], predicted[labelled]),
        smoothed_balanced_accuracy=metrics.balanced_accuracy(true[labelled], smoothed[labelled]),
        checks=len(checks),
        checks_right=sum(checks),
        confidence=float(probabilities.max(axis=1).mean()) if len(probabilities) else None,
        predicted_shares=tuple((np.bincount(predicted, minlength=len(classes)) / max(1, len(predicted))).tolist()),
    )
    actions = (OTHER, *classes, *actions_of(item.recording for item in outputs))
    actions = tuple({name_key(action): action for action in actions}.values())
    tracks = []
    for item in outputs:
        frames = item.true_frames(actions)
        if (kept := item.split.scored & (frames >= 0)).any():
            tracks.append(Tracks(frames[kept], item.predicted_frames(actions)[kept], item.recording.rate))
    return replace(scores, **score_tracks(tracks, other=0)._asdict()) if tracks else scores


def evaluate(model: Recogniser, recordings: Sequence[Recording], unlabelled_time: str = "auto") -> Scores:
    """Frames whose labels the model has learned are left out. With several people, each score is the mean over them."""
    if not recordings:
        raise ConfigError("There are no recordings to score.")
    recordings = [recording.with_idle_time(unlabelled_time) for recording in recordings]
    overlaps = find_overlaps(recordings)
    trained = protocols.trained_frames(model.spec, recordings)
    learned = list(map(np.logical_or, trained, protocols.answered_frames(model.spec, recordings, overlaps)))
    repeated = protocols.repeated_frames([], recordings, overlaps)
    scored = [~(known | copied) for known, copied in zip(learned, repeated, strict=True)]
    by_person: dict[str, list[Outputs]] = {}
    for recording, mask in zip(recordings, scored, strict=True):
        if mask.any():
            answers = inference.standing_answers(model, recording)
            outputs = outputs_of(model, recording, Split(mask, ~mask), answers, lambda: None)
            by_person.setdefault(recording.subject, []).append(outputs)
    if not by_person:
        raise ConfigError(
            "The model learned the labels of these recordings, or of copies, so a score would flatter it."
        )
    notes = []
    if count := sum(bool(mask.any()) for mask in learned):
        notes.append(f"Not scored, as its labels are learned from: all or part of {counted(count, 'recording')}.")
    if missed := protocols.unscored_actions(recordings, scored):
        notes.append(f"Not scored, as all their time is learned from: {', '.join(missed)}.")
    notes += [*protocols.copy_note(repeated), *unknown_note(unknown_actions(recordings, model.classes))]
    return replace(mean_scores([score(outputs, model.classes) for outputs in by_person.values()]), notes=tuple(notes))


class Sample:
    """At most `count` labelled windows, evenly spread over some recordings, or over their frames that `masks` mark.

    They come in groups of `together`, a second apart. A per-frame network sees a group for little more than one costs.
    """

    def __init__(
        self,
        recordings: Sequence[Recording],
        shape: WindowShape,
        count: int,
        masks: Sequence[np.ndarray] = (),
        together: int = 1,
    ) -> None:
        self.recordings = recordings
        self.actions = actions_of(recordings)
        masks = masks or [recording.tracked for recording in recordings]
        by_frame = [
            np.where(recording.tracked & mask, recording.frame_classes(recording.labels.bouts, self.actions), -1)
            for recording, mask in zip(recordings, masks, strict=True)
        ]
        windows = tile(recordings, shape)
        labels = at_centres(windows, by_frame)
        rows = np.flatnonzero(labels >= 0)
        if len(rows) > count:
            following = np.arange(together) * round(shape.ticks / TABLE_STRIDE_SECONDS)
            firsts = windows[rows[: len(rows) - following[-1]]].thinned(count // together)
            rows = rows[np.unique(firsts[:, None] + following)]
        self._labels = labels[rows].astype(int)
        self.windows = windows[rows]
        extents = [shown_extent(self.windows[part], recordings[at], shape) for at, part in self.windows.by_recording()]
        self.start, self.end = np.concatenate([np.zeros((2, 0)), *extents], axis=1)

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        """(windows,): places in `classes`; -1 for other actions."""
        places = {name_key(action): place for place, action in enumerate(classes)}
        return np.array([places.get(name_key(action), -1) for action in self.actions], int)[self._labels]

    def outputs(self, model: Recogniser, between: Between = lambda: None) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities (windows, classes) and embeddings (windows, features)."""

        @lru_cache(maxsize=1)
        def rows_of(index: int) -> inference.RowSource:
            return inference.rows_of(model, self.recordings[index])

        # Batches span recordings, as a network is slow on the few windows of each.
        def rows(recordings: np.ndarray, times: np.ndarray) -> torch.Tensor:
            return torch.cat([rows_of(at)(recordings, times[recordings == at]) for at in np.unique(recordings)])

        features = inference.features(model, self.windows, rows, between)
        return np.exp(inference.log_probabilities(model, features)), inference.stored_form(features)


@dataclass(frozen=True, eq=False)
class Scored:
    """One person's part of a run."""

    classes: tuple[str, ...]
    recordings: tuple[RecordingRef, ...]
    windows: WindowTable
    bouts: dict[str, dict[int, tuple[Interval, ...]]]
    scores: dict[str, Scores]
    changes: tuple[Change, ...]


class Scorer:
    """Scores a plan's people one after another. The shared models see the sample of source windows only once."""

    def __init__(self, plan: Plan, between: Between, source_windows: int = 0) -> None:
        self.between = between
        if not source_windows:
            seconds = sum(recording.seconds for recording in plan.targets) / len(plan.people)
            source_windows = int(np.clip(seconds / TABLE_STRIDE_SECONDS, _FEWEST_SOURCE_WINDOWS, _MOST_SOURCE_WINDOWS))
        self.sample = Sample(with_all_labels(plan.sources, plan.config.fit), plan.spec.window, source_windows)
        # Room for the two shared models, and one person's.
        self._sample_outputs = lru_cache(maxsize=3)(self.sample.outputs)

    def score(
        self,
        plan: Plan,
        models: Mapping[str, Recogniser],
        references: Sequence[RecordingRef],
        stored: Mapping[str, Run],
    ) -> Scored:
        """One person's windows, timelines and scores.

        Args:
            plan: Of that person.
            models: By result.
            references: One for each of the plan's targets.
            stored: By result, an earlier run that holds what this very model makes of the person's recordings.
        """
        classes = tuple(dict.fromkeys(action for model in models.values() for action in model.classes))
        answered = {answer.action for recording in plan.targets for answer in recording.training_answers}
        # `other` that a model only found for itself has no true windows to be scored on.
        taught = [name for name in classes if name != OTHER or OTHER in (*models[SOURCE_ONLY].classes, *answered)]
        outputs = {
            result: list(self._outputs(plan, model, _has_answers(result, models, plan), stored.get(result), result))
            for result, model in models.items()
        }
        outputs = {result: [_in_classes(item, classes) for item in items] for result, items in outputs.items()}

        places = {(reference.name, reference.digest): place for place, reference in enumerate(references)}
        recordings = list(references)
        source_places = np.zeros(len(self.sample.windows), int)
        for index, part in self.sample.windows.by_recording():
            source = self.sample.recordings[index]
            if (source.name, source.digest) not in places:
                places[source.name, source.digest] = len(recordings)
                recordings.append(RecordingRef(source.name, source.subject, source.digest))
            source_places[part] = places[source.name, source.digest]
        tables = [self._source_table(source_places, models, classes, stored)]
        for place in range(len(references)):
            tables.append(_table(place, {result: items[place] for result, items in outputs.items()}, taught))
        table = stacked(tables)

        scores = {result: Scores() for result in models}
        scored_results = [result for result in models if result != REFIT]
        for result in scored_results:
            distance = _domain_distance(table.embeddings[result], table.role)
            scores[result] = replace(score(outputs[result], taught), domain_distance=distance)
        bouts = {result: dict(enumerate(item.prediction.bouts for item in items)) for result, items in outputs.items()}
        changes = summed_changes(_changes(outputs[SOURCE_ONLY], outputs[scored_results[-1]]))
        return Scored(classes, tuple(recordings), table, bouts, scores, changes)

    def _outputs(
        self, plan: Plan, model: Recogniser, with_answers: bool, stored: Run | None, result: str
    ) -> Iterator[Outputs]:
        indices = {stored.recordings[index].motion_key: index for index in stored.targets} if stored else {}
        for recording, split in zip(plan.targets, plan.splits, strict=True):
            index = indices.get(motion_key(recording))
            if stored and index is not None and not with_answers and not len(split.test_starts):
                embeddings = stored.windows.embeddings[result][stored.target_rows(index)]
                yield Outputs(recording, split, stored.timeline(index, result), embeddings)
            else:
                answers = recording.training_answers if with_answers else ()
                yield outputs_of(model, recording, split, answers, self.between)

    def _source_table(
        self, places: np.ndarray, models: Mapping[str, Recogniser], classes: Sequence[str], stored: Mapping[str, Run]
    ) -> WindowTable:
        sample = self.sample
        probabilities, embeddings = {}, {}
        for result, model in models.items():
            run = stored.get(result)
            rows = np.flatnonzero(run.windows.role == Role.SOURCE) if run else None
            if run and np.array_equal(run.windows.start[rows], sample.start):
                probabilities[result] = in_classes(
                    run.windows.probabilities[result][rows], run.summary.classes, classes
                )
                embeddings[result] = run.windows.embeddings[result][rows]
            else:
                chances, embeddings[result] = self._sample_outputs(model, self.between)
                probabilities[result] = in_classes(chances, model.classes, classes)
        roles = np.full(len(places), Role.SOURCE, np.int8)
        return WindowTable(places, sample.start, sample.end, sample.labels(classes), roles, probabilities, embeddings)


def _has_answers(result: str, models: Mapping[str, Recogniser], plan: Plan) -> bool:
    """Whether the answers stand in this result's timelines."""
    if plan.config.evaluation.target_labels:
        # A share of the true labels lies all around what is scored, and would decode any model's timeline right.
        return result == REFIT
    return result in (CORRECTED, list(models)[-1])


def _in_classes(outputs: Outputs, classes: tuple[str, ...]) -> Outputs:
    prediction = outputs.prediction
    probabilities = in_classes(prediction.probabilities, prediction.classes, classes)
    return replace(outputs, prediction=replace(prediction, classes=classes, probabilities=probabilities))


def _table(index: int, outputs: Mapping[str, Outputs], taught: Sequence[str]) -> WindowTable:
    """Of one recording, from its outputs by result."""
    first = outputs[SOURCE_ONLY]
    return WindowTable(
        np.full(len(first.embeddings), index),
        first.prediction.start,
        first.prediction.end,
        first.window_labels(taught),
        np.where(first.is_scored, Role.SCORED, Role.TARGET).astype(np.int8),
        {result: item.prediction.probabilities for result, item in outputs.items()},
        {result: item.embeddings for result, item in outputs.items()},
    )


def _changes(before: Sequence[Outputs], after: Sequence[Outputs]) -> Iterator[Change]:
    pairs = ((earlier.prediction, later.prediction) for earlier, later in zip(before, after, strict=True))
    return (Change(old, new, seconds) for (old, new), seconds in seconds_by_names(pairs).items() if old != new)


def _domain_distance(embeddings: np.ndarray, roles: np.ndarray) -> float | None:
    samples = [thinned(torch.from_numpy(embeddings[roles == role])).float() for role in (Role.SOURCE, Role.SCORED)]
    return float(mmd_squared(*samples)) if min(map(len, samples)) > 1 else None
