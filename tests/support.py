"""Writers of test files, and other helpers."""

from dataclasses import replace

import numpy as np
import torch

from poseda import load_model
from poseda.config import RunConfig
from poseda.core.presets import H36M
from poseda.core.recording import digest_of
from poseda.core.roles import LIMB_ROLES
from poseda.io.demo import demo_lab
from poseda.runs.run import Run

NAMES = list(LIMB_ROLES)


def motion(action="walking", subject="S1", take=0, frames=100):
    """Synthetic limbs: (frames, 12, 3) metres, Z up, 25 Hz."""
    recording = [r for r in demo_lab().of(subject) if r.actions == (action,)][take]
    return recording.positions[:frames, H36M.joints_of(*LIMB_ROLES)].astype(float)


def wide_csv(positions, names=NAMES, rate=25):
    lines = [",".join(["time", *(f"{name}_{axis}" for name in names for axis in "xyz")])]
    lines += [",".join([f"{i / rate:.4f}", *(f"{v:.5f}" for v in pose.ravel())]) for i, pose in enumerate(positions)]
    return "\n".join(lines) + "\n"


def long_csv(positions):
    rows = [
        f"{i},{name},{x:.5f},{y:.5f},{z:.5f}"
        for i, p in enumerate(positions)
        for name, (x, y, z) in zip(NAMES, p, strict=True)
    ]
    return "\n".join(["frame,joint,x,y,z", *rows]) + "\n"


def trc(positions):
    lines = [
        "PathFileType\t4\t(X/Y/Z)\twalk.trc",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits",
        f"25\t25\t{len(positions)}\t{len(NAMES)}\tmm",
        "Frame#\tTime\t" + "\t\t\t".join(NAMES),
        "\t\t" + "\t".join(f"{axis}{i + 1}" for i in range(len(NAMES)) for axis in "XYZ"),
        "",
    ]
    for i, pose in enumerate(positions):
        lines.append(
            "\t".join([str(i + 1), f"{i / 25}", *("" if np.isnan(v) else f"{1000 * v:.2f}" for v in pose.ravel())])
        )
    return "\n".join(lines) + "\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def write_lab(folder, subjects=("S1", "S5", "S9"), actions=("walking", "waving"), frames=200):
    for subject in subjects:
        for action in actions:
            for take in (0, 1):
                write(folder / subject / f"{action}_{take + 1}.csv", wide_csv(motion(action, subject, take, frames)))
    return folder


def tiny(**settings):
    return RunConfig(**{"target": "S9", "steps": 6, "batch_size": 8, "device": "cpu", **settings})


def same_weights(first, second):
    """Of two runs or models."""
    one, other = (
        (load_model(own.folder).recogniser if isinstance(own, Run) else own).state_dict() for own in (first, second)
    )
    return one.keys() == other.keys() and all(torch.equal(one[name], other[name]) for name in one)


def with_target(dataset, change, target="S9"):
    return replace(dataset, recordings=tuple(change(r) if r.subject == target else r for r in dataset.recordings))


def unlabelled(recording):
    return recording.without_labels()


def relabelled(recording):
    """One of `small`'s recordings, named and labelled as the next action."""
    action = {"walking": "waving", "waving": "squatting", "squatting": "walking"}[recording.actions[0]]
    name = recording.name.replace(recording.actions[0], action)
    return replace(recording.with_segments(((0, len(recording), action),)), name=name)


def with_motion(recording, positions, segments=None, **changes):
    """Other motion under the recording's name and, unless `segments` are given, its first label from end to end."""
    positions = np.asarray(positions, np.float32)
    if segments is None:
        segments = [(0, len(positions), action) for action in recording.actions[:1]]
    of_poses = {name: changes.pop(name) for name in ("rate", "skeleton", "gaps") if name in changes}
    moved = recording.with_poses(positions=positions, **of_poses).with_segments(segments)
    return replace(moved, **{"digest": digest_of(positions), **changes})


def end_to_end(recordings, **changes):
    """One uncut recording of these, in a row."""
    ends = np.cumsum([len(recording) for recording in recordings]).tolist()
    segments = tuple((end - len(own), end, own.actions[0]) for own, end in zip(recordings, ends, strict=True))
    positions = np.concatenate([recording.positions for recording in recordings])
    return with_motion(recordings[0], positions, **{"name": "uncut", "segments": segments, **changes})


def named(recordings, name):
    return next(recording for recording in recordings if recording.name == name)


def only(dataset, *recordings):
    return replace(dataset, recordings=recordings)
