"""Converting a long list again after a small edit, so that saving one label does not cost as much as saving all."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import compress, count
from operator import ne
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Conversions:
    """Remembers the last list that was converted under each key, and what came of it."""

    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[Sequence[Any], list[Any]]] = {}

    def map(self, key: Hashable, convert: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Converts only the items from the first that changed to the last. A key must always mean one conversion."""
        earlier, results = self._last.get(key, ((), []))
        shorter = min(len(items), len(earlier))
        head = _first_difference(items, earlier, shorter)
        tail = min(_first_difference(reversed(items), reversed(earlier), shorter), shorter - head)
        results = [*results[:head], *map(convert, items[head : len(items) - tail]), *results[len(results) - tail :]]
        self._last[key] = tuple(items), results
        return results.copy()


def _first_difference(first: Iterable[object], second: Iterable[object], otherwise: int) -> int:
    return next(compress(count(), map(ne, first, second)), otherwise)
