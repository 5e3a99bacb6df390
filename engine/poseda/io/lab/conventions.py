"""The layouts of public datasets, and of what Pose2Sim, OpenCap, FreeMoCap and the 2D trackers write."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple

from poseda.core.spelling import clean
from poseda.core.text import counted
from poseda.io.lab.names import Identity, Parts, is_person, people_in
from poseda.io.motion.keypoints import is_frame_file, series_name
from poseda.io.table import first_lines

H36M_NAME = "Human3.6M"
H36M_ACTIONS = (
    "directions discussion eating greeting phoning posing purchases sitting sittingdown smoking "
    "takingphoto waiting walking walkingdog walkingtogether"
).split(" ")
_H36M_ALIASES = {"photo": "takingphoto", "walkdog": "walkingdog", "walktogether": "walkingtogether"}
_UTD_ACTIONS = (
    "swipe left,swipe right,wave,clap,throw,cross arms,basketball shot,draw x,draw circle clockwise,"
    "draw circle anticlockwise,draw triangle,bowling,boxing,baseball swing,tennis swing,arm curl,"
    "tennis serve,push,knock,catch,pick up and throw,jog,walk,sit to stand,stand to sit,lunge,squat"
).split(",")
_MSR_ACTIONS = (
    "high wave,horizontal wave,hammer,catch,forward punch,high throw,draw x,draw tick,draw circle,clap,"
    "two-hand wave,side boxing,bend,forward kick,side kick,jog,tennis swing,tennis serve,golf swing,"
    "pick up and throw"
).split(",")
# In order of preference: positions carry each subject's body and true gravity.
_H36M_SUFFIXES = (".cdf", ".h5", ".npy", ".txt")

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
# How trackers name what they make of a video called `take`.
_TRACKERS = {
    "Sports2D": re.compile(r"(?P<take>.+)_Sports2D(_(px|m)_person\d+.*)?"),
    "DeepLabCut": re.compile(r"(?P<take>.+?)_?(DLC|DeepCut)_.+"),
    "SLEAP": re.compile(r".*\.\d{3}_(?P<take>.+)\.analysis"),
}
# Poses held for scaling a model.
_CALIBRATION_POSE = re.compile(r"(neutral|static)(trial)?(participant)?[ _-]?\d*", re.I)


def h36m_identity(path: PurePath) -> Identity | None:
    subject = next((part.upper() for part in reversed(path.parts[:-1]) if re.fullmatch(r"[Ss]\d+", part)), None)
    word = re.sub(r"[ _.]*\d*$", "", path.name.split(".")[0]).lower()
    action = _H36M_ALIASES.get(word, word)
    if subject and action in H36M_ACTIONS:
        return Identity(subject, action, is_confirmed=True, collection=H36M_NAME)
    return None


def known_identity(file: Path) -> Identity | None:
    """What a file's name says, if it is a public dataset's."""
    if match := re.match(r"S\d{3}C\d{3}P(\d{3})R\d{3}(A\d{3})", file.name, re.I):
        return Identity(f"P{match[1]}", match[2].upper(), is_confirmed=True, collection="NTU RGB+D")
    if match := re.match(r"a(\d+)_s(\d+)_([te])\d+_skeleton", file.name, re.I):
        collection, actions = ("UTD-MHAD", _UTD_ACTIONS) if match[3] in "tT" else ("MSR Action3D", _MSR_ACTIONS)
        number = int(match[1])
        action = actions[number - 1] if 0 < number <= len(actions) else f"a{number}"
        return Identity(f"S{int(match[2])}", action, is_confirmed=True, collection=collection)
    return h36m_identity(file) if file.suffix.lower() in _H36M_SUFFIXES else None


def one_collection(files: Sequence[Path], notes: list[str]) -> list[Path]:
    """A folder may hold several public datasets, or Human3.6M in several forms: keep one, and say so."""
    known = {file: identity for file in files if (identity := known_identity(file))}
    if not known:
        return list(files)
    forms = {file: (identity.collection, file.suffix.lower()) for file, identity in known.items()}
    counts = Counter(forms.values())

    def rank(form: tuple[str, str]) -> tuple[bool, int, int]:
        collection, suffix = form
        preference = _H36M_SUFFIXES.index(suffix) if suffix in _H36M_SUFFIXES else 0
        return collection == H36M_NAME, counts[form], -preference

    collection, suffix = chosen = max(counts, key=rank)
    members = {file for file in known if forms[file] == chosen}
    if collection == H36M_NAME:
        # Its home is the folder above the subjects, where a lab may add more people.
        homes = {
            next(folder for folder in file.parents if folder.name.upper() == known[file].subject).parent
            for file in members
        }
    elif len(known) < len(files) / 2:
        return list(files)
    else:
        homes = {file.parent for file in members}
    kept = [file for file in files if file in members or (file not in known and not homes.isdisjoint(file.parents))]
    if len(kept) < len(files):
        notes.append(
            f"Using the {collection} {suffix} files; {len(files) - len(kept)} files of other forms or "
            "datasets were left out. Open their own folder to use them."
        )
    return kept


@dataclass
class Trials:
    """The files to read, with the path that each would have in a plain folder."""

    paths: dict[Path, Parts] = field(default_factory=dict)
    subjects: dict[Path, str] = field(default_factory=dict)  # where the pipeline says
    folders: set[Path] = field(default_factory=set)  # of the pipelines' trials, with their videos and other files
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
        parts = _parts_of(root, file)
        version = None
        if file.parent.name == _POSE2SIM_MOTION:
            version = _pose2sim(file, parts)
        elif session := opencap[file.parent]:
            if file.is_relative_to(session / _OPENCAP_MOTION):
                version = _opencap(file, session, parts)
        elif _is_freemocap(file):
            rank = (_FREEMOCAP_FILES.index(file.name),)
            version = _Version(
                "FreeMoCap", (file.parent,), rank, (*parts[:-3], _as_take(clean(file.parents[1].name))), ""
            )
        elif freemocap.isdisjoint(file.parents) and not (has_pose2sim and _is_pose2sim_other(parts)):
            version = _tracked(file, parts)
            if version is None:
                trials.paths[file] = parts
        if version and version.pipeline not in _TRACKERS:
            trials.folders.add(opencap[file.parent] or file.parents[1])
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


def _parts_of(root: Path, file: Path) -> Parts:
    path = file.relative_to(root) if file.is_relative_to(root) else Path(file.name)
    folders = path.parts[:-1]
    take = take_name(file)
    if folders and take != file.stem and folders[-1] in (take, f"{take}_json", f"{take}_Sports2D"):
        folders = folders[:-1]
    return tuple(map(clean, (*folders, take)))


def take_name(file: Path) -> str:
    """A file's name without its suffix, and without what a tracker has added to the name of its video."""
    if is_frame_file(file):
        return series_name(file).removesuffix("_json")
    for naming in _TRACKERS.values():
        if match := naming.fullmatch(file.stem):
            return match["take"]
    return file.stem


def _tracked(file: Path, parts: Parts) -> _Version | None:
    """Of all that a tracker made of one video, the first person is read: in metres, filtered and as text if it can."""
    tracker = next((name for name, naming in _TRACKERS.items() if naming.fullmatch(file.stem)), None)
    if tracker is None:
        return None
    ending = file.stem.removeprefix(take_name(file))
    person = re.search(r"_person(\d+)", ending)
    is_text = file.suffix.lower() in (".trc", ".csv")
    rank = (int(person[1]) if person else 0, "_px_" in ending, "filtered" not in ending, not is_text)
    return _Version(tracker, (file.parent, take_name(file)), rank, parts, "")


def _is_pose2sim_other(parts: Parts) -> bool:
    return any(map(_POSE2SIM_OTHERS.fullmatch, parts[:-1]))


def _pose2sim(file: Path, parts: Parts) -> _Version:
    """TRIAL/pose-3d/TRIAL[_P1]_0-100[_filt_butterworth[_LSTM]].trc"""
    folder = clean(file.parents[1].name)
    ending = clean(file.stem).removeprefix(folder)
    subject = ""
    trial = folder
    if numbered := _POSE2SIM_TRIAL.fullmatch(folder):
        subject, trial = numbered.groups()
    # Each of several people in view is numbered, within this trial only.
    tracked = re.search(r"_(P\d+)_\d+-\d+", ending) if ending != clean(file.stem) else None
    if tracked:
        subject = f"{subject or folder} person {tracked[1][1:]}"
        trial = re.sub(r"(?i)participants[\d-]*", "", trial)
    elif not subject and is_person(folder):
        subject = folder
        trial = ""
    frames = re.findall(r"_(\d+-\d+)(?=_|$)", ending)
    rank = (int(file.suffix.lower() != ".trc"), int("LSTM" in ending), int("filt" not in ending))
    # A file that the user renamed is no version of another.
    key = (file.parent, subject, frames[-1] if frames else file.stem)
    return _Version("Pose2Sim", key, rank, (*parts[:-3], _as_take(trial)), subject)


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
    return _Version("OpenCap", (session, trial), rank, (*above[:-1], _as_take(trial)), subject)


def _opencap_subject(session: Path) -> str:
    for line in first_lines(session / _OPENCAP_METADATA):
        key, _, value = line.partition(":")
        if key == "subjectID" and (subject := clean(value).strip("'\"")) not in ("null", "defaultSubject"):
            return subject
    return ""


def _as_take(trial: str) -> str:
    """A trial is one take, even if its name has no number. A calibration pose shows no action."""
    if _CALIBRATION_POSE.fullmatch(trial):
        return ""
    trial = trial.removesuffix("Trial")
    return trial if trial[-1:].isdigit() else f"{trial}_1"


def _is_freemocap(file: Path) -> bool:
    return file.parent.name == _FREEMOCAP_MOTION and file.name in _FREEMOCAP_FILES
