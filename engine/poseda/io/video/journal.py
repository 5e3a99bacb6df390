"""The work done so far on one video, kept in the cache so that it can be resumed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from poseda.errors import PosedaError
from poseda.io.files import replacing
from poseda.io.video.estimator import Body
from poseda.io.video.searching import COLOURED_PARTS, BodySighting

_STEPS_A_FILE = 300


class Step(NamedTuple):
    """A frame that was looked at: its time, who was found, and which of them is the person."""

    time: float
    sightings: Sequence[BodySighting]
    chosen: int | None


class Journal:
    """Steps in the order in which they were made, as a row for each sighting, or an empty row if there was none.

    Each file is whole or absent, and is named by its first step, so a crash loses only the last few seconds.
    """

    def __init__(self, folder: Path, joints: int) -> None:
        self._folder = folder
        self._row_type = np.dtype(
            [
                ("time", float),
                ("starts_step", bool),
                ("is_chosen", bool),
                ("pixels", np.float32, (joints, 2)),
                ("world", np.float32, (joints, 3)),
                ("visibility", np.float32, (joints,)),
                ("region", np.float32, (2, 2)),
                ("fit", float),
                ("colours", np.float32, (COLOURED_PARTS, 3)),
            ]
        )
        self._saved_steps = 0
        self._unsaved: list[Step] = []
        # One row for each step: the person's, or an empty one.
        self.person_rows: list[np.ndarray] = []

    def replay(self) -> Iterator[Step]:
        """The steps that an earlier attempt saved. Read them all before adding any."""
        while True:
            try:
                rows = np.load(self._folder / f"{self._saved_steps}.npy")
            except (OSError, ValueError, EOFError):
                return
            self._keep(rows)
            for step in np.split(rows, np.flatnonzero(rows["starts_step"])[1:]):
                sightings = [_sighting(row) for row in step if row["visibility"].any()]
                chosen = int(step["is_chosen"].argmax()) if step["is_chosen"].any() else None
                yield Step(float(step["time"][0]), sightings, chosen)

    def add(self, step: Step) -> None:
        self._unsaved.append(step)
        if len(self._unsaved) == _STEPS_A_FILE:
            self.save()

    def save(self) -> None:
        if not self._unsaved:
            return
        rows = np.array([row for step in self._unsaved for row in self._rows_of(step)], self._row_type)
        # A cache that cannot be written must not fail the work.
        with suppress(PosedaError), replacing(self._folder / f"{self._saved_steps}.npy") as scratch:
            np.save(scratch, rows)
        self._keep(rows)
        self._unsaved = []

    def _rows_of(self, step: Step) -> Iterator[tuple]:
        if not step.sightings:
            yield self._empty_row(step.time)
        for index, sighting in enumerate(step.sightings):
            body = sighting.body
            arrays = (body.pixels, body.world, body.visibility, body.region, body.fit, sighting.colours)
            yield (step.time, index == 0, index == step.chosen, *arrays)

    def _empty_row(self, time: float) -> tuple:
        return (time, True, False, np.nan, np.nan, 0, np.nan, 0, np.nan)

    def _keep(self, rows: np.ndarray) -> None:
        times = rows["time"][rows["starts_step"]]
        kept = np.array([self._empty_row(time) for time in times], self._row_type)
        steps = np.cumsum(rows["starts_step"]) - 1
        kept[steps[rows["is_chosen"]]] = rows[rows["is_chosen"]]
        self.person_rows.append(kept)
        self._saved_steps += len(kept)


def person_rows(journals: Sequence[Journal]) -> np.ndarray:
    """Move the journals' saved steps into one array by time, with `time`, `pixels`, `world` and `visibility`."""
    rows = np.concatenate([block for journal in journals for block in journal.person_rows])
    for journal in journals:
        journal.person_rows.clear()
    return rows[np.argsort(rows["time"])]


def _sighting(row: np.ndarray) -> BodySighting:
    body = Body(row["pixels"], row["world"], row["visibility"], row["region"], float(row["fit"]))
    return BodySighting.of(body, row["colours"])
