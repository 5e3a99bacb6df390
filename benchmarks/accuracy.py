"""The accuracy of the defaults on real data, beside the source-only model decoded alike.

    python -m benchmarks.accuracy DATA --out FOLDER [--suites A,B] [--seeds 0,1,2] [--tuning]

DATA is the unpacked test data. Finished runs are reused, so the same command resumes.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tabulate import tabulate

from benchmarks import untidy
from poseda.config import RunConfig, parse_settings
from poseda.core.lab import Lab
from poseda.core.timeline import OTHER
from poseda.io.lab.load import load_lab
from poseda.learn.targets import LEFT_ALONE
from poseda.runs import store
from poseda.runs.experiment import train
from poseda.runs.run import SOURCE_ONLY, Run

H36M = ("S1", "S5", "S6", "S7", "S8", "S9")
UW_TEST, UW_TUNING = ("S07", "S10", "S12", "S13", "S15"), ("S06", "S08", "S11", "S16", "S18")
UW_SOURCES = tuple(name for name in (f"S{number:02}" for number in range(1, 21)) if name not in UW_TEST)
UW_THREE = ("S02", "S03", "S04")


@dataclass(frozen=True)
class Suite:
    folder: str
    targets: tuple[str, ...]
    # The targets that defaults may be tuned on, in place of those.
    tuning: tuple[str, ...]
    sources: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=lambda: {"protocol": "transductive"})
    rebuild: Callable[[Lab, str, int], Lab] = lambda lab, target, seed: lab


def _h36m(protocol: str, **more: Any) -> Suite:
    return Suite("h36m-expmap", H36M, ("S1", "S6", "S9"), settings={"protocol": protocol}, **more)


def _untidy(kind: str, lab: Lab, target: str, seed: int) -> Lab:
    return untidy.rebuilt(lab, target, kind)


def _numbered(first: int, last: int, digits: int = 1) -> tuple[str, ...]:
    return tuple(f"S{number:0{digits}}" for number in range(first, last + 1, 2))


SUITES = {
    "uw-iom": Suite("uncut/uw-iom", UW_TEST, UW_TUNING, UW_SOURCES),
    "uw-iom-1s": Suite(
        "uncut/uw-iom", UW_TEST, UW_TUNING, UW_SOURCES, {"protocol": "transductive", "window_seconds": 2.0}
    ),
    "uw-iom-three": Suite("uncut/uw-iom", UW_TEST, UW_TUNING, UW_THREE),
    "utkinect": Suite("uncut/utkinect", _numbered(2, 10, 2), ("S07", "S09"), _numbered(1, 9, 2)),
    "uw-iom-one": Suite("uncut/uw-iom", UW_TEST, UW_TUNING, ("S02",)),
    "utkinect-one": Suite("uncut/utkinect", _numbered(2, 10, 2), ("S07", "S09"), ("S01",)),
    "utd-mhad": Suite("utd-mhad", _numbered(2, 8), ("S5", "S7"), _numbered(1, 7)),
    "msr-action3d": Suite("msr-action3d", _numbered(2, 10), ("S1", "S3"), _numbered(1, 9)),
    "h36m": _h36m("held-out"),
    "h36m-transductive": _h36m("transductive"),
    "h36m-paper": _h36m("paper"),
    "hip-centred": _h36m("held-out", rebuild=lambda lab, target, seed: untidy.hip_centred(lab, target)),
    "unknown": _h36m("transductive", rebuild=lambda *given: untidy.unknown_actions(*given)[0]),
    "joined-smoothly": _h36m("held-out", rebuild=partial(_untidy, "joined-smoothly")),
    **{
        kind: _h36m("transductive", rebuild=partial(_untidy, kind))
        for kind in ("joined", "five-actions", "one-dominant", "two-minutes")
    },
}
COLUMNS = ("frame_accuracy", "frame_balanced_accuracy", "f1_50", "edit", "budget_error", "balanced_accuracy")
opened = cache(load_lab)


def run_of(name: str, target: str, seed: int, options: argparse.Namespace, source_free: bool = False) -> Run:
    suite = SUITES[name]
    out = options.out / "runs" / "-".join([name, *(["free"] if source_free else []), target, str(seed)])
    if not store.is_run(out):
        kept_out = suite.tuning if options.tuning else ()
        settings = {**suite.settings, **parse_settings(dict(pair.split("=") for pair in options.set))}
        config = RunConfig(target, sources=[own for own in suite.sources if own not in kept_out], seed=seed, **settings)
        lab = suite.rebuild(opened(options.data / suite.folder), target, seed)
        saved = run_of(name, target, seed, options).folder if source_free else None
        store.discard(store.workspace_of(out))
        train(lab, config, out, saved_model=saved, shared=options.shared or options.out / "shared")
    return store.read_run(out)


def _found_other(run: Run, lab: Lab, result: str) -> tuple[float, float]:
    """The share of the time called `other`, in takes of unknown actions and in the rest."""
    seconds = np.zeros((2, 2))
    actions = {recording.name: recording.actions[0] for recording in lab.recordings}
    for index in run.targets:
        known = actions[run.recordings[index].name] in run.summary.classes
        for start, end, action, _ in run.bouts[result][index]:
            seconds[int(known), int(action == OTHER)] += end - start
    unknown_share, known_share = seconds[:, 1] / seconds.sum(axis=1).clip(1)
    return unknown_share, known_share


def table_row(name: str, options: argparse.Namespace, source_free: bool) -> list[str]:
    suite = SUITES[name]
    targets = suite.tuning if options.tuning else suite.targets
    runs = [[run_of(name, target, seed, options, source_free) for target in targets] for seed in options.seeds]
    flat = [run for own in runs for run in own]
    scores = np.array(
        [
            [[getattr(side, column) for column in COLUMNS] for side in (run.summary.baseline, run.summary.final)]
            for run in flat
        ],
        float,
    ).reshape(len(runs), len(targets), 2, -1)
    by_person = scores.mean(axis=0)
    cells = [f"{before:.3f} → {after:.3f}" for before, after in by_person.mean(axis=0).T]
    gains = by_person[:, 1] - by_person[:, 0]
    remarks = []
    if alone := sum(any(note.startswith(LEFT_ALONE) for note in run.summary.notes) for run in flat):
        remarks.append(f"left alone in {alone} of {len(flat)}")
    if suite.folder == "h36m-expmap" and name in ("unknown", "h36m", "h36m-transductive"):
        for result in (SOURCE_ONLY, flat[0].summary.kept):
            shares = np.mean([_found_other(run, opened(options.data / suite.folder), result) for run in flat], axis=0)
            remarks.append(f"{result}: `other` is {shares[0]:.1%} of unknown and {shares[1]:.1%} of known time")
    worst = f"{gains[:, 0].min():+.3f} / {gains[:, 2].min():+.3f}"
    return [f"{name}, source-free" if source_free else name, *cells, worst, "; ".join(remarks)]


def common_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=lambda text: [int(seed) for seed in text.split(",")], default=[0, 1, 2])
    parser.add_argument("--tuning", action="store_true", help="score the tuning people, and keep them from the sources")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--shared", type=Path, help="where source-only models are kept; by default in the output")
    return parser


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--suites", default=",".join(SUITES))
    parser.add_argument("--source-free", action="store_true", help="also adapt each source-only model without its data")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for name in options.suites.split(","):
        for source_free in (False, True) if options.source_free else (False,):
            rows.append(table_row(name, options, source_free))
            print(*rows[-1], sep=" | ", flush=True)
    print(tabulate(rows, ["", *COLUMNS, "worst person: frames / F1", ""], "github"))


if __name__ == "__main__":
    main()
