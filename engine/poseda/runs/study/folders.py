"""A study's folder: its description, its runs, and the source-only models that they share."""

import json
from pathlib import Path

import msgspec

from poseda.errors import RunError
from poseda.io.files import write_bytes, write_text
from poseda.runs import store
from poseda.runs.study import format_1
from poseda.runs.study.design import FORMAT, Cell, Study

STUDY_FILE, SHARED_FOLDER = "study.json", "shared"
# A format-1 study is kept here when another is run in its folder. Its runs stay where they are.
FORMAT_1_FOLDER = "format-1"
# The ending of the run that gives a source-free cell its model.
SOURCE_RUN_ENDING = "-source"
_FORMAT_1_FILES = ("table.csv", "table.md", "table.tex", STUDY_FILE)


def is_study(folder: Path) -> bool:
    return (folder / STUDY_FILE).is_file()


def runs_folder(folder: Path) -> Path:
    if folder.name == FORMAT_1_FOLDER and is_study(folder.parent) and not (folder / "runs").exists():
        return folder.parent / "runs"
    return folder / "runs"


def run_folder(folder: Path, cell: Cell) -> Path:
    return runs_folder(folder) / cell.name


def unfinished_cells(study: Study, folder: Path) -> list[Cell]:
    return [cell for cell in study.distinct_cells() if not store.is_run(run_folder(folder, cell))]


def study_runs(folder: Path) -> list[Path]:
    """The finished runs of every study that has been run in this folder."""
    runs = [file.parent for file in runs_folder(folder).glob(f"*/{store.SUMMARY_FILE}")]
    return sorted(run for run in runs if not run.name.endswith((store.UNFINISHED, SOURCE_RUN_ENDING)))


def read_study(folder: Path) -> Study:
    try:
        stored = json.loads((folder / STUDY_FILE).read_bytes())
        if stored["format"] > FORMAT:
            raise RunError(f"{folder} was saved by a newer poseda. Upgrade to open it.")
        study = msgspec.convert(stored, Study)
        if study.format == 1:
            study = format_1.with_cells(study)
        if [Cell(cell.row, cell.target, cell.seed) for cell in study.cells] != study.places() or not study.cells:
            raise ValueError("its cells are not those of its rows, targets and seeds")
        # Names lead to folders, and must not lead out of this one.
        if not all(cell.name.replace("-", "").replace("_", "").isalnum() for cell in study.cells):
            raise ValueError("a cell's name is not that of a run")
    except (OSError, ValueError, KeyError, TypeError, AttributeError, msgspec.MsgspecError) as error:
        raise RunError(f"{folder / STUDY_FILE} cannot be read as a study: {error}") from error
    return study


def holds_format_1(folder: Path) -> bool:
    """Raises RunError if the folder's study.json is anything but a study that this poseda reads."""
    try:
        return is_study(folder) and read_study(folder).format == 1
    except RunError as error:
        raise RunError(f"{str(error).rstrip('.')}. Nothing was written: choose another folder.") from error


def check_folder(folder: Path) -> None:
    """Raises RunError unless a study can be kept here without replacing or hiding anything of the user's."""
    for place in (folder, folder / "runs", folder / SHARED_FOLDER):
        if place.exists() and not place.is_dir():
            raise RunError(f"{place} is a file, and a study needs a folder there. Choose another folder.")
    if store.is_run(folder) or folder.suffix == store.UNFINISHED:
        raise RunError(f"{folder} is a run. Choose another folder for the study.")
    # Recordings in it would no longer be read, as it is passed over once it holds models.
    for entry in (folder / SHARED_FOLDER).glob("[!.]*"):
        if not entry.name.startswith("source-") and not is_study(folder):
            raise RunError(
                f"A study needs {entry.parent} for itself, and it holds {entry.name}. Choose another folder."
            )
    kept = folder / FORMAT_1_FOLDER
    if holds_format_1(folder):
        for name in _FORMAT_1_FILES:
            if (kept / name).exists() and (folder / name).exists() and not _same_content(kept / name, folder / name):
                raise RunError(f"{folder} holds an older study, and {kept} is taken. Choose another folder.")


def _same_content(one: Path, other: Path) -> bool:
    return one.read_bytes() == other.read_bytes()


def save_study(folder: Path, study: Study) -> None:
    check_folder(folder)
    if holds_format_1(folder):
        for name in _FORMAT_1_FILES:
            if (folder / name).is_file():
                write_bytes(folder / FORMAT_1_FOLDER / name, (folder / name).read_bytes())
    write_text(folder / STUDY_FILE, json.dumps({"format": FORMAT, **msgspec.to_builtins(study)}, indent=1))
