"""Our training step beside plain PyTorch's, and the cost of batches and of one prediction.

python -m benchmarks.speed [DATA]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch
from torch import nn

from benchmarks.plain import PlainResNet50, PlainStsGcn
from poseda.config import FitConfig
from poseda.core.lab import Lab
from poseda.io.lab.load import load_lab
from poseda.learn import sources
from poseda.learn.fit import fit
from poseda.learn.inference import raw_windows
from poseda.learn.methods.base import Method, Task
from poseda.learn.recogniser import Recogniser
from poseda.learn.sampling import FrameStore, LabelledSampler, Sampler

PLAIN: dict[str, Callable[[], nn.Module]] = {"stsgcn": PlainStsGcn, "resnet50": PlainResNet50}


def milliseconds(work: dict[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Medians, with the contestants taking turns so that they share the machine's moods."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(repeats):
        for name, step in work.items():
            started = time.perf_counter()
            step()
            times[name].append(1000 * (time.perf_counter() - started))
    return {name: median(taken[2:]) for name, taken in times.items()}


def time_steps(lab: Lab, config: FitConfig, model: Recogniser) -> None:
    spec, random = model.spec, np.random.default_rng(0)
    prepared = sources.prepare_sources(sources.with_all_labels(lab.recordings, config), spec)
    labels = sources.labels_of(prepared.training, prepared.recordings, spec.classes)
    sampler = Sampler(
        FrameStore(model, prepared.recordings), prepared.training, labels >= 0, config.input.augment, spec.mirror
    )
    source = LabelledSampler(sampler, labels, labels, balanced=True)
    method = Method(model, Task(config.training, 1, source, sampler, np.zeros(0))).train()
    work: dict[str, Callable[[], object]] = {
        "batch": lambda: method.draw_source(random),
        "ours": lambda: method.update(0, random),
    }
    if spec.backbone in PLAIN:
        plain = nn.Sequential(PLAIN[spec.backbone](), nn.Linear(model.encoder.features, len(model.classes)))
        adam, (windows, labels) = (
            torch.optim.Adam(plain.parameters(), 5e-4, weight_decay=1e-4),
            method.draw_source(random),
        )
        work["plain"] = lambda: Method.descend(adam, nn.functional.cross_entropy(plain(windows), labels))
    took = milliseconds(work, 11 if "plain" in work else 200)
    beside = f"; plain {took['plain']:.0f} ms, {took['plain'] / took['ours']:.1f}x" if "plain" in took else ""
    print(f"{spec.backbone}: step {took['ours']:.1f} ms, batch {took['batch'] / took['ours']:.1%} of it{beside}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="demo")
    location = parser.parse_args().data
    lab = load_lab(location)
    print(f"{lab.title}; torch {torch.__version__}, {torch.get_num_threads()} threads", flush=True)
    for settings in ({}, {"preset": "paper"}, {"preset": "paper", "backbone": "resnet50"}):
        config = FitConfig(method="none", steps=1, device="cpu", **settings)
        model = fit(lab.recordings, [], None, config)
        if not settings:
            window = torch.from_numpy(raw_windows(model, lab.recordings[0])[:1])
            with torch.no_grad():
                print(f"one raw window: {milliseconds({'one': partial(model, window)}, 300)['one']:.2f} ms")
        time_steps(lab, config, model)


if __name__ == "__main__":
    main()
