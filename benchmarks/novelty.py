"""How much of a noisy pose is `other`, on a model's own skeleton and on another, beside real motion.

    python -m benchmarks.novelty DATA

Each model is source-only, with default settings. The poses are synthetic: a frame of a real recording is held for 30 s,
and every coordinate gets white noise.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from benchmarks import untidy
from benchmarks.accuracy import UW_THREE, opened
from poseda.config import FitConfig
from poseda.core.recording import Recording
from poseda.core.timeline import OTHER, budget_of
from poseda.learn import inference
from poseda.learn.fit import fit
from poseda.learn.recogniser import Recogniser

# Each dataset's sources, and the person whose recordings are asked about.
DATA = {"h36m-expmap": (("S1", "S6", "S9"), "S5"), "uncut/uw-iom": (UW_THREE, "S07")}
NOISE_METRES = (0.002, 0.01, 0.03, 0.1)
_POSES = 20


def share_of_other(model: Recogniser, recordings: Sequence[Recording]) -> float:
    budget = budget_of(inference.predict(model, recording.without_labels()).bouts for recording in recordings)
    return sum(row.share for row in budget if row.action == OTHER)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    torch.set_num_threads(1)
    rows = []
    for trained_on, (sources, _) in DATA.items():
        model = fit(opened(data / trained_on).of(*sources), [], None, FitConfig())
        for asked, (_, person) in DATA.items():
            takes, random = opened(data / asked).of(person), np.random.default_rng(0)
            row = {"model": trained_on, "skeleton": asked, "real motion": share_of_other(model, takes)}
            for metres in NOISE_METRES:
                poses = [untidy.noisy_pose(takes[number % len(takes)], metres, random) for number in range(_POSES)]
                row[f"{1000 * metres:.0f} mm"] = share_of_other(model, poses)
            rows.append(row)
    print(pd.DataFrame(rows).round(2).to_markdown(index=False))


if __name__ == "__main__":
    main()
