"""Where the whole lab casts doubt on what its paths propose: who the people are, and which names are actions."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.core.spelling import listed, name_key
from poseda.core.text import counted
from poseda.core.timeline import OTHER
from poseda.io.lab.names import Identity, is_person, names_an_action

# An unknown word on a longer recording more often names a shift or a place than one action.
_LONGEST_CLIP_SECONDS = 300
_USUAL_SESSIONS = 3


class PeopleDoubt(NamedTuple):
    """Another part of the paths could name the people.

    Attributes:
        names: Of the files that have such a part.
        may_split: Whether one person would then have been filed as several, so that no split can be trusted.
        is_unlikely: Whether that reading is so much less likely that a note will do.
    """

    text: str
    names: Collection[str]
    may_split: bool = False
    is_unlikely: bool = False


def doubt_about_people(identities: Mapping[str, Identity]) -> PeopleDoubt | None:
    """`identities` are by the files' names."""
    people = {identity.subject for identity in identities.values()}
    doubted = _with_real_rivals(identities, people)
    if not doubted:
        return None
    filed_as: dict[str, set[str]] = defaultdict(set)
    for identity in doubted.values():
        filed_as[identity.rival] |= {identity.subject} | ({identity.rival} & people)
    split = [name for name, identity in doubted.items() if len(filed_as[identity.rival]) > 1]
    name = next(iter(split or doubted))
    subject = doubted[name].subject
    rival = doubted[name].rival
    question = f"Who is the person in paths such as {name}: {subject} or {rival}?"
    if not split:
        return PeopleDoubt(f"{question} Until you say, it is {subject}.", doubted)
    if _are_unlikely_people([doubted[name] for name in split], people):
        note = f"In paths such as {name}, the person is taken to be {subject}. If it is {rival}, set a pattern."
        return PeopleDoubt(note, doubted, is_unlikely=True)
    consequence = f"If it is {rival}, one person counts as several, so nothing is trained until you say."
    return PeopleDoubt(f"{question} {consequence}", doubted, may_split=True)


def _with_real_rivals(identities: Mapping[str, Identity], people: set[str]) -> dict[str, Identity]:
    """The first word of "anna_exo" is a rival only beside "anna" or "bob_exo". Otherwise it is part of a name."""
    endings = Counter({identity.subject: _ending(identity) for identity in identities.values()}.values())
    return {
        name: identity
        for name, identity in identities.items()
        if identity.rival and (not _ending(identity) or identity.rival in people or endings[_ending(identity)] > 1)
    }


def _ending(identity: Identity) -> str:
    """The "exo" of the person "anna_exo", whose rival is "anna". Empty for any other kind of rival."""
    match = re.fullmatch(rf"{re.escape(identity.rival)}[ _-]+(.+)", identity.subject)
    return match[1] if match else ""


def _are_unlikely_people(identities: Sequence[Identity], people: set[str]) -> bool:
    """Whether their rivals look like sessions, as in "Anna/S1", or like groups, as in "ctrl_1" and "pd_1"."""
    rivals = {identity.rival for identity in identities}
    if rivals & people:
        return False
    # Where the rivals are many more, as in "before/S1" to "before/S20", they may well be the people.
    return len(rivals) <= max(len(people), _USUAL_SESSIONS) and all(map(_is_numbering, identities))


def _is_numbering(identity: Identity) -> bool:
    """Whether it is like "Anna/S1", "anna/2", "S1/barefoot" or "ctrl_1". "Messung1/S1" could be either way round."""
    if is_person(identity.subject) or _ending(identity).isdecimal():
        return True
    is_numbered_word = re.search(r"[^\W\d]\W?\d", identity.subject) is not None
    return not is_numbered_word and (is_person(identity.rival) or identity.rival.isdecimal())


def question_about_numbers(identities: Iterable[Identity]) -> str:
    """Asks about last numbers that nobody counts up to, as in "turn_90" and "turn_180". Empty if there are none."""
    names: dict[str, list[str]] = defaultdict(list)
    numbers: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for identity in identities:
        if identity.action and identity.numbered:
            action = name_key(identity.action)
            names[action].append(identity.numbered)
            numbers[action][identity.subject].add(int(re.findall(r"\d+", identity.numbered)[-1]))
    uncounted = [name for action in names if _are_uncounted(numbers[action].values()) for name in names[action]]
    if not uncounted:
        return ""
    return (
        f"Do the numbers in {listed(uncounted, shown=5)} count takes? Until you say, they do. "
        "If they tell actions apart, set a pattern such as {subject}/{action}."
    )


def _are_uncounted(by_person: Collection[set[int]]) -> bool:
    is_counted = any(number <= 1 or number - 1 in numbers for numbers in by_person for number in numbers)
    return not is_counted and len(set().union(*by_person)) > 1


def doubted_by_the_data(recordings: Sequence[Recording], has_timed_labels: bool) -> set[str]:
    """The recordings whose unconfirmed names must not label them.

    Beside timed labels, names more often tell takes apart than label them, so that is all of them. Otherwise a name
    that is no common action is in doubt if its recording is long, if it is the only name of several people, or if its
    person has no name in common with the others.

    Args:
        recordings: All of the lab's, labelled by their names.
    """
    named = [recording for recording in recordings if recording.proposed_action and recording.labels]
    if has_timed_labels:
        return {recording.name for recording in named}
    people: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        for action in recording.actions:
            people[name_key(action)].add(recording.subject)
    is_only_name = len(people) == 1
    established = {action for action in people if _is_common(action) or len(people[action]) > 1}
    insiders = {person for action in established for person in people[action]}
    doubted = set()
    for recording in named:
        action = name_key(recording.proposed_action)
        is_outsider = bool(insiders) and recording.subject not in insiders
        is_lone = is_only_name and len(people[action]) > 1
        if not _is_common(action) and (recording.seconds > _LONGEST_CLIP_SECONDS or is_lone or is_outsider):
            doubted.add(recording.name)
    return doubted


def _is_common(action: str) -> bool:
    """A bare "run" also counts an experiment's takes."""
    return names_an_action(action) and action != "run"


def doubted_by_answers(proposals: Mapping[str, str], answers: Mapping[str, Iterable[str]]) -> set[str]:
    """The recordings whose unconfirmed names must stop being labels, because the user labels other things.

    A name that the user's labels use stays. A common action stays unless one of its files proves to hold several new
    actions, so correcting bouts in a lab of single-action files costs no sources. Any other name stays only while most
    of the user's actions are names, and no file with such a name has been given another action.

    Args:
        proposals: By recording, the action that its unconfirmed name gives it.
        answers: For every recording, the actions of the labels that were made in poseda.
    """
    held = {name: set(map(name_key, actions)) for name, actions in answers.items()}
    if not any(held.values()):
        return set()
    held = {name: actions - {"", OTHER} for name, actions in held.items()}
    used = set().union(*held.values())
    keys = {name: name_key(action) for name, action in proposals.items()}
    named = set(keys.values())
    unused = {name for name, key in keys.items() if key not in used}
    uncommon = {name for name in unused if not names_an_action(keys[name])}
    disproved = {keys[name] for name in unused if len(held[name] - named) > 1}
    doubted = {name for name in unused if keys[name] in disproved}
    if used:
        are_names_vouched_for = 2 * len(used & named) >= len(used)
    else:
        # Only idle time has been labelled so far.
        are_names_vouched_for = 2 * sum(map(names_an_action, named)) > len(named)
    if not are_names_vouched_for or any(held[name] for name in uncommon):
        doubted |= uncommon
    return doubted


def without_doubted_names(lab: Lab) -> Lab:
    """For a lab that has been given more answers since it was opened, as from a label file."""
    named = [recording for recording in lab.recordings if recording.proposed_action and recording.labels]
    doubted = doubted_by_answers(
        {recording.name: recording.actions[0] for recording in named},
        {recording.name: [bout.action for bout in recording.answers.bouts] for recording in lab.recordings},
    )
    if not doubted:
        return lab
    recordings = tuple(item.without_labels() if item.name in doubted else item for item in lab.recordings)
    return replace(lab, recordings=recordings, questions=questions_with(lab, recordings))


def question_about_names(recordings: Iterable[Recording]) -> str:
    """Asks about the names that propose an action and are not in use. Empty if there are none."""
    waiting = [item for item in recordings if item.proposed_action and not item.labels and not item.answers]
    if not waiting:
        return ""
    examples: dict[str, str] = {}
    for recording in waiting:
        examples.setdefault(recording.proposed_action, recording.name)
    shown = listed((f"{action!r} in {name}" for action, name in examples.items()), shown=5)
    return f"Do these name actions: {shown}? Until you say, {counted(len(waiting), 'recording')} will have no label."


def questions_with(lab: Lab, recordings: Iterable[Recording]) -> tuple[str, ...]:
    """The lab's questions, if these took the place of its recordings."""
    outdated = question_about_names(lab.recordings)
    questions = [question for question in lab.questions if question != outdated]
    return tuple(filter(None, [*questions, question_about_names(recordings)]))
