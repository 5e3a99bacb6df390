"""Writing a run's model, tables or report to a file that the user names."""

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
from poseda.runs.run import Run
from poseda.runs.timelines import run_timelines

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
    person: str = "",
    lab: Lab | None = None,
) -> None:
    """Write a run's model, report or table, as in `export_run(Path("runs/lab"), Path("P7.onnx"), person="P7")`.

    Args:
        source: A run, or a checkpoint, which can give the two model formats only.
        out: Its suffix says what to write: .safetensors, .onnx, .html or .csv.
        table: For .csv: "predictions", "embeddings", "segments" or "budget".
        confirmed: Whether the user agreed to replace a file that is not an earlier export of this.
        result: By default, tables of windows are of the model that was scored, and all else of the one that is kept.
        person: One of the run's people. Without one, a run of several gives everyone's rows, or the shared model.
        lab: The run's data. Labels made since the run ended stand in its segments, budget and report.
    """
    suffix = out.suffix.lower()
    if result and result not in (results := store.read_summary(source).results):
        raise ConfigError(f"{source} has no result {result!r}. It has: {', '.join(results)}.")
    if suffix in MODEL_SUFFIXES:
        save_model_as(store.load_model(source, result, person), out, confirmed, [source])
    elif suffix == ".html":
        from poseda.report import run_report

        check_output(out, confirmed=confirmed)
        write_text(out, run_report.render(_as_labelled(_read(source, person), lab)))
    elif suffix == ".csv":
        run = _read(source, person)
        if table in run_tables.WINDOW_TABLES:
            rows = run_tables.WINDOW_TABLES[table](run, result or run.summary.scored)
        else:
            rows = run_tables.timeline_rows(run, result or run.summary.kept, table, lab)
        write_table(out, rows, confirmed=confirmed)
    else:
        raise PosedaError(f"{out.name} must end in .onnx, .safetensors, .html or .csv.")


def _read(folder: Path, person: str) -> Run:
    run = store.read_run(folder)
    return run.of(person) if person else run


def _as_labelled(run: Run, lab: Lab | None) -> Run:
    timelines = run_timelines(run, lab)
    kept = {index: timeline.bouts for index, (_, timeline) in zip(run.targets, timelines, strict=True)}
    return replace(run, bouts={**run.bouts, run.summary.kept: kept})
