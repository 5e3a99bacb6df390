"""Which part of each path names the person."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from poseda.core.spelling import folded
from poseda.io.names.words import (
    CATEGORIES,
    QUALIFIERS,
    is_person,
    names_an_action,
    people_in,
    says_nothing,
    without_people,
    without_stamps,
    words_of,
)

# The folders below the data's root, then the file's name without its suffix.
Parts = tuple[str, ...]


class Divided(NamedTuple):
    subject: str  # empty if the names show nobody
    above: Parts  # folders above the person's
    below: Parts  # what is left, ending in the file's name
    doubtful: bool = False  # the name may hold a person too


def divide(paths: Mapping[Path, Parts], root_is_person: bool) -> dict[Path, Divided]:
    divided = _by_identifier(paths)
    rest = {file: parts for file, parts in paths.items() if file not in divided}
    if root_is_person:
        return divided | {file: Divided("", (), parts) for file, parts in rest.items()}
    return divided | _by_position(rest, has_identifiers=bool(divided))


def _by_identifier(paths: Mapping[Path, Parts]) -> dict[Path, Divided]:
    """Files with a name such as "P3" or "subject_12" anywhere in their path."""
    found = {
        file: [(level, match) for level, part in enumerate(parts) for match in people_in(part)]
        for file, parts in paths.items()
    }
    values: dict[str, set[str]] = defaultdict(set)
    folders: dict[str, set[str]] = defaultdict(set)
    for file, matches in found.items():
        for level, match in matches:
            values[match[1].casefold()].add(match[2])
            if level < len(paths[file]) - 1:
                folders[folded(match[0])].add(paths[file][level])
    divided = {}
    for file, matches in found.items():
        if not matches:
            continue
        parts, (level, match) = paths[file], matches[0]
        if match[1].casefold() == "s":
            # "S" also stands for session.
            level, match = next((item for item in matches if _outranks_s(item[1], values)), matches[0])
        if level == len(parts) - 1:
            divided[file] = Divided(match[0], parts[:-1], (without_people(parts[-1]),))
            continue
        remainder, below = without_people(parts[level]), tuple(map(without_people, parts[level + 1 :]))
        if says_nothing(remainder) or names_an_action(remainder) or len(folders[folded(match[0])]) > 1:
            divided[file] = Divided(match[0], parts[:level], (remainder, *below))
        else:
            divided[file] = Divided(parts[level], parts[:level], _without_name(below, remainder.strip(" _-")))
    return divided


def _outranks_s(match: re.Match[str], values: dict[str, set[str]]) -> bool:
    word = match[1].casefold()
    return word.startswith(("sub", "participant", "patient")) or (word == "p" and len(values["p"]) > len(values["s"]))


def _by_position(paths: Mapping[Path, Parts], has_identifiers: bool) -> dict[Path, Divided]:
    """People with any names: the first folder that tells files apart, or else the first word of the file's name."""
    tops = {file: _first_name(parts, 0) for file, parts in paths.items()}
    while _is_above_people(paths, tops, has_identifiers):
        tops = {file: _next_name(paths[file], level) for file, level in tops.items()}
    divided = {}
    for file, level in tops.items():
        if level is not None:
            parts = paths[file]
            divided[file] = Divided(parts[level], parts[:level], _without_name(parts[level + 1 :], parts[level]))
    return divided | _by_first_word({file: parts for file, parts in paths.items() if file not in divided})


def _first_name(parts: Parts, start: int) -> int | None:
    """The first folder from `start` that may be a person's."""
    return next((level for level in range(start, len(parts) - 1) if _may_be_person(parts[level])), None)


def _next_name(parts: Parts, level: int | None) -> int | None:
    return None if level is None else _first_name(parts, level + 1)


def _may_be_person(folder: str) -> bool:
    # People are numbered, or called April, more often than their folders are named after a month.
    is_name_too = folded(folder) in ("april", "may", "june", "august", "jan", "sun")
    is_numbered = re.fullmatch(r"\d{1,4}|(control|healthy|male|female)[ _-]?\d+", folder, re.I) is not None
    return is_name_too or is_numbered or not says_nothing(folder)


def _is_above_people(paths: Mapping[Path, Parts], tops: dict[Path, int | None], has_identifiers: bool) -> bool:
    """Whether the folders at `tops` are actions, groups or a wrapper, rather than people."""
    levels = {file: level for file, level in tops.items() if level is not None}
    names = {folded(paths[file][level]) for file, level in levels.items()}
    if not names:
        return False
    if _mostly_actions(names):
        return True
    parents: dict[str, set[str]] = defaultdict(set)
    for file, level in levels.items():
        if (deeper := _next_name(paths[file], level)) is None:
            return False
        parents[folded(paths[file][deeper])].add(folded(paths[file][level]))
    if _mostly_actions(set(parents)):
        return False
    if len(names) == 1:
        return not has_identifiers
    # Actions recur under several people, but each person is in one group.
    stems = {folded(paths[file][-1]) for file in levels}
    return all(len(groups) == 1 for groups in parents.values()) and _mostly_actions(stems)


def _mostly_actions(names: set[str]) -> bool:
    def is_action(name: str) -> bool:
        return names_an_action(name) or not CATEGORIES.isdisjoint(words_of(name)[:1])

    return 2 * sum(map(is_action, names)) > len(names)


def _without_name(parts: Parts, subject: str) -> Parts:
    if not subject:
        return parts
    stem = re.sub(rf"(?<![^\W_]){re.escape(subject)}(?![^\W_])", "", parts[-1], count=1, flags=re.I)
    return (*parts[:-1], stem)


def _by_first_word(paths: Mapping[Path, Parts]) -> dict[Path, Divided]:
    """subject_action_take, or subject_take in an action's folder."""
    split = {}
    for file, parts in paths.items():
        first, _, rest = without_stamps(parts[-1]).partition("_")
        in_action_folder = any(_mostly_actions({folder}) for folder in parts[:-1])
        if in_action_folder:
            first = first.rstrip("0123456789 -")
        if first and (in_action_folder or re.search(r"[^\W\d_]", rest)):
            split[file] = (first, rest)
    firsts = {folded(first) for first, _ in split.values()}
    unlike_names = {first for first in firsts if first in QUALIFIERS or not _may_be_person(first)}
    unlike_names |= {first for first in firsts if _mostly_actions({first})}
    if 2 * len(split) > len(paths) > 1 and 2 * len(unlike_names) < len(firsts):
        divided = {file: Divided(first, paths[file][:-1], (rest,)) for file, (first, rest) in split.items()}
        return divided | {file: Divided("", (), parts, True) for file, parts in paths.items() if file not in split}
    doubtful = _may_end_in_people(list(split.values()))
    return {file: Divided(_occasion(parts), (), parts, doubtful) for file, parts in paths.items()}


def _may_end_in_people(split: list[tuple[str, str]]) -> bool:
    """Whether several actions go with each of several other words: "walk_anna" is built like "lift_rod"."""
    actions: dict[str, set[str]] = defaultdict(set)
    for first, rest in split:
        for word in words_of(rest):
            if not (word in QUALIFIERS or says_nothing(word) or names_an_action(word)):
                actions[word].add(folded(first))
    return sum(len(firsts) > 1 for firsts in actions.values()) > 1


def _occasion(parts: Parts) -> str:
    """With nobody named, a day's or a session's folder is the likeliest to hold one person."""
    is_occasion = len(parts) > 1 and says_nothing(parts[0]) and not is_person(parts[0])
    return parts[0] if is_occasion else ""
