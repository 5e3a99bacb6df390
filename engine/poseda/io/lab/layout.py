"""What is known of a path before any motion is read: which files are recordings, whose they are, and what labels them.

Each source stands over the one before: the files' names, a pattern, manifests, and the user's corrections.
"""

import os
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path

from poseda.core.spelling import clean, listed, name_key, spellings
from poseda.errors import DataError
from poseda.io.lab.contents import Contents, contents_beside, contents_of, is_manifest, settings_at
from poseda.io.lab.conventions import Trials, find_trials, known_identity, one_collection, take_name
from poseda.io.lab.corrections import UNLABELLED, Correction, CorrectionTable
from poseda.io.lab.doubts import doubt_about_people, question_about_numbers
from poseda.io.lab.names import Identity, Parts, is_person, people_in, person_key, read_path, read_pattern
from poseda.io.lab.tables import with_parents
from poseda.io.labels import formats, workbooks
from poseda.io.labels.entries import Entry, LabelFile
from poseda.io.labels.matching import Matches, RecordingIndex
from poseda.io.labels.segments import Claim
from poseda.io.motion.readers import FILE_TYPES
from poseda.io.motion.settings import settings_file_for
from poseda.io.paths import absolute, is_file, joined
from poseda.io.video.overlay import is_overlay

# How far above a label file that is opened by itself its recordings may lie.
_LEVELS_UP = 2
_CAUSES_SHOWN = 10


class OnlyVideos(DataError):
    """There is nothing to open until the poses of `videos` have been estimated."""

    def __init__(self, path: Path, videos: Collection[Path]) -> None:
        what = "is a video" if path.is_file() else "holds videos"
        super().__init__(f'{path} {what}, but no poses yet. Estimate them with: poseda pose "{path}"')
        self.videos = tuple(videos)


def nothing_read(path: Path, causes: Sequence[str]) -> DataError:
    return DataError("\n".join([f"Nothing could be read in {path}.", *causes[:_CAUSES_SHOWN]]))


@dataclass
class Layout:
    """The files at a path.

    Attributes:
        root: The folder to which the recordings' names are relative.
        files: The recordings to read.
        left_out: Other recordings, which are not to be trained on, each with its problem; none if a note covers it.
        claims: What manifests and label files say of each recording.
        videos: The video of each recording that has one of its name.
        other_videos: The rest, but for those that a pipeline keeps with its trials.
        doubted_people: The files whose paths could name another person.
        doubt_about_people: The one of `questions` that must be answered before people are split, if there is one.
        fault: Why no file can be trusted to have the right subject, if none can.
    """

    root: Path
    files: dict[Path, Identity] = field(default_factory=dict)
    left_out: dict[Path, str] = field(default_factory=dict)
    claims: dict[Path, list[Claim]] = field(default_factory=dict)
    corrections: dict[Path, Correction] = field(default_factory=dict)
    videos: dict[Path, Path] = field(default_factory=dict)
    other_videos: list[Path] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    doubted_people: list[Path] = field(default_factory=list)
    doubt_about_people: str = ""
    fault: str = ""

    def name_of(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.root) if file.anchor == self.root.anchor else file).as_posix()

    def correction_of(self, file: Path) -> Correction:
        return self.corrections.get(file, Correction(""))


def find_layout(path: Path, pattern: str = "") -> Layout:
    """`pattern` is that of the import settings at `path`; a subfolder may have another."""
    layout = _survey(absolute(path), pattern)
    if layout.fault:
        raise DataError(layout.fault)
    for file, cause in layout.left_out.items():
        del layout.files[file]
        if cause:
            layout.problems.append(f"{layout.name_of(file)}: {cause}")
    _mention_doubts(layout)
    return layout


def find_every_recording(path: str | Path) -> Layout:
    """Every motion file with its person, and no labels. No fault of labels or names leaves a file out."""
    path = absolute(path)
    layout = _survey(path, settings_at(path).pattern)
    if not layout.files:
        raise DataError(layout.fault) if layout.fault else nothing_read(path, layout.problems)
    subjects = spellings((identity.subject for identity in layout.files.values()), key=person_key)
    files = {
        file: Identity(subjects[identity.subject], session=identity.session, group=identity.group)
        for file, identity in layout.files.items()
    }
    problems = [layout.fault, *layout.problems] if layout.fault else layout.problems
    return Layout(layout.root, files, videos=layout.videos, problems=problems)


def _survey(path: Path, pattern: str) -> Layout:
    """A layout whose `files` still include those in `left_out`."""
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    is_label_file = formats.is_label_file(path)
    is_one_recording = path.is_file() and not is_label_file
    root, contents = _around_label_file(path) if is_label_file else _at(path)
    layout = Layout(root)
    manifests, label_files = _read_label_files(layout, contents)
    asked_for = [file for manifest in manifests for file in _listed_recordings(manifest, root)]
    if not contents.recordings and not asked_for:
        if videos := [video for video in contents.videos if not is_overlay(video)]:
            raise OnlyVideos(path, videos)
        if not manifests and not layout.fault:
            raise DataError(f"{path} holds no recordings. poseda reads {FILE_TYPES}.")
    trials = find_trials(root, contents.recordings, asked_for)
    layout.notes += trials.notes
    chosen = list(trials.paths)
    if not pattern and not is_label_file and all(manifest.path.parent != root for manifest in manifests):
        chosen = one_collection(chosen, layout.notes)

    layout.files = _read_names(root, trials, chosen)
    misfits = _apply_patterns(layout, pattern)
    _read_corrections(layout, is_one_recording)
    if not is_one_recording:
        # A corrected subject makes up for a path that does not fit.
        layout.left_out = {file: cause for file, cause in misfits.items() if not layout.correction_of(file).subject}
    # Corrected subjects help manifests to find their files, and then stand over the manifests' subjects.
    _apply_corrections(layout)
    _apply_manifests(layout, manifests)
    _apply_corrections(layout)
    _attach_label_files(layout, label_files)
    layout.left_out |= dict.fromkeys(trials.paths.keys() - set(chosen), "")
    if is_label_file:
        layout.files = {file: identity for file, identity in layout.files.items() if file in layout.claims}
        layout.left_out = {file: cause for file, cause in layout.left_out.items() if file in layout.claims}
    _name_the_nameless(layout)
    _pair_videos(layout, contents, trials)
    _mention_unread(layout, contents)
    return layout


def _at(path: Path) -> tuple[Path, Contents]:
    """The root and the contents of a folder or a recording. If one manifest's folder holds all, that is the root."""
    if not path.is_dir():
        return path.parent, contents_beside(path)
    contents = contents_of(path)
    homes = {file.parent for file in contents.label_files if formats.is_named_manifest(file)}
    if len(homes) == 1 and contents.recordings:
        (home,) = homes
        if all(file.is_relative_to(home) for file in (*contents.recordings, *contents.label_files)):
            return home, contents
    return path, contents


def _around_label_file(path: Path) -> tuple[Path, Contents]:
    """The root and the contents of the data that a label file belongs to."""
    try:
        labels = formats.read_labels(path)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    folders = path.parents[: _LEVELS_UP + 1]
    root = next((folder for folder in folders if _listed_files(labels, folder)), path.parent)
    files = _listed_files(labels, root)
    if labels.is_manifest and len(files) == len({entry.file for entry in labels.entries}):
        videos = [video for file in files for video in contents_beside(file).videos]
        return root, Contents(label_files=[path], videos=videos)
    around = Contents()
    # A folder too large to search holds no recordings of this file's.
    with suppress(DataError):
        around = contents_of(root)
        if not around.recordings and not labels.is_exact:
            root = root.parent
            around = contents_of(root)
    return root, Contents(around.recordings, [path], around.videos)


def _read_label_files(layout: Layout, contents: Contents) -> tuple[list[LabelFile], list[LabelFile]]:
    """The manifests, and the other label files."""
    manifests, others = [], []
    for file in contents.label_files:
        twin = file.with_suffix(".csv")
        if file.suffix.lower() in workbooks.SUFFIXES and twin in contents.label_files and is_manifest(twin):
            layout.notes.append(f"{layout.name_of(file)} is not read, as {twin.name} is.")
            continue
        try:
            labels = formats.read_labels(file)
        except DataError as error:
            if is_manifest(file) and file.parent == layout.root:
                layout.fault = f"{file}: {error}"
                continue
            layout.problems.append(f"{layout.name_of(file)}: {error}")
            # A recording that is named after it gets no label from that name either.
            labels = LabelFile(file, [Entry(0, "")], is_damaged=True)
        if labels.is_manifest:
            manifests.append(labels)
        else:
            others.append(labels)
    return manifests, others


def _listed_files(labels: LabelFile, folder: Path) -> list[Path]:
    """Those of a table's files that are just where it says, counting from `folder`."""
    names = dict.fromkeys(entry.file for entry in labels.entries if entry.file)
    return [path for name in names if is_file(path := joined(folder, name))]


def _listed_recordings(manifest: LabelFile, root: Path) -> list[Path]:
    """A manifest may list files that no search finds: hidden, or outside the folder."""
    files = _listed_files(manifest, manifest.path.parent) or _listed_files(manifest, root)
    return [file for file in files if file.suffix.lower() in FILE_TYPES.split()]


def _read_names(root: Path, trials: Trials, chosen: Collection[Path]) -> dict[Path, Identity]:
    wrappers = _wrappers([trials.paths[file] for file in chosen])
    identities = {}
    for file, parts in trials.paths.items():
        top = root
        if wrappers and parts[: len(wrappers)] == wrappers:
            top = root.joinpath(*wrappers)
            parts = parts[len(wrappers) :]
        identities[file] = known_identity(file) or _read_below(top, parts, trials.subjects.get(file, ""))
        if not identities[file].subject and top != root:
            identities[file] = identities[file]._replace(subject=identities[file].group or top.name)
    return identities


def _wrappers(paths: list[Parts]) -> Parts:
    """The folders that merely hold the lab, as when its parent was opened: all lies in several folders inside them."""
    shared: list[str] = []
    for level in zip(*(parts[:-1] for parts in paths), strict=False):
        if len(set(level)) > 1:
            return tuple(takewhile(lambda folder: not people_in(folder), shared))
        shared.append(level[0])
    return ()


def _read_below(top: Path, parts: Parts, subject: str) -> Identity:
    """Where the path names nobody for sure, the opened folder may be a person's, or lie in one."""
    identity = read_path(parts, subject)
    if subject or (is_person(identity.subject) and not identity.subject.upper().startswith("S")):
        return identity
    if len(parts) == 1 and is_person(top.parent.name) and not top.parent.name.lower().startswith("user"):
        return read_path((clean(top.parent.name), clean(top.name), *parts))
    if is_person(top.name) and not (is_person(identity.subject) and top.name.upper().startswith("S")):
        return read_path((clean(top.name), *parts))
    return identity


def _apply_patterns(layout: Layout, pattern: str) -> dict[Path, str]:
    """Returns the files that do not fit theirs, each with the cause."""
    pattern_in = _patterns(layout.root, pattern)
    misfits = {}
    for file, identity in layout.files.items():
        if wanted := pattern_in(file.parent):
            try:
                layout.files[file] = read_pattern(file, wanted, identity)
            except DataError as error:
                misfits[file] = str(error)
    return misfits


def _patterns(root: Path, pattern: str) -> Callable[[Path], str]:
    """Gives the pattern for a folder: that of the nearest import settings below the root that have one."""

    @cache
    def pattern_in(folder: Path) -> str:
        settings = settings_file_for(folder)
        if settings is None or settings.parent == root or not settings.is_relative_to(root):
            return pattern
        return settings_at(folder).pattern or pattern_in(settings.parent.parent)

    return pattern_in


def _read_corrections(layout: Layout, is_one_recording: bool) -> None:
    """Every table at or above a file holds for it, the nearest last."""
    for folder in with_parents(file.parent for file in layout.files):
        table = CorrectionTable(folder)
        if not table.refresh():
            continue
        name = layout.name_of(table.path)
        if table.damage:
            layout.problems.append(f"{name}: {table.damage}; the names that it may correct give no labels")
            inside = [file for file in layout.files if file.is_relative_to(folder)]
            layout.corrections |= dict.fromkeys(inside, Correction("", action=UNLABELLED))
        unused = [row for row in table.apply(layout.files, layout.corrections) if not is_file(joined(folder, row))]
        if unused and not is_one_recording and folder.is_relative_to(layout.root):
            layout.notes.append(f"{name} has rows that fit no recording: {listed(unused)}.")


def _apply_corrections(layout: Layout) -> None:
    for file, correction in layout.corrections.items():
        layout.files[file] = correction.applied_to(layout.files[file])


def _index(layout: Layout) -> RecordingIndex:
    return RecordingIndex(layout.root, {file: identity.subject for file, identity in layout.files.items()})


def _apply_manifests(layout: Layout, manifests: list[LabelFile]) -> None:
    """A manifest overrides names, and leaves out the files under its folder that no manifest lists."""
    if not manifests:
        return
    recordings = _index(layout)
    listed_by: dict[Path, str] = {}
    manifest_in: dict[Path, str] = {}
    for manifest in manifests:
        folder = manifest.path.parent
        source = layout.name_of(manifest.path)
        matches = recordings.match(manifest)
        _ask_which(layout, manifest, matches)
        if matches.found or formats.is_named_manifest(manifest.path) or not layout.files:
            manifest_in.setdefault(folder, source)
            layout.problems += [f"{name}: {_why_missing(joined(folder, name))}" for name in matches.missing]
        elif matches.missing:
            layout.problems.append(f"{source}: none of its files exists")
        for file, entries in matches.found.items():
            earlier = listed_by.setdefault(file, source)
            try:
                identity = _identity_in(manifest, entries, layout.files[file])
            except DataError as error:
                if folder == layout.root:
                    layout.fault = f"{manifest.path}: {error}"
                layout.left_out[file] = f"in {source}, {error}"
                continue
            layout.left_out.pop(file, None)
            if earlier != source and name_key(identity.subject) != name_key(layout.files[file].subject):
                layout.left_out[file] = f"{earlier} and {source} give it to different subjects; open one of the two"
            layout.files[file] = identity
            layout.claims.setdefault(file, []).append(Claim(manifest, entries))
    unlisted: Counter[str] = Counter()
    for file in layout.files.keys() - listed_by.keys():
        if manifest_name := next((manifest_in[folder] for folder in file.parents if folder in manifest_in), None):
            layout.left_out[file] = ""
            unlisted[manifest_name] += 1
    layout.notes += [f"{count} files are not in {name} and were left out." for name, count in sorted(unlisted.items())]


def _identity_in(manifest: LabelFile, entries: list[Entry], named: Identity) -> Identity:
    """What a manifest's rows say of one file. Its name fills in a person, session or group, but never an action."""
    first = entries[0]
    for entry in entries:
        if manifest.has_subjects and not entry.subject:
            raise DataError(f"line {entry.line} has no subject")
        if name_key(entry.subject) != name_key(first.subject):
            raise DataError(
                f"line {entry.line} gives {entry.file} to {entry.subject}, "
                f"but line {first.line} gives it to {first.subject}"
            )
    return Identity(
        first.subject or named.subject,
        session=next((entry.session for entry in entries if entry.session), named.session),
        group=next((entry.group for entry in entries if entry.group), named.group),
        rival="" if first.subject else named.rival,
    )


def _why_missing(path: Path) -> str:
    return f"its type is not one of {FILE_TYPES}" if is_file(path) else "it does not exist"


def _attach_label_files(layout: Layout, label_files: list[LabelFile]) -> None:
    if not label_files:
        return
    recordings = _index(layout)
    for labels in label_files:
        matches = recordings.match(labels)
        if labels.is_damaged and is_manifest(labels.path):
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


def _name_the_nameless(layout: Layout) -> None:
    """Where a path shows nobody, it is the one person whom the label files name, or else its group or the folder."""
    for file, identity in layout.files.items():
        if not identity.subject:
            coded = {entry.subject for claim in layout.claims.get(file, []) for entry in claim.entries} - {""}
            subject = coded.pop() if len(coded) == 1 else identity.group or clean(layout.root.name)
            layout.files[file] = identity._replace(subject=subject)


def _mention_doubts(layout: Layout) -> None:
    files = {layout.name_of(file): file for file in layout.files}
    if doubt := doubt_about_people({name: layout.files[file] for name, file in files.items()}):
        (layout.notes if doubt.is_unlikely else layout.questions).append(doubt.text)
        layout.doubted_people = [files[name] for name in doubt.names]
        layout.doubt_about_people = doubt.text if doubt.may_split else ""
    named = [identity for file, identity in layout.files.items() if file not in layout.claims]
    if question := question_about_numbers(named):
        layout.questions.append(question)


def _pair_videos(layout: Layout, contents: Contents, trials: Trials) -> None:
    """A video lies beside its recording or, where a tracker has made a folder for its output, beside that."""
    originals = [video for video in contents.videos if take_name(video) == video.stem]
    by_stem = {video.with_suffix(""): video for video in reversed(originals)}
    taken = set()
    for file in dict.fromkeys([*contents.recordings, *layout.files]):
        take = take_name(file)
        stems = [file.parent / take] if take == file.stem else [file.parent / take, file.parent.parent / take]
        if stem := next((stem for stem in stems if stem in by_stem), None):
            layout.videos[file] = by_stem[stem]
            taken.add(stem)
    layout.other_videos = [
        video
        for video in originals
        if video.with_suffix("") not in taken and trials.folders.isdisjoint(video.parents) and not is_overlay(video)
    ]


def _mention_unread(layout: Layout, contents: Contents) -> None:
    if unread := contents.unread_labels():
        layout.notes.append(
            f"No labels were read from {listed(map(layout.name_of, unread))}. "
            f"poseda reads {formats.FORMATS}; text must be UTF-8."
        )
    if contents.outputs:
        layout.notes.append(
            f"poseda's own outputs are not read as labels: {listed(map(layout.name_of, contents.outputs))}."
        )
    if contents.table_copies:
        layout.notes.append(
            f"No labels were read from {listed(map(layout.name_of, contents.table_copies))}. If a copy has labels that "
            "poseda-labels.csv lacks, as after a conflict in a synced folder, paste its rows there."
        )
