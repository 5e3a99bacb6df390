"""What can differ on a GPU. Every method and backbone is trained on one in test_training.py."""

import numpy as np
import onnxruntime
import pytest
import torch

import poseda
from poseda.catalog import BACKBONES
from poseda.core.timeline import Interval
from poseda.learn import explain
from poseda.runs.experiment import train
from tests.runs.test_resuming import assert_resumes, interrupt  # noqa: F401
from tests.support import tiny

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_a_run_with_dropout_resumes_to_the_same_weights(few, tmp_path, interrupt):  # noqa: F811
    assert_resumes(interrupt, few, tiny(steps=3, adapt_steps=5, device="cuda"), tmp_path, 5)


@pytest.mark.parametrize("backbone", list(BACKBONES))
def test_mixed_precision_learns(small, tmp_path, backbone):
    config = tiny(backbone=backbone, steps=60, batch_size=32, learning_rate=2e-3, precision="mixed", device="cuda")
    assert train(small, config, tmp_path / "run").summary.final.accuracy > 0.6


@pytest.mark.parametrize("backbone", ["dilated", "stsgcn"])
def test_a_model_on_the_gpu_learns_a_new_action_and_is_explained_and_exported(small, tmp_path, backbone):
    settings = {"backbone": backbone, "steps": 20, "correct_steps": 5, "batch_size": 16, "device": "cuda"}
    first, *others = small.of("S9")
    answered = first.without_labels().with_answers([Interval(0, 3, "strolling")])
    model = poseda.fit(small.of("S1"), [answered, *others], **settings)
    assert model.recogniser.device.type == "cuda" and "strolling" in model.classes
    assert explain.influence_at(model.recogniser, first, 2.0).shape == (len(first.skeleton),)
    assert bool(explain.links_on(model.recogniser, first.skeleton)) == (backbone == "stsgcn")
    model.save(tmp_path / "model.onnx")
    (exported,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"positions": model.windows(first)})
    assert np.allclose(exported, model.predict(first).probabilities, atol=0.02)
