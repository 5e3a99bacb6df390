"""Adapt a skeleton action recogniser to a new person without labelling their data."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from poseda.model.recogniser import Recogniser


def load_model(path: str | Path) -> "Recogniser":
    """Open a run folder's adapted model, or an exported .safetensors checkpoint."""
    from poseda.model.checkpoint import read_model
    from poseda.runs.store import model_file

    return read_model(model_file(Path(path)))
