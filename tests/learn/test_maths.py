import math

import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import SupConLoss
from scipy import stats
from skada.deep.losses import deepcoral_loss
from sklearn import metrics as reference
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel

from poseda.analysis import metrics, projection
from poseda.learn import loop, losses
from poseda.learn.methods.published import ramp
from poseda.runs.study.results import mean_and_margin


def normal(rows, seed, width=5):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=(rows, width)))


def test_contrastive_loss_with_an_anchor_that_lacks_positives():
    features, labels = normal(9, 0), torch.tensor([0, 0, 0, 1, 1, 2, 3, 3, 3])
    assert losses.supervised_contrastive(features, labels).item() == pytest.approx(
        SupConLoss(0.1)(features, labels).item()
    )
    assert losses.supervised_contrastive(features, torch.arange(9)) == 0


def test_mmd_against_scikit_learn_kernels():
    source, target = normal(7, 0), normal(12, 1) + 1
    squared = euclidean_distances(np.vstack([source, target]), squared=True)
    gamma = 1 / np.quantile(squared[np.triu_indices(19, 1)], 0.5, method="lower")
    within = sum(rbf_kernel(side, gamma=gamma)[np.triu_indices(len(side), 1)].mean() for side in (source, target))
    assert losses.mmd_squared(source, target).item() == pytest.approx(
        within - 2 * rbf_kernel(source, target, gamma).mean()
    )


def test_mmd_can_be_negative_and_survives_collapse():
    assert losses.mmd_squared(normal(8, 0), normal(8, 0)) < 0
    collapsed = torch.ones(6, 3, requires_grad=True)
    (loss := losses.mmd_squared(collapsed, collapsed)).backward()
    assert loss == 0 and collapsed.grad.isfinite().all()


def test_coral_against_skada():
    source, target = normal(20, 0), 2 * normal(30, 1)
    assert losses.coral(source, target).item() == pytest.approx(deepcoral_loss(source, target).item())


def test_domain_loss_and_gradient_reversal():
    logits = normal(5, 0, 1).requires_grad_()
    chances = logits.sigmoid().detach().numpy().ravel()
    loss = losses.domain_loss(losses.reverse_gradient(logits, 0.3), 2)
    loss.backward()
    assert loss.item() == pytest.approx(reference.log_loss([1, 1, 0, 0, 0], chances))
    assert np.allclose(logits.grad.ravel(), -0.3 * (chances - [1, 1, 0, 0, 0]) / 5)
    assert [ramp(progress) for progress in (0, 0.1, 1)] == pytest.approx([0, math.tanh(0.5), math.tanh(5)])


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_scores_against_scikit_learn():
    random = np.random.default_rng(0)
    true, predicted = random.integers(4, size=200), random.integers(1, 5, size=200)
    confusion = metrics.confusion_matrix(true, predicted, 5)
    precision, recall, _, support = reference.precision_recall_fscore_support(true, predicted, zero_division=np.nan)
    assert np.array_equal(confusion, reference.confusion_matrix(true, predicted))
    assert np.allclose(metrics.class_scores(confusion), (precision, recall, support), equal_nan=True)
    assert metrics.balanced_accuracy(true, predicted) == pytest.approx(
        reference.balanced_accuracy_score(true, predicted)
    )
    assert metrics.accuracy(true, predicted) == reference.accuracy_score(true, predicted)


@pytest.mark.parametrize(("right", "count"), [(0, 5), (7, 10), (20, 20)])
def test_the_wilson_interval_against_scipy(right, count):
    expected = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert metrics.wilson_interval(right, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_plateau_follows_torch():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 1.0)
    theirs = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.2, patience=10, threshold=0)
    seen = np.random.default_rng(0).random(60).tolist()
    for count, loss in enumerate(seen, 1):
        theirs.step(loss)
        assert loop.plateau(seen[:count]) == pytest.approx(optimiser.param_groups[0]["lr"])
    assert loop.plateau(seen) < 0.2


def test_gain_interval_is_the_paired_t_interval():
    before, after = np.random.default_rng(0).random((2, 6))
    mean, margin = mean_and_margin(list(after - before))
    assert (mean - margin, mean + margin) == pytest.approx(tuple(stats.ttest_rel(after, before).confidence_interval()))


def test_pca_against_scikit_learn():
    points = normal(50, 0).numpy() * [5, 3, 1, 1, 1]
    assert np.allclose(np.abs(projection.pca(points)), np.abs(PCA(2).fit_transform(points)))


def test_tsne_is_seeded_and_keeps_clusters_apart():
    points = np.vstack([normal(30, 0), normal(30, 1) + 20])
    (first,), (second,) = (list(projection.tsne_layouts([points]))[-1] for _ in range(2))
    assert np.array_equal(first, second)
    assert reference.silhouette_score(first, [0] * 30 + [1] * 30) > 0.6
