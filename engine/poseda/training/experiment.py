"""A whole run: source training, adaptation, scoring and saving."""

import copy
import hashlib
import json
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import torch

from poseda.catalog import METHODS
from poseda.config import RunConfig
from poseda.data.recording import Dataset, natural_key
from poseda.errors import Cancelled, ConfigError, TrainingError
from poseda.files import write_text
from poseda.methods.base import Method, Task
from poseda.model.batches import Feed, FrameStore, LabelledFeed
from poseda.model.checkpoint import read_model, save_model
from poseda.model.recogniser import ModelSpec, Recogniser, seeded
from poseda.runs import store
from poseda.runs.run import Point, RecordingRef, Role, Run, Summary
from poseda.training import evaluation
from poseda.training.continuity import stretches
from poseda.training.events import Monitor, Progress
from poseda.training.hardware import choose_device, is_out_of_memory, keep_freed_memory
from poseda.training.loop import train_stage
from poseda.training.plan import Plan, Vocabulary, make_plan
from poseda.training.stages import ADAPTATION_STAGE, SOURCE_STAGE, SUPERVISED_STAGE, plan_stages
from poseda.training.symmetry import sides_matter
from poseda.windows import Windows

_SCALING_WINDOWS = 1500


def train(
    dataset: Dataset,
    config: RunConfig,
    out: Path,
    monitor: Monitor | None = None,
    *,
    saved_model: Path | None = None,
    shared: Path | None = None,
) -> Run:
    """Train and save a run; asked again after an interruption, it resumes.

    With `saved_model`, a run or checkpoint, that model is adapted without any source data.
    Runs given one `shared` folder train each source-only model once.
    """
    keep_freed_memory()
    config = replace(config, target=dataset.subject_named(config.target)) if config.target else config
    start_model = read_model(store.model_file(saved_model, baseline=True)) if saved_model else None
    if start_model:
        config = _source_free_config(start_model.spec, config, dataset)
    plan = make_plan(dataset, config, _vocabulary(start_model.spec) if start_model else None)
    device = choose_device(config.device)
    out = out.resolve()
    request = store.Request(
        config, dataset.location, dataset.fingerprint, str(saved_model.resolve()) if saved_model else None
    )
    workspace = store.open_workspace(out, request)
    try:
        experiment = _Experiment(dataset, plan, workspace, monitor or Monitor(), device, start_model)
        return experiment.run(out, request, shared)
    except (Cancelled, TrainingError):
        store.discard(workspace)
        raise
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        store.discard(workspace)
        raise TrainingError(
            "Memory ran out. Lower the batch size, or choose a smaller backbone or fewer sources."
        ) from error


def _vocabulary(spec: ModelSpec) -> Vocabulary:
    return Vocabulary(spec.classes, spec.body, spec.window)


def _source_free_config(spec: ModelSpec, config: RunConfig, dataset: Dataset) -> RunConfig:
    if not METHODS[config.method].source_free:
        able = " or ".join(name for name, entry in METHODS.items() if entry.source_free)
        raise ConfigError(f"{config.method} needs the source data. Without it, choose {able}.")
    if config.target_labels:
        raise ConfigError("Target labels can only be used together with the source data.")
    if any(recording.digest in spec.trained_on for recording in dataset.of(config.target)):
        raise ConfigError(
            f"The model was trained on {config.target}'s labelled recordings, so that is not a new person."
        )
    fixed = {name: getattr(spec, name) for name in ("input", "backbone", "graph_layers", "shuffle_joints")}
    return replace(config, sources=(), contrastive=False, epochs=0, **fixed)


class _Experiment:
    def __init__(
        self,
        dataset: Dataset,
        plan: Plan,
        workspace: Path,
        monitor: Monitor,
        device: torch.device,
        saved: Recogniser | None,
    ) -> None:
        self.started = time.monotonic()
        self.dataset, self.plan, self.config = dataset, plan, plan.config
        self.workspace, self.monitor = workspace, monitor
        self.stages = plan_stages(plan)
        self.total = sum(stage.steps for stage in self.stages.values())
        self.history: list[Point] = []
        self.stopped_early = False
        monitor.progress(Progress("preparing", 0, self.total))
        self.initial = (saved or Recogniser(self._new_spec(), self.config.seed)).to(device)
        self.store = FrameStore(self.initial, plan.recordings)
        if saved is None:
            self._fit_input()
        self.continuity = stretches(plan.adaptation, plan.recordings, split_at_cuts=self.config.pooling == "auto")
        self.check = evaluation.make_check(plan, self.store)

    def _new_spec(self) -> ModelSpec:
        config, vocabulary = self.config, self.plan.vocabulary
        return ModelSpec(
            vocabulary.classes,
            vocabulary.body,
            vocabulary.shape,
            config.input,
            config.backbone,
            config.graph_layers,
            config.mirror != "off" and vocabulary.body.skeleton.mirror is not None,
            config.shuffle_joints,
            self.dataset.synthetic,
            tuple(recording.digest for recording in self.plan.recordings[: self.plan.source_count]),
        )

    def _fit_input(self) -> None:
        """Scaling and symmetry, from the source alone."""
        model, sample = self.initial, self.plan.training[self.plan.training.thinned(_SCALING_WINDOWS)]
        rows = self.store.cut(sample)
        if model.spec.mirror:
            model.preprocess.fit(torch.cat([rows[::2], model.preprocess.mirrored(rows[::2])]), self.store.jitter)
            if self.config.mirror == "auto" and sides_matter(model.preprocess, rows, self.plan.labels(sample)):
                model.spec = replace(model.spec, mirror=False)
        if not model.spec.mirror:
            model.preprocess.fit(rows, self.store.jitter)

    def run(self, out: Path, request: store.Request, shared: Path | None) -> Run:
        baseline = model = self._source_model(shared) if SOURCE_STAGE in self.stages else self.initial
        if SUPERVISED_STAGE in self.stages and not self.stopped_early:
            model = self._train(SUPERVISED_STAGE, Method, self.initial)
        if ADAPTATION_STAGE in self.stages and not self.stopped_early:
            entry = METHODS[self.config.method]
            model = self._train(ADAPTATION_STAGE, entry.load(), model if entry.fine_tunes else self.initial)
        run = self._scored_run(out, request, model, baseline)
        if len(self.plan.supervision):
            labelled = {self.plan.recordings[index].digest for index in self.plan.supervision.recording}
            model.spec = replace(model.spec, trained_on=(*model.spec.trained_on, *sorted(labelled)))
        save_model(model, self.workspace / run.model_file().name)
        save_model(baseline, self.workspace / run.model_file(baseline=True).name)
        store.publish(self.workspace, run)
        return run

    def _source_model(self, shared: Path | None) -> Recogniser:
        """Trained now, or by an earlier run or attempt that left it in `shared` or the workspace."""
        weights = (shared or self.workspace) / f"source-{self._source_key()}.safetensors"
        # The curves watch the target, so they are shared only with runs that score the same windows.
        watched = repr((self.dataset.fingerprint, self.config.target, self.config.protocol))
        curves = weights.with_suffix(f".{hashlib.sha256(watched.encode()).hexdigest()[:8]}.json")
        if weights.exists():
            for stored in json.loads(curves.read_bytes()) if curves.exists() else ():
                self.history.append(Point(*stored))
                self.monitor.point(self.history[-1])
            return read_model(weights).to(self.initial.device)
        model = self._train(SOURCE_STAGE, Method, self.initial)
        if not self.stopped_early and (shared or len(self.stages) > 1):
            write_text(curves, json.dumps(self.history))
            save_model(model, weights)
        return model

    def _source_key(self) -> str:
        """Names everything that source training depends on."""
        sources = [(item.digest, item.rate, item.segments) for item in self.plan.recordings[: self.plan.source_count]]
        return hashlib.sha256(
            repr((self.config.source_settings(), self.plan.vocabulary.shape, sources)).encode()
        ).hexdigest()[:16]

    def _train(self, name: str, kind: type[Method], start: Recogniser) -> Recogniser:
        plan, stage = self.plan, self.stages[name]
        labelled = plan.training if name == SOURCE_STAGE else plan.training + plan.supervision
        source = (
            LabelledFeed(self._feed(labelled), plan.labels(labelled), self.config.balanced) if len(labelled) else None
        )
        task = Task(self.config, stage.steps, source, self._feed(plan.adaptation), *self.continuity)
        with seeded(self.config.seed + 1):
            method = kind(copy.deepcopy(start), task)
        state = train_stage(method, stage, self.check, self.monitor, self.workspace / f"{name}.snapshot")
        self.history += state.points
        self.stopped_early = state.step < stage.steps
        return method.model.eval()

    def _feed(self, windows: Windows) -> Feed:
        return Feed(self.store, windows, self.config.augment, self.initial.spec.mirror)

    def _scored_run(self, out: Path, request: store.Request, model: Recogniser, baseline: Recogniser) -> Run:
        plan, dataset = self.plan, self.dataset
        table = evaluation.tabulate(
            plan, model, baseline, lambda: self.monitor.progress(Progress("scoring", self.total, self.total))
        )
        if not np.isfinite(table.probabilities).all():
            raise TrainingError("The model's outputs became NaN. Lower the learning rate and train again.")
        shown = table.role == Role.SCORED
        summary = Summary(
            config=self.config,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(time.monotonic() - self.started, 1),
            data_title=dataset.title,
            data_location=dataset.location,
            data_fingerprint=dataset.fingerprint,
            synthetic=dataset.synthetic or model.spec.synthetic,
            classes=plan.vocabulary.classes,
            sources=tuple(sorted({item.subject for item in plan.recordings[: plan.source_count]}, key=natural_key)),
            window=plan.vocabulary.shape,
            adapted_from=request.adapted_from,
            stopped_early=self.stopped_early,
            scored_windows=len(table.scored),
            adapted=evaluation.score(table, baseline=False),
            baseline=evaluation.score(table, baseline=True),
            agreement=float(np.mean(table.predicted()[shown] == table.predicted(baseline=True)[shown])),
            notes=plan.notes,
        )
        references = tuple(RecordingRef(item.name, item.subject, item.digest) for item in plan.recordings)
        return Run(out, summary, references, table, tuple(self.history))
