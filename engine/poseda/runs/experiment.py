"""Making runs: `train`, `update`, `retrain` and `resume`.

A run first fits the models that its people share: one on the labels alone, and one adapted on everyone. Whoever has
answers beyond those labels then gets a personal model, which always starts from the shared one.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from poseda.analysis import metrics
from poseda.analysis.checks import verdicts
from poseda.catalog import BACKBONES
from poseda.config import AUTO, FitConfig, RunConfig
from poseda.core.frames import mask_of
from poseda.core.lab import Lab
from poseda.core.recording import Recording, fingerprint_of, key_of
from poseda.core.spelling import folded, listed, natural_key
from poseda.core.text import counted
from poseda.core.timeline import Interval, Origin, Timeline
from poseda.errors import Cancelled, ConfigError, TrainingError
from poseda.io.files import checksum, write_bytes
from poseda.io.lab.load import open_lab, renames_for
from poseda.io.labels.exchange import read_label_file
from poseda.io.motion.settings import keep_orientations
from poseda.learn.checkpoint import read_model, save_model
from poseda.learn.curves import TARGET_WATCHED, Point
from poseda.learn.events import Monitor, Progress
from poseda.learn.fit import fit
from poseda.learn.hardware import advising_on_memory, choose_device, has_device
from poseda.learn.recogniser import Recogniser
from poseda.learn.targets import as_target, is_new
from poseda.runs import store, timelines
from poseda.runs.plan import Earlier, Plan, covers, make_plan, with_file_labels
from poseda.runs.protocols import with_hidden_context
from poseda.runs.run import (
    ADAPTED,
    CORRECTED,
    REFIT,
    SOURCE_ONLY,
    LearnedLabels,
    RecordingRef,
    Role,
    Run,
    SharedModels,
    Summary,
    combined_summary,
    is_source,
)
from poseda.runs.scoring import Sample, Scorer

_WATCHED_WINDOWS, _WATCHED_TOGETHER = 400, 5


def train(
    lab: Lab,
    config: RunConfig,
    out: Path,
    monitor: Monitor | None = None,
    *,
    saved_model: Path | None = None,
    labels: Path | None = None,
    shared: Path | None = None,
) -> Run:
    """Train and save a run. Asked again after an interruption, it resumes.

    Args:
        config: Without a target, everyone in the lab gets a result.
        out: A folder that does not exist yet.
        saved_model: A run or checkpoint, whose source-only model is adapted without any source data.
        labels: A file of labels to learn from, as if they had been made in the window.
        shared: A folder in which several runs keep their source-only models, so that each is trained once.

    Example:
        >>> run = train(poseda.load("lab"), RunConfig(), Path("runs/lab"))
        >>> run.of("P7").model()
    """
    with advising_on_memory():
        if config.evaluation.target:
            config = config.changed(target=lab.subject_named(config.evaluation.target))
        job = _Job("train", lab, config, out, monitor or Monitor(), cache=shared)
        job.read_labels(labels)
        if saved_model:
            job.adapted_from = str(saved_model.resolve())
        return job.run(job.fresh_plan(store.model_file(saved_model, SOURCE_ONLY) if saved_model else None))


def update(
    run: Path, out: Path, monitor: Monitor | None = None, *, lab: Lab | None = None, labels: Path | None = None
) -> Run:
    """Save a run in which those who have new answers have learned them, and everyone else is as in `run`.

    It takes seconds, unless a label that the shared models learned has been taken back: then they are trained again.

    Args:
        lab: By default the run's data, where it was.
        labels: A file that holds all the labels so far of the people whom it names; by default the run's last.
    """
    with advising_on_memory():
        job = _Job.going_on("update", run, out, monitor, lab, labels)
        earlier, lab = job.earlier, job.lab
        assert earlier is not None
        people = timelines.outdated_people(earlier, lab, job.file_labels)
        of_run = lab.of(*job.known) if job.config.evaluation.target else lab.recordings
        if not (people or job.file_labels or any(recording.answers or recording.checks for recording in of_run)):
            who = earlier.summary.target or "The lab"
            raise ConfigError(f"{who} has no labels to learn from. Give --labels FILE, or label in the window.")
        replaced = {job.known.get(person) for person in people}
        job.kept = [person for person in earlier.people if person not in replaced]
        job.notes.append(f"Updated: {listed(people, 10)}." if people else "Nobody who is not finished has new answers.")
        return job.run(_update_plan(job, earlier, people), people)


def retrain(
    run: Path, out: Path, monitor: Monitor | None = None, *, lab: Lab | None = None, labels: Path | None = None
) -> Run:
    """Pass all that has been labelled on to everyone: train afresh with a run's settings, as `train` would.

    Those who are marked as finished keep their results. The arguments are those of `update`.
    """
    with advising_on_memory():
        job = _Job.going_on("retrain", run, out, monitor, lab, labels)
        assert job.earlier is not None
        finished = [person for person in job.known if person in job.lab.finished]
        job.kept = [job.known[person] for person in finished]
        plan = job.fresh_plan(_saved_model_of(job.earlier))
        people = [person for person in plan.people if person not in finished]
        if not people:
            raise ConfigError("Everyone in this run is marked as finished, so no result would change.")
        if finished:
            job.notes.append(f"Finished, and so unchanged: {listed(finished, 10)}.")
        return job.run(plan, people)


def resume(workspace: Path, monitor: Monitor | None = None) -> Run:
    """Go on with the interrupted run in this `.unfinished` folder."""
    request = store.read_request(workspace)
    out = workspace.with_suffix("")
    labels = Path(request.labels_file) if request.labels_file else None
    if request.earlier_run:
        earlier = Path(request.earlier_run)
        has_moved = request.data_location != store.read_summary(earlier).data_location
        lab = timelines.open_data_of(earlier, request.data_location if has_moved else "")
        return (retrain if request.command == "retrain" else update)(earlier, out, monitor, lab=lab, labels=labels)
    saved_model = Path(request.adapted_from) if request.adapted_from else None
    lab = open_lab(request.data_location, like=timelines.readings_of(saved_model) if saved_model else ())
    return train(lab, RunConfig(**request.settings), out, monitor, saved_model=saved_model, labels=labels)


def _saved_model_of(run: Run) -> Path | None:
    """The model that a run adapted, if it never had the sources."""
    if run.summary.adapted_from and not run.shared.learned:
        return run.folder / run.shared.files[SOURCE_ONLY]
    return None


def _update_plan(job: "_Job", earlier: Run, people: Sequence[str]) -> Plan | None:
    """For these people, from the earlier run's shared models if they can be kept."""
    job.take_over({result: earlier.folder / file for result, file in earlier.shared.files.items()})
    if not people:
        return None
    start = job.models[SOURCE_ONLY]
    lab = job.answered_lab
    sources, cause = _learned_before(earlier, lab, job.config, start)
    if cause:
        job.notes.append(f"Trained again from the start, as {cause}.")
        if job.kept:
            job.notes.append("The others' results are still those of the earlier models. Retrain to renew them too.")
        return job.fresh_plan(None)
    is_source_free = _saved_model_of(earlier) is not None
    if not (sources or is_source_free):
        job.adapted_from = str(earlier.folder)
    kept = Earlier(start.spec, sources, earlier.shared.held_out if ADAPTED in job.models else None)
    updated = replace(lab, recordings=tuple(lab.of(*people)))
    return make_plan(updated, job.config, start.spec if is_source_free else None, kept)


def _learned_before(run: Run, lab: Lab, config: RunConfig, start: Recogniser) -> tuple[list[Recording], str]:
    """The recordings at hand that trained a run's source-only model, labelled as then; and why it cannot be kept."""
    if run.shared.learned is None:
        if run.summary.target in run.summary.sources:
            return [], "the earlier run does not say which of the answers made its first model"
        sources = [recording for recording in lab.recordings if recording.subject in run.summary.sources]
        return [source for source in sources if source.standing_labels and not is_new(source, start)], ""
    renames = renames_for(lab.location)
    found = timelines.find_in(lab, [learned.recording for learned in run.shared.learned], run.summary.data_location)
    sources = []
    for learned, recording in zip(run.shared.learned, found, strict=True):
        if recording is None:
            continue
        then = learned.labels.renamed(renames)
        learns_data = is_source(recording.subject, config.evaluation.target, config.evaluation.sources)
        now = recording.standing_labels if learns_data else recording.answers
        vouched = [bout for bout in then.with_idle_time().bouts if bout.origin != Origin.ASSUMED]
        if not covers(now.with_idle_time().bouts, vouched, recording):
            return [], f"a label of {recording.name} that it had learned has been changed or taken back"
        source = replace(recording, labels=then, answers=Timeline(), checks=())
        if not is_new(source, start):
            sources.append(source.hiding(mask_of(learned.unseen, len(source)) & source.tracked))
    return sources, ""


@dataclass(eq=False)
class _Job:
    """One command, from its inputs to its run.

    Attributes:
        cache: The folder of source-only models that several runs share.
        known: The earlier run's name for each of the lab's people who is in it.
        kept: The earlier run's people whose results are copied.
        file_labels: By recording name.
        label_files: The file that each person's `file_labels` came from.
        models, files: The shared models so far, by result.
    """

    command: str
    lab: Lab
    config: RunConfig
    out: Path
    monitor: Monitor
    cache: Path | None = None
    earlier: Run | None = None
    adapted_from: str | None = None
    labels_file: str | None = None
    known: dict[str, str] = field(default_factory=dict)
    kept: list[str] = field(default_factory=list)
    file_labels: dict[str, tuple[Interval, ...]] = field(default_factory=dict)
    label_files: dict[str, str | None] = field(default_factory=dict)
    models: dict[str, Recogniser] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    is_fresh: bool = False
    notes: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    @classmethod
    def going_on(
        cls, command: str, run: Path, out: Path, monitor: Monitor | None, lab: Lab | None, labels: Path | None
    ) -> "_Job":
        """From an earlier run, with its settings and the labels that it was given in files."""
        earlier = store.read_run(run.resolve())
        summary = earlier.summary
        lab = lab or timelines.open_data_of(run)
        known = timelines.known_people(earlier, lab)
        taken = set(map(folded, earlier.people))
        if namesakes := [person for person in lab.subjects if folded(person) in taken and person not in known]:
            raise ConfigError(
                f"{listed(namesakes)} in {lab.title} has none of the recordings that the run's {listed(namesakes)} "
                "had, and may be someone else. Train afresh, or adapt this model."
            )
        if not known:
            raise ConfigError(f"{lab.title} has none of the people of {run}. To use its model there, adapt it.")
        config = RunConfig(**summary.settings)
        if config.evaluation.target:
            config = config.changed(target=next(iter(known)))
        job = cls(command, lab, config, out, monitor or Monitor(), earlier=earlier, known=known)
        if not has_device(device := config.fit.training.device):
            job.config = config.changed(device=AUTO)
            job.notes.append(f"The earlier run asked for {device}, which this computer lacks.")
        job.adapted_from = summary.adapted_from if _saved_model_of(earlier) else None
        # Formats 1 and 2 did not store a file's labels, and so cannot do without it.
        if not labels and summary.labels_file and (Path(summary.labels_file).exists() or not summary.code_key):
            labels = Path(summary.labels_file)
        job.read_labels(labels)
        references = timelines.known_recordings(earlier, lab)
        renames = renames_for(lab.location)
        for person, known_as in known.items():
            file = earlier.of(known_as).summary.labels_file
            if person not in job.label_files and file not in (None, job.labels_file):
                job.label_files[person] = file
                for name in (recording.name for recording in lab.of(person) if recording.name in references):
                    job.file_labels[name] = Timeline(references[name].file_labels).renamed(renames).bouts
        return job

    def read_labels(self, file: Path | None) -> None:
        if file is None:
            return
        self.labels_file = str(file.resolve())
        given = read_label_file(file, self.lab, self.notes.append)
        target = self.config.evaluation.target
        for recording in self.lab.of(target) if target else self.lab.recordings:
            if given.get(recording.name):
                self.file_labels[recording.name] = given[recording.name]
                self.label_files[recording.subject] = self.labels_file
        if not self.file_labels:
            raise ConfigError(f"The label file has no label for any recording of {target or self.lab.title}.")
        if others := len(given) - len(self.file_labels):
            unused = f"the label file's labels of {counted(others, 'recording')}"
            self.notes.append(f"Not used, as they are not {target}'s: {unused}.")

    @property
    def answered_lab(self) -> Lab:
        return with_file_labels(self.lab, self.file_labels)

    def take_over(self, files: Mapping[str, Path]) -> None:
        """Start from these shared models, with their actions under today's names."""
        renames = renames_for(self.lab.location)
        self.models, self.files = {}, {}
        for result, file in files.items():
            model = self.models[result] = read_model(file).to(choose_device(self.config.fit.training.device))
            classes = model.classes
            model.set_classes(renames=renames)
            if model.classes == classes:
                self.files[result] = file

    def fresh_plan(self, saved_model: Path | None) -> Plan:
        """For training the shared models, or for adapting a saved one."""
        self.is_fresh = True
        self.take_over({SOURCE_ONLY: saved_model} if saved_model else {})
        if not saved_model:
            return make_plan(self.answered_lab, self.config)
        spec = self.models[SOURCE_ONLY].spec
        fixed = {"input": spec.input, "backbone": spec.backbone, "shuffle_joints": spec.shuffle_joints}
        self.config = self.config.changed(sources=(), contrastive=False, epochs=0, **fixed, **spec.backbone_settings)
        return make_plan(self.answered_lab, self.config, spec)

    def run(self, plan: Plan | None, people: Sequence[str] | None = None) -> Run:
        """Make the results of `people`, by default all of the plan's, and save them beside those that are kept."""
        out = self.out.resolve()
        starts = [(checksum(file), result) for result, file in self.files.items()]
        classes = [model.classes for model in self.models.values()]
        held_out = plan.held_out if plan else None
        key = key_of((self.config.key(), self.answered_lab.fingerprint, held_out, starts, classes, people))
        earlier_run = str(self.earlier.folder) if self.earlier else None
        request = store.Request(
            self.config.flat(), self.lab.location, key, self.adapted_from, self.labels_file, earlier_run, self.command
        )
        workspace = store.open_workspace(out, request, self.notes)
        try:
            with store.occupying(workspace), advising_on_memory():
                if plan:
                    shared, made = _Training(self, plan, people or plan.people, workspace).results()
                else:
                    assert self.earlier is not None
                    shared, made = _with_full_paths(self.earlier.shared, self.earlier.folder), []
        except (Cancelled, ConfigError, TrainingError):
            store.discard(workspace)
            raise
        everyone = sorted([*made, *self._kept_runs()], key=lambda run: natural_key(run.summary.target))
        summary = self._summary(made, everyone)
        if len(everyone) == 1:
            everyone = [replace(run, summary=summary) for run in everyone]
        # Files that arrive later must not turn those that the models have learned.
        keep_orientations(self.lab)
        return store.publish(workspace, out, summary, everyone, shared)

    def _kept_runs(self) -> Iterator[Run]:
        """With their models and timelines as they were. Only checks that were made since are scored."""
        if not (self.earlier and self.kept):
            return
        references = timelines.known_recordings(self.earlier, self.lab)
        checkable = {
            (references[recording.name].name, references[recording.name].digest): recording
            for recording in timelines.to_review(self.earlier, self.lab)
            if recording.name in references
        }
        for run in map(self.earlier.of, self.kept):
            run = _with_new_checks(run, checkable, renames_for(self.lab.location))
            summary = replace(run.summary, data_location=self.lab.location)
            yield replace(run, summary=summary, files={result: run.model_file(result) for result in run.files})

    def _summary(self, made: Sequence[Run], everyone: Sequence[Run]) -> Summary:
        latest = (made or everyone)[-1].summary
        notes = [*self.notes, *(note for run in made or everyone for note in run.summary.notes)]
        summary = replace(
            latest,
            created=_now(),
            seconds=round(time.monotonic() - self.started, 1),
            data_fingerprint=self.answered_lab.fingerprint,
            labels_file=self.labels_file or latest.labels_file,
            notes=tuple(dict.fromkeys(notes)),
        )
        return combined_summary(summary, [run.summary for run in everyone]) if len(everyone) > 1 else summary


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _with_new_checks(run: Run, checkable: Mapping[tuple[str, str], Recording], renames: Mapping[str, str]) -> Run:
    """One person's run. `checkable` has today's recordings, by the name and digest that the run knows them by."""
    references = list(run.recordings)
    found = {}
    for index in run.targets:
        if recording := checkable.get((references[index].name, references[index].digest)):
            found[index] = recording
            references[index] = references[index]._replace(checks=recording.checks)
    if tuple(references) == run.recordings:
        return run
    results = dict(run.summary.results)
    for result in results.keys() - {REFIT}:
        bouts = run.bouts[result]
        right = verdicts((recording, Timeline(bouts[index]).renamed(renames)) for index, recording in found.items())
        results[result] = replace(results[result], checks=len(right), checks_right=sum(right))
    return replace(run, recordings=tuple(references), summary=replace(run.summary, results=results))


def _with_full_paths(shared: SharedModels, folder: Path) -> SharedModels:
    return replace(shared, files={result: folder / file for result, file in shared.files.items()})


class _Training:
    """The fits of one job, and their scores."""

    def __init__(self, job: _Job, plan: Plan, people: Sequence[str], workspace: Path) -> None:
        self.job = job
        self.plan = plan
        self.workspace = workspace
        self.personal_plans = {person: plan.of(person) for person in people}
        self.shared_steps = {
            result: steps
            for result, steps in plan.steps().items()
            if job.is_fresh and result in (SOURCE_ONLY, ADAPTED) and result not in job.models
        }
        self.personal_steps = {
            person: {result: steps for result, steps in personal.steps().items() if result in (CORRECTED, REFIT)}
            for person, personal in self.personal_plans.items()
        }
        total = sum(sum(steps.values()) for steps in (self.shared_steps, *self.personal_steps.values()))
        self.relay = _Relay(job.monitor, total)

    def results(self) -> tuple[SharedModels, list[Run]]:
        """The shared models, and each person's run."""
        self.job.monitor.progress(Progress("preparing", 0, self.relay.total))
        shared = self._shared_models()
        source_windows = 0
        if self.job.earlier and not self.job.is_fresh:
            # The same sample as before, so that what the shared models made of it need not be worked out again.
            source_windows = int((self.job.earlier.windows.role == Role.SOURCE).sum())
        scorer = Scorer(self.plan, self.relay.scoring, source_windows)
        return shared, [self._person(place, person, shared, scorer) for place, person in enumerate(self.personal_plans)]

    def _shared_models(self) -> SharedModels:
        job, plan = self.job, self.plan
        for result, model in job.models.items():
            if result not in job.files:
                job.files[result] = self.workspace / result / "renamed.safetensors"
                save_model(model, job.files[result])
        history: tuple[Point, ...] = ()
        for result, steps in self.shared_steps.items():
            if not self.relay.stopped:
                history = _continued(history, self._shared_stage(result, steps))
        files = {result: job.files[result] for result in job.models}
        learned = tuple(
            LearnedLabels(RecordingRef(item.name, item.subject, item.digest), item.standing_labels, item.poses.gaps)
            for item in plan.sources
        )
        if job.is_fresh:
            return SharedModels(files, history, plan.held_out, learned)
        assert job.earlier is not None
        return replace(job.earlier.shared, files=files, learned=job.earlier.shared.learned or learned)

    def _shared_stage(self, result: str, steps: int) -> list[Point]:
        """Fit a shared model, unless an earlier attempt or another run has left it. Returns its curves."""
        job, plan, config = self.job, self.plan, self.plan.config.fit
        file = self.workspace / result / "model.safetensors"
        if result == SOURCE_ONLY and job.cache:
            sources = fingerprint_of(sorted(plan.sources, key=lambda source: source.digest))
            file = job.cache / f"source-{key_of((config.source_key(), sources))}.safetensors"
        # The curves watch the targets, so they are shared only with runs that score the same windows.
        curves = file.with_suffix(f".{key_of((fingerprint_of(plan.targets), plan.config.evaluation.protocol))}.json")
        self.relay.begin(steps, plan)
        if file.exists():
            for point in msgspec.json.decode(curves.read_bytes(), type=list[Point]) if curves.exists() else ():
                self.relay.add(point)
            model = read_model(file).to(choose_device(config.training.device))
        else:
            unlabelled = plan.unlabelled if result == ADAPTED else []
            model = self._fit(plan, plan.sources, unlabelled, job.models.get(SOURCE_ONLY), config, result)
            if self.relay.stopped:
                file = self.workspace / result / "stopped.safetensors"
            else:
                write_bytes(curves, msgspec.json.encode(self.relay.points))
            save_model(model, file)
        job.models[result], job.files[result] = model, file
        return self.relay.points

    def _fit(
        self,
        plan: Plan,
        labelled: Sequence[Recording],
        unlabelled: Sequence[Recording],
        start: Recogniser | None,
        config: FitConfig,
        folder: str,
    ) -> Recogniser:
        model = fit(labelled, unlabelled, start, config, self.relay, self.workspace / folder)
        partly_hidden = [target for target, split in zip(plan.targets, plan.splits, strict=True) if split.hidden.any()]
        model.spec = with_hidden_context(model.spec, partly_hidden)
        return model

    def _person(self, place: int, person: str, shared: SharedModels, scorer: Scorer) -> Run:
        job, plan = self.job, self.personal_plans[person]
        models, files, history = dict(job.models), dict(shared.files), shared.history
        # This person's labels are all among their answers.
        others = [source for source in plan.sources if source.subject != person]
        for result, steps in self.personal_steps[person].items():
            if self.relay.stopped:
                break
            start = list(models.values())[-1]
            folder = f"{result} {place}"
            if result == CORRECTED:
                self.relay.begin(steps, plan)
                models[result] = self._fit(plan, others, plan.adaptation, start, plan.correction, folder)
            else:
                # A refit adapts on what is scored, so nothing is watched.
                self.relay.begin(steps, None, f"{REFIT}: ")
                everything = replace(plan, adaptation=[]).unlabelled + list(map(as_target, plan.targets))
                config = plan.config.fit.changed(correct_steps=plan.correction.adaptation.correct_steps)
                models[result] = self._fit(plan, others, everything, models[SOURCE_ONLY], config, folder)
            history = _continued(history, self.relay.points)
            files[result] = self.workspace / folder / "model.safetensors"
            if len(self.personal_plans) + len(job.kept) == 1:
                save_model(models[result], files[result])
            else:
                files[result] = files[result].with_suffix(store.PERSONAL_SUFFIX)
                store.save_personal_model(models[result], start, files[result])

        recordings = {recording.name: recording for recording in job.lab.of(person)}
        references = [
            timelines.reference_to(recordings[target.name], job.file_labels.get(target.name, ()))
            for target in plan.targets
        ]
        self.relay.scoring()
        scored = scorer.score(plan, models, references, self._stored_outputs(person))
        table = scored.windows
        last = [result for result in models if result != REFIT][-1]
        agreeing = (table.predicted(last) == table.predicted(SOURCE_ONLY))[table.role == Role.SCORED]
        spec = models[last].spec
        answered = [answer.seconds for recording in plan.adaptation for answer in recording.answers.bouts]
        notes = [*spec.notes, *plan.notes, *plan.personal_notes[person], *_which_model(plan, models)]
        summary = Summary(
            settings=msgspec.json.decode(msgspec.json.encode(job.config.flat())),
            people=(person,),
            created=_now(),
            seconds=round(time.monotonic() - job.started, 1),
            data_title=job.lab.title,
            data_location=job.lab.location,
            data_fingerprint=job.lab.fingerprint,
            synthetic=job.lab.synthetic or spec.synthetic,
            classes=scored.classes,
            sources=tuple(sorted({source.subject for source in plan.sources}, key=natural_key)),
            window=spec.window,
            adapted_from=job.adapted_from,
            stopped_early=self.relay.stopped,
            scored_windows=len(table.scored),
            results=scored.scores,
            agreement=float(np.mean(agreeing)) if len(agreeing) else 1.0,
            notes=tuple(dict.fromkeys(notes)),
            used=self._used(person, models[last]),
            labels_file=job.label_files.get(person),
            answered_seconds=round(sum(answered), 2),
            target_seconds=float(sum(target.tracked.sum() / target.rate for target in plan.targets)),
            changes=scored.changes,
            code_key=self._code_key,
        )
        return Run(job.out, summary, scored.recordings, table, scored.bouts, history, files, shared)

    @property
    def _code_key(self) -> str:
        return key_of((version("poseda"), BACKBONES[self.plan.spec.backbone].version))

    def _stored_outputs(self, person: str) -> dict[str, Run]:
        """For each shared model that this person already had, the run that holds what it made of their recordings."""
        job = self.job
        if job.earlier is None or person not in job.known:
            return {}
        run = job.earlier.of(job.known[person])
        if run.summary.code_key != self._code_key:
            return {}
        return {result: run for result in run.files if run.model_file(result) == job.files.get(result)}

    def _used(self, person: str, model: Recogniser) -> dict[str, object]:
        """What the settings that were left to poseda came to."""
        spec, steps = model.spec, self.plan.steps() | self.personal_steps[person]
        return {
            "backbone": spec.backbone,
            "window_seconds": spec.window.seconds,
            "window_frames": spec.window.frames,
            "mirror": "on" if spec.mirror else "off",
            "device": model.device.type,
            "steps": steps.get(SOURCE_ONLY, 0),
            "adapt_steps": steps.get(ADAPTED, 0),
            "correct_steps": self.personal_steps[person].get(CORRECTED, 0),
        }


def _which_model(plan: Plan, models: Mapping[str, Recogniser]) -> list[str]:
    if REFIT in models:
        return ["The saved model is a refit on all of the target. The scores are of the model before it."]
    if plan.holds_out and ADAPTED in models and plan.config.evaluation.target:
        return ["The saved model has not adapted on what was scored. Set refit to keep one that has seen everything."]
    return []


def _continued(history: tuple[Point, ...], points: Sequence[Point]) -> tuple[Point, ...]:
    """With the curves of one more fit, whose steps count on from the last."""
    before = max((point.step for point in history), default=0)
    return (*history, *(point._replace(step=before + point.step) for point in points))


class _Relay(Monitor):
    """Tells a run's monitor of all its fits on one count of steps, and adds the targets' accuracy to their curves.

    Attributes:
        points: The current fit's, with steps counted from its start.
    """

    def __init__(self, monitor: Monitor, total: int) -> None:
        self.monitor = monitor
        self.total = total
        self.stopped = False
        self.points: list[Point] = []
        self._steps_before = 0
        self._fit_steps = 0
        self._prefix = ""
        self._watched: Plan | None = None
        self._sample: Sample | None = None
        # A fit may have several stages, each of which counts from zero.
        self._stage = Progress("", 0, 0)
        self._stages_before = 0

    def begin(self, steps: int, watched: Plan | None, prefix: str = "") -> None:
        """Before each fit. `prefix` goes before the names of its stages."""
        self._steps_before += self._fit_steps
        self._fit_steps = steps
        self._prefix = prefix
        self._watched, self._sample = watched, None
        self._stage, self._stages_before = Progress("", 0, 0), 0
        self.points = []

    def scoring(self) -> None:
        self.monitor.progress(Progress("scoring", self._steps_before + self._fit_steps, self.total))

    def progress(self, progress: Progress) -> None:
        self._enter(progress.stage)
        self._stage = progress
        done = self._steps_before + self._stages_before + progress.done
        self.monitor.progress(Progress(self._prefix + progress.stage, min(done, self.total), self.total))

    def point(self, point: Point) -> None:
        self._enter(point.stage)
        self.add(point._replace(stage=self._prefix + point.stage, step=self._stages_before + point.step))

    def add(self, point: Point) -> None:
        self.points.append(point)
        self.monitor.point(point._replace(step=self._steps_before + point.step))

    def _enter(self, stage: str) -> None:
        if stage != self._stage.stage:
            self._stages_before += self._stage.total
            self._stage = Progress(stage, 0, 0)

    def should_stop(self) -> bool:
        self.stopped = self.stopped or self.monitor.should_stop()
        return self.stopped

    def watch(self, model: Recogniser) -> dict[str, float]:
        values, plan = self.monitor.watch(model), self._watched
        if plan is None or not plan.labelled:
            return values
        if self._sample is None:
            scored = [(item, split.scored) for item, split in zip(plan.targets, plan.splits, strict=True)]
            recordings, masks = zip(*((item, mask) for item, mask in scored if item.segments), strict=True)
            shape = model.spec.window
            together = _WATCHED_TOGETHER if shape.per_frame else 1
            self._sample = Sample(recordings, shape, _WATCHED_WINDOWS, masks, together)
        labels = self._sample.labels(model.classes)
        probabilities, _ = self._sample.outputs(model)
        accuracy = metrics.balanced_accuracy(labels[labels >= 0], probabilities.argmax(axis=1)[labels >= 0])
        return values if accuracy is None else {**values, TARGET_WATCHED: accuracy}
