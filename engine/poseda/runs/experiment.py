"""A whole run: its fits one after another, then scoring and saving."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np

from poseda.config import FitConfig, RunConfig
from poseda.core.lab import Lab
from poseda.core.recording import Recording, fingerprint_of, key_of
from poseda.core.spelling import natural_key
from poseda.core.timeline import Timeline
from poseda.errors import Cancelled, ConfigError, TrainingError
from poseda.io.files import write_bytes
from poseda.io.lab.load import renames_for
from poseda.io.labels.exchange import read_label_file
from poseda.learn.checkpoint import read_model, save_model
from poseda.learn.curves import Point
from poseda.learn.events import Monitor, Progress
from poseda.learn.fit import fit
from poseda.learn.hardware import advising_on_memory, choose_device
from poseda.learn.recogniser import Recogniser
from poseda.learn.targets import as_target, is_new
from poseda.runs import earlier, store
from poseda.runs.overlaps import knowing_in_full
from poseda.runs.plan import Plan, make_plan, needs_sources, with_labels
from poseda.runs.relay import Relay
from poseda.runs.run import BASELINE_FILE, RecordingRef, Role, Run, model_name
from poseda.runs.summary import ADAPTED, CORRECTED, REFIT, SOURCE_ONLY, Summary
from poseda.runs.tabulate import tabulate


def train(
    lab: Lab,
    config: RunConfig,
    out: Path,
    monitor: Monitor | None = None,
    *,
    saved_model: Path | None = None,
    labels: Path | None = None,
    earlier_run: Path | None = None,
    shared: Path | None = None,
) -> Run:
    """Train and save a run; asked again after an interruption, it resumes.

    With `saved_model`, a run or checkpoint, that model is adapted without any source data. `labels` is a file of the
    target's labels to learn from. The source-only model of an `earlier_run` is taken over as it is, and so is its
    adapted model, unless that has seen what is now held out.
    Runs given one `shared` folder train each source-only model once.
    """
    started, notes = time.monotonic(), list[str]()
    if config.evaluation.target:
        config = config.changed(target=lab.subject_named(config.evaluation.target))
    if labels:
        given_labels = read_label_file(labels, lab, notes.append)
        lab = with_labels(lab, config.evaluation.target, given_labels, notes)
    previous = store.read_run(earlier_run) if earlier_run else None
    if previous and previous.summary.adapted_from:
        saved_model = saved_model or Path(previous.summary.adapted_from)
    plan, files, given = _starting_point(lab, config, saved_model, previous)
    device, out = choose_device(config.fit.training.device), out.resolve()
    starts = [(store.checksum(files[result]), model.classes) for result, model in given.items()]
    request = store.Request(
        plan.config.flat(),
        lab.location,
        key_of((plan.config.key(), lab.fingerprint, plan.held_out, starts)),
        *(str(path.resolve()) if path else None for path in (saved_model, labels, earlier_run)),
    )
    workspace = earlier.open_workspace(out, request, plan, lab, notes)
    steps = {result: count for result, count in plan.steps().items() if result not in given}
    relay = Relay(plan, monitor or Monitor(), sum(steps.values()))
    models = {name: model.to(device) for name, model in given.items()}
    experiment = _Experiment(plan, relay, workspace, models, dict.fromkeys(given, previous) if previous else {})
    try:
        with store.occupying(workspace), advising_on_memory():
            relay.monitor.progress(Progress("preparing", 0, relay.total))
            experiment.fit_all(steps, shared)
            run = experiment.scored(lab, request, out, notes, started)
    except (Cancelled, ConfigError, TrainingError):
        store.discard(workspace)
        raise
    if previous:
        run = earlier.continuing(run, previous, ADAPTED in given)
    for result, model in experiment.models.items():
        save_model(model, workspace / model_name(run.summary, result))
    if run.summary.kept == SOURCE_ONLY:
        save_model(experiment.models[SOURCE_ONLY], workspace / BASELINE_FILE)
    store.publish(workspace, run)
    return run


def _starting_point(
    lab: Lab, config: RunConfig, saved_model: Path | None, previous: Run | None
) -> tuple[Plan, dict[str, Path], dict[str, Recogniser]]:
    """The plan, and the files and models of the results that need no training."""
    origin = previous.folder if previous else saved_model
    if origin is None:
        return make_plan(lab, config), {}, {}
    files, renames = {SOURCE_ONLY: store.model_file(origin, SOURCE_ONLY)}, renames_for(lab.location)
    start = read_model(files[SOURCE_ONLY])
    start.set_classes(renames=renames)
    models = {SOURCE_ONLY: start}
    if saved_model:
        config = _source_free_config(start, config)
    plan = make_plan(lab, config, start.spec if saved_model else None, start.spec if previous else None)
    if previous and earlier.adaptation_holds(previous, plan):
        files[ADAPTED] = store.model_file(origin, ADAPTED)
        models[ADAPTED] = read_model(files[ADAPTED])
        models[ADAPTED].set_classes(renames=renames)
    elif previous and not plan.sources and needs_sources(config):
        plan = make_plan(lab, config.changed(method="none"), start.spec if saved_model else None, start.spec)
        note = (
            f"Not adapted: the earlier run has no {config.fit.model.method} model that suits this target and what is "
            "scored now, and a new one needs the source data."
        )
        plan = replace(plan, notes=(*plan.notes, note))
    return plan, files, models


def _source_free_config(model: Recogniser, config: RunConfig) -> RunConfig:
    spec = model.spec
    fixed = {"input": spec.input, "backbone": spec.backbone, "shuffle_joints": spec.shuffle_joints}
    return config.changed(sources=(), contrastive=False, epochs=0, **fixed, **spec.backbone_settings)


@dataclass(frozen=True)
class _Experiment:
    plan: Plan
    relay: Relay
    workspace: Path
    models: dict[str, Recogniser]
    taken_from: dict[str, Run]

    def fit_all(self, steps: dict[str, int], shared: Path | None) -> None:
        plan, config, models, before = self.plan, self.plan.config.fit, self.models, 0
        # Answers of the target that stand in for sources are no anchor beside that same target.
        anchors = [item for item in plan.sources if item.subject != plan.config.evaluation.target]
        unanswered = [replace(item, answers=Timeline()) for item in plan.adaptation]
        everything = [as_target(item) for item in plan.targets]
        refitting = config.changed(correct_steps=plan.correction.adaptation.correct_steps)
        fits: dict[str, Callable[[Path], Recogniser]] = {
            SOURCE_ONLY: lambda folder: self._fit(plan.sources, [], None, config, folder),
            ADAPTED: lambda folder: self._fit(anchors, unanswered, models[SOURCE_ONLY], config, folder),
            CORRECTED: lambda folder: self._fit(
                anchors, plan.adaptation, [*models.values()][-1], plan.correction, folder
            ),
            REFIT: lambda folder: self._fit(anchors, everything, models[SOURCE_ONLY], refitting, folder),
        }
        for result, count in steps.items():
            if self.relay.stopped:
                break
            self.relay.begin(before, f"{REFIT}: " if result == REFIT else "")
            kept = self.workspace / result / "model.safetensors"
            if result == SOURCE_ONLY and shared:
                sources = fingerprint_of(sorted(plan.sources, key=lambda item: item.digest))
                kept = shared / f"source-{key_of((config.source_key(), sources))}.safetensors"
            models[result] = self._once(
                fits[result], self.workspace / result, kept, result == list(steps)[-1] and not shared
            )
            before += count

    def _fit(
        self,
        labelled: Sequence[Recording],
        unlabelled: Sequence[Recording],
        start: Recogniser | None,
        config: FitConfig,
        folder: Path,
    ) -> Recogniser:
        # Sources labelled since an earlier run began would call for new source training, which was not asked for.
        known = [item for item in labelled if start is None or not is_new(item, start)]
        model = fit(known, unlabelled, start, config, self.relay, folder)
        model.spec = knowing_in_full(model.spec, self.plan.targets)
        return model

    def _once(self, work: Callable[[Path], Recogniser], folder: Path, kept: Path, last: bool) -> Recogniser:
        """Fitted now, or by an earlier run or attempt that left it at `kept`."""
        evaluation = self.plan.config.evaluation
        # The curves watch the target, so they are shared only with runs that score the same windows.
        curves = kept.with_suffix(f".{key_of((fingerprint_of(self.plan.targets), evaluation.protocol))}.json")
        if kept.exists():
            for point in msgspec.json.decode(curves.read_bytes(), type=list[Point]) if curves.exists() else ():
                self.relay.replay(point)
            return read_model(kept).to(choose_device(self.plan.config.fit.training.device))
        first = len(self.relay.points)
        model = work(folder)
        if not (self.relay.stopped or last):
            write_bytes(curves, msgspec.json.encode(self.relay.points[first:]))
            save_model(model, kept)
        return model

    def _which_model(self) -> list[str]:
        if REFIT in self.models:
            return ["The saved model is a refit on all of the target. The scores are of the model before it."]
        if self.plan.holds_out and ADAPTED in self.models:
            return [
                "The saved model has not adapted on what was scored. Set refit to keep one that has seen everything."
            ]
        return []

    def scored(self, lab: Lab, request: store.Request, out: Path, notes: list[str], started: float) -> Run:
        plan, relay, total = self.plan, self.relay, self.relay.total
        found = tabulate(
            plan, self.models, lambda: relay.monitor.progress(Progress("scoring", total, total)), self.taken_from
        )
        last = [name for name in self.models if name != REFIT][-1]
        shown, spec, steps = found.table.role == Role.SCORED, self.models[last].spec, plan.steps()
        agreeing = (found.table.predicted(last) == found.table.predicted(SOURCE_ONLY))[shown]
        used = {
            "backbone": spec.backbone,
            "window_seconds": spec.window.seconds,
            "window_frames": spec.window.frames,
            "mirror": "on" if spec.mirror else "off",
            "device": self.models[last].device.type,
            "steps": steps.get(SOURCE_ONLY, 0),
            "adapt_steps": steps.get(ADAPTED, 0),
            "correct_steps": steps.get(CORRECTED, 0),
        }
        answered = [answer.seconds for item in plan.adaptation for answer in item.answers.bouts]
        summary = Summary(
            settings=msgspec.json.decode(msgspec.json.encode(request.settings)),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - started, 1),
            data_title=lab.title,
            data_location=lab.location,
            data_fingerprint=lab.fingerprint,
            synthetic=lab.synthetic or spec.synthetic,
            classes=found.classes,
            sources=tuple(sorted({item.subject for item in plan.sources}, key=natural_key)),
            window=spec.window,
            adapted_from=request.adapted_from,
            stopped_early=relay.stopped,
            scored_windows=len(found.table.scored),
            results=found.scores,
            agreement=float(np.mean(agreeing)) if len(agreeing) else 1.0,
            notes=tuple(dict.fromkeys([*notes, *spec.notes, *plan.notes, *self._which_model()])),
            used=used,
            labels_file=request.labels_file,
            answered_seconds=round(sum(answered), 2),
            target_seconds=float(sum(item.tracked.sum() / item.rate for item in plan.targets)),
            changes=found.changes,
            table_key=found.key,
        )
        references = tuple(RecordingRef(item.name, item.subject, item.digest) for item in found.recordings)
        return Run(out, summary, references, found.table, found.bouts, tuple(relay.points), plan.held_out)
