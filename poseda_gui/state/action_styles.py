"""The name and colour that an action has everywhere in the window."""

import json
from collections.abc import Iterable

from poseda.core import NO_CLASS, OTHER, OTHER_COLOUR, free_colour, name_key, natural_key
from poseda.io import Catalogue
from poseda_gui.state.preferences import Preferences

_REMEMBERED = "action_colours"


class ActionStyles:
    """An action keeps the colour that it first got, unless the user chooses one for this data."""

    def __init__(self, preferences: Preferences) -> None:
        self._preferences = preferences
        self.catalogue = Catalogue({})
        # Every action of the open data and run, under its current name. `other` comes last.
        self.actions: list[str] = [OTHER]
        self._remembered: dict[str, str] = json.loads(str(preferences.value(_REMEMBERED, "{}")))

    def update(self, catalogue: Catalogue, seen: Iterable[str]) -> None:
        self.catalogue = catalogue
        names = {name_key(name): name for name in map(catalogue.name_of, [*seen, *catalogue.actions]) if name}
        names.pop(OTHER, None)
        self.actions = [*sorted(names.values(), key=natural_key), OTHER]
        for action in self.actions:
            self.colour(action)

    def name(self, action: str) -> str:
        return self.catalogue.name_of(action)

    def colour(self, action: str | None) -> str:
        if not action:
            return NO_CLASS
        action = self.name(action)
        if not self._known_colour(action):
            self._remembered[action.casefold()] = self.unused_colour()
            self._preferences.setValue(_REMEMBERED, json.dumps(self._remembered))
        return self._known_colour(action)

    def unused_colour(self) -> str:
        return free_colour(set(map(self._known_colour, self.actions)), list(self._remembered.values()))

    def legend(self, actions: Iterable[str]) -> dict[str, str]:
        return {self.name(action): self.colour(action) for action in actions}

    def totals(self, actions: Iterable[str], values: Iterable[float]) -> dict[str, float]:
        """The values by current name, with those of merged actions added up."""
        totals: dict[str, float] = {}
        for action, value in zip(map(self.name, actions), values, strict=True):
            totals[action] = totals.get(action, 0.0) + float(value)
        return totals

    def _known_colour(self, action: str) -> str:
        if chosen := self.catalogue.entry(action).colour:
            return chosen
        if name_key(action) == OTHER:
            return OTHER_COLOUR
        return self._remembered.get(action.casefold(), "")
