"""Who and what a file shows, from its name and folders."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from poseda.errors import DataError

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
_PERSON = re.compile(r"(s|p|sub|subj|subject|person|participant|patient|actor|user)[ _-]?\d+", re.I)
_COUNTER = r"(take|trial|rep|run|session|day|recording|rec|clip|capture|seq|part)"
_TRAILING_COUNTER = re.compile(rf"([ _-]+({_COUNTER}|[ter])?[ _-]?\(?\d+\)?)+$", re.I)
_SAYS_NOTHING = re.compile(rf"({_COUNTER}s?|unlabell?ed|unknown|untitled|data|motion|raw|bvh|trc|csv)?[\d _-]*", re.I)


class Identity(NamedTuple):
    subject: str
    action: str | None
    collection: str = ""  # the public dataset whose naming this is


def h36m_identity(path: PurePath) -> Identity | None:
    subject = next((part.upper() for part in reversed(path.parts[:-1]) if re.fullmatch(r"[Ss]\d+", part)), None)
    word = re.sub(r"[ _.]*\d*$", "", path.name.split(".")[0]).lower()
    action = _H36M_ALIASES.get(word, word)
    return Identity(subject, action, "Human3.6M") if subject and action in H36M_ACTIONS else None


def kinect_identity(path: PurePath) -> Identity | None:
    if match := re.match(r"S\d{3}C\d{3}P(\d{3})R\d{3}(A\d{3})", path.name, re.I):
        return Identity(f"P{match[1]}", match[2].upper(), "NTU RGB+D")
    if match := re.match(r"a(\d+)_s(\d+)_([te])\d+_skeleton", path.name, re.I):
        collection, actions = ("UTD-MHAD", _UTD_ACTIONS) if match[3] in "tT" else ("MSR Action3D", _MSR_ACTIONS)
        number = int(match[1])
        return Identity(
            f"S{int(match[2])}", actions[number - 1] if 0 < number <= len(actions) else f"a{number}", collection
        )
    return None


def pattern_identity(path: Path, pattern: str) -> Identity:
    """Match the end of a path, without its suffix, against a pattern such as "{subject}/{action}_*"."""
    pieces = {"{subject}": "(?P<subject>[^/]+?)", "{action}": "(?P<action>[^/]+)", "*": "[^/]*"}
    if pattern.count("{subject}") != 1 or pattern.count("{action}") > 1:
        raise DataError(f"the pattern {pattern!r} needs one {{subject}} and at most one {{action}}")
    expression = "".join(pieces.get(piece, re.escape(piece)) for piece in re.split(r"(\{\w+\}|\*)", pattern))
    match = re.search(f"(?:^|/){expression}$", path.with_suffix("").as_posix())
    if match is None:
        raise DataError(f"its path does not fit the pattern {pattern!r}")
    return Identity(match["subject"], _action(match.groupdict().get("action", ""), strip_counter=False))


def guess_identities(root: Path, files: Sequence[Path]) -> dict[Path, Identity]:
    """Understands subject/action/take, subject/action_take and subject_action_take."""
    paths = {file: file.relative_to(root).with_suffix("").parts for file in files}
    # A folder that wraps everything, such as "recordings", names nobody.
    while all(len(parts) > 2 for parts in paths.values()) and len({parts[0] for parts in paths.values()}) == 1:
        if _PERSON.fullmatch(next(iter(paths.values()))[0]):
            break
        paths = {file: parts[1:] for file, parts in paths.items()}
    flat = [_TRAILING_COUNTER.sub("", parts[0]) for parts in paths.values() if len(parts) == 1]
    names_lead = all("_" in stem for stem in flat) and not _PERSON.fullmatch(root.name)
    return {file: _guess(list(parts), root.name, names_lead) for file, parts in paths.items()}


def _guess(parts: list[str], root_name: str, names_lead: bool) -> Identity:
    *folders, stem = parts
    subject = next((folder for folder in folders if _PERSON.fullmatch(folder)), None)
    in_stem = re.search(rf"(?:^|_)({_PERSON.pattern})(?:_|$)", stem, re.I)
    if subject:
        folders = folders[folders.index(subject) + 1 :] or folders[: folders.index(subject)][-1:] * (not _action(stem))
    elif in_stem:
        subject, stem = in_stem[1], f"{stem[: in_stem.start()]}_{stem[in_stem.end() :]}".strip("_")
    elif folders:
        subject = folders.pop(0)
    elif names_lead:
        subject, _, stem = stem.partition("_")
    else:
        subject = root_name
    stem = re.sub(rf"^{re.escape(subject)}[ _-]+", "", stem, flags=re.I)
    actions = [*(_action(folder, strip_counter=False) for folder in folders), _action(stem)]
    return Identity(subject, next(filter(None, actions), None))


def _action(text: str, strip_counter: bool = True) -> str | None:
    text = _TRAILING_COUNTER.sub("", text) if strip_counter else text
    return None if _SAYS_NOTHING.fullmatch(text) else text
