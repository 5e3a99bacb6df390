"""The folders that Pose2Sim, OpenCap and FreeMoCap write: several versions of a trial, among files of other kinds."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from poseda.core.spelling import clean
from poseda.core.text import counted
from poseda.io.names.guess import parts_of
from poseda.io.names.subjects import Parts
from poseda.io.names.words import is_person, people_in
from poseda.io.table import first_lines

_POSE2SIM_MOTION = "pose-3d"
_POSE2SIM_OTHERS = re.compile(r"pose(-2d|-sync|-associated(-2d)?)?|videos|kinematics|opensim|(.*_)?calib.*", re.I)
_POSE2SIM_TRIAL = re.compile(r"S\d+_(P\d+)_T\d+_?(.*)", re.I)
_OPENCAP_MOTION = "MarkerData"
_OPENCAP_METADATA = "sessionMetadata.yaml"
_OPENCAP_OTHERS = ("OpenSimData", "Videos", "CalibrationImages", "VisualizerJsons", "ForceData", "EMGData")
_OPENCAP_VERSION = re.compile(r"(_LSTM|_videoAndMocap|_video|_offsetRemoved)+$")
_FREEMOCAP_MOTION = "output_data"
# In order of preference: the table names its joints.
_FREEMOCAP_FILES = ("mediapipe_body_3d_xyz.csv", "mediapipe_body_3d_xyz.npy", "mediapipe_skeleton_3d.npy")
# Poses held for scaling a model.
_CALIBRATION_POSE = re.compile(r"(neutral|static)(trial)?(participant)?[ _-]?\d*", re.I)


@dataclass
class Trials:
    """The files to read, with the path that each would have in a plain folder."""

    paths: dict[Path, Parts] = field(default_factory=dict)
    subjects: dict[Path, str] = field(default_factory=dict)  # where the pipeline says
    notes: list[str] = field(default_factory=list)


class _Version(NamedTuple):
    pipeline: str
    trial: tuple[object, ...]  # equal for versions of one trial
    rank: tuple[int, ...]  # the lowest is read
    parts: Parts
    subject: str


def find_trials(root: Path, files: Sequence[Path], asked_for: Sequence[Path]) -> Trials:
    """`asked_for` are read whatever they are, in place of any other version."""
    listed = set(asked_for)
    files = list(dict.fromkeys([*asked_for, *files]))
    has_pose2sim = any(file.parent.name == _POSE2SIM_MOTION for file in files)
    opencap = {folder: _opencap_session(folder) for folder in {file.parent for file in files}}
    freemocap = {file.parents[1] for file in files if _is_freemocap(file)}
    trials = Trials()
    versions: dict[tuple[object, ...], list[tuple[Path, _Version]]] = defaultdict(list)
    for file in files:
        parts, version = parts_of(root, file), None
        if file.parent.name == _POSE2SIM_MOTION:
            version = _pose2sim(file, parts)
        elif session := opencap[file.parent]:
            if file.is_relative_to(session / _OPENCAP_MOTION):
                version = _opencap(file, session, parts)
        elif _is_freemocap(file):
            rank = (_FREEMOCAP_FILES.index(file.name),)
            version = _Version("FreeMoCap", (file.parent,), rank, (*parts[:-3], clean(file.parents[1].name)), "")
        elif freemocap.isdisjoint(file.parents) and not (has_pose2sim and _is_pose2sim_other(parts)):
            trials.paths[file] = parts
        if file in listed:
            trials.paths[file] = version.parts if version else parts
        if version:
            versions[version.trial].append((file, version))
    spare: dict[str, int] = defaultdict(int)
    for rivals in versions.values():
        file, version = min(rivals, key=lambda rival: (rival[0] not in listed, rival[1].rank))
        spare[version.pipeline] += sum(other != file and other not in listed for other, _ in rivals)
        trials.paths[file] = version.parts
        if version.subject:
            trials.subjects[file] = version.subject
    trials.paths = {file: trials.paths[file] for file in files if file in trials.paths}
    trials.notes = [
        f"One version of each {pipeline} trial is read, which leaves out {counted(count, 'file')}."
        for pipeline, count in spare.items()
        if count
    ]
    return trials


def _is_pose2sim_other(parts: Parts) -> bool:
    return any(map(_POSE2SIM_OTHERS.fullmatch, parts[:-1]))


def _pose2sim(file: Path, parts: Parts) -> _Version:
    """TRIAL/pose-3d/TRIAL[_P1]_0-100[_filt_butterworth[_LSTM]].trc"""
    folder = clean(file.parents[1].name)
    ending = clean(file.stem).removeprefix(folder)
    subject, trial = "", folder
    if numbered := _POSE2SIM_TRIAL.fullmatch(folder):
        subject, trial = numbered[1], numbered[2]
    # Each of several people in view is numbered, within this trial only.
    tracked = re.search(r"_(P\d+)_\d+-\d+", ending) if ending != clean(file.stem) else None
    if tracked:
        subject, trial = f"{subject or folder} person {tracked[1][1:]}", re.sub(r"(?i)participants[\d-]*", "", trial)
    elif not subject and is_person(folder):
        subject, trial = folder, ""
    frames = re.findall(r"_(\d+-\d+)(?=_|$)", ending)
    rank = (int(file.suffix.lower() != ".trc"), int("LSTM" in ending), int("filt" not in ending))
    # A file that the user renamed is no version of another.
    key = (file.parent, subject, frames[-1] if frames else file.stem)
    return _Version("Pose2Sim", key, rank, (*parts[:-3], _unless_calibration(trial)), subject)


def _opencap_session(folder: Path) -> Path | None:
    """The session whose motion, or other output, a folder holds."""
    for inner in (folder, *folder.parents):
        session = inner.parent
        if inner.name == _OPENCAP_MOTION or inner.name in _OPENCAP_OTHERS:
            is_session = session.name.startswith("OpenCapData_") or (session / "OpenSimData").is_dir()
            if is_session or (session / _OPENCAP_METADATA).is_file():
                return session
    return None


def _opencap(file: Path, session: Path, parts: Parts) -> _Version:
    """SESSION/MarkerData/[detector/cameras/PostAugmentation/]TRIAL.trc"""
    inside = file.relative_to(session).parts
    above = parts[: -len(inside)]
    trial = _OPENCAP_VERSION.sub("", clean(file.stem))
    filed_under = next((people[0][0] for folder in above if (people := people_in(folder))), "")
    subject = filed_under or _opencap_subject(session)
    if not subject and len(above) < 2:
        subject = clean(session.name)
    rank = (int(file.suffix.lower() != ".trc"), int("PreAugmentation" in inside), len(inside))
    return _Version("OpenCap", (session, trial), rank, (*above[:-1], _unless_calibration(trial)), subject)


def _opencap_subject(session: Path) -> str:
    for line in first_lines(session / _OPENCAP_METADATA):
        key, _, value = line.partition(":")
        if key == "subjectID" and (subject := clean(value).strip("'\"")) not in ("null", "defaultSubject"):
            return subject
    return ""


def _unless_calibration(trial: str) -> str:
    return "" if _CALIBRATION_POSE.fullmatch(trial) else trial


def _is_freemocap(file: Path) -> bool:
    return file.parent.name == _FREEMOCAP_MOTION and file.name in _FREEMOCAP_FILES
