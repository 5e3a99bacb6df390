"""Timelines for many recordings: from a model, or as a run stored them. What the user labelled stands in both."""

import copy
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.core.timeline import Prediction, joined, overlaid
from poseda.errors import DataError
from poseda.io.lab.layout import Layout, find_recordings
from poseda.io.lab.load import label_recordings, renames_for, with_answers
from poseda.io.lab.names import Identity
from poseda.io.motion.motions import read_motions
from poseda.io.paths import absolute
from poseda.runs.run import RecordingRef, Run

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser

# Called with the recordings done, and their number; also within a long one. It may raise to cancel.
RecordingProgress = Callable[[int, int], None]
_CAUSES_SHOWN = 10
# Files that are read together help to tell each other's way up, so most folders should be one batch.
_BATCH_BYTES = 128 << 20


def apply_model(
    model: "Recogniser",
    data: Lab | Sequence[Recording],
    progress: RecordingProgress | None = None,
    left_out: Callable[[str], object] = warnings.warn,
    renames: Mapping[str, str] | None = None,
) -> list[tuple[Recording, Prediction]]:
    """`left_out` gets the name and cause of each recording that the model cannot take. The model is not changed.

    A lab brings its own `renames`; with some of its recordings, pass `poseda.labels.renames_for(location)`.
    """
    recordings = data.recordings if isinstance(data, Lab) else data
    if renames is None:
        renames = renames_for(data.location) if isinstance(data, Lab) else {}
    found, causes = _timelines(model, recordings, renames, progress or (lambda done, total: None))
    if causes and not found:
        raise DataError("\n".join(causes[:_CAUSES_SHOWN]))
    for cause in causes:
        left_out(cause)
    return found


def _timelines(
    model: "Recogniser", recordings: Sequence[Recording], renames: Mapping[str, str], progress: RecordingProgress
) -> tuple[list[tuple[Recording, Prediction]], list[str]]:
    """And why any recording has none."""
    from poseda.learn import inference

    if any(renames.get(action, action) != action for action in model.classes):
        model = copy.deepcopy(model)
        model.set_classes(renames=renames)
    found, causes = [], []
    for done, recording in enumerate(recordings):
        try:
            timeline = inference.predict(model, recording, partial(progress, done, len(recordings)))
        except DataError as error:
            causes.append(str(error) if recording.name in str(error) else f"{recording.name}: {error}")
            continue
        # Answers that the model carries with it have the names of their day.
        found.append((recording, replace(timeline, bouts=joined(timeline.renamed(renames).bouts))))
    progress(len(recordings), len(recordings))
    return found, causes


@dataclass(frozen=True)
class Applied:
    """A model's timelines of some files, without their motion."""

    timelines: list[tuple[RecordingRef, Prediction]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each file with its cause
    notes: list[str] = field(default_factory=list)

    def add(self, model: "Recogniser", lab: Lab, progress: RecordingProgress) -> None:
        found, causes = _timelines(model, lab.recordings, renames_for(lab.location), progress)
        self.left_out.extend(causes)
        for recording, timeline in found:
            self.timelines.append((RecordingRef(recording.name, recording.subject, recording.digest), timeline))
            if (note := _joints_note(model, recording)) and note not in self.notes:
                self.notes.append(note)


def apply_to_files(model: "Recogniser", path: Path, progress: Callable[[float], None]) -> Applied:
    """To every motion file at a path, labelled or not, listed in a manifest there or not. `progress` gets a share.

    Files are read as the model's own were, a batch at a time, so that memory does not grow with the folder.
    """
    root, subjects, problems = find_recordings(path)
    applied, readings, finished = Applied(notes=problems), dict.fromkeys(model.spec.readings), 0

    def advance(begun: float, files: float, done: int, total: int) -> None:
        progress((begun + files * done / max(total, 1)) / len(subjects))

    # A function, so that one batch's motion is freed before the next is read.
    def add(files: list[Path]) -> None:
        half, layout = len(files) / 2, Layout(root, {file: Identity(subjects[file], None) for file in files})
        motions = read_motions(files, None, list(readings), partial(advance, finished, half))
        applied.left_out.extend(f"{layout.name_of(file)}: {cause}" for file, cause in motions.problems.items())
        applied.notes.extend(note for note in motions.notes if note not in applied.notes)
        if recordings := tuple(label_recordings(layout, motions.recordings).recordings):
            readings.update(dict.fromkeys(item.reading for item in recordings if item.reading))
            lab = with_answers(Lab(root.name, str(absolute(path)), recordings))
            applied.add(model, lab, partial(advance, finished + half, half))

    for batch in _batches(subjects):
        add(batch)
        finished += len(batch)
    return applied


def _batches(files: Iterable[Path]) -> Iterator[list[Path]]:
    batch: list[Path] = []
    size = 0
    for file in files:
        batch.append(file)
        # Reading it names the cause.
        with suppress(OSError):
            size += file.stat().st_size
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _joints_note(model: "Recogniser", recording: Recording) -> str:
    skeleton = model.spec.body.skeleton
    if not skeleton.is_named:
        return "The joints have no names, so they were matched to the model's by position."
    if recording.skeleton.names != skeleton.names:
        return "The joints were mapped by name onto the model's skeleton."
    return ""


def to_review(model: "Recogniser", lab: Lab, target: str = "") -> list[Recording]:
    """The target's recordings or, in data without that person, all that were not sources.

    Their answers include those that the model has learned from a file.
    """
    from poseda.learn.inference import standing_answers
    from poseda.runs.overlaps import trained_frames

    chosen = [item for item in lab.recordings if item.subject.casefold() == target.casefold()]
    if not chosen:
        seen = trained_frames(model.spec, lab.recordings)
        chosen = [item for item, mask in zip(lab.recordings, seen, strict=True) if not mask.all()]
    if not chosen:
        raise DataError(f"Every recording in {lab.title} trained this model, so there is nothing to ask about.")
    return [item.with_answers([*item.answers.bouts, *standing_answers(model, item), *item.checks]) for item in chosen]


def run_timelines(run: Run, lab: Lab | None = None, result: str = "") -> list[tuple[RecordingRef, Prediction]]:
    """The target's stored timelines. With the run's `lab`, labels and names given since then stand over them."""
    renames = renames_for(lab.location) if lab else {}
    recordings = lab.recordings if lab else ()
    by_motion = {recording.digest: recording for recording in recordings if recording.answers}
    by_name = {(recording.name, recording.digest): recording for recording in recordings}
    found = []
    for index in run.targets:
        reference, timeline = run.recordings[index], run.timeline(index, result)
        bouts = joined(timeline.renamed(renames).bouts)
        if recording := by_name.get((reference.name, reference.digest), by_motion.get(reference.digest)):
            bouts = overlaid(bouts, recording.training_answers)
        found.append((reference, replace(timeline, bouts=bouts)))
    return found
