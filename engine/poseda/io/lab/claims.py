"""Laying a folder's manifests and label files over what its names say."""

from collections import defaultdict
from pathlib import Path

from poseda.core.spelling import clean, listed, name_key
from poseda.errors import DataError
from poseda.io.lab import manifest
from poseda.io.lab.contents import Contents
from poseda.io.lab.survey import Layout, Survey
from poseda.io.labels import formats, workbooks
from poseda.io.labels.entries import Entry, LabelFile
from poseda.io.labels.matching import Matches, Recordings
from poseda.io.labels.segments import Claim
from poseda.io.motion.readers import FILE_TYPES
from poseda.io.names.identity import Identity
from poseda.io.paths import is_file, joined


def read_label_files(survey: Survey, contents: Contents) -> tuple[list[LabelFile], list[LabelFile]]:
    """The manifests, and the other label files."""
    layout = survey.layout
    manifests, others = [], []
    for file in contents.label_files:
        twin = file.with_suffix(".csv")
        if file.suffix.lower() in workbooks.SUFFIXES and twin in contents.label_files and manifest.is_manifest(twin):
            layout.notes.append(f"{layout.name_of(file)} is not read, as {twin.name} is.")
            continue
        try:
            labels = formats.read_labels(file)
        except DataError as error:
            if manifest.is_manifest(file) and file.parent == layout.root:
                survey.fault = f"{file}: {error}"
                continue
            layout.problems.append(f"{layout.name_of(file)}: {error}")
            # A recording that is named after it gets no label from that name either.
            labels = LabelFile(file, [Entry(0, "")], is_damaged=True)
        if labels.is_manifest:
            manifests.append(labels)
        else:
            others.append(labels)
    return manifests, others


def listed_recordings(labels: LabelFile, root: Path) -> list[Path]:
    """A manifest may list files that no search finds: hidden, or outside the folder."""
    files = manifest.listed_files(labels, labels.path.parent) or manifest.listed_files(labels, root)
    return [file for file in files if file.suffix.lower() in FILE_TYPES.split()]


def _index(layout: Layout) -> Recordings:
    return Recordings(layout.root, {file: identity.subject for file, identity in layout.files.items()})


def apply_manifests(survey: Survey, manifests: list[LabelFile]) -> None:
    """A manifest overrides names, and leaves out the files under its folder that no manifest lists."""
    layout = survey.layout
    if not manifests:
        return
    recordings = _index(layout)
    givers: dict[Path, LabelFile] = {}
    homes: dict[Path, str] = {}
    for labels in manifests:
        matches = recordings.match(labels)
        _ask_which(layout, labels, matches)
        if matches.found or formats.is_named_manifest(labels.path) or not layout.files:
            homes.setdefault(labels.path.parent, layout.name_of(labels.path))
            layout.problems += [f"{name}: {_why_missing(joined(labels.path.parent, name))}" for name in matches.missing]
        elif matches.missing:
            layout.problems.append(f"{layout.name_of(labels.path)}: none of its files exists")
        for file, entries in matches.found.items():
            try:
                subject = manifest.subject_of(labels, entries) or layout.files[file].subject
            except DataError as error:
                if labels.path.parent == layout.root:
                    survey.fault = f"{labels.path}: {error}"
                givers.setdefault(file, labels)
                survey.left_out[file] = f"in {layout.name_of(labels.path)}, {error}"
                continue
            survey.left_out.pop(file, None)
            if file in givers and name_key(subject) != name_key(layout.files[file].subject):
                rivals = f"{layout.name_of(givers[file].path)} and {layout.name_of(labels.path)}"
                survey.left_out[file] = f"{rivals} give it to different subjects; open the manifest to use"
            givers.setdefault(file, labels)
            layout.files[file] = Identity(subject, None)
            layout.claims.setdefault(file, []).append(Claim(labels, entries))
    unlisted: dict[str, int] = defaultdict(int)
    for file in layout.files.keys() - givers.keys():
        if home := next((folder for folder in file.parents if folder in homes), None):
            survey.left_out[file] = ""
            unlisted[homes[home]] += 1
    layout.notes += [f"{count} files are not in {name} and were left out." for name, count in sorted(unlisted.items())]


def _why_missing(path: Path) -> str:
    return f"its type is not one of {FILE_TYPES}" if is_file(path) else "it does not exist"


def attach_label_files(layout: Layout, label_files: list[LabelFile]) -> None:
    if not label_files:
        return
    recordings = _index(layout)
    for labels in label_files:
        matches = recordings.match(labels)
        if labels.is_damaged and manifest.is_manifest(labels.path):
            matches.found = {file: [] for file in layout.files if file.is_relative_to(labels.path.parent)}
        for file, entries in matches.found.items():
            layout.claims.setdefault(file, []).append(Claim(labels, entries))
        if labels.is_damaged:
            continue
        _ask_which(layout, labels, matches)
        name = layout.name_of(labels.path)
        if not labels.entries:
            layout.notes.append(f"{name} holds no labels.")
        elif list(matches.missing) == [labels.path.name]:
            layout.problems.append(f"{name}: no recording has its name; name it after the recording that it labels")
        elif matches.missing:
            layout.problems.append(f"{name}: its labels of {listed(matches.missing)}, as no recording has that name")


def _ask_which(layout: Layout, labels: LabelFile, matches: Matches) -> None:
    for name, files in matches.ambiguous.items():
        layout.questions.append(
            f"Which of {listed(map(layout.name_of, files))} is {name} in {layout.name_of(labels.path)}? Its labels are "
            "not read. Give its rows the subject, or keep them in a file beside the recording and named after it."
        )


def coded_subject(layout: Layout, file: Path) -> str:
    """Where the names show nobody: the one person whom the label files name, or else the folder."""
    people = {entry.subject for claim in layout.claims.get(file, []) for entry in claim.entries} - {""}
    return people.pop() if len(people) == 1 else clean(layout.root.name)


def mention_unread(layout: Layout, contents: Contents) -> None:
    if unread := contents.unread_labels():
        layout.notes.append(
            f"No labels were read from {listed(map(layout.name_of, unread))}. "
            f"poseda reads {formats.FORMATS}; text must be UTF-8."
        )
    if contents.outputs:
        layout.notes.append(
            f"poseda's own outputs are not read as labels: {listed(map(layout.name_of, contents.outputs))}."
        )
