"""What a file's path says of its person, session, group and action.

Each path is read alone, by its shape, so the rules hold in any language. A few common words only settle what the shape
leaves open. What they give is a proposal: a pattern, a manifest or a correction stands over it, and `doubts` checks it
against the rest of the lab.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from poseda.core.spelling import clean, name_key
from poseda.errors import DataError

# The folders below the top of the lab, then the file's name without its suffix.
Parts = tuple[str, ...]
PATTERN_FIELDS = ("subject", "session", "group", "action")


def _either(words: str) -> str:
    return "|".join(words.split())


def _as_word(expression: str) -> re.Pattern[str]:
    """Finds it wherever no letter or digit adjoins it."""
    return re.compile(rf"(?<![^\W_])(?:{expression})(?![^\W_])", re.I)


# Before a number, these make a person, a session or a take.
_PERSON_WORDS = _either(
    "s p pp pt id sub subj sbj subject person participant patient actor user worker athlete volunteer performer "
    "vp proband probandin teilnehmer sujet personne sujeto persona soggetto participante paciente deelnemer "
    "被験者 受试者 被试"
)
_SESSION_WORDS = _either("session sess ses visit day week month tag sitzung jour séance día dia sesión giorno dag")
_TAKE_WORDS = _either("take trial rep attempt recording rec clip capture cam camera versuch aufnahme essai toma")
_NAMED_SESSIONS = _either("pre post baseline followup retest monday tuesday wednesday thursday friday saturday sunday")
_CLOCK = r"(?:[ _T-]+(?:at )?\d\d?[-_.:h]\d\d(?:[-_.:m]\d\d)?s?|[ _T-]\d{6}|T\d{4})?"
_DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d|[0-3]?\d[-_.][0-3]?\d[-_.](?:19|20)\d\d"

_PERSON = re.compile(rf"({_PERSON_WORDS})[ _-]?(\d+)", re.I)
_PERSON_IN_TEXT = re.compile(rf"(?<![^\W_]){_PERSON.pattern}(?=[\W_]|$|[^\W\d_]{{3}}|t\d)", re.I)
_SESSION = _as_word(rf"(?P<date>{_DATE}){_CLOCK}|(?:{_SESSION_WORDS})[ _-]?\d+|{_NAMED_SESSIONS}")
_GROUP = re.compile(
    r"(patient|control|male|female|source|target)s?|healthy|young|old|train(ing)?|test(ing)?|val(idation)?"
    r"|(group|cohort|site|gruppe|groupe|grupo)([ _-]\w+|\w{0,2})",
    re.I,
)
_TAKE = re.compile(
    _as_word(rf"(?:{_TAKE_WORDS})[ _-]?\d+|[tr]\d+").pattern + r"|(?-i:(?<=[a-z])(?:Trial|Take|Rep)\d*$)", re.I
)
_LAST_NUMBER = re.compile(r"[ _.#-]*\(?(?<!\d)(?<!\d\.)\d+\)?$")
_FIRST_NUMBER = re.compile(r"^\d+[ _-]+")
# What programs add to a take's name.
_VERSION = re.compile(
    _as_word(r"raw|filt(ered)?|smoothed|copy|skeleton|keypoints|landmarks|markers|3d|xyz|\d+(hz|fps)").pattern
    + r"|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}",
    re.I,
)
_BIDS_TASK = re.compile(r"(?:^|_)task-([^\W\d_][^\W_]*)(?:_|$)")
# The number after these may be an action's or a take's.
_ACTION_WORDS = _either(
    "exercise ex task action activity gesture movement übung uebung aufgabe exercice tâche ejercicio tarea esercizio "
    "exercício oefening"
)
_NUMBERED_ACTION = re.compile(rf"({_ACTION_WORDS})[ _-]?\d+", re.I)
_CODE = re.compile(r"[a-z]\d+", re.I)
# After an action, "run" counts its takes.
# The 2 of "walk_2_1" counts sessions, while the 90 of "jump_90_1" and the 5 of "lift_5_1" are amounts.
_COUNTED_SESSION = re.compile(r"(\D+)[ _-]0?[1-4]")
_LAST_RUN = re.compile(r"[ _-]run$", re.I)
# A name that has no other words says nothing.
_PLACEHOLDERS = frozenset(
    f"{_TAKE_WORDS}|{_SESSION_WORDS}".split("|")
    + "takes trials recordings shift morning afternoon evening am pm gmt h min unlabelled unlabeled unknown untitled "
    "data dataset motion mocap export output results predictions analysis alphapose json labels test cal calibration "
    "img vid video videos mov dsc gopr gx pxl".split()
)
# These are actions even without a take's number, and are nobody's name.
_COMMON_ACTIONS = (
    "walk gait run jog sprint sit stand lie lying jump hop squat lunge lift carry push pull reach bend kneel crouch "
    "crawl climb stair step turn wave clap throw catch kick punch swing dance cycle swim stretch balance fall rest "
    "idle eat drink write type pick place pack sort hammer drill sweep plank bridge curl press raise pushup tug other"
).split()
_COMMON_ACTION = re.compile(
    "|".join(f"{word}(e?s)?|{word.removesuffix('e')}{word[-1]}?ing" for word in _COMMON_ACTIONS), re.I
)
# These begin an action, and are nobody's name either.
_QUALIFIERS = frozenset(
    "left right front back side forward backward fast slow normal high low deep single double with without "
    "head neck shoulder arm elbow wrist hand trunk hip leg knee calf ankle foot heel toe "
    "treadmill outdoor overhead floor wall chair box ball".split()
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")
_SEPARATORS = " _-.,"
_FIRST_OF_SEVERAL_WORDS = re.compile(r"[^\W_]+(?=[ _-]+\w)")
_NUMBERED_WORD = re.compile(r"[^\W\d_]+\d+(?=_[^\W\d_])")
# A pattern is the user's word on where the action stands, so few values are passed over.
_NO_ACTION = re.compile(r"(take|trial|session|recording|rec|clip|unlabell?ed|unknown|untitled)?[\d _-]*", re.I)


class Identity(NamedTuple):
    """Who and what a file shows.

    Attributes:
        subject: Empty if its path shows nobody.
        action: What the whole file shows, or None.
        is_confirmed: Whether the user or a public dataset's naming says so, and not only poseda's rules.
        suggestion: What the name may mean, where it is too doubtful to be used unasked.
        collection: The public dataset whose naming this is.
        rival: Another part of the path that could name the person.
        numbered: The action with the number that was taken for its take, if that may belong to it: "lift_5".
    """

    subject: str
    action: str | None = None
    session: str = ""
    group: str = ""
    is_confirmed: bool = False
    suggestion: str = ""
    collection: str = ""
    rival: str = ""
    numbered: str = ""


def is_person(text: str) -> bool:
    """Whether it is an identifier such as "P3" or "subject_12"."""
    return _PERSON.fullmatch(text) is not None


def people_in(text: str) -> list[re.Match[str]]:
    """Such as the "P01" of "walk_P01_2"."""
    return list(_PERSON_IN_TEXT.finditer(text))


def without_people(text: str) -> str:
    return _PERSON_IN_TEXT.sub("", text)


def person_number(text: str) -> int | None:
    """The 1 of "P01" and of "subject 1"."""
    match = _PERSON.fullmatch(text)
    return int(match[2]) if match else None


def person_key(name: str) -> str:
    """Equal for "P01" and "p_1"."""
    match = _PERSON.fullmatch(name)
    return f"{match[1].casefold()} {int(match[2])}" if match else name_key(name)


def names_an_action(text: str) -> bool:
    """Whether it has a common English word for one."""
    return any(map(_COMMON_ACTION.fullmatch, _WORD.findall(text)))


def read_path(parts: Parts, subject: str = "") -> Identity:
    """Propose who and what a file shows. `subject` is its person, if that is known already.

    A file with an empty name, as a pipeline's calibration pose is given, shows no action.

    Example:
        read_path(("patients", "P1", "day2", "sit_down_3")) is P1 doing sit_down, in session day2 and group patients.
    """
    *folders, stem = parts
    stem = _VERSION.sub("", stem)
    is_stated = bool(subject)
    if is_stated:
        level = next((level for level, folder in enumerate(folders) if _without(folder, subject) != folder), -1)
    else:
        subject, level = _find_person(folders, stem)
    above = folders[: max(level, 0)]
    below = folders[level + 1 :]
    # "P1_day2" and "P1_walk" say more than who it is.
    remainder = _without(folders[level], subject) if 0 <= level < len(folders) else ""
    name = _read_name(_without(stem, subject))

    action_folder, phrase = _find_action(name, below, remainder, above)
    if not parts[-1]:
        phrase = name
    inner = [folder for folder in below if folder != action_folder]
    sessions = [session for text in (*above, remainder) for session in _sessions_in(text, subject)]
    sessions += [_without(folder, subject) for folder in inner if not _is_blank(folder)]
    sessions = sessions or _sessions_in(stem, subject)
    groups = [folder for folder in above if _GROUP.fullmatch(folder) or _is_plain(folder)]
    if phrase.is_sure and action_folder in groups:
        groups.remove(action_folder)
    return Identity(
        subject,
        phrase.words if phrase.is_sure else None,
        session="/".join(filter(None, sessions)),
        group="/".join(groups),
        suggestion="" if phrase.is_sure else phrase.words,
        rival=_find_rival(subject, above, inner, stem) if subject and not is_stated else "",
        numbered=phrase.numbered,
    )


class _Name(NamedTuple):
    """A file's or folder's name, without its person, session and take."""

    words: str
    has_take: bool = False
    is_sure: bool = False  # whether `words` are an action beyond reasonable doubt
    is_number: bool = False  # whether it was a number and nothing else
    numbered: str = ""  # with its take, if that is a bare last number


def _find_person(folders: Sequence[str], stem: str) -> tuple[str, int]:
    """The person, and the level of the path that names them; ("", -1) if none does.

    It is an identifier such as "P3", or else the outermost folder that is nothing else, or else the first word of a
    name like "anna_walk_1". The outermost is the safer choice: if it is a group's, people are joined and none is split.
    """
    found = [(match, level) for level, part in enumerate([*folders, stem]) for match in people_in(part)]
    for match, level in found:
        # Further into a file's name, "p2" may be a phase.
        if not _is_weak(match) and (level < len(folders) or match.start() == 0 or len(found) == 1):
            return match[0], level
    named = next((level for level, folder in enumerate(folders) if _may_be_person(folder)), None)
    if found:
        match, level = found[0]
        if named is None or named >= level or not _is_session_of(folders[named], match, stem):
            return match[0], level
    if named is not None:
        return _without_session(folders[named]), named
    first, _, rest = _SESSION.sub("", stem).strip(_SEPARATORS).partition("_")
    if any(map(names_an_action, folders)):
        if not rest:
            # As in "walk/bob1".
            first = first.rstrip("0123456789 -")
    elif not any(len(word) > 1 or not word.isascii() for word in _WORD.findall(rest)):
        return "", -1
    if first and _may_be_person(first) and first.casefold() not in _QUALIFIERS:
        return first, len(folders)
    return "", -1


def _is_weak(identifier: re.Match[str]) -> bool:
    """Whether it is like "S1", which numbers sessions as well as subjects."""
    return identifier[1].casefold() == "s"


def _is_session_of(folder: str, identifier: re.Match[str], stem: str) -> bool:
    """Whether the path is like "Anna/S1/walk_1", and not like "gehen/S1/2" or "before/S01/walk_1"."""
    is_action_folder = folder.islower() and _without(stem, identifier[0]).isdecimal()
    is_one_of_many = identifier[2].startswith("0") and not any(map(str.isdecimal, folder))
    return not is_action_folder and not is_one_of_many


def _without_session(folder: str) -> str:
    """The "anna" of "anna_day2" and of "2026-03-02_anna"."""
    return next(filter(None, (piece.strip(_SEPARATORS) for piece in _SESSION.sub("/", folder).split("/"))), folder)


def _find_rival(subject: str, above: Sequence[str], inner: Sequence[str], stem: str) -> str:
    """Another part of the path that could name the person. `inner` has the folders below theirs, but the action's."""
    if is_person(subject):
        is_weak = any(map(_is_weak, people_in(subject)))
        # A phase, as in "anna/walk_p2", is as short as an identifier gets.
        may_be_phase = stem.endswith(subject) and stem != subject and subject.islower()
        candidates = [*above, *inner] if is_weak or may_be_phase else []
    else:
        candidates = [*inner, *(match[0] for match in people_in(stem))]
        if numbered_word := _NUMBERED_WORD.match(_without(stem, subject)):
            # As in "Dzien1/Osoba1_chod_1".
            candidates.append(numbered_word[0])
        if first_word := _FIRST_OF_SEVERAL_WORDS.match(subject):
            # As in "anna_exo".
            candidates.append(first_word[0])
    return next((text for text in candidates if _may_be_person(text) and not _TAKE.fullmatch(text)), "")


def _find_action(name: _Name, below: Sequence[str], remainder: str, above: Sequence[str]) -> tuple[str, _Name]:
    """What the file shows, and the folder that says so if its name does not. The nearest wins."""
    candidates = [("", name)]
    for folder in reversed(below):
        phrase = _read_name(folder, counts_takes=not name.has_take)
        candidates.append((folder, phrase._replace(is_sure=phrase.is_sure or name.has_take)))
    candidates.append(("", _read_name(remainder)))
    for folder in reversed(above):
        # Such a folder is as often a group's, unless the file's name is only its person and take.
        phrase = _read_name(folder, counts_takes=False)
        candidates.append((folder, phrase._replace(is_sure=phrase.is_sure or name.is_number)))
    candidates = [(folder, phrase) for folder, phrase in candidates if phrase.words and not _GROUP.fullmatch(folder)]
    # A common action word outranks other words, as in "P1/walk/fast_1", but not from above: "gait_lab/P1/tadasana_1".
    common = [
        (folder, phrase)
        for folder, phrase in candidates
        if names_an_action(phrase.words) and not (name.is_sure and folder in above)
    ]
    if len(common) > 1 and name.words.casefold() == "run":
        # As in "walk/run_1".
        del common[0]
    if common:
        return common[0]
    return candidates[0] if candidates else ("", _Name(""))


def _read_name(text: str, counts_takes: bool = True) -> _Name:
    """The last number is the take, and the words before it are the action. Without a take they are in doubt."""
    if task := _BIDS_TASK.search(text):
        return _Name(task[1], has_take=True, is_sure=True)
    text = _SESSION.sub("", without_people(text)).strip(_SEPARATORS)
    is_number = text.isdecimal()
    if counts_takes and (_NUMBERED_ACTION.fullmatch(text) or _CODE.fullmatch(text)) and not _TAKE.fullmatch(text):
        return _Name(text)
    text = _tidied(text)
    take = next((take for take in (_TAKE, _LAST_NUMBER, _FIRST_NUMBER) if counts_takes and take.search(text)), None)
    words = _tidied(take.sub("", text)) if take else text
    numbered = text if take is _LAST_NUMBER else ""
    if take and names_an_action(before_run := _LAST_RUN.sub("", words)):
        words = before_run
    if take and (counted := _COUNTED_SESSION.fullmatch(words)) and names_an_action(counted[1]):
        words = counted[1]
    if _is_blank(words):
        return _Name("", bool(take), is_number=is_number)
    return _Name(words, bool(take), is_sure=bool(take) or names_an_action(words), numbered=numbered)


def _tidied(text: str) -> str:
    """Without the separators that are left over where words were taken out."""
    return re.sub(r"([ _-])[ _-]+", r"\1", text).strip(_SEPARATORS)


def _without(text: str, subject: str) -> str:
    if is_person(subject):
        text = text.replace(subject, "", 1)
    elif subject:
        text = re.sub(rf"(?<![^\W_]){re.escape(subject)}(?![^\W\d_])", "", text, count=1, flags=re.I)
    return text.strip(_SEPARATORS)


def _sessions_in(text: str, subject: str) -> list[str]:
    numbered = [match[0] for match in people_in(text) if _is_weak(match) and match[0] != subject]
    return [*numbered, *(match["date"] or match[0] for match in _SESSION.finditer(text))]


def _is_blank(text: str) -> bool:
    """Whether it has only numbers and words such as "recording", and names no session."""
    words = _WORD.findall(text)
    if len(words) > 1 and len(words[-1]) == 1:
        # As in "shift_b".
        words.pop()
    return not _SESSION.search(text) and all(word.casefold() in _PLACEHOLDERS for word in words)


def _is_plain(folder: str) -> bool:
    """Whether a folder's name is more than a session, a placeholder or an identifier."""
    return not _is_blank(_VERSION.sub("", _SESSION.sub("", without_people(folder))))


def _may_be_person(folder: str) -> bool:
    if _GROUP.fullmatch(folder) or names_an_action(folder) or _NUMBERED_ACTION.fullmatch(folder):
        return False
    return is_person(folder) or _is_plain(folder) or re.fullmatch(r"\d{1,5}", folder) is not None


def read_pattern(path: Path, pattern: str, proposed: Identity) -> Identity:
    """Match the end of a path, without its suffix, against a pattern such as "{subject}/{session}/{action}_*".

    A pattern that leaves out the subject leaves it as `proposed`. Raises DataError if the path does not fit.
    """
    match = compiled_pattern(pattern).search(clean(path.with_suffix("").as_posix()))
    if match is None:
        raise DataError(f"its path does not fit the pattern {pattern!r}")
    fields = dict.fromkeys(PATTERN_FIELDS, "") | match.groupdict()
    action = None if _NO_ACTION.fullmatch(fields["action"]) else fields["action"]
    identity = Identity(fields["subject"], action, fields["session"], fields["group"], is_confirmed=True)
    return identity if identity.subject else identity._replace(subject=proposed.subject, rival=proposed.rival)


def compiled_pattern(pattern: str) -> re.Pattern[str]:
    """Raises DataError if the pattern has an unknown field, a field twice, or none."""
    meanings = {f"{{{field}}}": f"(?P<{field}>[^/]+?)" for field in PATTERN_FIELDS}
    # An action may have several words, so it takes all that it can.
    meanings["{action}"] = "(?P<action>[^/]+)"
    pieces = re.split(r"(\{\w*\}|\*)", clean(pattern).replace("\\", "/"))
    fields = [piece for piece in pieces[1::2] if piece != "*"]
    if not fields or len(set(fields)) < len(fields) or not meanings.keys() >= set(fields):
        raise DataError(f"the pattern {pattern!r} needs some of {', '.join(meanings)}, each at most once")
    meanings["*"] = "[^/]*"
    expression = "".join(meanings.get(piece, re.escape(piece)) for piece in pieces)
    return re.compile(f"(?:^|/){expression}$")
