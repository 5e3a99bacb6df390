"""Embeddings in two dimensions, and their neighbours."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from poseda.errors import PosedaError

TSNE_MOST_POINTS, _PCA_MOST_POINTS = 3000, 1000


def pca(embeddings: np.ndarray, dimensions: int = 2) -> np.ndarray:
    """scikit-learn's takes 2 s to import, and then 0.05 s like this one. It is the tests' oracle."""
    if not len(embeddings):
        return np.zeros((0, dimensions), np.float32)
    # Runs store embeddings in half precision.
    centred = embeddings.astype(np.float32) - embeddings.mean(axis=0, dtype=np.float32)
    sample = centred[:: len(centred) // _PCA_MOST_POINTS + 1]
    axes = np.linalg.svd(sample, full_matrices=False)[2][:dimensions]
    # An axis could point either way. Fixing its sign keeps two like models from looking mirrored.
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    return np.pad(centred @ axes.T, ((0, 0), (0, dimensions - len(axes))))


def tsne_sample(count: int) -> np.ndarray:
    """Which of so many points t-SNE lays out: all, or a seeded sample."""
    return np.sort(np.random.default_rng(0).permutation(count)[:TSNE_MOST_POINTS])


def tsne(embeddings: np.ndarray, check_cancelled: Callable[[], None] = lambda: None) -> np.ndarray:
    """Seeded t-SNE. It runs in a process of its own, since scikit-learn's cannot be interrupted."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "points.npy")
        np.save(file, pca(embeddings, 50))
        process = subprocess.Popen([sys.executable, "-P", "-m", "poseda.analysis.projection", file])
        try:
            while process.poll() is None:
                check_cancelled()
                time.sleep(0.05)
        finally:
            process.kill()
            process.wait()
        if process.returncode:
            raise PosedaError("t-SNE failed on these embeddings. PCA is still available.")
        return np.load(file)


def nearest(embeddings: np.ndarray, row: int, candidates: np.ndarray) -> np.ndarray:
    """The candidate rows, most similar to `row` first, by cosine."""
    others = embeddings[candidates].astype(np.float32)
    return candidates[np.argsort(-(others @ embeddings[row]) / (np.linalg.norm(others, axis=1) + 1e-9), kind="stable")]


def _tsne_in_place(file: str) -> None:
    from sklearn.manifold import TSNE

    points = np.load(file)
    np.save(file, TSNE(perplexity=min(30, (len(points) - 1) / 3), max_iter=500, random_state=0).fit_transform(points))


if __name__ == "__main__":
    _tsne_in_place(sys.argv[1])
