"""The accuracy of the defaults on real data, beside the source-only model decoded alike.

    python -m benchmarks.accuracy DATA --out FOLDER [--few-labels FOLDER] [--suites A,B] [--seeds 0,1,2] [--tuning]

DATA is the unpacked test data. It uses one thread. Finished runs are reused and others resume, so give a new FOLDER
once the code has changed. Each person's scores are saved in FOLDER/scores.csv.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from benchmarks import untidy
from poseda.config import RunConfig, parse_settings
from poseda.core.lab import Lab
from poseda.core.recording import Recording, key_of
from poseda.core.timeline import OTHER, Origin
from poseda.io.lab.load import load_lab
from poseda.io.labels.exchange import read_label_file
from poseda.runs import store
from poseda.runs.experiment import train
from poseda.runs.run import Run

H36M = ("S1", "S5", "S6", "S7", "S8", "S9")
UW_TEST = ("S07", "S10", "S12", "S13", "S15")
UW_TUNING = ("S06", "S08", "S11", "S16", "S18")
UW_THREE = ("S02", "S03", "S04")
SCORES = ("frame_accuracy", "f1_50", "frame_balanced_accuracy", "budget_error", "balanced_accuracy")

# From the lab, the people who are scored, and the seed.
Rebuild = Callable[[Lab, Sequence[str], int], Lab]


@dataclass(frozen=True)
class Suite:
    """Whose labels are learned, and who is scored. Everyone else is in the lab without labels.

    Attributes:
        tuning: The people whom defaults may be tuned on, in place of `test`.
        sources: Those whose labels are all learned. Without them and `few_labels`, each scored person is in turn the
            target of a run that learns from all the others; otherwise one run serves everyone.
        few_labels: The name of a file of labels to learn from.
    """

    folder: str
    test: tuple[str, ...]
    tuning: tuple[str, ...]
    sources: tuple[str, ...] = ()
    few_labels: str = ""
    protocol: str = "transductive"
    settings: dict[str, Any] = field(default_factory=dict)
    rebuild: Rebuild = lambda lab, scored, seed: lab


def _numbered(first: int, last: int, digits: int = 1) -> tuple[str, ...]:
    return tuple(f"S{number:0{digits}}" for number in range(first, last + 1, 2))


def _of_scored(rebuild: untidy.Rebuild) -> Rebuild:
    return lambda lab, scored, seed: untidy.rebuilt(lab, scored, rebuild)


def _repeated_gestures(lab: Lab, scored: Sequence[str], seed: int) -> Lab:
    """UI-PRMD's first ten recordings of each person, which have no deliberate faults, with pauses put in."""
    correct = [take for take in lab.recordings if int(Path(take.name).stem.rpartition("_")[2]) <= 10]
    return untidy.rebuilt(replace(lab, recordings=tuple(correct)), lab.subjects, untidy.with_pauses)


_uw_iom = partial(Suite, "uncut/uw-iom", UW_TEST, UW_TUNING)
_utkinect = partial(Suite, "uncut/utkinect", _numbered(2, 10, 2), ("S07", "S09"))
_h36m = partial(Suite, "h36m-expmap", H36M, ("S1", "S6", "S9"))
_UW_MAKERS = tuple(name for name in (f"S{number:02}" for number in range(1, 21)) if name not in UW_TEST)

SUITES = {
    "uw-iom-first": _uw_iom(few_labels="uw-iom-first.csv"),
    "uw-iom-stretches": _uw_iom(few_labels="uw-iom-stretches.csv"),
    "uw-iom-one": _uw_iom(("S02",)),
    "uw-iom-three": _uw_iom(UW_THREE),
    "uw-iom-reordered": _uw_iom(UW_THREE, rebuild=_of_scored(untidy.reordered)),
    "uw-iom": _uw_iom(_UW_MAKERS),
    "uw-iom-1s": _uw_iom(_UW_MAKERS, settings={"window_seconds": 2.0}),
    "utkinect-first": _utkinect(few_labels="utkinect-first.csv"),
    "utkinect-stretches": _utkinect(few_labels="utkinect-stretches.csv"),
    "utkinect-one": _utkinect(("S01",)),
    "utkinect": _utkinect(_numbered(1, 9, 2)),
    "repeated-gesture": Suite(
        "uncut/ui-prmd", _numbered(2, 6, 2), ("S05",), _numbered(1, 5, 2), rebuild=_repeated_gestures
    ),
    "utd-mhad": Suite("utd-mhad", _numbered(2, 8), ("S5", "S7"), _numbered(1, 7)),
    "msr-action3d": Suite("msr-action3d", _numbered(2, 10), ("S1", "S3"), _numbered(1, 9)),
    "h36m-one": Suite("h36m-expmap", ("S5", "S8", "S9"), ("S6", "S7"), ("S1",), protocol="held-out"),
    "h36m": _h36m(protocol="held-out"),
    "h36m-transductive": _h36m(),
    "h36m-paper": _h36m(protocol="paper"),
    "hip-centred": _h36m(protocol="held-out", rebuild=_of_scored(untidy.hip_centred)),
    "joined-smoothly": _h36m(protocol="held-out", rebuild=_of_scored(untidy.joined(1))),
    "joined": _h36m(rebuild=_of_scored(untidy.joined(0))),
    "five-actions": _h36m(rebuild=_of_scored(untidy.five_actions)),
    "one-dominant": _h36m(rebuild=_of_scored(untidy.one_dominant)),
    "uneven": _h36m(rebuild=_of_scored(untidy.uneven)),
    "two-minutes": _h36m(rebuild=_of_scored(untidy.two_minutes)),
    "unknown": _h36m(rebuild=lambda lab, scored, seed: untidy.unknown_actions(lab, scored[0], seed)),
}


@cache
def opened(folder: Path) -> Lab:
    """With no orientations to keep, so that no run writes beside the data."""
    return replace(load_lab(folder), orientations={})


@dataclass(frozen=True, eq=False)
class Trial:
    """One run of a suite. Only the sources and those who are scored have their data's labels in `lab`."""

    name: str
    lab: Lab
    config: RunConfig
    scored: tuple[str, ...]


def with_truth(recording: Recording) -> Recording:
    """As the datasets' makers score it: all the time without a label is `other`."""
    return recording.with_idle_time(OTHER)


def trials(name: str, seed: int, options: argparse.Namespace) -> Iterator[Trial]:
    suite = SUITES[name]
    people = suite.tuning if options.tuning else suite.test
    given = parse_settings(dict(pair.split("=") for pair in options.set))
    settings = {"protocol": suite.protocol, "seed": seed, **suite.settings, **given}
    label = "-".join([name, *(["tuning"] if options.tuning else []), *([key_of(given)[:6]] if given else [])])
    whole = opened(options.data / suite.folder)
    if not (suite.sources or suite.few_labels):
        for person in people:
            lab = suite.rebuild(whole, [person], seed)
            yield Trial(f"{label}-{person}-{seed}", lab, RunConfig(person, **settings), (person,))
        return
    lab = suite.rebuild(whole, people, seed)
    if suite.few_labels and not options.few_labels:
        raise SystemExit(f"{name} needs --few-labels, the folder that holds {suite.few_labels}.")
    answers = read_label_file(options.few_labels / suite.few_labels, lab) if suite.few_labels else {}
    recordings = []
    for recording in lab.recordings:
        if recording.subject in people:
            recording = with_truth(recording)
        elif recording.subject not in suite.sources:
            recording = recording.without_labels()
        typed = [answer._replace(origin=Origin.TYPED) for answer in answers.get(recording.name, ())]
        recordings.append(recording.with_answers(typed))
    sources = sorted({item.subject for item in recordings if item.standing_labels} - set(people))
    lab = replace(lab, recordings=tuple(recordings))
    yield Trial(f"{label}-{seed}", lab, RunConfig(sources=sources, **settings), people)


def once(folder: Path, make: Callable[[Path], Run]) -> tuple[Run, float]:
    """The run in this folder, made now unless it is there, and the CPU seconds that it took."""
    timing = folder.with_name(f"{folder.name}.seconds")
    if not (store.is_run(folder) and timing.exists()):
        store.discard(folder)
        started = time.process_time()
        make(folder)
        timing.write_text(f"{time.process_time() - started:.1f}")
    return store.read_run(folder), float(timing.read_text())


def run_of(trial: Trial, out: Path, source_free: bool = False) -> tuple[Run, float]:
    folder = out / "runs" / trial.name
    run, seconds = once(folder, partial(train, trial.lab, trial.config, shared=out / "shared"))
    if not source_free:
        return run, seconds
    # Only those whose labels the model has not learned can be adapted to without them.
    taught = {item.subject for item in trial.lab.recordings if item.answers} | set(run.summary.sources)
    lab = replace(trial.lab, recordings=tuple(item for item in trial.lab.recordings if item.subject not in taught))
    adapt = partial(train, lab, trial.config.changed(sources=()), saved_model=folder)
    return once(folder.with_name(f"{trial.name}-source-free"), adapt)


def score_rows(run: Run, people: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each person's final scores, and those of the source-only model as `before_...`."""
    for person in people:
        summary = run.of(person).summary
        before = {f"before_{name}": getattr(summary.baseline, name) for name in SCORES}
        yield {"person": person, **before, **{name: getattr(summary.final, name) for name in SCORES}}


def summary_table(scores: pd.DataFrame, by: str = "suite") -> str:
    """Seeds are averaged within a person, and then people. The worst person is the one whom adaptation helps least."""
    rows = {}
    for name, group in scores.groupby(by, sort=False):
        people = group.groupby("person").mean(numeric_only=True)
        row = {score: f"{people[f'before_{score}'].mean():.3f} → {people[score].mean():.3f}" for score in SCORES}
        worst = [(people[score] - people[f"before_{score}"]).min() for score in ("frame_accuracy", "f1_50")]
        row["worst person's change: frames / F1@50"] = " / ".join(f"{change:+.3f}" for change in worst)
        row["CPU seconds a run"] = f"{group['cpu_seconds'].mean():.0f}"
        rows[name] = row
    return pd.DataFrame.from_dict(rows, orient="index").to_markdown()


def common_options(description: str | None, suites: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--few-labels", type=Path, help="the folder of uw-iom-first.csv and its like")
    parser.add_argument("--suites", type=lambda text: text.split(","), default=suites)
    parser.add_argument("--seeds", type=lambda text: [int(seed) for seed in text.split(",")], default=[0, 1, 2])
    parser.add_argument("--tuning", action="store_true", help="score the tuning people, and keep them from the sources")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    return parser


def main() -> None:
    parser = common_options(__doc__, ",".join(SUITES))
    parser.add_argument("--source-free", action="store_true", help="also adapt each source-only model without its data")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for name in options.suites:
        for source_free in (False, True) if options.source_free else (False,):
            suite = f"{name}, source-free" if source_free else name
            for seed in options.seeds:
                for trial in trials(name, seed, options):
                    run, seconds = run_of(trial, options.out, source_free)
                    facts = {"suite": suite, "seed": seed, "window": str(run.summary.window), "cpu_seconds": seconds}
                    rows += [facts | row for row in score_rows(run, sorted({*trial.scored} & {*run.people}))]
            scores = pd.DataFrame(rows)
            scores.to_csv(options.out / "scores.csv", index=False)
            print(summary_table(scores[scores["suite"] == suite]).splitlines()[-1], flush=True)
    print(f"\n{summary_table(scores)}")


if __name__ == "__main__":
    main()
