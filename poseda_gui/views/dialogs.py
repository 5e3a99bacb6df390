"""Asking for paths, and telling of failures."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from poseda.errors import PosedaError
from poseda_gui.state.session import Session


def ask_save_path(parent: QWidget, name: str, filters: str) -> Path | None:
    dialog = QFileDialog(parent, "Save", name, filters)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)

    def follow(chosen: str) -> None:
        # The dialog adds the suffix itself, so its question about overwriting is about the right file.
        dialog.setDefaultSuffix(re.findall(r"\*\.(\w+)", chosen)[0])

    follow(filters)
    dialog.filterSelected.connect(follow)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None


def ask_folder(parent: QWidget, title: str) -> str:
    return QFileDialog.getExistingDirectory(parent, title)


def ask_file(parent: QWidget, title: str, filters: str = "") -> str:
    return QFileDialog.getOpenFileName(parent, title, "", filters)[0]


@contextmanager
def reporting(session: Session) -> Iterator[None]:
    """Shows a failure in the window's banner."""
    try:
        yield
    except (PosedaError, OSError) as error:
        session.jobs.failed.emit(str(error))
