"""The paper's methods on small shifts with known answers. Unless a test adds it, no network here has batch norm."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from poseda.catalog import METHODS
from poseda.config import TrainingSettings
from poseda.learn.backbones.layers import batch_norms
from poseda.learn.events import Monitor
from poseda.learn.loop import Stage, train_stage
from poseda.learn.methods.base import Task
from poseda.learn.recogniser import seeded


class Toy(nn.Module):
    """As much of a recogniser as a method touches, with a linear encoder."""

    device = torch.device("cpu")

    def __init__(self, inputs=2, features=4, *later):
        super().__init__()
        with seeded(0):
            self.encoder = nn.Sequential(nn.Linear(inputs, features), *later)
            self.head = nn.Linear(features, 2)
        self.encoder.features, self.encoder.per_frame = features, False
        self.preprocess = SimpleNamespace(shape=(inputs,))


def points(*columns):
    """A domain. Each column is (how far the class moves it, its mean, its noise)."""
    signal, mean, noise = np.transpose(columns)

    def draw(count, random):
        labels = random.integers(2, size=count)
        values = signal * (2 * labels[:, None] - 1) + mean + noise * random.standard_normal((count, len(columns)))
        return torch.tensor(values, dtype=torch.float32), torch.from_numpy(labels)

    return draw


# The second column gives the class away in the source and means nothing in the target. The first alone gives 0.99.
SOURCE = points((1, 0, 0.4), (1, 0, 0.4))
TARGET = points((1, 0, 0.4), (0, 4, 2))


def one_feature(*weights):
    """A discriminator sees through any invertible map, so only a narrower encoder can hide a domain from it."""
    model = Toy(2, 1)
    model.encoder[0].load_state_dict({"weight": torch.tensor([weights]), "bias": torch.zeros(1)})
    model.head.load_state_dict({"weight": torch.tensor([[-2.0], [2.0]]), "bias": torch.zeros(2)})
    return model


def fitted(name, model, source=SOURCE, target=TARGET, steps=150, contrastive=False, **settings):
    config = TrainingSettings(batch_size=64, learning_rate=0.02, weight_decay=0.0, contrastive=contrastive)
    feeds = SimpleNamespace(draw=source), SimpleNamespace(draw=lambda count, random: target(count, random)[0])
    kind = METHODS[name].load()
    with seeded(1):
        method = kind(model, Task(config, steps, *feeds, np.zeros(0)), kind.Settings(**settings))
    method.points = []
    monitor = Monitor()
    monitor.point = method.points.append
    train_stage(method, Stage(name, steps, None, None), monitor)
    return method.eval()


@torch.no_grad()
def accuracy(model, domain):
    inputs, labels = domain(2000, np.random.default_rng(7))
    return (model.eval().head(model.encoder(inputs)).argmax(dim=1) == labels).float().mean().item()


@torch.no_grad()
def recoverable(model, domain, column):
    """The share of an input's variance that a linear map of the features explains."""
    inputs, _ = domain(2000, np.random.default_rng(7))
    features, wanted = (values - values.mean(dim=0) for values in (model.encoder(inputs), inputs[:, [column]]))
    return 1 - ((features @ torch.linalg.lstsq(features, wanted).solution - wanted).var() / wanted.var()).item()


@pytest.mark.parametrize("name", ["grl", "mmd"])
def test_alignment_learns_to_ignore_what_differs_between_the_domains(name):
    assert accuracy(fitted(name, one_feature(0.4, 0.4)).model, TARGET) > 0.95
    assert accuracy(fitted(name, one_feature(0.4, 0.4), steps=60, adapt_weight=0.0).model, TARGET) < 0.65


def test_coral_learns_to_ignore_what_spreads_differently():
    spread = points((1, 0, 0.4), (0, 0, 4))
    assert accuracy(fitted("coral", Toy(), target=spread).model, spread) > 0.9
    assert accuracy(fitted("coral", Toy(), target=spread, steps=60, adapt_weight=0.0).model, spread) < 0.7


def test_adda_moves_the_encoder_alone_and_recovers_the_target():
    # Ten times as large, so that the encoder gets there at a rate that the discriminator can bear.
    source, target = points((10, 0, 4), (10, 0, 4)), points((10, 0, 4), (0, 40, 20))
    before = one_feature(0.05, 0.05)
    adda = fitted("adda", copy.deepcopy(before), source, target, steps=120, adda_rate=3e-3)
    assert accuracy(before, target) < 0.6 and accuracy(adda.model, target) > 0.9
    torch.testing.assert_close(adda.model.head.state_dict(), before.head.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(adda.source_encoder.state_dict(), before.encoder.state_dict(), rtol=0, atol=0)


def test_addas_encoder_also_minimises_the_classifiers_cross_entropy():
    # The encoder reads the useless column. With no shift, the discriminator has nothing to teach it.
    both = points((10, 0, 6), (0, 0, 12))
    assert accuracy(fitted("adda", one_feature(0.0, 0.1), both, both, steps=100, adda_rate=3e-3).model, both) > 0.9


def test_addas_discriminator_finds_no_difference_where_there_is_none():
    model = fitted("none", Toy(2, 16, nn.BatchNorm1d(16), nn.Dropout(0.5)), steps=60).model
    before = copy.deepcopy(model.encoder.state_dict())
    adda = fitted("adda", model, target=SOURCE, steps=80, adda_rate=1e-3)
    losses = [point.value for point in adda.points if point.name == "discriminator"]
    assert np.mean(losses[-20:]) == pytest.approx(np.log(2), abs=0.03)
    torch.testing.assert_close(adda.source_encoder.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["grl", "mmd", "coral", "drcn", "adda"])
def test_both_domains_share_one_normalisation(name):
    model, batches = Toy(2, 4, nn.BatchNorm1d(4)), []
    model.encoder.register_forward_pre_hook(lambda layer, inputs: batches.append((layer, inputs[0][:, 0].mean())))
    fitted(name, model, points((0, 1, 0), (1, 0, 1)), points((0, 5, 0), (1, 0, 1)), steps=2)
    assert [mean for layer, mean in batches if layer is model.encoder] == [3, 3]


@pytest.mark.parametrize(("name", "kept"), [("none", [0, 0]), ("drcn", [0, 1]), ("drcn-both", [1, 1])])
def test_drcn_keeps_what_it_reconstructs(name, kept):
    # Beside the class, each domain varies in one column of its own, and in many that vary too little to matter.
    quiet, features = [(0, 0, 0.7)] * 12, 3 if name == "drcn-both" else 2
    source = points((2, 0, 0.3), (0, 0, 2), (0, 0, 0.3), *quiet)
    target = points((2, 0, 0.3), (0, 0, 0.3), (0, 0, 2), *quiet)
    model = fitted(name, Toy(15, features), source, target).model
    found = [recoverable(model, source, 1), recoverable(model, target, 2)]
    assert [share > 0.95 for share in found] == kept and accuracy(model, target) > 0.95, found


def test_adabn_undoes_a_change_of_place_and_scale_with_the_same_weights():
    model = fitted("none", Toy(2, 4, nn.BatchNorm1d(4)), steps=60).model
    moved, weights = points((3, 8, 1.5), (3, 8, 0.9)), copy.deepcopy(dict(model.named_parameters()))
    assert accuracy(model, moved) < 0.6
    fitted("adabn", model, target=moved, steps=30)
    with torch.no_grad():
        normalised = model.encoder[0](moved(20_000, np.random.default_rng(0))[0])
    (norm,) = batch_norms(model)
    torch.testing.assert_close(norm.running_mean, normalised.mean(dim=0), rtol=0, atol=0.2)
    torch.testing.assert_close(norm.running_var, normalised.var(dim=0), rtol=0.1, atol=0)
    torch.testing.assert_close(dict(model.named_parameters()), weights, rtol=0, atol=0)
    assert accuracy(model, moved) > 0.99 and norm.momentum == 0.1


def test_adabn_says_when_there_is_nothing_for_it_to_change():
    kind = METHODS["adabn"].load()
    assert "no batch normalisation" in kind(Toy(), Task(TrainingSettings(), 1, None, None, np.zeros(0))).declined


@torch.no_grad()
def likeness_within_classes(model, domain):
    inputs, labels = domain(300, np.random.default_rng(7))
    unit = nn.functional.normalize(model.encoder(inputs))
    return (unit @ unit.T)[labels[:, None] == labels].mean().item()


def test_the_contrastive_loss_draws_one_action_together():
    noisy = points((1, 0, 0.3), (0, 0, 2), (0, 0, 2))
    plain, drawn = (fitted("none", Toy(3, 8), noisy, contrastive=on).model for on in (False, True))
    assert likeness_within_classes(drawn, noisy) > max(0.8, likeness_within_classes(plain, noisy) + 0.2)
