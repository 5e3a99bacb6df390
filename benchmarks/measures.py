"""How right angles, repetitions and budgets' intervals are, and how long measuring takes.

python -m benchmarks.measures DATA [angles projected repetitions intervals speed]

DATA is the unpacked test data. docs/measures.md explains each figure.
"""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import resample_poly
from scipy.stats import binomtest

import poseda
from poseda.analysis.angles import PROJECTED, joint_angles
from poseda.analysis.budgets import checked_budget
from poseda.analysis.measures import labelled_timeline, measure_timelines
from poseda.analysis.repetitions import RepetitionCounter
from poseda.core.poses import Space
from poseda.core.recording import Recording
from poseda.core.roles import SIDES
from poseda.core.timeline import Interval, Origin, Timeline
from poseda.report.measure_tables import measure_rows

# The counter's settings were chosen on these people of UI-PRMD.
TUNED_ON = ("S01", "S02", "S03")
MOVING_DEGREES = 30
DRAWS = 40
RARE_SHARE = 0.03
Timelines = list[tuple[Recording, Timeline]]


def reference_angles(data: Path) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """For each leg of each recording: the reference's name, the joint, poseda's flexion and the reference's."""
    for recording in poseda.load(data / "uncut/ui-prmd").recordings:
        if (file := data / "ui-prmd-angles" / recording.name).exists():
            ours = joint_angles(recording.poses)
            theirs = np.load(file)
            for side in SIDES:
                for joint in ("knee", "hip"):
                    column = f"{side[0].upper()}{joint.capitalize()}Angles"
                    yield "Vicon", joint, ours[f"{side}_{joint}_flexion"], theirs[column][:, 0]
    for trial in ("walk", "run"):
        recording = poseda.load(data / f"opensim-angles/{trial}.trc").only_recording()
        ours = joint_angles(recording.poses)
        solved = pd.read_csv(data / f"opensim-angles/{trial}.mot", sep="\t", skiprows=10)
        frames = (solved["time"] * recording.rate).round().astype(int)
        for side in SIDES:
            # OpenSim's knee angle is negative in flexion.
            yield "OpenSim", "knee", ours[f"{side}_knee_flexion"][frames], -solved[f"knee_angle_{side[0]}"].to_numpy()
            yield "OpenSim", "hip", ours[f"{side}_hip_flexion"][frames], solved[f"hip_flexion_{side[0]}"].to_numpy()


def angles(data: Path) -> None:
    rows = []
    for reference, joint, ours, theirs in reference_angles(data):
        both = np.isfinite(ours) & np.isfinite(theirs)
        errors = (ours - theirs)[both]
        rows.append(
            {
                "reference": reference,
                "joint": joint,
                "moves": np.ptp(theirs[both]) > MOVING_DEGREES,
                "r": np.corrcoef(ours[both], theirs[both])[0, 1],
                "absolute error": np.abs(errors).mean(),
                "offset": errors.mean(),
            }
        )
    table = pd.DataFrame(rows)
    for title, part in (("every leg", table), (f"joints that move over {MOVING_DEGREES}°", table[table["moves"]])):
        groups = part.drop(columns="moves").groupby(["reference", "joint"])
        print(f"Medians over {title}:\n{groups.median().round(3).assign(count=groups.size())}")
    print(f"Median r of all: {table['r'].median():.3f}")


def projected(data: Path) -> None:
    """Angles in the picture of a level camera against those in space, on one Human3.6M person who turns every way."""
    errors: dict[str, list[np.ndarray]] = {}
    for recording in poseda.load(data / "h36m-positions/S1").recordings:
        points = recording.positions - np.float32([0, -5, 1.2])
        picture = 1000 * points / points[..., 1:2] * np.float32([1, 0, 1])
        flat = joint_angles(replace(recording.poses, positions=picture, space=Space.PIXELS))
        for name, degrees in joint_angles(recording.poses).items():
            angle = name.removeprefix("left_").removeprefix("right_")
            errors.setdefault(angle, []).append(np.abs(flat[name + PROJECTED] - degrees))
    for angle, parts in errors.items():
        error = np.concatenate(parts)
        median, worst = np.nanpercentile(error, [50, 90])
        print(f"{angle}: given in {np.isfinite(error).mean():.0%}; median error {median:.0f}°, 90% within {worst:.0f}°")


def repetitions(data: Path) -> None:
    random = np.random.default_rng(0)
    rows = []
    for recording in poseda.load(data / "uncut/ui-prmd").recordings:
        marked = recording.labels.bouts
        counter = RepetitionCounter(recording)
        for count in (1, *range(3, len(marked) + 1)):
            first = random.integers(len(marked) - count + 1)
            error = len(counter.repetitions(marked[first]._replace(end=marked[first + count - 1].end))) - count
            people = "tuned on" if recording.subject in TUNED_ON else "held out"
            rows.append((people, "one" if count == 1 else "3 to 10", error == 0, abs(error) <= 1))
    groups = pd.DataFrame(rows, columns=["people", "repetitions", "exact", "within one"]).groupby(
        ["repetitions", "people"]
    )
    print(groups.mean().round(3).assign(sets=groups.size()))
    single = [
        len(counter.repetitions(bout)) == 1
        for recording in poseda.load(data / "uncut/uw-iom").recordings
        for counter in [RepetitionCounter(recording)]
        for bout in recording.labels.bouts
        if "walk" not in bout.action
    ]
    print(f"UW-IOM's {len(single):,} bouts other than walking count as one: {np.mean(single):.3f}")


def with_checks(timelines: Timelines, count: int, random: np.random.Generator) -> Timelines:
    """With checks at random tracked moments, answered from the data's labels."""
    tracked = [np.flatnonzero(recording.tracked) for recording, _ in timelines]
    lengths = np.array([len(frames) for frames in tracked])
    shares = random.multivariate_hypergeometric(lengths, count)
    checked = []
    for (recording, timeline), frames, share in zip(timelines, tracked, shares, strict=True):
        checks = []
        for frame in np.sort(random.choice(frames, share, replace=False)):
            truth = recording.labels.bout_at((frame + 0.5) / recording.rate)
            assert truth is not None
            checks.append(Interval(frame / recording.rate, (frame + 1) / recording.rate, truth.action, Origin.CHECK))
        checked.append((replace(recording, checks=tuple(checks)), timeline))
    return checked


def true_shares(timelines: Timelines, actions: list[str]) -> dict[str, float]:
    frames = [recording.frame_classes(recording.labels.bouts, actions)[recording.tracked] for recording, _ in timelines]
    counts = np.bincount(np.concatenate(frames), minlength=len(actions))
    return dict(zip(actions, counts / counts.sum(), strict=True))


def simulated_budgets(people: list[Timelines], actions: list[str], count: int) -> Iterator[dict[str, object]]:
    random = np.random.default_rng(0)
    wilson = [binomtest(hits, count).proportion_ci(method="wilson") for hits in range(count + 1)]
    everyone = [pair for person in people for pair in person]
    for scope, groups in (("person", people), ("lab", [everyone] * 5)):
        for timelines in groups:
            truth = true_shares(timelines, actions)
            for _ in range(DRAWS):
                checked = with_checks(timelines, count, random)
                named = [check.action for recording, _ in checked for check in recording.checks]
                budget = checked_budget(checked, predicted=True, expected=actions)
                for line in (line for line in budget.lines if truth[line.action]):
                    share = truth[line.action]
                    alone = wilson[named.count(line.action)]
                    covered = line.low <= share <= line.high
                    yield {
                        "checks": count,
                        "of": scope,
                        "covered": covered,
                        "rare covered": covered if share < RARE_SHARE else np.nan,
                        "width": 100 * (line.high - line.low),
                        "checks alone": 100 * (alone.high - alone.low),
                        "error": 100 * abs(line.corrected - share),
                        "model's error": 100 * abs(line.share - share),
                        "checks' error": 100 * abs(named.count(line.action) / count - share),
                    }


def intervals(data: Path) -> None:
    """A quick, unadapted model from one person is checked on all the others."""
    for name, source in (("uw-iom", "S02"), ("utkinect", "S01")):
        lab = poseda.load(data / "uncut" / name)
        model = poseda.fit(labelled=lab.of(source), steps=250, method="none")
        people: list[Timelines] = [
            [(recording.with_idle_time("other"), model.predict(recording)) for recording in lab.of(person)]
            for person in lab.subjects
            if person != source
        ]
        actions = sorted({*lab.actions, *model.classes, "other"})
        table = pd.DataFrame([row for count in (30, 100) for row in simulated_budgets(people, actions, count)])
        print(f"{name}:\n{table.groupby(['checks', 'of']).mean().astype(float).round(3).to_string()}")


def speed(data: Path) -> None:
    """One UI-PRMD person's exercises, at 100 Hz and over and over for eight hours: in sets, and as single bouts."""
    recordings = poseda.load(data / "uncut/ui-prmd").of("S01")
    joints = len(recordings[0].skeleton)
    pieces = [resample_poly(recording.positions, 2, 1, padtype="line") for recording in recordings]
    frames = 8 * 3600 * 100
    positions = np.resize(np.concatenate(pieces).astype(np.float32), (frames, joints, 3))
    poses = replace(recordings[0].poses, positions=positions, rate=100.0, gaps=(), states=None)
    for seconds in (20, 2):
        starts = range(0, 8 * 3600, seconds)
        bouts = tuple(Interval(start, start + seconds, f"action {place % 17}") for place, start in enumerate(starts))
        shift = replace(recordings[0], poses=poses, labels=Timeline(bouts))
        started = time.process_time()
        rows = list(measure_rows(measure_timelines([(shift, labelled_timeline(shift))]), by="person"))
        taken = time.process_time() - started
        print(f"8 h of {joints} markers in {len(bouts):,} bouts: {len(rows) - 1:,} measures in {taken:.1f} CPU seconds")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (angles, projected, repetitions, intervals, speed)}
    for wanted in sys.argv[2:] or parts:
        parts[wanted](Path(sys.argv[1]))
