"""A recogniser as one safetensors file, which carries its classes, skeleton and preprocessing."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from poseda.data.retarget import Body
from poseda.data.skeleton import Skeleton
from poseda.errors import RunError
from poseda.files import write_bytes
from poseda.model.recogniser import ModelSpec, Recogniser
from poseda.windows import WindowShape

FORMAT = 1
_BODY_ARRAYS = ("bone_lengths", "bone_ranges", "posing")


def save_model(model: Recogniser, path: Path) -> None:
    spec = model.spec
    described = {field.name: getattr(spec, field.name) for field in fields(spec) if field.name != "body"}
    described |= {"format": FORMAT, "window": asdict(spec.window), "skeleton": spec.body.skeleton.to_json()}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.state_dict().items()}
    tensors |= {f"body.{name}": torch.tensor(getattr(spec.body, name)) for name in _BODY_ARRAYS}
    write_bytes(path, save(tensors, {"poseda": json.dumps(described)}))


def read_model(path: Path) -> Recogniser:
    try:
        with safe_open(path, "pt") as file:
            described = json.loads((file.metadata() or {})["poseda"])
            if described.pop("format") > FORMAT:
                raise RunError(f"{path} was saved by a newer poseda. Upgrade to open it.")
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        skeleton = Skeleton.from_json(described.pop("skeleton"))
        body = Body(skeleton, *(tensors.pop(f"body.{name}").numpy() for name in _BODY_ARRAYS))
        described |= {name: tuple(described[name]) for name in ("classes", "trained_on")}
        model = Recogniser(ModelSpec(**{**described, "body": body, "window": WindowShape(**described["window"])}))
        model.load_state_dict(tensors)
    except (OSError, SafetensorError, KeyError, ValueError, TypeError, RuntimeError) as error:
        raise RunError(f"{path} is damaged, or is not a poseda checkpoint: {error}") from error
    return model.eval()
