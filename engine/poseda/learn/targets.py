"""The recordings that are adapted to, of which fitting reads only the motion and the user's answers."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from poseda.core.frames import runs_of
from poseda.core.recording import Recording
from poseda.core.timeline import Interval, Origin, Timeline, painted
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import Windows, at_centres

LEFT_ALONE = "Adaptation left the model as it was:"
_EXCERPT_SECONDS = 30.0


def as_target(recording: Recording) -> Recording:
    """With nothing but the answers that are learned from."""
    return replace(recording, labels=Timeline(), answers=Timeline(recording.training_answers), checks=())


def sources_and_targets(
    labelled: Sequence[Recording], unlabelled: Sequence[Recording], start: Recogniser | None
) -> tuple[list[Recording], list[Recording]]:
    """The recordings to learn labels from, and those to adapt to, with no labels but their answers.

    A recording that is given as both is both. If a model is gone on from, labels that it has not learned of a person
    who is being adapted to are that person's answers. The targets are ordered by content.
    """
    targets = {item.digest: as_target(item) for item in unlabelled}
    people, sources = {item.subject for item in unlabelled}, []
    for item in labelled:
        are_answers = start is not None and item.subject in people and is_new(item, start)
        if are_answers or item.digest in targets:
            answers = targets[item.digest].answers if item.digest in targets else Timeline()
            targets[item.digest] = as_target(replace(item, answers=answers.over(item.standing_labels)))
        if item.standing_labels and not are_answers:
            sources.append(item)
    return sources, [targets[digest] for digest in sorted(targets)]


def has_new_answers(target: Recording, sources: Sequence[Recording], model: Recogniser) -> bool:
    """Whether a target has an answer that the model has learned neither as one nor as a label of the sources."""
    if not target.answers:
        return False
    labels = [item.standing_labels.with_idle_time().bouts for item in sources if item.digest == target.digest]
    learned = painted((), chain(*labels, model.spec.learned_answers(target)))
    actions = [answer.action for answer in target.training_answers]
    answered = target.frame_classes(target.training_answers, actions)
    return bool(((answered >= 0) & (answered != target.frame_classes(learned, actions))).any())


def is_new(recording: Recording, model: Recogniser) -> bool:
    """Whether none of a recording's labels have trained the model."""
    return recording.digest not in model.spec.trained_on and not model.spec.learned_answers(recording)


def _vouched_for(answer: Interval) -> Interval:
    """Agreeing with a model's bout confirms its action. Its edges are still the model's, so its middle half teaches."""
    margin = answer.seconds / 4 if answer.origin == Origin.ACCEPTED else 0
    return answer._replace(start=answer.start + margin, end=answer.end - margin)


def answers_at(windows: Windows, recordings: Sequence[Recording], classes: Sequence[str]) -> np.ndarray:
    """The answered class at each window's centre, or -1. An answer too brief to hold a centre takes the nearest."""
    by_frame = [
        np.where(item.tracked, item.frame_classes(map(_vouched_for, item.answers.bouts), classes), -1)
        for item in recordings
    ]
    found, centres = at_centres(windows, by_frame).astype(int), windows.centre
    for index, rows in windows.by_recording():
        for start, end, _ in recordings[index].in_frames(recordings[index].answers.bouts):
            middle = (start + end) // 2
            nearest = rows.start + int(np.abs(centres[rows] - middle).argmin())
            if found[nearest] < 0 and windows.start[nearest] <= middle <= windows.end[nearest]:
                found[nearest] = by_frame[index][middle]
    return found


def excerpts(recordings: Sequence[Recording], seconds: float) -> list[Recording]:
    """About so many seconds from all over, and whatever has been answered."""
    every = math.ceil(sum(recording.seconds for recording in recordings) / seconds)
    if every <= 1:
        return list(recordings)
    found, count = [], 0
    for recording in recordings:
        blocks = max(1, round(recording.seconds / _EXCERPT_SECONDS))
        edges = np.linspace(0, len(recording), blocks + 1).astype(int)
        kept = np.logical_or.reduceat(recording.frame_mask(recording.answers.bouts), edges[:-1])
        kept[-count % every :: every] = True
        count += blocks
        found += [recording.excerpt(int(edges[first]), int(edges[last])) for first, last in runs_of(kept)]
    return [excerpt for excerpt in found if excerpt.tracked.any()]
