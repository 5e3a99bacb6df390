"""What a run takes over from earlier work: a finished run's models, and training that release 0.1 began."""

import json
from dataclasses import replace
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from poseda.config import AUTO
from poseda.core.lab import Lab
from poseda.errors import RunError
from poseda.io.files import write_bytes
from poseda.learn.curves import ADAPTATION_STAGE, RETRAINING_STAGE, SOURCE_STAGE
from poseda.learn.fit import adaptation_stage
from poseda.learn.recogniser import Recogniser
from poseda.runs import format_1, store
from poseda.runs.plan import Plan
from poseda.runs.run import Run
from poseda.runs.summary import ADAPTED, SOURCE_ONLY
from poseda.settings import format_setting

_ASIDE_ENDING = "-0.1"
# The methods whose state in mid-training is what it was in format 1.
_UNCHANGED_METHODS = ("adabn", "adda", "coral", "drcn", "drcn-both", "grl", "mmd")


def adaptation_holds(earlier: Run, plan: Plan) -> bool:
    """Whether a run's adapted model is of this target and method, and has seen nothing that is now held out."""
    summary, config = earlier.summary, plan.config
    if ADAPTED not in summary.results:
        return False
    if (summary.target, summary.settings["method"]) != (config.evaluation.target, config.fit.model.method):
        return False
    # Format 1 does not say what it held out, and trained its adapted model on any share of labels.
    if summary.settings["target_labels"] and not earlier.held_out:
        return False
    return all(
        any(low <= start and end <= high for low, high in earlier.held_out.get(digest, ()))
        for digest, spans in plan.held_out.items()
        for start, end in spans
    )


def continuing(run: Run, earlier: Run, with_adapted: bool) -> Run:
    """With the curves of the models that were taken over."""
    stages = (SOURCE_STAGE, ADAPTATION_STAGE, RETRAINING_STAGE) if with_adapted else (SOURCE_STAGE,)
    kept = [point for point in earlier.history if point.stage in stages]
    before = max((point.step for point in kept), default=0)
    history = (*kept, *(point._replace(step=point.step + before) for point in run.history))
    return replace(run, history=history, held_out=earlier.held_out if with_adapted else run.held_out)


def open_workspace(out: Path, request: store.Request, plan: Plan, lab: Lab, notes: list[str]) -> Path:
    """`store.open_workspace`. The same request's format-1 workspace is kept aside, and training goes on from it."""
    workspace = store.workspace_of(out)
    if store.is_run(out) or not (workspace / store.REQUEST_FILE).exists():
        return store.open_workspace(out, request, notes)
    stored = store.read_request(workspace)
    if not stored.key.startswith(format_1.KEY_PREFIX) or not _asks_the_same(stored, request):
        return store.open_workspace(out, request, notes)
    aside = workspace.with_name(workspace.name + _ASIDE_ENDING)
    same_data = stored.key == format_1.KEY_PREFIX + format_1.fingerprint_of(lab.recordings)
    try:
        workspace.rename(aside)
        store.open_workspace(out, request, notes)
        resumed = same_data and _copy_snapshots(aside, workspace, plan)
    except OSError as error:
        raise RunError(
            f"The interrupted run in {workspace} could not be moved to {aside}: {error.strerror}."
        ) from error
    outcome = "Training went on from" if resumed else "Training began again, as it could not go on from"
    notes.append(f"{outcome} the run that poseda 0.1 left unfinished. That is kept in {aside.name}.")
    return workspace


def _asks_the_same(stored: store.Request, request: store.Request) -> bool:
    asked = dict(request.settings)
    if asked["backbone"] == AUTO:
        asked["backbone"] = "temporal"
    shared = stored.settings.keys() & asked.keys()
    same = all(format_setting(stored.settings[name]) == format_setting(asked[name]) for name in shared)
    return same and stored.adapted_from == request.adapted_from


def _copy_snapshots(old: Path, workspace: Path, plan: Plan) -> bool:
    """Whether any stage can resume."""
    # Format 1 did not record which checkpoint it adapted.
    if plan.source_free:
        return False
    config, model = plan.config, Recogniser(plan.spec)
    source, adaptation = old / "source training.snapshot", old / "adaptation.snapshot"
    resumes = _is_of(source, model)
    if resumes:
        _copy_snapshot(source, workspace / SOURCE_ONLY, SOURCE_STAGE, 0)
    if (
        config.fit.model.method in _UNCHANGED_METHODS
        and not config.evaluation.target_labels
        and _is_of(adaptation, model)
    ):
        _copy_snapshot(adaptation, workspace / ADAPTED, adaptation_stage(config.fit), plan.source_steps)
        resumes = True
    return resumes


def _copy_snapshot(snapshot: Path, folder: Path, stage: str, steps_before: int) -> None:
    """Format 1 counted its curves' steps from the start of the run, and not of the stage."""
    with safe_open(snapshot, "np") as file:
        progress = json.loads(file.metadata()["progress"])
    progress["points"] = [(stage, step - steps_before, name, value) for _, step, name, value in progress["points"]]
    write_bytes(folder / f"{stage}.snapshot", save(load_file(snapshot), {"progress": json.dumps(progress)}))


def _is_of(snapshot: Path, model: Recogniser) -> bool:
    """Today's sources may call for another network, or teach `other` as well."""
    wanted = {f"model.{name}": list(weight.shape) for name, weight in model.named_parameters()}
    try:
        with safe_open(snapshot, "pt") as file:
            return all(file.get_slice(name).get_shape() == shape for name, shape in wanted.items())
    except (OSError, SafetensorError):
        return False
