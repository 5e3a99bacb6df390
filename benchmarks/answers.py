"""What answers are worth. They are simulated from the datasets' labels, with every edge mended.

    python -m benchmarks.answers DATA --out FOLDER --few-labels FOLDER [--suites A,B] [--seeds 0,1,2] [--tuning]

Two questions are put:

- Which stretches teach most? After a suite's first labels, 40 more bouts are labelled in stretches that poseda asks
  for, or in random ones, never of someone who is scored. Each seed is another draw.
- Is an update as good as starting again? Each scored person answers ten bouts, and is scored on the rest.
"""

import argparse
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from benchmarks.accuracy import SUITES, Trial, common_options, once, opened, run_of, score_rows, trials, with_truth
from poseda.analysis.review import BOUTS_IN_STRETCH
from poseda.core.lab import Lab
from poseda.core.timeline import Interval, Origin, touching, within
from poseda.runs.experiment import retrain, update
from poseda.runs.run import Run
from poseda.runs.timelines import suggest

# A recording's name, and the start and end of a stretch of it.
Question = tuple[str, float, float]
Truth = Mapping[str, Sequence[Interval]]
_PERSONAL_BOUTS = 10
# A bout longer than this is labelled only as far as the stretch reaches.
_LONG_BOUT_SECONDS = 15.0


class Arm(NamedTuple):
    name: str
    run: Run
    cpu_seconds: float
    scored: Sequence[str]


def suggested(run: Run, lab: Lab, people: Sequence[str], count: int) -> list[Question]:
    asked = replace(lab, recordings=tuple(lab.of(*people)))
    return [(stretch.file, stretch.start, stretch.end) for stretch in suggest(run, asked, count)]


def random_stretches(lab: Lab, people: Sequence[str], truth: Truth, random: np.random.Generator) -> list[Question]:
    """Of as many true bouts as poseda's stretches have predicted ones."""
    stretches = []
    for recording in lab.of(*people):
        bouts = truth[recording.name]
        for first, last in zip(bouts, bouts[BOUTS_IN_STRETCH - 1 :], strict=False):
            if not within(recording.standing_labels.bouts, first.start, last.end):
                stretches.append((recording.name, first.start, last.end))
    return [stretches[place] for place in random.permutation(len(stretches))]


def answered(lab: Lab, questions: Iterable[Question], truth: Truth, bouts: int) -> Lab:
    """With the true bouts that lie mostly in the stretches, until so many have been labelled."""
    answers = {recording.name: list(recording.answers.bouts) for recording in lab.recordings}
    for name, start, end in questions:
        for bout in truth[name][touching(truth[name], start, end)]:
            (part,) = within([bout], start, end)
            if bout.seconds > _LONG_BOUT_SECONDS:
                bout = part
            is_new = not any(answer.start < bout.middle < answer.end for answer in answers[name])
            if bouts and is_new and 2 * part.seconds >= min(bout.seconds, end - start):
                answers[name].append(bout._replace(origin=Origin.TYPED))
                bouts -= 1
    return replace(lab, recordings=tuple(item.with_answers(answers[item.name]) for item in lab.recordings))


def asking(trial: Trial, truth: Truth, seed: int, options: argparse.Namespace) -> Iterator[Arm]:
    first, _ = run_of(trial, options.out)
    people = [person for person in trial.lab.subjects if person not in trial.scored and person not in options.unasked]
    folder = options.out / "runs"
    questions = random_stretches(trial.lab, people, truth, np.random.default_rng(seed))
    lab = answered(trial.lab, questions, truth, options.bouts)
    name = f"{trial.name}-random-{options.bouts}"
    yield Arm("random stretches", *once(folder / name, partial(retrain, first.folder, lab=lab)), trial.scored)
    run, lab = first, trial.lab
    for number in range(1, options.rounds + 1):
        lab = answered(lab, suggested(run, lab, people, options.bouts), truth, options.bouts // options.rounds)
        name = f"{trial.name}-suggested-{options.bouts}-{number}-of-{options.rounds}"
        run, seconds = once(folder / name, partial(retrain, run.folder, lab=lab))
    yield Arm("suggested stretches", run, seconds, trial.scored)


def updating(trial: Trial, truth: Truth, seed: int, options: argparse.Namespace) -> Iterator[Arm]:
    """One person answers at a time, so that the update and the fresh run have the same labels."""
    first, _ = run_of(trial, options.out)
    for person in trial.scored:
        lab = answered(trial.lab, suggested(first, trial.lab, [person], _PERSONAL_BOUTS), truth, _PERSONAL_BOUTS)
        for command in (update, retrain):
            folder = options.out / "runs" / f"{trial.name}-{person}-{command.__name__}"
            run, seconds = once(folder, partial(command, first.folder, lab=lab))
            yield Arm(f"ten bouts of their own, {command.__name__}", run, seconds, [person])


PARTS = {"asking": asking, "updating": updating}


def main() -> None:
    parser = common_options(__doc__, "uw-iom-first")
    parser.add_argument("--parts", type=lambda text: text.split(","), default=",".join(PARTS))
    parser.add_argument("--bouts", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=2, help="of asking, each followed by retraining")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for name in options.suites:
        suite = SUITES[name]
        # Tuning never sees a label of the test people.
        options.unasked = suite.test
        for seed in options.seeds:
            for trial in trials(name, seed, options):
                labelled = suite.rebuild(opened(options.data / suite.folder), trial.scored, seed)
                truth = {recording.name: with_truth(recording).labels.bouts for recording in labelled.recordings}
                arms = [Arm("none", *run_of(trial, options.out), trial.scored)]
                for part in options.parts:
                    arms += PARTS[part](trial, truth, seed, options)
                for arm in arms:
                    facts = {"suite": name, "answers": arm.name, "seed": seed, "cpu_seconds": arm.cpu_seconds}
                    rows += [facts | row for row in score_rows(arm.run, arm.scored)]
    scores = pd.DataFrame(rows)
    scores.to_csv(options.out / "answers.csv", index=False)
    draws = scores.groupby(["suite", "answers", "seed"], sort=False)[["frame_accuracy", "f1_50", "cpu_seconds"]].mean()
    table = draws.groupby(["suite", "answers"], sort=False).agg(
        {"frame_accuracy": ["mean", "min", "max"], "f1_50": ["mean", "min", "max"], "cpu_seconds": "mean"}
    )
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
