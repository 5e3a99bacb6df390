"""Whether the Gap tab's distances, which read no label of the target, predict where a source-only model fails.

python -m benchmarks.gap DATA --out FOLDER [--steps 300] [--sources A,B --targets C,D]

Each person is the target in turn, and then each is the only source in turn. With --sources, those alone are, and there
are no single sources. Finished runs are kept in FOLDER, so starting again resumes.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

import poseda
from poseda.analysis.gap import PeopleGap, people_gap
from poseda.config import RunConfig
from poseda.core.lab import Lab
from poseda.figures.by_class import TIMELINE_RECALL, WINDOW_RECALL, Side, class_values
from poseda.runs import store
from poseda.runs.experiment import train
from poseda.runs.run import SOURCE_ONLY, Run
from poseda_gui.pages.gap.actions import distances_of

_SCORES = {"balanced_accuracy": "windows, per class", "frame_accuracy": "frame accuracy"}


def report(title: str, distances: Sequence[float], scores: Sequence[float]) -> None:
    found = spearmanr(distances, scores)
    print(f"  {title}: {found.statistic:+.2f} (n = {len(scores)}, p = {found.pvalue:.2g})", flush=True)


def source_only_run(lab: Lab, target: str, sources: tuple[str, ...], steps: int, out: Path) -> Run:
    if store.is_run(folder := out / target):
        return store.read_run(folder)
    config = RunConfig(target=target, sources=sources, method="none", protocol="transductive", steps=steps)
    return train(lab, config, folder, shared=out / "models")


def by_action(runs: Sequence[Run]) -> None:
    print("An action's distance, for each target and action, against")
    for measure in (WINDOW_RECALL, TIMELINE_RECALL):
        rows = []
        for side in (Side(run, SOURCE_ONLY) for run in runs):
            distances = distances_of(side)
            recalls = class_values(side, measure)
            rows += [(action, distances[action], recalls[action]) for action in distances if action in recalls]
        actions = np.array([action for action, *_ in rows])
        values = np.array([pair for _, *pair in rows])
        report(measure, *values.T)
        # What is left is who is unusual in an action, and not which actions are hard for everyone.
        for action in set(actions):
            values[actions == action] -= values[actions == action].mean(axis=0)
        report(f"{measure}, each less its action's mean", *values.T)


def by_person(gap: PeopleGap, runs: Sequence[Run]) -> None:
    print("A person's distance from all of the sources, against")
    distances = [gap.distance(run.summary.target, run.summary.sources) or 0.0 for run in runs]
    for name, title in _SCORES.items():
        report(title, distances, [getattr(run.summary.baseline, name) for run in runs])


def by_pair(lab: Lab, gap: PeopleGap, steps: int, out: Path) -> None:
    distances, scores = [], []
    for source in lab.subjects:
        if not (kept := out / f"from {source}.json").exists():
            model = poseda.fit(lab.of(source), method="none", steps=steps)
            found = {target: poseda.evaluate(model, lab.of(target)) for target in lab.subjects if target != source}
            kept.write_text(json.dumps({who: {name: getattr(found[who], name) for name in _SCORES} for who in found}))
        for target, values in json.loads(kept.read_text()).items():
            distances.append(gap.distance(target, [source]) or 0.0)
            scores.append(values)
    print("A person's distance from a single source, against")
    for name, title in _SCORES.items():
        report(title, distances, [values[name] for values in scores])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=300)
    for name in ("--sources", "--targets"):
        parser.add_argument(name, type=lambda names: tuple(names.split(",")), default=())
    options = parser.parse_args()
    lab = poseda.load(options.data)
    targets = options.targets or [person for person in lab.subjects if person not in options.sources]
    runs = [source_only_run(lab, target, options.sources, options.steps, options.out) for target in targets]
    print(f"{lab.title}, source only, {options.steps} steps, {runs[0].summary.window}. Spearman's correlations:")
    by_action(runs)
    gap = people_gap(lab.recordings)
    by_person(gap, runs)
    if not options.sources:
        by_pair(lab, gap, options.steps, options.out)


if __name__ == "__main__":
    main()
