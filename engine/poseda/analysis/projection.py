"""Embeddings in two dimensions, and their neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np

TSNE_MOST_POINTS = 2400
_PCA_MOST_POINTS = 1000
_TSNE_DIMENSIONS = 50
_PERPLEXITY = 30
_ITERATIONS_A_ROUND = 10
# Each round's exaggeration. Clusters gather while it is high, and then unfold.
TSNE_ROUNDS = (12.0,) * 8 + (4.0,) * 4 + (1.0,) * 18
# For embeddings that have changed only a little since their last layout.
FOLLOWING_ROUNDS = (4.0,) * 2 + (1.0,) * 4


def pca(embeddings: np.ndarray, dimensions: int = 2) -> np.ndarray:
    """The first principal components of (points, features), without the 2 s that scikit-learn takes to import."""
    if not len(embeddings):
        return np.zeros((0, dimensions), np.float32)
    # Runs store embeddings in half precision.
    centred = embeddings.astype(np.float32) - embeddings.mean(axis=0, dtype=np.float32)
    sample = centred[:: len(centred) // _PCA_MOST_POINTS + 1]
    axes = np.linalg.svd(sample, full_matrices=False).Vh[:dimensions]
    # An axis could point either way. Fixing its sign keeps two like models from looking mirrored.
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    return np.pad(centred @ axes.T, ((0, 0), (0, dimensions - len(axes))))


def aligned(points: np.ndarray, reference: np.ndarray, anchors: np.ndarray | None = None) -> np.ndarray:
    """A layout turned, mirrored, scaled and moved to lie over another of the same points.

    Args:
        points, reference: (points, 2).
        anchors: (points,) mask of those that should come to agree. The rest are carried along. By default, all.
    """
    if anchors is None or anchors.sum() < 3:
        anchors = np.ones(len(points), bool)
    centre = reference[anchors].mean(axis=0)
    moving = points - points[anchors].mean(axis=0)
    fixed = reference[anchors] - centre
    left, _, right = np.linalg.svd(moving[anchors].T @ fixed)
    return moving @ left @ right * (_radius(fixed) / _radius(moving[anchors])) + centre


def pca_layouts(embeddings: Sequence[np.ndarray], anchors: np.ndarray | None = None) -> list[np.ndarray]:
    """A (points, 2) layout of each model's (points, features), aligned with the first on the `anchors`."""
    return _over_the_first([pca(features) for features in embeddings], anchors)


def tsne_layouts(
    embeddings: Sequence[np.ndarray],
    anchors: np.ndarray | None = None,
    start: np.ndarray | None = None,
    rounds: Sequence[float] = TSNE_ROUNDS,
) -> Iterator[list[np.ndarray]]:
    """Ever finer t-SNE layouts of the same points, as each of several models sees them.

    t-SNE could put a cluster anywhere, and that would look like movement. So all layouts start alike, and while the
    clusters gather, the anchors are held at their mean place. Other points go where their neighbours are.

    Args:
        embeddings: Each model's (points, features).
        anchors: (points,) mask of the points that hold the layouts together, such as the sources'.
        start: A (points, 2) layout to go on from; by default, the models' mean PCA.
        rounds: The exaggeration of each round.

    Yields:
        After each round, a (points, 2) layout for each model. The same input gives the same layouts.
    """
    from openTSNE import TSNEEmbedding, affinity

    if start is None:
        start = np.mean(pca_layouts(embeddings, anchors), axis=0)
    perplexity = min(_PERPLEXITY, (len(start) - 1) / 3)
    layouts = [
        TSNEEmbedding(
            start.astype(float),
            affinity.PerplexityBasedNN(pca(features, _TSNE_DIMENSIONS), perplexity, method="exact", random_state=0),
            negative_gradient_method="bh",
            theta=0.8,
        )
        for features in embeddings
    ]
    for exaggeration in rounds:
        for layout in layouts:
            layout.optimize(_ITERATIONS_A_ROUND, exaggeration=exaggeration, inplace=True)
        if anchors is not None and exaggeration > rounds[-1]:
            shared = np.mean([layout[anchors] for layout in layouts], axis=0)
            for layout in layouts:
                layout[anchors] = shared
        yield _over_the_first([np.array(layout) for layout in layouts], anchors)


def tsne_sample(count: int) -> np.ndarray:
    """Which of so many points t-SNE lays out: all, or a seeded sample."""
    return np.sort(np.random.default_rng(0).permutation(count)[:TSNE_MOST_POINTS])


def nearest(embeddings: np.ndarray, row: int, candidates: np.ndarray) -> np.ndarray:
    """The candidate rows, most similar to `row` first, by cosine."""
    others = embeddings[candidates].astype(np.float32)
    return candidates[np.argsort(-(others @ embeddings[row]) / (np.linalg.norm(others, axis=1) + 1e-9), kind="stable")]


def _over_the_first(layouts: Sequence[np.ndarray], anchors: np.ndarray | None) -> list[np.ndarray]:
    """The first is given a radius of 1, so that a view need not follow a layout as it spreads."""
    first = layouts[0] - layouts[0].mean(axis=0)
    first /= _radius(first)
    return [first, *(aligned(layout, first, anchors) for layout in layouts[1:])]


def _radius(centred: np.ndarray) -> float:
    return float(np.sqrt(np.square(centred).sum(axis=1).mean())) + 1e-12
