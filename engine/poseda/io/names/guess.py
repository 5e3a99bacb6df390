"""Who and what each file shows, decided from all the names in a folder. A doubtful name gives no label."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from poseda.core.spelling import clean, name_key
from poseda.io.names.identity import Identity
from poseda.io.names.phrases import Name, Phrase, read_phrases
from poseda.io.names.subjects import Divided, Parts, divide
from poseda.io.names.words import is_person, names_an_action, says_nothing

_NOTHING = Phrase("")


def parts_of(root: Path, file: Path) -> Parts:
    path = file.relative_to(root) if file.is_relative_to(root) else Path(file.name)
    return tuple(map(clean, path.with_suffix("").parts))


def guess_identities(root: Path, paths: Mapping[Path, Parts], subjects: Mapping[Path, str]) -> dict[Path, Identity]:
    """`subjects` are the people who are known already. The subject is empty where the names show nobody."""
    owner, between = _owner(root)
    unknown = {file: (*between, *parts) for file, parts in paths.items() if file not in subjects}
    divided = {file: Divided(subjects[file], (), paths[file][-1:]) for file in paths if file in subjects}
    divided |= divide(unknown, bool(owner))
    divided = {file: divided[file]._replace(subject=divided[file].subject or owner) for file in paths}
    phrases = _choose_phrases(divided)
    trusted = _trusted(divided, phrases)
    identities = {}
    for file, (subject, *_) in divided.items():
        action = phrases[file].action
        if file in trusted:
            identities[file] = Identity(subject, action)
        else:
            # Nobody needs asking what one file's name means.
            identities[file] = Identity(subject, None, suggestion=action if len(paths) > 1 else "")
    return identities


def _owner(root: Path) -> tuple[str, Parts]:
    """The person whose own folder was opened, or one just inside it, and the folders in between."""
    if is_person(root.name):
        return clean(root.name), ()
    is_home = root.parent.name.lower().startswith("user")
    if is_person(root.parent.name) and not is_home and names_an_action(root.name):
        return clean(root.parent.name), (clean(root.name),)
    return "", ()


def _choose_phrases(divided: Mapping[Path, Divided]) -> dict[Path, Phrase]:
    """Of a path's folders and its file name, the one that names the action."""
    folder_stems: dict[Path, set[str]] = defaultdict(set)
    for file, path in divided.items():
        folder_stems[file.parent].add(path.below[-1])
    names, above = {}, {}
    for file, path in divided.items():
        # In "walk_1/data.csv" and "walk_2/data.csv", the folders count the takes.
        is_one_take = len(folder_stems[file.parent]) == 1 and not any(map(str.isdigit, path.below[-1]))
        folders = [Name(path.subject, folder, is_one_take) for folder in path.below[:-1]]
        names[file] = [*folders, Name(path.subject, path.below[-1])]
        above[file] = [Name(path.subject, folder, False) for folder in reversed(path.above)]
    read = read_phrases(name for file in divided for name in (*names[file], *above[file]))
    telling = {file: [read[name] for name in own if read[name].action] for file, own in names.items()}
    outer = {file: [read[name] for name in own if read[name].action] for file, own in above.items()}
    outer_actions = _outer_actions(divided, outer)
    has_outer_variety = len({own[0].action for own in outer.values() if own}) > 1
    rival = [own for own in telling.values() if len(own) > 1]
    inner_wins = not _known([own[0] for own in rival]) and len(_known([own[-1] for own in rival])) > 1
    phrases = {}
    for file, own in telling.items():
        folder = next((phrase for phrase in outer[file] if name_key(phrase.action) in outer_actions), None)
        if folder and not _known([phrase for phrase in own if name_key(phrase.action) != "run"]):
            phrases[file] = folder if names_an_action(folder.action) or not own else own[0]
        elif own:
            phrases[file] = own[-1] if inner_wins else own[0]
        elif outer[file] and has_outer_variety:
            phrases[file] = outer[file][0]._replace(doubtful=True)
        else:
            phrases[file] = _NOTHING
    return phrases


def _known(phrases: Sequence[Phrase]) -> set[str]:
    return {name_key(phrase.action) for phrase in phrases if names_an_action(phrase.action)}


def _outer_actions(divided: Mapping[Path, Divided], outer: Mapping[Path, list[Phrase]]) -> set[str]:
    """The folders above people's that are actions: a person is in several of those, but in one group or site."""
    by_subject: dict[str, set[str]] = defaultdict(set)
    for file, phrases in outer.items():
        by_subject[divided[file].subject].update(name_key(phrase.action) for phrase in phrases[:1])
    nearest = set().union(*by_subject.values())
    if any(len(folders) > 1 for folders in by_subject.values()):
        return nearest
    # One folder around everything is the study's name, such as "gait_lab".
    is_wrapper = len(nearest) == 1 and all(outer.values())
    return {folder for folder in nearest if names_an_action(folder) and not (is_wrapper and " " in folder)}


def _trusted(divided: Mapping[Path, Divided], phrases: Mapping[Path, Phrase]) -> set[Path]:
    """The files whose phrase is an action beyond reasonable doubt."""
    keys = {
        file: name_key(phrase.action)
        for file, phrase in phrases.items()
        if phrase.action and not phrase.doubtful and not divided[file].doubtful
    }
    doers: dict[str, set[str]] = defaultdict(set)
    repertoires: dict[str, set[str]] = defaultdict(set)
    for file, key in keys.items():
        doers[key].add(name_key(divided[file].subject))
        repertoires[name_key(divided[file].subject)].add(key)
    known = {key for file, key in keys.items() if names_an_action(phrases[file].action)}
    shared = {key for key, people in doers.items() if len(people) > 1}
    if _run_may_count_takes(divided, repertoires):
        keys = {file: key for file, key in keys.items() if key != "run"}
    sure = known | shared if len(doers) > 1 else known
    trusted = set()
    for file, key in keys.items():
        subject = divided[file].subject
        own = repertoires[name_key(subject)]
        if subject and not _is_occasion(subject):
            is_regular = phrases[file].has_take or any(divided[file].below[:-1]) or len(repertoires) == 1 < len(own)
            has_company = not own.isdisjoint(sure) or (is_regular and not (shared - own))
        else:
            has_company = 2 * len(own & sure) >= len(own)
        if key in sure or has_company:
            trusted.add(file)
    return trusted


def _is_occasion(subject: str) -> bool:
    return says_nothing(subject) and not subject.isdigit() and not is_person(subject)


def _run_may_count_takes(divided: Mapping[Path, Divided], repertoires: Mapping[str, set[str]]) -> bool:
    """Whether "run_1" may be the first recording: it is running only where the same people do something else."""
    runners = [own for own in repertoires.values() if "run" in own]
    others = [own for own in repertoires.values() if "run" not in own]
    if any(len(own) > 1 for own in runners):
        return False
    if any(name_key(folder) == "run" for path in divided.values() for folder in (*path.above, *path.below)):
        return False
    return not others or any(len(own) > 1 for own in others)
