from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from benchmarks.plain import PlainResNet50, PlainStsGcn, counterparts
from poseda import load_model
from poseda.learn.backbones import InputShape
from poseda.learn.backbones.layers import Dropout, batch_norms, convolve
from poseda.learn.backbones.resnet import ResNet50
from poseda.learn.backbones.stsgcn import StsGcn
from poseda.learn.backbones.temporal import TemporalNet
from poseda.learn.explain import joint_importance, joint_links
from poseda.learn.inference import raw_windows
from poseda.learn.preprocess import preprocess_for
from poseda.learn.recogniser import Recogniser
from poseda.prepare.retarget import Body
from poseda.prepare.windows import WindowShape

SHAPE = InputShape(10, 22, 3)


@pytest.mark.parametrize(
    "build",
    [
        lambda: (StsGcn(SHAPE, StsGcn.Settings(4)), PlainStsGcn()),
        lambda: (StsGcn(SHAPE, StsGcn.Settings(1)), PlainStsGcn(widths=(3, 3))),
        lambda: (StsGcn(SHAPE, StsGcn.Settings(6)), PlainStsGcn(widths=(3, 64, 32, 64, 32, 64, 3))),
        lambda: (ResNet50(SHAPE, ResNet50.Settings()), PlainResNet50()),
    ],
    ids=["stsgcn", "stsgcn-1", "stsgcn-6", "resnet50"],
)
def test_outputs_and_gradients_equal_the_plain_network(build):
    torch.manual_seed(0)
    ours, plain = (network.double() for network in build())
    for mine, theirs in counterparts(ours, plain):
        mine.copy_(theirs.add_(0.01 * torch.randn_like(theirs)))
    for layer in [*ours.modules(), *plain.modules()]:
        if isinstance(layer, Dropout | torch.nn.Dropout):
            layer.eval()
    windows, weights = torch.randn(12, *SHAPE).double() + 0.5, torch.randn(12, ours.features).double()
    outputs = [network(windows) for network in (ours, plain)]
    for output in outputs:
        (output * weights).sum().backward()
    torch.testing.assert_close(*outputs, rtol=1e-6, atol=1e-6)
    for mine, theirs in counterparts(ours, plain, gradients=True):
        torch.testing.assert_close(mine, theirs, rtol=1e-5, atol=1e-5)
    torch.testing.assert_close(ours.eval()(windows), plain.eval()(windows), rtol=1e-6, atol=1e-6)


def test_resnets_batch_norms_get_no_channels_last_input_off_cpu_and_cuda():
    # MPS gives wrong gradients for it (pytorch#175189). The meta device takes the same path, with the same strides.
    with torch.device("meta"):
        network, windows, contiguous = ResNet50(SHAPE, ResNet50.Settings()), torch.empty(4, *SHAPE), []
    network.stem.register_forward_pre_hook(lambda _, inputs: contiguous.append(inputs[0].is_contiguous()))
    for norm in batch_norms(network):
        norm.register_forward_pre_hook(lambda _, inputs: contiguous.append(inputs[0].is_contiguous()))
    network(windows)
    assert contiguous == [True] * 54


def test_the_temporal_network_is_a_stack_of_convolutions():
    network, windows = TemporalNet(InputShape(25, 4, 6), TemporalNet.Settings()).eval(), torch.randn(3, 25, 4, 6)
    hidden = network.norms[0](network.embed(windows.flatten(2)).transpose(1, 2)).relu()
    for kernel, norm, stride in zip(network.kernels, network.norms[1:], (2, 2, 1), strict=True):
        hidden = norm(torch.conv1d(hidden, kernel.weight.view(96, 3, 96).transpose(1, 2), None, stride, 1)).relu()
    torch.testing.assert_close(network(windows), torch.cat([hidden.mean(2), hidden.amax(2)], 1))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(("frames", "stride", "dilation"), [(25, 2, 1), (10, 2, 1), (1, 1, 1), (40, 1, 8), (5, 1, 8)])
def test_both_forms_of_the_convolution_equal_torchs(frames, stride, dilation, training):
    kernel, hidden = torch.nn.Linear(12, 5), torch.randn(3, frames, 4, requires_grad=training)
    weight = kernel.weight.view(5, 3, 4).transpose(1, 2)
    expected = torch.conv1d(hidden.transpose(1, 2), weight, kernel.bias, stride, dilation, dilation).transpose(1, 2)
    torch.testing.assert_close(convolve(hidden, kernel, stride, dilation), expected)


def test_dropout_drops_a_tenth_keeps_the_mean_and_varies():
    dropout, ones = Dropout(0.1), torch.ones(100_000)
    first, second = dropout(ones, 0 * ones), dropout(ones, 0 * ones)
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.005) and first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.01, abs=0.003)


@pytest.mark.parametrize("kind", ["motion", "paper"])
def test_place_heading_and_size_are_removed_and_only_motion_keeps_gravity(small, kind):
    preprocess, window = preprocess_for(Body.fit(small.recordings), kind, 25), small.recordings[0].positions[None, :25]

    def features(positions):
        return preprocess.per_window(preprocess.per_frame(torch.tensor(positions, dtype=torch.float32)))

    turned, tipped = (window @ Rotation.from_euler(axis, 1).as_matrix() for axis in "zx")
    assert torch.allclose(features(window), features(1.7 * turned + [3, -2, 5]), atol=1e-4)
    assert torch.allclose(features(window), features(tipped), atol=1e-4) == (kind == "paper")
    mirror_image = window[:, :, list(small.recordings[0].skeleton.mirror)] * [-1, 1, 1]
    mirrored = preprocess.per_window(preprocess.mirrored(preprocess.per_frame(torch.tensor(window))))
    assert torch.allclose(mirrored, features(mirror_image), atol=1e-4)


def test_the_paper_input_spans_minus_one_to_one(small):
    preprocess = preprocess_for(Body.fit(small.recordings), "paper", 10)
    rows = preprocess.per_frame(torch.tensor(small.recordings[0].positions)).view(-1, 10, 22, 3)
    preprocess.fit(rows)
    low, high = preprocess.per_window(rows).flatten(0, 2).aminmax(dim=0)
    assert (
        preprocess.shape == SHAPE
        and torch.allclose(high, -low, atol=1e-4)
        and torch.allclose(high, torch.ones(3), atol=1e-4)
    )


def test_importance_falls_on_the_only_joint_that_the_model_sees(trained, small):
    model = load_model(trained.folder).recogniser
    wrist = model.spec.body.skeleton.roles["right_wrist"]
    model.preprocess.scale[np.arange(len(model.preprocess.scale)) != model.preprocess.joints.index(wrist)] = 0
    model.spec = replace(model.spec, mirror=False)
    windows = [raw_windows(model, recording)[3] for recording in small.of("S9")]
    importance = np.max([joint_importance(model, window) for window in windows], axis=0)
    hips = model.spec.body.skeleton.joints_of("left_hip", "right_hip")
    # Every joint is placed relative to the hips.
    assert set(np.flatnonzero(importance > 1e-4)) - set(hips) == {wrist}


def test_joint_links_undo_the_shuffle(trained):
    spec = replace(load_model(trained.folder).recogniser.spec, window=WindowShape(10, 0.4), shuffle_joints=True)
    model = Recogniser(replace(spec, backbone="stsgcn", input="paper"))
    model.encoder.graph[0].joint_links.data[:, 3, 7] = 50
    expected = sorted(model.spec.body.skeleton.inputs[model.preprocess.order[place]] for place in (3, 7))
    assert model.preprocess.order.tolist() != list(range(22)) and joint_links(model)[0] == (*expected, 1.0)
