"""A run beside today's data: which recordings it knows, who has new answers, and the timeline of each recording.

The window, `predict`, exports and measures all take their timelines from `Predictor`. Nothing here imports torch
until a model is needed.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from poseda.analysis import review
from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.core.recording import Recording, fingerprint_of
from poseda.core.spelling import folded, listed
from poseda.core.timeline import Interval, Prediction, Timeline, joined, overlaid, painted
from poseda.errors import DataError, MissingPlugin
from poseda.io.lab.imported import Labelled
from poseda.io.lab.layout import find_every_recording
from poseda.io.lab.load import open_lab, renames_for, with_answers
from poseda.io.motion.importing import import_files
from poseda.io.paths import absolute
from poseda.runs import store
from poseda.runs.run import SOURCE_ONLY, RecordingRef, Run, in_classes, is_source

if TYPE_CHECKING:
    from poseda.learn.inference import Predictions
    from poseda.learn.recogniser import Recogniser

# Called with the recordings done, and their number; also within a long one. It may raise to cancel.
RecordingProgress = Callable[[int, int], None]
# Labels from a file, by the name of their recording.
FileLabels = Mapping[str, Sequence[Interval]]

_CAUSES_SHOWN = 10
# Files that are read together help to tell each other's way up, so most folders should be one batch.
_BATCH_BYTES = 128 << 20
_MODELS_KEPT = 4


def motion_key(recording: Recording) -> str:
    """Changes with anything about the motion that could change a timeline."""
    return fingerprint_of([Recording("", "", recording.poses, recording.digest, reading=recording.reading)])


def reference_to(recording: Recording, file_labels: Sequence[Interval] = ()) -> RecordingRef:
    identity = recording.name, recording.subject, recording.digest, motion_key(recording)
    return RecordingRef(*identity, recording.answers, recording.checks, tuple(file_labels))


def find_in(lab: Lab, references: Iterable[RecordingRef], location: str) -> list[Recording | None]:
    """The lab's recording for each of a run's, whose data was at `location`.

    It is found by its motion or, in the same place, by its name, since a file may be exported or parsed anew.
    """
    by_both = {(recording.name, recording.digest): recording for recording in lab.recordings}
    by_motion = {recording.digest: recording for recording in lab.recordings}
    by_name = {recording.name: recording for recording in lab.recordings if lab.location == location}

    def find(reference: RecordingRef) -> Recording | None:
        if reference.digest in by_motion:
            return by_both.get((reference.name, reference.digest), by_motion[reference.digest])
        return by_name.get(reference.name)

    return [find(reference) for reference in references]


def known_recordings(run: Run, lab: Lab) -> dict[str, RecordingRef]:
    """What the run holds of the lab's recordings that it has timelines for, by their names in the lab."""
    references = [run.recordings[index] for index in run.targets]
    found = find_in(lab, references, run.summary.data_location)
    pairs = [(recording, reference) for recording, reference in zip(found, references, strict=True) if recording]
    # Of two copies, the one that still has its name comes last, and so stands.
    pairs.sort(key=lambda pair: pair[0].name == pair[1].name)
    return {recording.name: reference for recording, reference in pairs}


def known_people(run: Run, lab: Lab) -> dict[str, str]:
    """The run's name for each of the lab's people who has a result in it. A name alone does not make them the same."""
    references = known_recordings(run, lab)
    people = {}
    for recording in lab.recordings:
        if reference := references.get(recording.name):
            if reference.subject == recording.subject:
                people[recording.subject] = reference.subject
            elif reference.subject not in lab.subjects:
                people.setdefault(recording.subject, reference.subject)
    return people


def outdated_people(run: Run, lab: Lab, file_labels: FileLabels | None = None) -> list[str]:
    """Whom an update would give a new model: those whose answers differ from the run's, and who are not finished.

    Args:
        file_labels: The labels from files that are to be learned; by default those that the run has learned.
    """
    references, known = known_recordings(run, lab), known_people(run, lab)
    renames = renames_for(lab.location)

    def is_outdated(recording: Recording) -> bool:
        then = references.get(recording.name, RecordingRef(recording.name, recording.subject, recording.digest))
        from_file = then.file_labels if file_labels is None else tuple(file_labels.get(recording.name, ()))
        for now, before in ((recording.answers, then.answers), (Timeline(from_file), Timeline(then.file_labels))):
            if now.renamed(renames) != before.renamed(renames):
                return True
        if recording.name not in references or recording.subject not in known:
            return False
        summary = run.of(known[recording.subject]).summary
        if not then.motion_key:
            # Formats 1 and 2 did not store the answers, so any that they learned may have been undone since.
            return bool(summary.answered_seconds)
        return summary.stopped_early and bool(recording.answers or from_file)

    people = known.keys() if run.summary.settings["target"] else set(lab.subjects)
    candidates = people - lab.finished
    outdated = {item.subject for item in lab.recordings if item.subject in candidates and is_outdated(item)}
    return [person for person in lab.subjects if person in outdated]


def readings_of(model: Path) -> tuple[Reading, ...]:
    """How the files of a run or checkpoint were read, so that new ones are read alike."""
    return store.load_model(model, SOURCE_ONLY).spec.readings


def open_data_of(run: Path, location: str = "", opener: Callable[..., Lab] = open_lab) -> Lab:
    """A run's data, read as it was for the run. `location` is needed only if it has moved."""
    summary = store.read_summary(run)
    like: tuple[Reading, ...] = ()
    if location or summary.adapted_from:
        with suppress(MissingPlugin):
            like = readings_of(run)
    return opener(location or summary.data_location, like=like)


class Predictor:
    """The timeline of any recording, with the user's answers standing in it and actions under today's names.

    A run gives its stored timeline while a recording's motion and answers are what they were. Otherwise the
    recording's person is labelled by their personal model, and a stranger by the one that everyone shares.

    Args:
        source: A run, or a model, which is never changed.
        renames: Today's name for each renamed action, as `renames_for(lab.location)` gives.
        result: By default each person's last.

    Example:
        >>> predictor = Predictor(read_run(folder), renames_for(lab.location))
        >>> budgets = [predictor.timeline(recording).budget() for recording in lab.recordings]
    """

    def __init__(self, source: "Run | Recogniser", renames: Mapping[str, str] | None = None, result: str = "") -> None:
        self.source = source
        self.renames = renames or {}
        self.result = result
        classes = source.summary.classes if isinstance(source, Run) else source.classes
        self.classes = tuple(dict.fromkeys(self.renames.get(action, action) for action in classes))
        self._read_model = lru_cache(_MODELS_KEPT)(self._read_model_afresh)
        self._models: dict[Path, tuple[Run, str]] = {}
        # The network's last pass is kept, so that one more answer costs only the decoding.
        self._last_look: tuple[object, Predictions] | None = None

    def timeline(self, recording: Recording, between: Callable[[], None] = lambda: None) -> Prediction:
        """`between` is called now and then, and may raise to cancel."""
        if (stored := self.stored(recording)) is not None:
            return stored
        from poseda.learn import inference
        from poseda.learn.hardware import advising_on_memory

        model = self.model_for(recording)
        look = id(model), motion_key(recording)
        last = self._last_look
        with advising_on_memory():
            if last is None or last[0] != look:
                last = self._last_look = look, inference.look(model, recording, between=between)
            _, looked = last
            known_as = {self.renames.get(action, action): action for action in reversed(model.classes)}
            answers = Timeline(self.answers(recording)).renamed(known_as).bouts
            return self.renamed(inference.timeline_of(model, recording, looked, list(answers)))

    def stored(self, recording: Recording, exactly: bool = True) -> Prediction | None:
        """The run's timeline, at once, if it still holds.

        Args:
            exactly: If false, answers given since the run are only laid over it, and not decoded around.
        """
        run, index = self._place_of(recording)
        if run is None or index is None:
            return None
        reference = run.recordings[index]
        result = self._result_of(run)
        timeline = self.renamed(run.timeline(index, result))
        if not _is_same_motion(reference, recording, timeline):
            return None
        has_answers = result == run.summary.kept and not run.summary.settings["target_labels"]
        if has_answers and reference.motion_key:
            if reference.answers.renamed(self.renames) == recording.answers:
                return timeline
            if exactly:
                return None
        answers = recording.training_answers
        if reference.motion_key and result == run.summary.kept:
            answers = self.answers(recording)
        return replace(timeline, bouts=overlaid(timeline.bouts, answers)) if answers else timeline

    def answers(self, recording: Recording) -> tuple[Interval, ...]:
        """Those that stand: the recording's, over any that were learned from a label file."""
        run, index = self._place_of(recording)
        if run is not None and index is not None and run.recordings[index].motion_key:
            from_file = run.recordings[index].file_labels if self._result_of(run) == run.summary.kept else ()
            return painted(Timeline(from_file).renamed(self.renames).bouts, recording.training_answers)
        from poseda.learn.inference import standing_answers

        return Timeline(tuple(standing_answers(self.model_for(recording), recording))).renamed(self.renames).bouts

    def model_for(self, recording: Recording) -> "Recogniser":
        if not isinstance(self.source, Run):
            return self.source
        run, _ = self._place_of(recording)
        assert run is not None
        result = self._result_of(run)
        self._models[run.model_file(result)] = run, result
        return self._read_model(run.model_file(result))

    def _read_model_afresh(self, file: Path) -> "Recogniser":
        run, result = self._models[file]
        return run.model(result)

    def _result_of(self, run: Run) -> str:
        return run.summary.latest(self.result) if self.result else run.summary.kept

    @cached_property
    def _people(self) -> dict[str, Run]:
        run = self.source
        return {folded(person): run.of(person) for person in run.people} if isinstance(run, Run) else {}

    @cached_property
    def _places(self) -> dict[str, list[tuple[Run, int]]]:
        """By digest."""
        places: dict[str, list[tuple[Run, int]]] = {}
        for run in self._people.values():
            for index in run.targets:
                places.setdefault(run.recordings[index].digest, []).append((run, index))
        return places

    def _place_of(self, recording: Recording) -> tuple[Run | None, int | None]:
        """The run of the recording's person, and its index there."""
        if not isinstance(self.source, Run):
            return None, None

        def likeness(place: tuple[Run, int]) -> tuple[bool, bool]:
            run, index = place
            return run.recordings[index].name == recording.name, run.summary.target == recording.subject

        if places := self._places.get(recording.digest):
            return max(places, key=likeness)
        return self._people.get(folded(recording.subject), self.source), None

    def renamed(self, timeline: Prediction) -> Prediction:
        """Under today's names, and with the classes of the whole run, so that everyone's make one table."""
        names = [self.renames.get(action, action) for action in timeline.classes]
        probabilities = in_classes(timeline.probabilities, names, self.classes)
        bouts = joined(timeline.renamed(self.renames).bouts)
        return replace(timeline, bouts=bouts, classes=self.classes, probabilities=probabilities)


def _is_same_motion(reference: RecordingRef, recording: Recording, stored: Prediction) -> bool:
    if reference.motion_key:
        return reference.motion_key == motion_key(recording)
    # Formats 1 and 2 stored only the digest, which a corrected rate does not change.
    last_tracked = (len(recording) - recording.tracked[::-1].argmax()) / recording.rate
    return bool(stored.bouts and abs(stored.bouts[-1].end - last_tracked) <= 1.0)


def apply_model(
    source: "Run | Recogniser",
    data: Lab | Sequence[Recording],
    progress: RecordingProgress | None = None,
    left_out: Callable[[str], object] = warnings.warn,
    renames: Mapping[str, str] | None = None,
) -> list[tuple[Recording, Prediction]]:
    """The `Predictor`'s timeline of each recording.

    Args:
        left_out: Gets the name and cause of each recording that the model cannot take.
        renames: By default the lab's; with some of its recordings, pass `renames_for(lab.location)`.
    """
    recordings = data.recordings if isinstance(data, Lab) else data
    if renames is None and isinstance(data, Lab):
        renames = renames_for(data.location)
    found, causes = _timelines(Predictor(source, renames), recordings, progress or (lambda done, total: None))
    if causes and not found:
        raise DataError("\n".join(causes[:_CAUSES_SHOWN]))
    for cause in causes:
        left_out(cause)
    return found


def _timelines(
    predictor: Predictor, recordings: Sequence[Recording], progress: RecordingProgress
) -> tuple[list[tuple[Recording, Prediction]], list[str]]:
    """And why any recording has none."""
    found, causes = [], []
    for done, recording in enumerate(recordings):
        report = partial(progress, done, len(recordings))
        report()
        try:
            found.append((recording, predictor.timeline(recording, report)))
        except DataError as error:
            causes.append(str(error) if recording.name in str(error) else f"{recording.name}: {error}")
    progress(len(recordings), len(recordings))
    return found, causes


def run_timelines(run: Run, lab: Lab | None = None, result: str = "") -> list[tuple[RecordingRef, Prediction]]:
    """Those of `run.targets`. With the run's `lab`, they have the answers and names given since."""
    references = [run.recordings[index] for index in run.targets]
    predictor = Predictor(run, renames_for(lab.location) if lab else {}, result)
    recordings = find_in(lab, references, run.summary.data_location) if lab else [None] * len(references)
    timelines = []
    for index, reference, recording in zip(run.targets, references, recordings, strict=True):
        timeline = None
        if recording:
            try:
                timeline = predictor.timeline(recording)
            except MissingPlugin:
                timeline = predictor.stored(recording, exactly=False)
        timelines.append((reference, predictor.renamed(run.timeline(index, result)) if timeline is None else timeline))
    return timelines


@dataclass(frozen=True)
class Applied:
    """The timelines of some files, without their motion."""

    timelines: list[tuple[RecordingRef, Prediction]] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each file with its cause
    notes: list[str] = field(default_factory=list)


def predict(path: Path, data: str | Path, progress: Callable[[float], None] = lambda share: None) -> Applied:
    """Label every motion file at `data`, whether or not a manifest there lists it.

    Files are read as the model's were, a batch at a time, so that memory does not grow with the folder.

    Args:
        path: A run, whose people each get their result, or a checkpoint.
        data: A file, a folder, a manifest or "demo".
        progress: Gets the share that is done.
    """
    from poseda.learn.measure import half_body_notes

    model = store.load_model(path)
    source = store.read_run(path) if path.is_dir() else model
    applied = Applied(notes=["This model was trained on synthetic data."] if model.spec.synthetic else [])

    def add(lab: Lab, advance: RecordingProgress) -> None:
        found, causes = _timelines(Predictor(source, renames_for(lab.location)), lab.recordings, advance)
        applied.left_out.extend(causes)
        for recording, timeline in found:
            applied.timelines.append((RecordingRef(recording.name, recording.subject, recording.digest), timeline))
            applied.notes.extend(_joints_note(model, recording))
        applied.notes.extend(half_body_notes(model, [recording for recording, _ in found]))

    if str(data) == "demo" and not Path(data).exists():
        add(open_lab("demo"), lambda done, total: progress(done / total))
        return replace(applied, notes=list(dict.fromkeys(applied.notes)))

    layout = find_every_recording(data)
    applied.notes.extend(layout.problems)
    readings = dict.fromkeys(model.spec.readings)
    finished = 0

    def advance(begun: float, files: float, done: int, total: int) -> None:
        progress((begun + files * done / max(total, 1)) / len(layout.files))

    # A function, so that one batch's motion is freed before the next is read.
    def read_and_add(files: list[Path]) -> None:
        half = len(files) / 2
        motions = import_files(files, None, list(readings), partial(advance, finished, half))
        applied.left_out.extend(f"{layout.name_of(file)}: {cause}" for file, cause in motions.problems.items())
        applied.notes.extend(motions.notes)
        if recordings := tuple(Labelled(layout, motions.recordings).recordings):
            readings.update(dict.fromkeys(recording.reading for recording in recordings if recording.reading))
            lab = Lab(layout.root.name, str(absolute(data)), recordings, root=layout.root)
            add(with_answers(lab), partial(advance, finished + half, half))

    for batch in _batches(layout.files):
        read_and_add(batch)
        finished += len(batch)
    return replace(applied, notes=list(dict.fromkeys(applied.notes)))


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


def _joints_note(model: "Recogniser", recording: Recording) -> list[str]:
    skeleton = model.spec.body.skeleton
    if not skeleton.is_named:
        return ["The joints have no names, so they were matched to the model's by position."]
    if recording.skeleton.names == skeleton.names:
        return []
    notes = ["The joints were mapped by name onto the model's skeleton."]
    absent = np.asarray(model.spec.body.missing(recording).all(axis=0))
    if names := [name for name, is_absent in zip(skeleton.names, absent, strict=True) if is_absent]:
        notes.append(f"Labelled without {listed(names, 6)}.")
    return notes


def to_review(source: "Run | Recogniser", lab: Lab) -> list[Recording]:
    """The recordings to ask about or check, with every label that has been learned as an answer.

    They are those of a run's target, or else of everyone who is not finished.
    """
    predictor = Predictor(source, renames_for(lab.location))
    target = source.summary.settings["target"] if isinstance(source, Run) else ""
    of_target = [recording for recording in lab.recordings if target and folded(recording.subject) == folded(target)]
    recordings = [recording for recording in of_target or lab.recordings if recording.subject not in lab.finished]
    if isinstance(source, Run) and (of_target or not target):
        learned = {labels.recording.digest for labels in source.shared.learned or ()}
        sources = source.summary.settings["sources"]
        trained = [
            recording.digest in learned and is_source(recording.subject, target, sources) for recording in recordings
        ]
    else:
        from poseda.runs.protocols import trained_frames

        model = source.model() if isinstance(source, Run) else source
        trained = [bool(mask.all()) for mask in trained_frames(model.spec, recordings)]
    found = []
    for recording, is_trained in zip(recordings, trained, strict=True):
        from_data = recording.labels.with_idle_time().bouts if is_trained else ()
        recording = recording.with_answers([*from_data, *predictor.answers(recording), *recording.checks])
        if (recording.tracked & ~recording.frame_mask(recording.answers.bouts)).any():
            found.append(recording)
    return found


def suggest(
    source: "Run | Recogniser",
    lab: Lab,
    count: int,
    progress: RecordingProgress | None = None,
    left_out: Callable[[str], object] = warnings.warn,
) -> list[review.Stretch]:
    """At most `count` stretches whose labels would teach most, the best first, from the recordings `to_review`."""
    answered = {recording.name: recording for recording in to_review(source, lab)}
    if not answered:
        raise DataError(
            f"Every recording in {lab.title} is labelled or is a finished person's, so there is nothing to ask about."
        )
    recordings = [recording for recording in lab.recordings if recording.name in answered]
    timelines = apply_model(source, recordings, progress, left_out, renames_for(lab.location))
    return review.suggest([(answered[recording.name], timeline) for recording, timeline in timelines], count)
