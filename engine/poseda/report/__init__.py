"""Models, tables and reports for use outside poseda."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from poseda.core.lab import Lab
from poseda.errors import ConfigError, PosedaError
from poseda.io.files import write_text
from poseda.io.outputs import check_output
from poseda.report import run_tables
from poseda.report.tables import write_table
from poseda.runs import store
from poseda.runs.applying import run_timelines
from poseda.runs.run import Run

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser

MODEL_SUFFIXES = (".safetensors", ".onnx")


def save_model_as(model: "Recogniser", path: Path, confirmed: bool = False, inputs: Iterable[Path] = ()) -> None:
    """As a checkpoint or as ONNX, by the suffix. `confirmed` says that the user agreed to replace another model."""
    suffix = path.suffix.lower()
    if suffix == ".safetensors":
        from poseda.learn.checkpoint import export_model

        export_model(model, path, inputs, confirmed)
    elif suffix == ".onnx":
        from poseda.report.onnx_model import save_onnx, weights_digest

        check_output(path, inputs, weights_digest(model).encode(), confirmed=confirmed)
        save_onnx(model, path)
    else:
        raise PosedaError(f"{path.name} must end in .safetensors or .onnx.")


def export_run(
    source: Path,
    out: Path,
    table: str = "predictions",
    confirmed: bool = False,
    *,
    result: str = "",
    lab: Lab | None = None,
) -> None:
    """The suffix of `out` says what to write. A checkpoint can give the two model formats only.

    Without a `result`, tables of windows are of the model that was scored, and all else of the one that is kept.
    Labels made in the run's `lab` since it ended stand in its segments, budget and report.
    """
    suffix = out.suffix.lower()
    if result and result not in (results := store.read_summary(source).results):
        raise ConfigError(f"{source} has no result {result!r}. It has: {', '.join(results)}.")
    if suffix in MODEL_SUFFIXES:
        from poseda.learn.checkpoint import read_model

        file = store.model_file(source, result)
        save_model_as(read_model(file), out, confirmed, [file])
    elif suffix == ".html":
        from poseda.report import run_report

        check_output(out, confirmed=confirmed)
        write_text(out, run_report.render(_as_labelled(store.read_run(source), lab)))
    elif suffix == ".csv":
        run = store.read_run(source)
        if table in run_tables.WINDOW_TABLES:
            rows = run_tables.WINDOW_TABLES[table](run, result or run.summary.scored)
        else:
            rows = run_tables.timeline_rows(run, result or run.summary.kept, table, lab)
        write_table(out, rows, confirmed=confirmed)
    else:
        raise PosedaError(f"{out.name} must end in .onnx, .safetensors, .html or .csv.")


def _as_labelled(run: Run, lab: Lab | None) -> Run:
    timelines = run_timelines(run, lab)
    kept = {index: timeline.bouts for index, (_, timeline) in zip(run.targets, timelines, strict=True)}
    return replace(run, bouts={**run.bouts, run.summary.kept: kept})
