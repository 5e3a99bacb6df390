"""A method in mid-training, on disk."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from poseda.errors import RunError
from poseda.io.files import write_bytes
from poseda.learn.methods.base import Method


def take(method: Method, progress: dict[str, Any], path: Path) -> None:
    tensors = dict(method.state_dict())
    for number, optimiser in enumerate(method.optimisers):
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": moment for name, moment in moments.items()}
    write_bytes(
        path,
        save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, {"progress": json.dumps(progress)}),
    )


def restore(method: Method, path: Path) -> dict[str, Any]:
    """Returns the `progress` that was stored."""
    try:
        with safe_open(path, "pt") as file:
            progress = json.loads(file.metadata()["progress"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        # Format 1's snapshots lack what is measured before training.
        method.load_state_dict(method.state_dict() | {name: own for name, own in tensors.items() if "/" not in name})
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise RunError(f"{path} is damaged: {error}. Remove it to repeat that stage.") from error
    for number, optimiser in enumerate(method.optimisers):
        moments: dict[int, dict[str, Any]] = defaultdict(dict)
        for name, tensor in tensors.items():
            if name.startswith(f"{number}/"):
                _, index, kind = name.split("/")
                moments[int(index)][kind] = tensor
        optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return progress
