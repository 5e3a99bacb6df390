"""Each motion once: what is scored is never also learned from, or adapted on, as a copy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from poseda.core.frames import mask_of, runs_of
from poseda.core.recording import Recording
from poseda.core.spelling import natural_key
from poseda.core.text import counted
from poseda.learn.spec import Answered, ModelSpec
from poseda.prepare.copies import Overlap, seen_frames_of_each, sketched_overlaps

# Matching misses a copy's blurred ends, and with them a little of its motion.
_MARGIN_SECONDS = 0.5
# A recording with more than this share in common with another is a copy as a whole.
_WHOLE_SHARE = 0.7


def repeated_frames(
    sources: Sequence[Recording], targets: Sequence[Recording], overlaps: Sequence[Overlap]
) -> list[np.ndarray]:
    """For each source and then each target, the frames that another recording has a better claim to.

    The target's labelled recordings come first, then the sources, and longer ones before shorter. An unlabelled
    recording of the target is not scored, so it takes nothing from a source, and a source takes nothing from it.
    """
    recordings = [*sources, *targets]

    def claim(index: int) -> tuple[object, ...]:
        item, is_source = recordings[index], index < len(sources)
        labelled = sum(end - start for start, end, _ in item.segments) / item.rate
        return (
            not (item.segments or item.answers),
            is_source,
            -round(labelled),
            -round(item.seconds),
            natural_key(item.name),
        )

    repeated = [np.zeros(len(recording), bool) for recording in recordings]
    for overlap in overlaps:
        keeper, loser = sorted((overlap.first, overlap.second), key=claim)
        start, end = overlap.first_frames if loser == overlap.first else overlap.second_frames
        if keeper < len(sources) <= loser:
            continue
        margin = round(_MARGIN_SECONDS * recordings[loser].rate)
        repeated[loser][max(0, start - margin) : end + margin] = True
    for mask in repeated:
        if mask.mean() > _WHOLE_SHARE:
            mask[:] = True
    return repeated


def copy_note(repeated: Sequence[np.ndarray]) -> list[str]:
    if copies := sum(bool(mask.any()) for mask in repeated):
        return [f"{counted(copies, 'recording')} repeated another's motion, which is used only once."]
    return []


def with_copies(masks: Sequence[np.ndarray], overlaps: Sequence[Overlap]) -> list[np.ndarray]:
    """Each recording's marked frames, and those that are the same motion as another's marked frames."""
    spread = [mask.copy() for mask in masks]
    for first, first_frames, second, second_frames in overlaps:
        for origin, frames, copy, copy_frames in (
            (first, first_frames, second, second_frames),
            (second, second_frames, first, first_frames),
        ):
            for start, end in np.interp(runs_of(masks[origin]), frames, copy_frames).reshape(-1, 2):
                # Runs outside the overlap shrink to one of its ends.
                if start < end:
                    spread[copy][int(start) : int(np.ceil(end))] = True
    return spread


def among_last(overlaps: Sequence[Overlap], skipped: int) -> list[Overlap]:
    """Those between the recordings after the first `skipped`, numbered anew."""
    kept = [overlap for overlap in overlaps if overlap.first >= skipped]
    return [own._replace(first=own.first - skipped, second=own.second - skipped) for own in kept]


def given_frames(spec: ModelSpec, recordings: Sequence[Recording], overlaps: Sequence[Overlap]) -> list[np.ndarray]:
    """The frames with answers, now or when the model was fitted, and their copies. No score may count them.

    An answer of no action takes the data's label away, and so is one of them.
    """
    masks = [
        item.frame_mask([*item.answers.bouts, *item.training_answers, *spec.learned_answers(item)])
        for item in recordings
    ]
    masks = with_copies(masks, overlaps)
    for index, start, end in _answers_in_copies(spec, recordings):
        masks[index][start:end] = True
    return masks


def _answers_in_copies(spec: ModelSpec, recordings: Sequence[Recording]) -> Iterator[tuple[int, int, int]]:
    """Where labelled recordings repeat the motion of answers that the model learned from another file."""
    stretches = [(own, first) for own in spec.answered for first, _ in own.stretches]
    sketch = np.frombuffer(b"".join(own.sketch for own in spec.answered), np.uint8)
    labelled = {index: item for index, item in enumerate(recordings) if item.segments}
    for index, (low, high), number, (begin, finish) in sketched_overlaps(sketch, labelled):
        (answered, first), recording = stretches[number], recordings[index]
        if answered.is_about(recording):
            continue
        scale, margin = (high - low) / (finish - begin), _MARGIN_SECONDS * recording.rate
        spans = low + scale * (np.array([answer[:2] for answer in answered.answers]) - first - begin)
        for start, end in spans.clip(max(0, low - margin), high + margin):
            if start < end:
                yield index, int(start), int(np.ceil(end))


def knowing_in_full(spec: ModelSpec, recordings: Sequence[Recording]) -> ModelSpec:
    """Fitting sees nothing of what is held out around an answer, but copies are known by that motion too."""

    def in_full(own: Answered) -> Answered:
        return next((Answered.of(item, own.intervals(item.rate)) for item in recordings if own.is_about(item)), own)

    return replace(spec, answered=tuple(dict.fromkeys(map(in_full, spec.answered))))


def trained_frames(spec: ModelSpec, recordings: Sequence[Recording]) -> list[np.ndarray]:
    """For each recording, the frames that are a source's of this model, or a copy of one's."""
    seen = seen_frames_of_each(spec.sketch, recordings)
    masks = [mask_of(spans, len(item)) for spans, item in zip(seen, recordings, strict=True)]
    for mask, recording in zip(masks, recordings, strict=True):
        if recording.digest in spec.trained_on or mask.mean() > _WHOLE_SHARE:
            mask[:] = True
    return masks
