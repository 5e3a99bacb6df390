"""ONNX with the preprocessing inside."""

import copy
import hashlib
import json
import logging
import warnings
from pathlib import Path

import torch

from poseda.io.files import replacing
from poseda.learn.recogniser import Recogniser


def weights_digest(model: Recogniser) -> str:
    """Tells an earlier export of this model from another model's."""
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def save_onnx(model: Recogniser, path: Path) -> None:
    from onnxscript import optimizer

    spec = model.spec
    example = torch.rand(2, spec.window.frames, len(spec.body.skeleton), 3, generator=torch.Generator())
    # The exporter remarks on its internals and on packages that poseda has no use for.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            copy.deepcopy(model).cpu().eval(),
            (example,),
            input_names=["positions"],
            output_names=["probabilities"],
            dynamic_shapes=[{0: "windows"}],
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # The exporter's other rewrites take seconds, and runtimes do them anyway.
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    facts = {
        "classes": spec.classes,
        "joints": spec.body.skeleton.names,
        "space": spec.body.space.value,
        "window_frames": spec.window.frames,
        "window_seconds": spec.window.seconds,
        "whole_clips": spec.window.whole_clips,
        "synthetic": spec.synthetic,
        "weights": weights_digest(model),
    }
    program.model.metadata_props.update({name: json.dumps(value) for name, value in facts.items()})
    for node in program.model.graph:
        # These hold stack traces, with the paths of the computer that exported.
        node.metadata_props.clear()
    with replacing(path) as scratch:
        program.save(scratch, external_data=False)
