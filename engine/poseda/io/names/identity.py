"""Who and what a file shows, where a public dataset's naming or the user's pattern says so."""

import re
from pathlib import Path, PurePath
from typing import NamedTuple

from poseda.core.spelling import clean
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
# A pattern is the user's own word on where the action stands, so few values are passed over.
_NO_ACTION = re.compile(r"(take|trial|session|recording|rec|clip|unlabell?ed|unknown|untitled)?[\d _-]*", re.I)


class Identity(NamedTuple):
    subject: str
    action: str | None
    collection: str = ""  # the public dataset whose naming this is
    suggestion: str = ""  # what the name may mean, where it is too doubtful to be a label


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
        action = actions[number - 1] if 0 < number <= len(actions) else f"a{number}"
        return Identity(f"S{int(match[2])}", action, collection)
    return None


def pattern_identity(path: Path, pattern: str) -> Identity:
    """Match the end of a path, without its suffix, against a pattern such as "{subject}/{action}_*"."""
    pieces = {"{subject}": "(?P<subject>[^/]+?)", "{action}": "(?P<action>[^/]+)", "*": "[^/]*"}
    if pattern.count("{subject}") != 1 or pattern.count("{action}") > 1:
        raise DataError(f"the pattern {pattern!r} needs one {{subject}} and at most one {{action}}")
    expression = "".join(pieces.get(piece, re.escape(piece)) for piece in re.split(r"(\{\w+\}|\*)", clean(pattern)))
    match = re.search(f"(?:^|/){expression}$", clean(path.with_suffix("").as_posix()))
    if match is None:
        raise DataError(f"its path does not fit the pattern {pattern!r}")
    action = match.groupdict().get("action", "")
    return Identity(match["subject"], None if _NO_ACTION.fullmatch(action) else action)
