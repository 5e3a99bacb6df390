"""Looking at models. This is the only part of the engine that reads the target's labels unasked."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from poseda.analysis import metrics
from poseda.analysis.scores import Tracks, score_tracks
from poseda.core.recording import Recording, actions_of
from poseda.core.text import counted
from poseda.core.timeline import OTHER, Interval
from poseda.errors import ConfigError, TrainingError
from poseda.learn import inference
from poseda.learn.recogniser import Recogniser
from poseda.prepare.copies import find_overlaps
from poseda.prepare.windows import Windows, WindowShape, at_centres, shown_extent, table_rows
from poseda.runs.overlaps import copy_note, given_frames, repeated_frames, trained_frames
from poseda.runs.protocols import Split, unscored_actions
from poseda.runs.summary import Change, Scores


@dataclass(frozen=True, eq=False)
class Sheet:
    """One model's windows and bouts along one recording."""

    recording: Recording
    split: Split
    windows: Windows
    is_scored: np.ndarray
    probabilities: np.ndarray
    embeddings: np.ndarray
    bouts: tuple[Interval, ...]

    def true_classes(self, classes: Sequence[str], stranger: int = -1) -> np.ndarray:
        """For each frame."""
        true = self.recording.frame_classes(self.recording.labels.bouts, classes, stranger)
        return np.where(self.recording.tracked, true, -1)

    def labels(self, classes: Sequence[str]) -> np.ndarray:
        return at_centres(self.windows, [self.true_classes(classes)]).astype(int)


def ask(model: Recogniser, recording: Recording, split: Split, answers: bool, between: Callable[[], None]) -> Sheet:
    """With `answers`, those that the user gave stand in the bouts."""
    shape, opinion = model.spec.window, inference.look(model, recording, embeddings=True, between=between)
    if not np.isfinite(opinion.log_probabilities).all():
        raise TrainingError("The model's outputs became NaN. Lower the learning rate and train again.")
    timeline = inference.timeline_of(
        model, recording, opinion, inference.standing_answers(model, recording) if answers else []
    )
    rows = table_rows(opinion.windows, recording, shape)
    assert opinion.embeddings is not None
    windows, probabilities, embeddings = opinion.windows[rows], timeline.probabilities, opinion.embeddings[rows]
    eligible = np.full(len(rows), not len(split.test_starts))
    if len(split.test_starts):
        tests = split.test_windows(recording, shape)
        found = inference.features(model, tests, inference.rows_of(model, recording), between)
        windows, eligible = windows + tests, np.r_[eligible, np.ones(len(tests), bool)]
        probabilities = np.concatenate([probabilities, np.exp(inference.log_probabilities(model, found))])
        embeddings = np.concatenate([embeddings, inference.stored_form(found)])
    is_scored = eligible & wholly_scored(windows, recording, split, shape)
    return Sheet(recording, split, windows, is_scored, probabilities, embeddings, timeline.bouts)


def wholly_scored(windows: Windows, recording: Recording, split: Split, shape: WindowShape) -> np.ndarray:
    unscored = np.r_[0, np.cumsum(~split.scored)]
    start, end = (
        np.rint(edge * recording.rate).astype(int).clip(0, len(recording))
        for edge in shown_extent(windows, recording, shape)
    )
    return unscored[start] == unscored[end]


def score(sheets: Sequence[Sheet], classes: Sequence[str], window_classes: Sequence[str]) -> Scores:
    """Of one person. Windows of actions outside `window_classes` are left out; for frames, they are `other`."""
    names = tuple(classes) if OTHER in classes else (*classes, OTHER)
    other = names.index(OTHER)
    decoded = [sheet.recording.frame_classes(sheet.bouts, names, other) for sheet in sheets]
    chances = np.concatenate([sheet.probabilities[sheet.is_scored] for sheet in sheets])
    true = np.concatenate([window_labels(sheet, classes, window_classes)[sheet.is_scored] for sheet in sheets])
    smoothed = np.concatenate(
        [at_centres(own.windows[own.is_scored], [path]) for own, path in zip(sheets, decoded, strict=True)]
    )
    predicted, labelled = chances.argmax(axis=1), true >= 0
    checks = np.concatenate([_checked(sheet, path, names) for sheet, path in zip(sheets, decoded, strict=True)])
    scores = Scores(
        accuracy=metrics.accuracy(true[labelled], predicted[labelled]),
        balanced_accuracy=metrics.balanced_accuracy(true[labelled], predicted[labelled]),
        smoothed_balanced_accuracy=metrics.balanced_accuracy(true[labelled], smoothed[labelled]),
        checks=len(checks),
        checks_right=int(checks.sum()),
        confidence=float(chances.max(axis=1).mean()) if len(chances) else None,
        predicted_shares=tuple((np.bincount(predicted, minlength=len(classes)) / max(1, len(predicted))).tolist()),
    )
    tracks = []
    for sheet, path in zip(sheets, decoded, strict=True):
        frames = sheet.true_classes(names, other)
        if (kept := sheet.split.scored & (frames >= 0)).any():
            tracks.append(Tracks(frames[kept], path[kept], sheet.recording.rate))
    return replace(scores, **score_tracks(tracks, other)._asdict()) if tracks else scores


def window_labels(sheet: Sheet, classes: Sequence[str], window_classes: Sequence[str]) -> np.ndarray:
    labels = sheet.labels(classes)
    return np.where(np.isin(labels, [classes.index(name) for name in window_classes]), labels, -1)


def _checked(sheet: Sheet, decoded: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Whether the timeline is right at each check. One inside a label that is learned from says nothing."""
    recording = sheet.recording
    learned, right = recording.frame_mask(recording.answers.bouts), []
    true = recording.frame_classes(recording.checks, names, names.index(OTHER))
    for start, end, _ in recording.in_frames(recording.checks):
        if not learned[middle := (start + end) // 2]:
            right.append(decoded[middle] == true[middle])
    return np.array(right, bool)


def changes(before: Sequence[Sheet], after: Sequence[Sheet]) -> tuple[Change, ...]:
    """The longest first."""
    names = sorted({bout.action for sheet in (*before, *after) for bout in sheet.bouts})
    seconds: dict[tuple[int, int], float] = defaultdict(float)
    for sheets in zip(before, after, strict=True):
        old, new = (sheet.recording.frame_classes(sheet.bouts, names, -1).astype(int) for sheet in sheets)
        pairs, counts = np.unique(
            np.stack([old, new])[:, (old != new) & (old >= 0) & (new >= 0)], axis=1, return_counts=True
        )
        for (first, second), count in zip(pairs.T.tolist(), counts.tolist(), strict=True):
            seconds[first, second] += count / sheets[0].recording.rate
    found = [Change(names[first], names[second], round(own, 2)) for (first, second), own in seconds.items()]
    return tuple(sorted(found, key=lambda change: -change.seconds))


@torch.no_grad()
def evaluate(model: Recogniser, recordings: Sequence[Recording], unlabelled_time: str = "auto") -> Scores:
    """Frames whose labels the model has learned are left out. With several people, each score is the mean over them."""
    if not recordings:
        raise ConfigError("There are no recordings to score.")
    filled, notes = [recording.with_idle_time(unlabelled_time) for recording in recordings], list[str]()
    overlaps = find_overlaps(filled)
    learned = list(map(np.logical_or, trained_frames(model.spec, filled), given_frames(model.spec, filled, overlaps)))
    repeated = repeated_frames([], filled, overlaps)
    scored = [~(known | copied) for known, copied in zip(learned, repeated, strict=True)]
    by_person: dict[str, list[Sheet]] = {}
    for recording, own in zip(filled, scored, strict=True):
        if own.any():
            sheet = ask(model, recording, Split(own, ~own), True, lambda: None)
            by_person.setdefault(recording.subject, []).append(sheet)
    if not by_person:
        raise ConfigError(
            "The model learned the labels of these recordings, or of copies, so a score would flatter it."
        )
    wanted = {action.casefold() for action in actions_of(filled)}
    window_classes = [name for name in model.classes if name.casefold() in wanted]
    if count := sum(bool(mask.any()) for mask in learned):
        notes.append(f"Not scored, as its labels are learned from: all or part of {counted(count, 'recording')}.")
    if missed := unscored_actions(filled, scored):
        notes.append(f"Not scored, as all their time is learned from: {', '.join(missed)}.")
    notes += [*copy_note(repeated), *unknown_note(unknown_actions(filled, model.classes))]
    people = [score(own, model.classes, window_classes) for own in by_person.values()]
    return replace(_mean(people), notes=tuple(notes))


def unknown_actions(recordings: Sequence[Recording], classes: Iterable[str]) -> list[str]:
    known = {action.casefold() for action in (*classes, OTHER)}
    return [action for action in actions_of(recordings) if action.casefold() not in known]


def unknown_note(unknown: Sequence[str]) -> list[str]:
    if not unknown:
        return []
    return [
        f"The model has no class for {', '.join(unknown)}. Prediction scores count that time as {OTHER}; "
        "window scores leave it out."
    ]


def _mean(people: Sequence[Scores]) -> Scores:
    if len(people) == 1:
        return people[0]
    means: dict = {name: sum(getattr(own, name) for own in people) for name in ("checks", "checks_right")}
    for name in vars(people[0]).keys() - {*means, "notes"}:
        if values := [value for own in people if (value := getattr(own, name)) is not None]:
            mean = np.mean(values, axis=0).tolist()
            means[name] = tuple(mean) if isinstance(mean, list) else mean
    return Scores(**means)
