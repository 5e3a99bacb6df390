"""Which recordings a label file speaks of."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from poseda.core.spelling import folded, name_key
from poseda.io.lab.conventions import take_name
from poseda.io.lab.names import is_person, people_in, person_key, person_number, without_people
from poseda.io.labels.entries import Entry, LabelFile, Medium, on_clock_of
from poseda.io.motion.readers import ENDINGS
from poseda.io.paths import is_file, joined

# What a label file, a video or another version of a recording adds to the take's name.
_ADDITIONS = frozenset(
    "label labels annotation annotations events aggregated tabular boris elan audacity track segments export "
    "video sync raw filt filtered smoothed butterworth lstm".split()
)
_CAMERA = re.compile(r"(?<![^\W_])cam(era)?[ _-]?\d+")
_HOME = re.compile(r".*/(users|home)/[^/]+/", re.I)
_FRAME_RANGE = re.compile(r"_\d+-\d+(?=_|$)")
_SUFFIX = re.compile(r"\.[a-z][a-z\d]{1,7}$", re.I)

TakeKey = tuple[str, ...]


@dataclass
class Matches:
    found: dict[Path, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    # By the name that the label file gives.
    missing: dict[str, list[Entry]] = field(default_factory=lambda: defaultdict(list))
    ambiguous: dict[str, list[Path]] = field(default_factory=dict)


class RecordingIndex:
    """The recordings under a root with their subjects, indexed by the ways in which label files name them."""

    def __init__(self, root: Path, subjects: Mapping[Path, str]) -> None:
        self.root = root
        self.subjects = subjects
        self._people = set(map(_person_id, subjects.values()))
        self._subject_keys = set(map(person_key, subjects.values()))
        self._are_numbered = any(map(is_person, subjects.values()))
        self._by_path: dict[str, list[Path]] = defaultdict(list)
        self._by_key: dict[TakeKey, list[Path]] = defaultdict(list)
        for file, subject in subjects.items():
            self._by_path[folded(file.as_posix())].append(file)
            stem = _take_name(file)
            for key in {_take_key(stem), _take_key(f"{subject} {stem}"), _take_key(f"{file.parent.name} {stem}")}:
                self._by_key[key].append(file)

    def match(self, labels: LabelFile) -> Matches:
        """Each recording's entries, at the times of its video."""
        groups: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
        for entry in labels.entries:
            groups[entry.file, entry.media, entry.observation, entry.subject].append(entry)
        is_of_one_take = len({(entry.file, entry.media, entry.observation) for entry in labels.entries}) == 1
        matches = Matches()
        for entries in groups.values():
            found = self._find(labels, entries[0], is_of_one_take)
            name = _name_given(entries[0]) or labels.path.name
            if not found:
                matches.missing[name] += entries
            for medium, files in found:
                if len({(file.parent, self.subjects[file], _take_key(_take_name(file))) for file in files}) > 1:
                    matches.ambiguous[name] = files
                    continue
                for file in files:
                    matches.found[file] += on_clock_of(medium, entries)
        return matches

    def _find(self, labels: LabelFile, entry: Entry, is_of_one_take: bool) -> list[tuple[Medium, list[Path]]]:
        """The recordings that an entry labels, with the video whose clock each shares."""
        filmed = [(medium, files) for medium in entry.media if (files := self._by_take(medium.name, labels, entry))]
        by_file_name = self._by_take(labels.path.name, labels, entry) if is_of_one_take and not labels.is_exact else []
        if labels.path.suffix.lower() == ".eaf" and by_file_name and not entry.file:
            # ELAN files are named after their recording, while their videos are often named by the camera.
            files = by_file_name
        elif entry.file and (_is_motion(entry.file) or self._by_file_column(labels, entry)):
            files = self._by_file_column(labels, entry)
        elif filmed:
            return filmed
        elif by_observation := self._by_take(entry.observation, labels, entry):
            files = by_observation
        elif _name_given(entry) or _take_key(labels.path.stem):
            files = by_file_name
        else:
            # A file such as "labels.txt" belongs to the recording beside it.
            beside = [file for file in self.subjects if file.is_relative_to(labels.path.parent)]
            files = self._narrowed(beside, labels, entry, "")
        if not files:
            return []
        return [(next((medium for medium, others in filmed if others == files), main_clock(entry)), files)]

    def _by_file_column(self, labels: LabelFile, entry: Entry) -> list[Path]:
        """The recordings that an entry's `file` means."""
        written = entry.file.replace("\\", "/")
        for base in (labels.path.parent, self.root):
            path = joined(base, written)
            if path in self.subjects:
                return [path]
            if found := self._by_path.get(folded(path.as_posix())):
                return found
            if is_file(path) and _is_motion(written):
                return []
        if _is_motion(written):
            return self._narrowed(self._by_end_of_path(PurePosixPath(folded(written))), labels, entry, written)
        return self._by_take(written, labels, entry)

    def _by_take(self, name: str, labels: LabelFile, entry: Entry) -> list[Path]:
        """The recordings of the take that a video, an observation or a label file is named after."""
        stem = _SUFFIX.sub("", PurePosixPath(name.replace("\\", "/")).name)
        if not stem:
            return []
        files = [file for file in self._by_stem(stem) if not self._is_of_another_session(file, stem)]
        return self._narrowed(files, labels, entry, name)

    def _is_of_another_session(self, file: Path, stem: str) -> bool:
        """As Anna's "S2_walk" is for "S1_walk". A take's key leaves such identifiers out, as most are people."""
        subject = person_key(self.subjects[file])
        sessions = [match for match in people_in(file.stem) if person_key(match[0]) != subject]
        return any(
            session[1].casefold() == wanted[1].casefold() and int(session[2]) != int(wanted[2])
            for session in sessions
            for wanted in people_in(stem)
            if person_key(wanted[0]) != subject
        )

    def _by_stem(self, stem: str) -> list[Path]:
        key = _take_key(stem)
        if not key and not people_in(stem):
            return []
        if not key and () not in self._by_key:
            # "P3" names a person's only recording.
            return [file for file, subject in self.subjects.items() if is_same_person(subject, people_in(stem)[0][0])]
        return self._by_key.get(key, [])

    def _by_end_of_path(self, written: PurePosixPath) -> list[Path]:
        """The recordings whose path ends as `written` does, or the other way round, as from another computer."""

        def fits(file: Path) -> bool:
            whole = PurePosixPath(folded(file.as_posix())).parts
            within_root = whole[len(self.root.parts) :] if file.is_relative_to(self.root) else whole
            if whole[-len(written.parts) :] == written.parts:
                return True
            return len(within_root) > 1 and written.parts[-len(within_root) :] == within_root

        return list(filter(fits, self._by_key.get(_take_key(_take_name(Path(written))), [])))

    def _narrowed(self, files: list[Path], labels: LabelFile, entry: Entry, name: str) -> list[Path]:
        """Of recordings with the same name, those that the row's subject and the folders point to."""
        folders = PurePosixPath(_HOME.sub("", name.replace("\\", "/"))).parts
        place = labels.path.relative_to(self.root).parts if labels.path.is_relative_to(self.root) else ()
        hints = _names_in([*folders[::-1], entry.observation, *place[::-1]])
        # The lab's subjects come first: the "S2" of "P1/S2" is a session, and not P2.
        hints.sort(key=lambda hint: person_key(hint) not in self._subject_keys)
        files = self._of_person(files, [*_names_in([entry.subject]), *hints])
        words = set(map(folded, (*folders[:-1], *place[:-1])))
        files = _best(files, lambda file: file.is_relative_to(labels.path.parent))
        files = _best(files, lambda file: len(words.intersection(map(folded, file.parts[len(self.root.parts) : -1]))))
        return _best(files, lambda file: file.parent == labels.path.parent)

    def _of_person(self, files: list[Path], hints: list[str]) -> list[Path]:
        """Labels of one person never go to another, even if only the other has a take of that name."""
        names_another = False
        for name in hints:
            if theirs := [file for file in files if is_same_person(self.subjects[file], name)]:
                return theirs
            names_another |= _person_id(name) in self._people or (is_person(name) and self._are_numbered)
        return [] if names_another else files


def main_clock(entry: Entry) -> Medium:
    """A recording that is named after no one video starts with the first, and runs through them all."""
    return Medium("", entry.media[0].origin if entry.media else 0.0)


def _names_in(texts: list[str]) -> list[str]:
    """Whatever may name a person: each text, and the identifiers within it."""
    return [name for text in texts if text for name in (text, *(match[0] for match in people_in(text)))]


def _name_given(entry: Entry) -> str:
    videos = ", ".join(medium.name for medium in entry.media)
    return next(filter(None, (entry.file, videos, entry.observation)), "")


def _best(files: list[Path], score: Callable[[Path], int]) -> list[Path]:
    """Those that share the highest score."""
    highest = max(map(score, files), default=0)
    return [file for file in files if score(file) == highest]


def _is_motion(name: str) -> bool:
    return name.lower().endswith(ENDINGS)


def _take_name(file: Path) -> str:
    return _FRAME_RANGE.sub("", file.stem) if file.parent.name == "pose-3d" else take_name(file)


def _take_key(stem: str) -> TakeKey:
    """Equal for "P1_take_01_labels" and "take1"."""
    words = re.findall(r"\d+|[^\W\d_]+", _CAMERA.sub("", without_people(folded(stem))))
    return tuple(word.lstrip("0") if word.isdecimal() else word for word in words if word not in _ADDITIONS)


def _person_id(name: str) -> str | int:
    number = person_number(name)
    return name_key(name) if number is None else number


def is_same_person(one: str, other: str) -> bool:
    """Also for "P01" and "subject 1"."""
    return _person_id(one) == _person_id(other)
