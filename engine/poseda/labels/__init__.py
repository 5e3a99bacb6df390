"""Labels made in poseda: how they stand over the data's own, how they are edited, and where they are kept."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from poseda.core.reading import Reading
from poseda.core.recording import Dataset
from poseda.errors import DataError
from poseda.io.lab.action_tables import ActionTables
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import load_dataset
from poseda.io.motion.motions import FileProgress
from poseda.labels.spans import merged_segments

__all__ = ["LabelBook", "merged_segments", "open_dataset", "renames_for", "with_answers"]


def open_dataset(location: str | Path, progress: FileProgress | None = None, like: Sequence[Reading] = ()) -> Dataset:
    """`load_dataset`, with the labels made in poseda."""
    return with_answers(load_dataset(location, progress, like))


def with_answers(dataset: Dataset) -> Dataset:
    """The dataset with its stored answers attached, and its actions under the names that the user gave them."""
    book = LabelBook(dataset)
    if book.problems:
        raise DataError("\n".join(book.problems))
    return book.dataset


def renames_for(location: str | Path) -> Mapping[str, str]:
    """Today's name for each action that was renamed or merged in this data. Looking up ignores case."""
    tables = ActionTables(str(location))
    catalogue = tables.read()
    if tables.problems:
        raise DataError("\n".join(tables.problems))
    return catalogue.renames
