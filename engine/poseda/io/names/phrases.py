"""From names such as "2026-03-02_jump_90_take2" to "jump_90". What a number means shows in the other names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from poseda.core.spelling import name_key
from poseda.io.names.words import (
    CATEGORIES,
    COUNTERS,
    QUALIFIERS,
    SHORT_COUNTERS,
    TWO_FACED_COUNTERS,
    is_remark,
    may_be_a_scene,
    names_an_action,
    says_nothing,
    without_stamps,
    words_of,
)

_SEPARATORS = " _-.,"
_LAST_NUMBER = re.compile(r"(?:^|[ _.#-]*)\(?(?<!\d)(\d+\.\d+(?<!\.\d{3})|\d+)\)?$")
_LAST_WORD = re.compile(r"(?:^|[ _.-]+)([^ _.-]+)$")
_FIRST_WORD = re.compile(r"([^\W\d_]*)[ _-]?(\d*)[ _-]+")
_FIRST_NUMBER = re.compile(r"(\d+)[ _-]+([^\W\d_].*)")
_UNIT = re.compile(r"(m|min|minutes?|s|sec|kg|cm|deg|times|x|meters?|metres?)[ _-]", re.I)
_LETTERED_TAKE = re.compile(r"\d{1,2}[a-c]")
_CAMEL_COUNTER = re.compile(r"(?<=[a-z])(?=(?:Trial|Take|Rep)\d*$)")
_BIDS_TASK = re.compile(r"(?:^|_)task-([^\W\d_][^\W_]*)(?:_|$)")
_LONGEST_COUNT = 4  # digits; longer numbers are times or serial numbers
_ROUND = 5  # angles, loads and speeds come in steps of this


class Name(NamedTuple):
    subject: str
    text: str
    # False for a folder of takes, whose own number cannot count them.
    counts_takes: bool = True


class Phrase(NamedTuple):
    action: str  # empty if the name says nothing
    has_take: bool = False
    doubtful: bool = False


class _Number(NamedTuple):
    text: str  # with the separator before it
    value: float


class _Parsed(NamedTuple):
    words: str
    numbers: tuple[_Number, ...]  # those that follow the words
    has_take: bool  # whether a counter such as "take2" followed them


def read_phrases(names: Iterable[Name]) -> dict[Name, Phrase]:
    texts = {name: _CAMEL_COUNTER.sub("_", without_stamps(name.text)).strip(_SEPARATORS) for name in names}
    openings = filter(None, map(_FIRST_NUMBER.match, texts.values()))
    leading = {float(opening[1]) for opening in openings if not _UNIT.match(opening[2])}
    keeps_number = _are_amounts(leading)
    texts = {name: _without_opening(text, keeps_number) for name, text in texts.items()}
    counters = _counters_in_use(_parse(text, frozenset()) for text in set(texts.values()))
    families: dict[str, dict[Name, _Parsed]] = defaultdict(dict)
    for name, text in texts.items():
        parts = _parse(text, counters)
        families[name_key(parts.words)][name] = parts
    is_alone = sum(not says_nothing(words) for words in families) < 2
    phrases: dict[Name, Phrase] = {}
    for family in families.values():
        phrases |= _read_family(family, is_alone)
    for name, phrase in phrases.items():
        # A dated recording is more often named after a place or a person than after one action.
        is_dated = without_stamps(name.text) != name.text.strip(" _-.")
        if may_be_a_scene(phrase.action) or (is_dated and not names_an_action(phrase.action)):
            phrases[name] = phrase._replace(doubtful=True)
    return phrases


def _parse(text: str, more_counters: frozenset[str]) -> _Parsed:
    if task := _BIDS_TASK.search(text):
        return _Parsed(task[1], (), True)
    numbers: list[_Number] = []
    has_take = False
    while text:
        if (last := _LAST_WORD.search(text)) and _is_closing_remark(text, last):
            text = text[: last.start()]
        elif number := _LAST_NUMBER.search(text):
            text = text[: number.start()]
            last = _LAST_WORD.search(text)
            if last and _counts(last, number, more_counters):
                text, numbers, has_take = text[: last.start()], [], True
            elif len(number[1]) <= _LONGEST_COUNT:
                numbers.insert(0, _Number(number[0], float(number[1])))
        else:
            break
    return _Parsed(re.sub(r"([ _-])[ _-]+", r"\1", text), tuple(numbers), has_take)


def _without_opening(text: str, keeps_number: bool) -> str:
    """Without a leading "03_", "trial2_" or "monday_"."""
    while first := _FIRST_WORD.match(text):
        word, number, rest = first[1].casefold(), first[2], text[first.end() :]
        if number and not word and (keeps_number or _UNIT.match(rest)):
            break
        is_counter = bool(number) and (word in COUNTERS or word in ("", "t", "shift"))
        if not (is_counter or is_remark(word) or word in ("recording", "trial")) or not re.search(r"[^\W\d_]", rest):
            break
        text = rest
    return text


def _is_closing_remark(text: str, last: re.Match[str]) -> bool:
    word = last[1].casefold()
    if name_key(text).endswith("good morning"):
        return False
    return is_remark(word) or word in ("trial", "data", "recording") or _LETTERED_TAKE.fullmatch(word) is not None


def _counts(last: re.Match[str], number: re.Match[str], more_counters: frozenset[str]) -> bool:
    """Whether the word before a number makes it a take's."""
    word, stands_alone = last[1].casefold(), last.start() == 0
    if stands_alone:
        return word in COUNTERS or word in ("t", "r")
    is_joined = number[0][0].isdigit()
    return word in COUNTERS or word in more_counters or (word in SHORT_COUNTERS and is_joined)


def _counters_in_use(parsed: Iterable[_Parsed]) -> frozenset[str]:
    """The two-faced words, such as "run", that follow most of the actions here and so count their takes."""
    numbered = {name_key(parts.words) for parts in parsed if parts.numbers and not says_nothing(parts.words)}
    counters = set()
    for word in TWO_FACED_COUNTERS:
        before = [words.removesuffix(f" {word}") for words in numbered if words.endswith(f" {word}")]
        are_actions = any(names_an_action(words) or says_nothing(words) for words in before)
        are_many = len(before) > 1 and all(QUALIFIERS.isdisjoint(words_of(words)[-1:]) for words in before)
        if 2 * len(before) > len(numbered) and (are_actions or are_many):
            counters.add(word)
    return frozenset(counters)


def _read_family(family: dict[Name, _Parsed], is_alone: bool) -> dict[Name, Phrase]:
    """Names with the same words, which differ in their numbers. `is_alone` if the folder has no other words."""
    words = next(iter(family.values())).words
    is_letter = len(words) == 1 and words.isascii()
    is_category = name_key(words) in CATEGORIES
    if is_alone and not names_an_action(words):
        is_category |= not CATEGORIES.isdisjoint(words_of(words)[-1:])
    inner = {name: parts.numbers for name, parts in family.items() if _has_inner_number(name, parts)}
    lone = {name: parts.numbers[0] for name, parts in family.items() if parts.numbers and name not in inner}
    if says_nothing(words) and not (is_category and (inner or lone)):
        return dict.fromkeys(family, Phrase(""))
    keeps_inner = is_category or is_letter or _inner_numbers_matter(inner, family)
    # "warrior_1_1" and "warrior_2_1" are two poses, or two sessions.
    doubts_inner = not keeps_inner and not names_an_action(words) and _vary_within_a_person(inner)
    are_amounts = _are_amounts({number.value for number in lone.values()})
    phrases = {}
    for name, parts in family.items():
        phrase = Phrase(parts.words, parts.has_take or bool(parts.numbers))
        if name in inner and (keeps_inner or doubts_inner):
            is_counted_apart = parts.has_take or not name.counts_takes
            kept = parts.numbers if is_counted_apart else parts.numbers[:-1]
            phrase = Phrase(parts.words + "".join(number.text for number in kept), True, doubts_inner)
        elif name in lone:
            numbered, is_joined = parts.words + lone[name].text, lone[name].text[0].isdigit()
            if are_amounts or (is_joined and is_letter):
                phrase = Phrase(numbered)
            elif is_category and not names_an_action(words):
                # "exercise_1" is one of several exercises, or the first take of one.
                phrase = Phrase(numbered, doubtful=not is_joined)
        phrases[name] = phrase
    return phrases


def _vary_within_a_person(inner: dict[Name, tuple[_Number, ...]]) -> bool:
    pairs = {(name.subject, numbers[0].value) for name, numbers in inner.items()}
    return len(pairs) > len({subject for subject, _ in pairs})


def _has_inner_number(name: Name, parts: _Parsed) -> bool:
    """Whether a number stands between the words and the take."""
    return len(parts.numbers) > 1 or (bool(parts.numbers) and (parts.has_take or not name.counts_takes))


def _inner_numbers_matter(inner: dict[Name, tuple[_Number, ...]], family: dict[Name, _Parsed]) -> bool:
    by_subject: dict[str, set[float]] = defaultdict(set)
    for name, numbers in inner.items():
        by_subject[name.subject].add(numbers[0].value)
    values = set().union(*by_subject.values())
    if _are_amounts(values):
        return True
    is_persons_number = len(values) == len(by_subject) > 1 and all(len(own) == 1 for own in by_subject.values())
    if is_persons_number or not values:
        return False
    for name, numbers in inner.items():
        if family[name].has_take or not name.counts_takes or numbers[0].text[0].isdigit():
            return True
    # In "walk_1_1, walk_1_2, walk_2_1" the first number counts sessions.
    counts_up = values <= set(range(len(values) + 2))
    is_serial = len(values) == len(inner) > 2 * len(by_subject) and len(by_subject) > 1
    return not (counts_up or is_serial)


def _are_amounts(values: set[float]) -> bool:
    """Such as the 90 and 180 of two jumps, or the speeds 0.8 and 1.2."""
    if any(not value.is_integer() for value in values):
        return True
    return len(values) > 1 and all(value % _ROUND == 0 for value in values)
