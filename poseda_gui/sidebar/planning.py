"""What pressing Train would do, worked out beforehand."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from poseda.config import RunConfig
from poseda.core import Lab
from poseda.runs import ADAPTED, CORRECTED, SOURCE_ONLY, store
from poseda_gui.state.heavy_imports import import_engine
from poseda_gui.state.jobs import Job

if TYPE_CHECKING:
    from poseda.runs import Plan


class Forecast(NamedTuple):
    text: str
    # What the settings that are left to poseda come to.
    used: dict[str, Any]


def forecast(lab: Lab, settings: dict[str, Any], saved_model: Path | None, job: Job) -> Forecast:
    """Raises what training would raise at its start."""
    import_engine()
    from poseda.learn import read_model
    from poseda.runs import estimate_run

    config = RunConfig(**settings)
    start = None
    if saved_model:
        start = read_model(store.model_file(saved_model, SOURCE_ONLY)).spec
    cost = estimate_run(lab, config, start, job.check)
    plan = cost.plan
    steps = plan.steps()
    window = plan.spec.window
    used = {
        "backbone": plan.spec.backbone,
        "window_seconds": window.seconds,
        "window_frames": window.frames,
        "steps": steps.get(SOURCE_ONLY),
        "adapt_steps": steps.get(ADAPTED),
        "correct_steps": steps.get(CORRECTED),
    }
    return Forecast(f"{cost.describe()} {_in_words(plan, saved_model)}", used)


def _in_words(plan: "Plan", saved_model: Path | None) -> str:
    steps = plan.steps()
    target = plan.config.evaluation.target
    sentences = [f"{sum(steps.values()):,} steps on {plan.spec.window}."]
    if saved_model:
        sentences.append(f"Adapts {saved_model.name} to {target}, without the source data.")
    if not plan.labelled:
        sentences.append(f"{target} has no labels to score, so nothing is held out.")
    if CORRECTED in steps:
        sentences.append(f"It learns from labels of {target}, which are not scored.")
    return " ".join(sentences)
