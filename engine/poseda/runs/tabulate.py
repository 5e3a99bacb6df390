"""A run's models on its recordings: the table of windows, the bouts and the scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version

import numpy as np
import torch

from poseda.catalog import BACKBONES
from poseda.core.recording import Recording, fingerprint_of, key_of
from poseda.core.timeline import OTHER, Interval, Timeline
from poseda.learn import inference, sources
from poseda.learn.losses import mmd_squared, thinned
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import Windows, shown_extent, table_rows, tile
from poseda.runs import scoring
from poseda.runs.plan import Plan
from poseda.runs.protocols import Split
from poseda.runs.run import Role, Run, WindowTable
from poseda.runs.summary import CORRECTED, REFIT, SOURCE_ONLY, Change, Scores

_FEWEST_SOURCE_WINDOWS, _MOST_SOURCE_WINDOWS = 200, 1500


@dataclass(frozen=True, eq=False)
class Tabulated:
    classes: tuple[str, ...]
    recordings: list[Recording]  # the sources', then the target's
    table: WindowTable
    bouts: dict[str, dict[int, tuple[Interval, ...]]]
    scores: dict[str, Scores]
    changes: tuple[Change, ...]
    key: str


def tabulate(
    plan: Plan, models: Mapping[str, Recogniser], between: Callable[[], None], taken_from: Mapping[str, Run]
) -> Tabulated:
    """`taken_from` has the earlier run of each model that was taken over. What it said there is not asked again."""
    learned = sources.with_all_labels(plan.sources, plan.config.fit)
    key = _table_key(plan, learned)
    known = {name: run for name, run in taken_from.items() if run.summary.table_key == key}
    classes = tuple(dict.fromkeys(name for model in models.values() for name in model.classes))
    scored = [name for name in models if name != REFIT]
    # `other` that a model only found for itself has no true windows to be scored on.
    answered = {answer.action for item in plan.targets for answer in item.training_answers}
    window_classes = [name for name in classes if name != OTHER or OTHER in (*models[SOURCE_ONLY].classes, *answered)]
    # A share of the true labels lies all around what is scored, and would decode any model's timeline right.
    with_answers = (REFIT,) if plan.config.evaluation.target_labels else (CORRECTED, REFIT)
    sheets: dict[str, list[scoring.Sheet]] = {}
    for name, model in models.items():
        own = [classes.index(action) for action in model.classes]
        sheets[name] = []
        for index, (recording, split) in enumerate(zip(plan.targets, plan.splits, strict=True), len(learned)):
            sheet = _recalled(known[name], name, model, index, recording, split) if name in known else None
            sheet = sheet or scoring.ask(model, recording, split, name in with_answers, between)
            sheets[name].append(replace(sheet, probabilities=_spread(sheet.probabilities, own, len(classes))))
    first = sheets[SOURCE_ONLY]
    wanted = sum(int(sheet.is_scored.sum()) for sheet in first)
    if known:
        wanted = int((known[SOURCE_ONLY].windows.role == Role.SOURCE).sum())
    sample, labels = _source_sample(learned, plan, wanted, classes)
    recordings, shape = [*learned, *plan.targets], plan.spec.window
    parts = [(index, sample[rows]) for index, rows in sample.by_recording()]
    parts += [(index, sheet.windows) for index, sheet in enumerate(first, len(learned))]
    extents = [shown_extent(windows, recordings[index], shape) for index, windows in parts]
    starts = np.concatenate([start for start, _ in extents])
    probabilities, embeddings = {}, {}
    for name, model in models.items():
        if name in known and np.array_equal(known[name].windows.start, starts):
            chances, found = _stored(known[name], name, model, np.arange(len(sample)))
        else:
            chances, found = _of_sources(model, sample, learned, between)
        chances = _spread(chances, [classes.index(action) for action in model.classes], len(classes))
        probabilities[name] = np.concatenate([chances, *(sheet.probabilities for sheet in sheets[name])])
        embeddings[name] = np.concatenate([found, *(sheet.embeddings for sheet in sheets[name])])
    roles = [np.full(len(sample), Role.SOURCE), *(np.where(own.is_scored, Role.SCORED, Role.TARGET) for own in first)]
    table = WindowTable(
        np.concatenate([np.full(len(windows), index) for index, windows in parts]),
        starts,
        np.concatenate([end for _, end in extents]),
        np.concatenate([labels, *(scoring.window_labels(sheet, classes, window_classes) for sheet in first)]),
        np.concatenate(roles).astype(np.int8),
        probabilities,
        embeddings,
    )
    scores = {name: Scores() for name in models}
    for name in scored:
        distance = _domain_distance(embeddings[name], table.role)
        scores[name] = replace(scoring.score(sheets[name], classes, window_classes), domain_distance=distance)
    bouts = {name: dict(enumerate((sheet.bouts for sheet in own), len(learned))) for name, own in sheets.items()}
    return Tabulated(classes, recordings, table, bouts, scores, scoring.changes(first, sheets[scored[-1]]), key)


def _table_key(plan: Plan, learned: Sequence[Recording]) -> str:
    """Names all that a model's rows and bouts depend on, but for its weights."""
    motion = fingerprint_of(
        [*learned, *(replace(item, labels=Timeline(), answers=Timeline(), checks=()) for item in plan.targets)]
    )
    code = version("poseda"), BACKBONES[plan.spec.backbone].version
    return key_of((code, plan.config.evaluation.protocol, plan.spec.classes, motion))


def _stored(run: Run, result: str, model: Recogniser, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = [run.summary.classes.index(action) for action in model.classes]
    return run.windows.probabilities[result][rows][:, columns], run.windows.embeddings[result][rows]


def _recalled(
    run: Run, result: str, model: Recogniser, index: int, recording: Recording, split: Split
) -> scoring.Sheet | None:
    """None if the run has other windows of it than its table's, as under the paper's protocol."""
    shape, rows = model.spec.window, np.flatnonzero(run.windows.recording == index)
    windows = tile([recording], shape)
    windows = windows[table_rows(windows, recording, shape)]
    if len(split.test_starts) or len(windows) != len(rows):
        return None
    is_scored = scoring.wholly_scored(windows, recording, split, shape)
    return scoring.Sheet(
        recording, split, windows, is_scored, *_stored(run, result, model, rows), run.bouts[result][index]
    )


def _spread(probabilities: np.ndarray, columns: Sequence[int], classes: int) -> np.ndarray:
    spread = np.zeros((len(probabilities), classes), np.float32)
    spread[:, columns] = probabilities
    return spread


def _source_sample(
    learned: Sequence[Recording], plan: Plan, wanted: int, classes: Sequence[str]
) -> tuple[Windows, np.ndarray]:
    """About as many labelled windows as are scored, for the embedding to show beside them."""
    windows = tile(learned, plan.spec.window)
    labels = sources.labels_of(windows, learned, classes)
    rows = np.flatnonzero(labels >= 0)
    rows = rows[windows[rows].thinned(int(np.clip(wanted, _FEWEST_SOURCE_WINDOWS, _MOST_SOURCE_WINDOWS)))]
    return windows[rows], labels[rows]


def _of_sources(
    model: Recogniser, sample: Windows, learned: Sequence[Recording], between: Callable[[], None]
) -> tuple[np.ndarray, np.ndarray]:
    @lru_cache(maxsize=1)
    def rows_of(index: int) -> inference.RowSource:
        return inference.rows_of(model, learned[index])

    # Batches span recordings, as a network is slow on the few windows of each.
    def rows(recordings: np.ndarray, times: np.ndarray) -> torch.Tensor:
        return torch.cat([rows_of(index)(recordings, times[recordings == index]) for index in np.unique(recordings)])

    features = inference.features(model, sample, rows, between)
    return np.exp(inference.log_probabilities(model, features)), inference.stored_form(features)


def _domain_distance(embeddings: np.ndarray, roles: np.ndarray) -> float | None:
    samples = [thinned(torch.from_numpy(embeddings[roles == role])).float() for role in (Role.SOURCE, Role.SCORED)]
    return float(mmd_squared(*samples)) if min(map(len, samples)) > 1 else None
