"""Running a study's cells, in an order that trains each source-only model once."""

from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from poseda import catalog
from poseda.errors import ConfigError
from poseda.runs.study.design import Cell, Study
from poseda.runs.study.folders import save_study, unfinished_cells
from poseda.runs.study.pools import ClusterPool, LocalPool, default_workers
from poseda.runs.study.worker import Task


def source_key(study: Study, cell: Cell) -> str:
    """Equal for cells that start from the same source-only model."""
    config = study.config(cell)
    return repr((config.fit.source_key(), config.evaluation.sources or cell.target))


def pending_groups(study: Study, folder: Path) -> list[list[Cell]]:
    """Unfinished cells, grouped by the source-only model that they share."""
    groups: dict[str, list[Cell]] = defaultdict(list)
    for cell in unfinished_cells(study, folder):
        groups[source_key(study, cell)].append(cell)
    return list(groups.values())


def run_study(
    study: Study,
    folder: Path,
    on_cell: Callable[[Cell, str | None], None] = lambda cell, failure: None,
    should_stop: Callable[[], bool] = lambda: False,
    workers: int = 0,
    scheduler: str = "",
    tell: Callable[[str], None] = lambda sentence: None,
) -> dict[str, str]:
    """Run what is not yet finished. Returns the failures by cell name. `tell` hears of a cluster's troubles."""
    if workers < 0:
        raise ConfigError(f"A study cannot run on {workers} workers.")
    if any(study.name_today(cell) != cell.name for cell in study.distinct_cells()):
        raise ConfigError("This study was planned with another version of poseda, or of a plug-in. Plan it again.")
    folder, plugins = folder.resolve(), tuple(catalog.plugin_files)
    save_study(folder, study)
    groups = pending_groups(study, folder)
    failures: dict[str, str] = {}
    if not groups:
        return failures
    # A group's other cells wait for its first, which trains the source-only model for them.
    ready, followers = deque(group[0] for group in groups), {group[0]: group[1:] for group in groups}
    pool: LocalPool | ClusterPool = (
        ClusterPool(scheduler, tell) if scheduler else LocalPool(workers or default_workers())
    )
    with closing(pool):
        while (ready or pool.running) and not should_stop():
            while ready and pool.has_room():
                pool.start(Task(study, ready.popleft(), folder, plugins))
            for cell, failure in pool.ended():
                if failure:
                    failures[cell.name] = failure
                ready.extendleft(reversed(followers.pop(cell, [])))
                on_cell(cell, failure)
    return failures
