"""Opening a lab with the labels made in poseda."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.errors import DataError
from poseda.io.lab.action_tables import ActionTables
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import load_lab
from poseda.io.motion.motions import FileProgress


def open_lab(location: str | Path, progress: FileProgress | None = None, like: Sequence[Reading] = ()) -> Lab:
    """`load_lab`, with the labels made in poseda."""
    return with_answers(load_lab(location, progress, like))


def with_answers(lab: Lab) -> Lab:
    """The lab with its stored answers attached, and its actions under the names that the user gave them."""
    book = LabelBook(lab)
    if book.problems:
        raise DataError("\n".join(book.problems))
    return book.lab


def renames_for(location: str | Path) -> Mapping[str, str]:
    """Today's name for each action that was renamed or merged in this data. Looking up ignores case."""
    tables = ActionTables(str(location))
    catalogue = tables.read()
    if tables.problems:
        raise DataError("\n".join(tables.problems))
    return catalogue.renames
