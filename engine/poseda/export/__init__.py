"""Models, tables and reports for use outside poseda."""

from pathlib import Path

from poseda.errors import PosedaError
from poseda.export import report, tables
from poseda.files import write_csv, write_text
from poseda.runs import store


def export_run(source: Path, out: Path, table: str = "predictions") -> None:
    """The suffix of `out` says what to write. A checkpoint can give the two model formats only."""
    suffix = out.suffix.lower()
    if suffix in (".onnx", ".safetensors"):
        from poseda.model.checkpoint import read_model, save_model

        if suffix == ".safetensors" and store.is_run(out.parent):
            raise PosedaError(
                f"{out.parent} is a run, whose own models must stay as they are. Export to another folder."
            )
        model = read_model(store.model_file(source))
        if suffix == ".onnx":
            from poseda.export.onnx_model import save_onnx

            save_onnx(model, out)
        else:
            save_model(model, out)
    elif suffix == ".html":
        write_text(out, report.render(store.read_run(source)))
    elif suffix == ".csv":
        write_csv(out, tables.RUN_TABLES[table](store.read_run(source)))
    else:
        raise PosedaError(f"{out.name} must end in .onnx, .safetensors, .html or .csv.")
