"""One spelling for names that look the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from poseda.core.timeline import OTHER

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_BETWEEN_WORDS = re.compile(r"(?<=\w)[ _-](?=\w)")
_FORMULA_GUARD = re.compile(r"^'(?=[=+\-@\t\r])")


def clean(text: str) -> str:
    """With composed accents, ordinary single spaces and no invisible marks."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def clean_cell(cell: str) -> str:
    """Also without the apostrophe that keeps a spreadsheet from running text as a formula."""
    return clean(without_formula_guard(cell.strip()))


def without_formula_guard(cell: str) -> str:
    return _FORMULA_GUARD.sub("", cell)


def folded(text: str) -> str:
    """Equal for texts that differ only in case, or in ways that cannot be seen."""
    return clean(text).casefold()


@lru_cache(4096)
def name_key(name: str) -> str:
    """Also equal for "sit down", "sit_down" and "sit-down"."""
    return _BETWEEN_WORDS.sub(" ", folded(name))


def spellings(names: Iterable[str], known: Iterable[str] = (), key: Callable[[str], str] = name_key) -> dict[str, str]:
    """Map each name to its spelling among `known`, or else to its commonest. Names with the same `key` are one."""
    counts = Counter(names)
    preferred = {key(name): clean(name) for name, _ in reversed(counts.most_common())}
    preferred |= {key(name): name for name in known}
    return {name: preferred[key(name)] for name in counts}


def action_spellings(actions: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    return spellings(actions, [*known, OTHER])


def listed(names: Iterable[str], shown: int = 3) -> str:
    """The first few names, and how many more there are."""
    names = list(dict.fromkeys(names))
    text = ", ".join(names[:shown])
    return f"{text} and {len(names) - shown:,} more" if len(names) > shown else text


def natural_key(text: str) -> list[str]:
    """Sorts S2 before S10."""
    return [part.zfill(20) if part.isdecimal() else part.casefold() for part in re.split(r"(\d+)", text)]
