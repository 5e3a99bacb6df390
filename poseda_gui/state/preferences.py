"""What the window remembers between starts, and where it keeps runs."""

import re
from pathlib import Path

from PySide6.QtCore import QSettings

from poseda.io import home_folder
from poseda.runs import design as folders, store

_RECENT_KEPT = 10


class Preferences(QSettings):
    def __init__(self) -> None:
        home = home_folder().resolve()
        super().__init__(str(home / "window.ini"), QSettings.Format.IniFormat)
        self.runs_folder = home / "runs"
        self.studies_folder = home / "studies"

    def paths(self, key: str) -> list[str]:
        stored = self.value(key, [], list)
        return [str(path) for path in stored] if isinstance(stored, list) else []

    def remember(self, key: str, path: str, most: int | None = _RECENT_KEPT) -> None:
        self.setValue(key, [path, *(other for other in self.paths(key) if other != path)][:most])

    def run_folders(self) -> list[Path]:
        """The runs made here, finished or not, and those opened from elsewhere."""
        made_here = sorted(self.runs_folder.glob("*"))
        found = dict.fromkeys([*made_here, *map(Path, self.paths("opened_runs"))])
        return [folder for folder in found if store.is_run(folder) or (folder / store.REQUEST_FILE).is_file()]

    def study_runs(self) -> list[Path]:
        """The finished runs of the studies made here, and of those opened from elsewhere."""
        studies = dict.fromkeys([*sorted(self.studies_folder.glob("*")), *map(Path, self.paths("opened_studies"))])
        return [run for study in studies for run in folders.study_runs(study)]

    def new_run_folder(self, name: str, taken: list[Path]) -> Path:
        name = re.sub(r"[^\w .-]", "_", name)[:80].lstrip(".")
        for number in range(1, 100_000):
            folder = self.runs_folder / f"{name} {number}"
            if not (folder.exists() or store.workspace_of(folder).exists() or folder in taken):
                break
        return folder
