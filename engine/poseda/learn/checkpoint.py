"""A recogniser as one safetensors file, which carries its classes, skeleton and preprocessing, and names no code."""

import json
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from poseda.catalog import BACKBONES
from poseda.errors import MissingPlugin, PosedaError, RunError
from poseda.io.files import write_bytes
from poseda.io.outputs import check_output
from poseda.learn.decode import USUAL_BOUT_SECONDS
from poseda.learn.recogniser import Recogniser
from poseda.learn.spec import ModelSpec
from poseda.prepare.older_models import body_from_json

FORMAT = 3
_FORMAT_2_LABELLED_SECONDS = 1800.0
_BODY_ARRAYS = ("bone_lengths", "bone_ranges", "posing")
# The parts of a `ModelSpec` that hold no array, and their types.
_DESCRIBED = {field.name: field.type for field in fields(ModelSpec) if field.name not in ("body", "sketch")}
# Only these may be absent. Without `trained_on`, for one, learned labels could be scored.
_OPTIONAL = {"readings", "answered", "notes", "confusions"}


def _serialised(model: Recogniser) -> bytes:
    spec = model.spec
    described = {name: getattr(spec, name) for name in _DESCRIBED}
    described |= {"format": FORMAT, "skeleton": spec.body.to_json()}
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in model.state_dict().items()}
    tensors |= {f"body.{name}": torch.tensor(getattr(spec.body, name)) for name in _BODY_ARRAYS}
    return save(
        {**tensors, "sketch": torch.tensor(spec.sketch)}, {"poseda": json.dumps(msgspec.to_builtins(described))}
    )


def save_model(model: Recogniser, path: Path) -> None:
    """For poseda's own folders. A path that a user gave goes to `export_model`."""
    write_bytes(path, _serialised(model))


def export_model(model: Recogniser, path: Path, inputs: Iterable[Path] = (), confirmed: bool = False) -> None:
    if path.suffix.lower() != ".safetensors":
        raise PosedaError(f"{path.name} must end in .safetensors.")
    content = _serialised(model)
    check_output(path, inputs, content, confirmed=confirmed)
    write_bytes(path, content)


def read_model(path: Path) -> Recogniser:
    try:
        with safe_open(path, "pt") as file:
            stored = json.loads((file.metadata() or {})["poseda"])
            if stored["format"] > FORMAT:
                raise RunError(f"{path} was saved by a newer poseda. Upgrade to open it.")
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        return _rebuilt(stored, tensors).eval()
    except MissingPlugin as error:
        raise MissingPlugin(f"{path} needs a plug-in. {error}") from None
    except (OSError, SafetensorError, KeyError, ValueError, TypeError, RuntimeError, msgspec.MsgspecError) as error:
        raise RunError(f"{path} is damaged, or is not a poseda checkpoint: {error}") from error


def _rebuilt(stored: dict[str, Any], tensors: dict[str, Tensor]) -> Recogniser:
    body = body_from_json(stored["skeleton"], *(tensors.pop(f"body.{name}").numpy() for name in _BODY_ARRAYS))
    if stored["format"] == 1:
        stored = _from_format_1(stored)
    if stored["format"] <= 2:
        stored = _from_format_2(stored)
    absent = _OPTIONAL - stored.keys()
    described = {name: msgspec.convert(stored[name], kind) for name, kind in _DESCRIBED.items() if name not in absent}
    spec = ModelSpec(body=body, **described)
    model = Recogniser(spec)
    if stored["format"] == 1:
        # It has no record of what is familiar, and so finds nothing novel.
        tensors |= model.familiarity.state_dict(prefix="familiarity.")
    else:
        model.spec = replace(model.spec, sketch=tensors.pop("sketch").numpy())
    try:
        model.load_state_dict(tensors)
    except RuntimeError as error:
        if BACKBONES[spec.backbone].built_in:
            raise
        raise MissingPlugin(f"The backbone {spec.backbone!r} has changed since it was trained: {error}") from None
    return model


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    window, count = stored["window"], len(stored["classes"])
    seconds = window["seconds"] if window["whole_clips"] else USUAL_BOUT_SECONDS
    return {
        **stored,
        "backbone_settings": {"graph_layers": stored["graph_layers"]} if stored["backbone"] == "stsgcn" else {},
        "bout_seconds": [seconds] * count,
        "shares": [1 / count] * count,
    }


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Its actions have no phases, and it did not keep how much was labelled."""
    return {
        **stored,
        "backbone_settings": {"half_rate": False} if stored["backbone"] == "dilated" else stored["backbone_settings"],
        "phases": [1] * len(stored["classes"]),
        "labelled_seconds": _FORMAT_2_LABELLED_SECONDS,
        "recipe": {},
    }
