"""Synthetic actors on the Human3.6M skeleton, for trying poseda without data."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from poseda.core.lab import Lab
from poseda.core.poses import Poses
from poseda.core.presets import H36M, H36M_OFFSETS
from poseda.core.recording import FrameSpan, Recording, digest_of
from poseda.core.timeline import OTHER

RATE = 25.0
SECONDS = 16
SUBJECTS = ("S1", "S5", "S6", "S7", "S8", "S9")
UNCUT_SUBJECTS = ("U1", "U2")
# An uncut recording shows every action, and goes on until a bout ends after this long.
_UNCUT_SECONDS = 76
_BOUT_SECONDS = (3, 10)
_IDLE_SECONDS = (2, 6)
_IDLE_CHANCE = 0.5
_BLEND_FRAMES = 10  # on each side of a change of action
_TURN = 0.5  # radians for each metre travelled

# Joint angles in radians, and "travel" in metres a second, as functions of the cycle's phase.
Angles = dict[str, np.ndarray | float]
# Each recording's name, positions and labels.
_Performances = Iterator[tuple[str, np.ndarray, Sequence[FrameSpan]]]


def _both(**angles: np.ndarray | float) -> Angles:
    return {f"{side}_{name}": value for name, value in angles.items() for side in ("left", "right")}


def _gait(phase: np.ndarray, stride: float, knee: float, elbow: float, travel: float) -> Angles:
    angles: Angles = {"travel": travel, "lean": 0.1 * travel, **_both(elbow=elbow)}
    for side, side_phase in (("left", phase), ("right", phase + np.pi)):
        angles[f"{side}_hip"] = 0.1 + stride * np.sin(side_phase)
        angles[f"{side}_knee"] = 0.15 + knee * np.maximum(0, np.cos(side_phase + 0.5)) ** 2
        angles[f"{side}_reach"] = -stride * np.sin(side_phase)
    return angles


def _pulse(phase: np.ndarray) -> np.ndarray:
    return (1 - np.cos(phase)) / 2


# Cycles a second, and the motion.
_ACTIONS: dict[str, tuple[float, Callable[[np.ndarray], Angles]]] = {
    "walking": (0.95, lambda phase: _gait(phase, 0.38, 0.9, 0.4, 1.0)),
    "jogging": (1.2, lambda phase: _gait(phase, 0.48, 1.3, 1.1, 1.5)),
    "waving": (1.0, lambda phase: {"right_raise": 2.2 + 0.35 * np.sin(phase), "right_elbow": 0.6}),
    "phoning": (0.3, lambda phase: {"right_reach": 0.7, "right_raise": 0.4, "right_elbow": 2.3 + 0.1 * np.sin(phase)}),
    "drinking": (
        0.3,
        lambda phase: {"right_reach": 0.3 + 0.6 * _pulse(phase), "right_elbow": 1.6 + 0.7 * _pulse(phase)},
    ),
    "squatting": (
        0.4,
        lambda phase: {
            "lean": 0.5 * _pulse(phase),
            **_both(hip=1.3 * _pulse(phase), knee=1.9 * _pulse(phase), reach=_pulse(phase)),
        },
    ),
    "lifting": (
        0.35,
        lambda phase: {
            "lean": 0.9 * _pulse(phase),
            **_both(hip=0.7 * _pulse(phase), knee=_pulse(phase), reach=_pulse(phase)),
        },
    ),
    "jumping jacks": (0.9, lambda phase: _both(**{"raise": 0.2 + 2.5 * _pulse(phase), "spread": 0.3 * _pulse(phase)})),
}
_LIMB_ANGLES = list(_both(hip=0, knee=0, reach=0, elbow=0, **{"raise": 0}))
_LEG_ANGLES = list(_both(hip=0, knee=0))
_HABITLESS = ["travel", *_both(spread=0)]


class _Habit(NamedTuple):
    """A person keeps their way of doing an action from one take to the next."""

    vigour: dict[str, float]
    stance: dict[str, float]


# Stored runs point at these recordings by digest, so each actor's random numbers must be drawn in this order.
@cache
def demo_lab() -> Lab:
    recordings = []
    for number, subject in enumerate(SUBJECTS + UNCUT_SUBJECTS):
        random = np.random.default_rng(number)
        offsets = H36M_OFFSETS * random.uniform(0.88, 1.1)
        offsets[16:] *= random.uniform(0.92, 1.08)
        offsets[[16, 24]] = offsets[13]
        posture = {name: random.normal(0, 0.15) for name in [*_LIMB_ANGLES, "lean"]}
        perform = _takes if subject in SUBJECTS else _shifts
        for name, positions, labels in perform(offsets, posture, random):
            poses = Poses(positions, RATE, H36M)
            recording = Recording(f"{subject}/{name}", subject, poses, digest_of(positions), synthetic=True)
            recordings.append(recording.with_segments(labels))
    note = "Synthetic: these actors are generated, and their scores say nothing about real people."
    return Lab("Synthetic demo", "demo", tuple(recordings), notes=(note,), synthetic=True)


def _takes(offsets: np.ndarray, posture: dict[str, float], random: np.random.Generator) -> _Performances:
    """Two recordings of each action."""
    time = np.arange(int(RATE * SECONDS)) / RATE
    for action in _ACTIONS:
        habit = _habit(posture, random)
        for take in (1, 2):
            angles = _act(action, habit, time, random)
            heading = random.uniform(0, 7) + random.choice([-_TURN, _TURN]) * angles["travel"] * time
            positions = _positions(angles, heading + _drift(0.15, time, random), offsets)
            yield f"{action}_{take}", positions, [(0, len(time), action)]


def _shifts(offsets: np.ndarray, posture: dict[str, float], random: np.random.Generator) -> _Performances:
    """Two uncut recordings, in which one action blends into the next or into standing idle."""
    habits = {action: _habit(posture, random) for action in _ACTIONS}
    for shift in (1, 2):
        bouts = _script(random)
        _, _, first_action = bouts[0]
        _, length, _ = bouts[-1]
        frames = np.arange(length)
        time = frames / RATE
        angles = _act(first_action, habits[first_action], time, random)
        for start, _, action in bouts[1:]:
            bout = _idle(posture, time, random) if action == OTHER else _act(action, habits[action], time, random)
            weight = _pulse(np.pi * np.clip((frames - start + _BLEND_FRAMES) / (2 * _BLEND_FRAMES), 0, 1))
            angles = {name: (1 - weight) * angles[name] + weight * bout[name] for name in bout}
        heading = random.uniform(0, 7) + random.choice([-_TURN, _TURN]) * np.cumsum(angles["travel"]) / RATE
        yield f"shift_{shift}", _positions(angles, heading + _drift(0.08, time, random), offsets), bouts


def _script(random: np.random.Generator) -> list[FrameSpan]:
    edges = [0]
    done: list[str] = []

    def add(action: str, seconds: tuple[float, float]) -> None:
        edges.append(edges[-1] + round(RATE * random.uniform(*seconds)))
        done.append(action)

    actions = list(_ACTIONS)
    waiting = random.permutation(actions).tolist()
    add(waiting.pop(), _BOUT_SECONDS)
    while waiting or edges[-1] < _UNCUT_SECONDS * RATE:
        action = waiting.pop() if waiting else random.choice([name for name in actions if name != done[-1]])
        if random.random() < _IDLE_CHANCE:
            add(OTHER, _IDLE_SECONDS)
        add(str(action), _BOUT_SECONDS)
    return list(zip(edges[:-1], edges[1:], done, strict=True))


def _habit(posture: dict[str, float], random: np.random.Generator) -> _Habit:
    vigour = {name: random.uniform(0.45, 1.3) for name in [*posture, "tempo"]}
    return _Habit(vigour, {name: angle + random.normal(0, 0.25) for name, angle in posture.items()})


def _drift(size: float, time: np.ndarray, random: np.random.Generator) -> np.ndarray:
    waves = np.sin(time[:, None] * random.uniform(0.3, 2.0, 4) + random.uniform(0, 7, 4))
    return size * waves.sum(axis=1) / 1.4


def _act(action: str, habit: _Habit, time: np.ndarray, random: np.random.Generator) -> Angles:
    vigour, stance = habit
    frequency, motion = _ACTIONS[action]
    phase = 2 * np.pi * frequency * vigour["tempo"] ** 0.5 * time + _drift(0.3, time, random) + random.uniform(0, 7)
    # Effort comes and goes, so some moments are hard to tell apart.
    effort = np.clip(0.7 + _drift(0.4, time, random), 0.1, 1.1)
    given = {name: value if name == "travel" else value * effort for name, value in motion(phase).items()}
    angles = {name: given.get(name, 0) * vigour[name] + stance[name] + _drift(0.15, time, random) for name in stance}
    # Legs that share a posture keep both feet near the floor.
    for name in _LEG_ANGLES:
        angles[name] = given.get(name, 0) * vigour["left_hip"] + _drift(0.02, time, random)
    return {**angles, **{name: given.get(name, 0.0) for name in _HABITLESS}}


def _idle(posture: dict[str, float], time: np.ndarray, random: np.random.Generator) -> Angles:
    """Standing, with a slight sway and now and then a fidget of one forearm."""
    angles: Angles = {name: 0.5 * angle + _drift(0.02, time, random) for name, angle in posture.items()}
    angles |= {name: _drift(0.01, time, random) for name in _LEG_ANGLES}
    for name in _both(elbow=0):
        fidgets = np.maximum(0, _drift(1, time, random) - 1)
        angles[name] = angles[name] + 0.5 * np.tanh(fidgets) ** 2
    return angles | dict.fromkeys(_HABITLESS, 0.0)


def _positions(angles: Angles, heading: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    zeros = np.zeros(len(heading))
    rotations = np.tile(np.eye(3), (len(heading), len(H36M), 1, 1))

    def turn(joint: str, axis: int, angle: np.ndarray | float) -> None:
        rotations[:, H36M.names.index(joint)] @= _rotation_matrices((angle + zeros)[:, None] * np.eye(3)[axis])

    turn("Hips", 1, heading)
    turn("Spine", 0, angles["lean"])
    for side, outward in (("left", 1), ("right", -1)):
        bone = side.capitalize()
        turn(bone + "UpLeg", 2, outward * angles[f"{side}_spread"])
        turn(bone + "UpLeg", 0, -angles[f"{side}_hip"])
        turn(bone + "Leg", 0, np.abs(angles[f"{side}_knee"]))
        turn(bone + "Foot", 0, angles[f"{side}_hip"] - angles[f"{side}_knee"] + 0.2)
        turn(bone + "Shoulder", 2, -outward * np.pi / 2)
        turn(bone + "Arm", 2, -outward * (np.pi / 2 - 0.15 - np.abs(angles[f"{side}_raise"])))
        turn(bone + "Arm", 0, angles[f"{side}_reach"])
        turn(bone + "ForeArm", 0, np.abs(angles[f"{side}_elbow"] + 0.15))
    positions = _forward_kinematics(H36M.parents, np.tile(offsets, (len(heading), 1, 1)), rotations)
    step = np.stack([np.sin(heading), zeros, np.cos(heading)], axis=1) * (angles["travel"] + zeros)[:, None] / RATE
    positions = _y_up_to_z_up(positions + step.cumsum(axis=0)[:, None])
    positions[..., 2] -= positions[..., 2].min(axis=1, keepdims=True)
    return positions.astype(np.float32)


# Stored runs know the demo's recordings by their digests, so this arithmetic must stay as it is to the bit,
# however the readers' kinematics are tuned.
def _rotation_matrices(vectors: np.ndarray) -> np.ndarray:
    """Rodrigues' formula: rotation vectors (..., 3) to matrices (..., 3, 3)."""
    angle = np.linalg.norm(vectors, axis=-1, keepdims=True)
    cross = np.cross(np.eye(3), (vectors / np.maximum(angle, 1e-12))[..., None, :])
    angle = angle[..., None]
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def _forward_kinematics(parents: Sequence[int], offsets: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    positions, world = np.array(offsets), np.array(rotations)
    for joint, parent in enumerate(parents):
        if parent >= 0:
            positions[:, joint] = positions[:, parent] + (world[:, parent] @ offsets[:, joint, :, None])[..., 0]
            world[:, joint] = world[:, parent] @ rotations[:, joint]
    return positions


def _y_up_to_z_up(positions: np.ndarray) -> np.ndarray:
    return positions @ _rotation_matrices(np.array([np.pi / 2, 0.0, 0.0])).T
