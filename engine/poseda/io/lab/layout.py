"""Which files under a path are recordings, whose they are, and what labels them."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from poseda.core.spelling import listed, spellings
from poseda.errors import DataError
from poseda.io.lab import manifest
from poseda.io.lab.claims import (
    apply_manifests,
    attach_label_files,
    coded_subject,
    listed_recordings,
    mention_unread,
    read_label_files,
)
from poseda.io.lab.contents import Contents, contents_beside, contents_of
from poseda.io.lab.survey import Layout, Survey
from poseda.io.labels import formats
from poseda.io.motion.readers import FILE_TYPES
from poseda.io.motion.settings import load_settings, settings_file_for
from poseda.io.names import corrections
from poseda.io.names.collections import known_identity, one_collection
from poseda.io.names.corrections import Correction
from poseda.io.names.guess import guess_identities
from poseda.io.names.identity import Identity, pattern_identity
from poseda.io.names.pipelines import Trials, find_trials
from poseda.io.paths import absolute, is_file, joined

# How far above a label file that is opened by itself its recordings may lie.
_LEVELS_UP = 2


def find_layout(path: Path, pattern: str = "") -> Layout:
    """`pattern` is that of the import settings at `path`; subfolders may have their own."""
    survey = _survey(absolute(path), pattern)
    if survey.fault:
        raise DataError(survey.fault)
    layout = survey.layout
    layout.problems += [f"{layout.name_of(file)}: {cause}" for file, cause in survey.left_out.items() if cause]
    unread = survey.left_out.keys() | survey.other_collections
    layout.files = {file: identity for file, identity in layout.files.items() if file not in unread}
    return layout


def find_recordings(path: str | Path) -> tuple[Path, dict[Path, str], list[str]]:
    """The root, every motion file with its subject, and problems. No fault of labels or names leaves a file out."""
    path = absolute(path)
    survey = _survey(path, _pattern_at(path))
    subjects = {file: identity.subject for file, identity in survey.layout.files.items()}
    if not subjects:
        raise DataError(survey.fault or "\n".join([f"Nothing could be read in {path}.", *survey.layout.problems[:10]]))
    spelled = spellings(subjects.values())
    problems = [*filter(None, [survey.fault]), *survey.layout.problems]
    return survey.layout.root, {file: spelled[subject] for file, subject in subjects.items()}, problems


def _survey(path: Path, pattern: str) -> Survey:
    if not path.exists():
        raise DataError(f"{path} does not exist.")
    is_label_file = formats.is_label_file(path)
    if is_label_file:
        root, contents = _around_label_file(path)
    elif path.is_dir():
        contents = contents_of(path)
        root = _inner_root(path, contents)
    else:
        root, contents = path.parent, contents_beside(path)
    survey = Survey(layout := Layout(root))
    manifests, label_files = read_label_files(survey, contents)
    asked_for = [file for labels in manifests for file in listed_recordings(labels, root)]
    if not contents.recordings and not manifests and not survey.fault:
        raise DataError(f"{path} holds no recordings. poseda reads {FILE_TYPES}.")
    trials = find_trials(root, contents.recordings, asked_for)
    layout.notes += trials.notes
    if not pattern and not is_label_file and all(labels.path.parent != root for labels in manifests):
        kept = one_collection(list(trials.paths), layout.notes)
        survey.other_collections = trials.paths.keys() - set(kept)
    _read_names(survey, trials, pattern, is_one_file=path.is_file() and not is_label_file)
    _correct_subjects(layout)
    apply_manifests(survey, manifests)
    _correct_subjects(layout)
    attach_label_files(layout, label_files)
    if is_label_file:
        layout.files = {file: identity for file, identity in layout.files.items() if file in layout.claims}
    for file, identity in layout.files.items():
        layout.files[file] = identity._replace(subject=identity.subject or coded_subject(layout, file))
    mention_unread(layout, contents)
    return survey


def _around_label_file(path: Path) -> tuple[Path, Contents]:
    """The data folder of a label file that was opened by itself."""
    try:
        labels = formats.read_labels(path)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    folders = path.parents[: _LEVELS_UP + 1]
    root = next((folder for folder in folders if manifest.listed_files(labels, folder)), path.parent)
    if len(manifest.listed_files(labels, root)) == len({entry.file for entry in labels.entries}) and labels.is_manifest:
        return root, Contents(label_files=[path])
    recordings: list[Path] = []
    # A folder too large to search holds no recordings of this file's.
    with suppress(DataError):
        recordings = contents_of(root).recordings
        if not recordings and not labels.is_exact:
            root = root.parent
            recordings = contents_of(root).recordings
    return root, Contents(recordings, [path])


def _inner_root(path: Path, contents: Contents) -> Path:
    """The folder of the only manifest, if that holds everything."""
    homes = {file.parent for file in contents.label_files if formats.is_named_manifest(file)}
    if len(homes) == 1 and contents.recordings:
        (home,) = homes
        if all(file.is_relative_to(home) for file in (*contents.recordings, *contents.label_files)):
            return home
    return path


def _read_names(survey: Survey, trials: Trials, pattern: str, is_one_file: bool) -> None:
    layout = survey.layout
    pattern_in = _patterns(layout.root, pattern)
    known = {file: identity for file in trials.paths if (identity := known_identity(file))}
    guessed: dict[Path, Identity] = {}
    for group in (trials.paths.keys() - survey.other_collections, survey.other_collections):
        paths = {file: parts for file, parts in trials.paths.items() if file in group and file not in known}
        guessed |= guess_identities(layout.root, paths, trials.subjects)
    for file in trials.paths:
        layout.files[file] = known.get(file) or guessed[file]
        if own_pattern := pattern_in(file.parent):
            try:
                layout.files[file] = pattern_identity(file, own_pattern)
            except DataError as error:
                if not is_one_file:
                    survey.left_out[file] = str(error)
    _read_corrections(layout, is_whole=not is_one_file)
    for file, correction in layout.corrections.items():
        if correction.subject and survey.left_out.get(file):
            layout.files[file] = Identity(correction.subject, None)
            del survey.left_out[file]


def _patterns(root: Path, pattern: str) -> Callable[[Path], str]:
    @cache
    def pattern_in(folder: Path) -> str:
        settings = settings_file_for(folder)
        if settings is None or settings.parent == root or not settings.is_relative_to(root):
            return pattern
        return _pattern_at(folder) or pattern_in(settings.parent.parent)

    return pattern_in


def _pattern_at(path: Path) -> str:
    try:
        return load_settings(path).pattern
    except DataError:
        # Reading the files that these settings are for reports the fault.
        return ""


def _read_corrections(layout: Layout, is_whole: bool) -> None:
    """Every table at or above a file holds for it, the nearest last."""
    folders = {folder for parent in {file.parent for file in layout.files} for folder in (parent, *parent.parents)}
    for folder in sorted(folders, key=lambda folder: (len(folder.parts), folder)):
        table = folder / corrections.FILE_NAME
        if not is_file(table):
            continue
        try:
            unused = corrections.apply_table(table, list(layout.files), layout.corrections)
        except DataError as error:
            layout.problems.append(f"{layout.name_of(table)}: {error}; the names that it may correct give no labels")
            for file in layout.files:
                if file.is_relative_to(folder):
                    layout.corrections[file] = Correction("", action=corrections.UNLABELLED)
            continue
        unused = [name for name in unused if not is_file(joined(folder, name))]
        if unused and is_whole and folder.is_relative_to(layout.root):
            layout.notes.append(f"{layout.name_of(table)} has rows that fit no recording: {listed(unused)}.")


def _correct_subjects(layout: Layout) -> None:
    for file, correction in layout.corrections.items():
        if correction.subject:
            layout.files[file] = layout.files[file]._replace(subject=correction.subject)
