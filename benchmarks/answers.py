"""What a few answers are worth. They are simulated from the true labels of the first half of a person's recordings,
and the second half is scored.

    python -m benchmarks.answers DATA --out FOLDER [--suites A,B] [--seeds 0,1,2] [--tuning]
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from poseda.learn.coverage import with_other
from tabulate import tabulate

import poseda
from benchmarks.accuracy import SUITES, common_options, opened, run_of
from poseda.analysis import review
from poseda.core.frames import mask_of
from poseda.core.recording import Recording
from poseda.core.timeline import OTHER, Interval, Origin, Prediction
from poseda.learn.recogniser import Recogniser

# Which bouts are asked about, whether the answer also moves a bout's edges, and whether the sources are at hand.
ARMS = {
    "suggested": (True, True, True),
    "random": (False, True, True),
    "suggested, source-free": (True, True, False),
    "suggested, key only": (True, False, True),
}


def halves(recordings: Sequence[Recording]) -> list[int]:
    return [len(recording) // 2 for recording in recordings]


def _suggested(model: Recogniser, truth: Sequence[Recording], count: int) -> list[tuple[int, Interval]]:
    """The recording and the predicted bout of each question."""
    shown: list[tuple[Recording, Prediction]] = []
    for recording, half in zip(truth, halves(truth), strict=True):
        timeline = model.predict(recording.without_labels())
        early = tuple(bout for bout in timeline.bouts if bout.end * recording.rate <= half)
        shown.append((replace(recording.without_labels(), name=str(len(shown))), replace(timeline, bouts=early)))
    asked = []
    for file, start, end, action in review.suggest(shown, count):
        rate = truth[int(file)].rate
        asked.append((int(file), (round(start * rate), round(end * rate), action)))
    return asked


def _random(truth: Sequence[Recording], count: int, seed: int) -> list[tuple[int, Interval]]:
    early = [
        (index, bout)
        for index, (recording, half) in enumerate(zip(truth, halves(truth), strict=True))
        for bout in recording.segments
        if bout.end <= half
    ]
    return [early[place] for place in np.random.default_rng(seed).permutation(len(early))[:count]]


def _answer(recording: Recording, question: Interval, moves_edges: bool) -> Interval:
    """The true bout under the middle of the question; or else Enter or a key, for the commonest action within it."""
    start, end, predicted = question
    if moves_edges:
        middle = (start + end) // 2
        true = next((own for own in recording.segments if own.start <= middle < own.end), (start, end, OTHER))
        return Interval(true.start, min(true.end, len(recording) // 2), true.action)
    actions = Counter(recording.action_at(frame) or OTHER for frame in range(start, end))
    action = actions.most_common(1)[0][0]
    return Interval(start, end, action, Origin.ACCEPTED if action == predicted else Origin.TYPED)


def _second_half(model: Recogniser, truth: Sequence[Recording]) -> list[float]:
    scored = []
    for recording, half in zip(truth, halves(truth), strict=True):
        late = [own._replace(start=max(own.start, half)) for own in recording.segments if own.end > half]
        assert not (mask_of(late, len(recording)) & mask_of(recording.answers, len(recording))).any()
        scored.append(recording.with_segments(tuple(late)))
    scores = poseda.evaluate(model, scored, unlabelled_time="unknown")
    return [scores.frame_accuracy, scores.f1_50]


def measure(name: str, target: str, seed: int, options: argparse.Namespace) -> dict[str, list[float]]:
    """Frame accuracy, F1@50 and CPU seconds, by arm."""
    suite, run = SUITES[name], run_of(name, target, seed, options)
    lab, adapted = suite.rebuild(opened(options.data / suite.folder), target, seed), poseda.load_model(run.folder)
    truth, _ = with_other(lab.of(target), "auto", "target", OTHER in adapted.classes)
    found = {"none": [*_second_half(adapted, truth), 0.0]}
    for arm in options.arms.split(";"):
        suggests, moves_edges, with_source = ARMS[arm]
        asked = _suggested(adapted, truth, options.count) if suggests else _random(truth, options.count, seed)
        answered = [
            replace(
                recording, answers=tuple(_answer(recording, bout, moves_edges) for at, bout in asked if at == index)
            )
            for index, recording in enumerate(truth)
        ]
        sources, started = lab.of(*run.summary.sources) if with_source else (), time.process_time()
        corrected = poseda.fit(sources, answered, adapted, method="none", seed=seed)
        seconds = time.process_time() - started
        found[arm] = [*_second_half(corrected, answered), seconds]
    return found


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("--suites", default="uw-iom-three,utkinect,joined")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--arms", default=";".join(ARMS))
    parser.add_argument("--name", default="answers", help="the folder, within the output, of these results")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for name in options.suites.split(","):
        results = []
        for target in SUITES[name].tuning if options.tuning else SUITES[name].targets:
            for seed in options.seeds:
                file = options.out / options.name / f"{name}-{target}-{seed}-{options.count}.json"
                if not file.exists():
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_text(json.dumps(measure(name, target, seed, options)))
                results.append(json.loads(file.read_text()))
        rows += [[name, arm, *np.mean([own[arm] for own in results], axis=0)] for arm in results[0]]
    print(tabulate(rows, ["", "answers", "frame accuracy", "F1@50", "CPU seconds"], "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
