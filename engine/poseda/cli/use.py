"""Commands that use a saved model."""

import json
import sys
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

import poseda
from poseda.analysis import review
from poseda.cli.inspect import open_data
from poseda.cli.training import readings_of
from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.core.text import counted
from poseda.errors import DataError, MissingPlugin
from poseda.io.files import print_csv
from poseda.io.lab.load import open_lab, renames_for
from poseda.io.labels.formats import is_label_file
from poseda.io.outputs import check_output
from poseda.report import export_run, tables
from poseda.runs import applying, store

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser


def predict(options: Namespace) -> int:
    path, model = Path(options.data), _model_for(options)
    with _bar() as bar:
        if options.data == "demo" and not path.exists():
            applied = applying.Applied()
            applied.add(model, open_data("demo"), lambda done, total: bar.update(done / total - bar.n))
        else:
            applied = applying.apply_to_files(model, path, lambda share: bar.update(share - bar.n))
    _tell(*applied.notes)
    if not applied.timelines and len(applied.left_out) == 1:
        raise DataError(applied.left_out[0])
    _tell(*(f"Left out {cause}" for cause in applied.left_out))
    if not applied.timelines:
        raise DataError(f"No recording in {path} could be labelled.")
    with_files = len(applied.timelines) > 1 or path.is_dir() or is_label_file(path)
    if options.budget:
        _deliver(tables.budget_rows(applied.timelines), options)
    else:
        rows = tables.segment_rows if options.segments else tables.window_rows
        _deliver(rows(applied.timelines, with_files), options)
    if applied.left_out:
        _tell(f"poseda: labelled {counted(len(applied.timelines), 'recording')}, and left out {len(applied.left_out)}.")
    return 1 if applied.left_out else 0


def suggest(options: Namespace) -> None:
    model = _model_for(options)
    lab = open_data(options.data, model.spec.readings)
    target = store.read_summary(options.model).target if options.model.is_dir() else ""
    with _bar() as bar:
        timelines = applying.apply_model(
            model,
            applying.to_review(model, lab, target),
            lambda done, total: bar.update(done / total - bar.n),
            lambda cause: bar.write(f"Left out {cause}", file=sys.stderr),
            renames_for(lab.location),
        )
    suggestions = review.suggest(timelines, options.count)
    if len(suggestions) < options.count:
        _tell(f"Only {counted(len(suggestions), 'bout')} can still be asked about.")
    if options.out or not options.json:
        _deliver(tables.suggestion_rows(suggestions, timelines), options)
    if options.json:
        print(json.dumps({"suggestions": [suggestion._asdict() for suggestion in suggestions]}))


def export(options: Namespace) -> None:
    suffix = options.out.suffix.lower()
    shows_bouts = suffix == ".html" or (suffix == ".csv" and options.table in tables.TABLES)
    lab = _data_of(options.model) if shows_bouts else None
    export_run(options.model, options.out, options.table, options.replace, result=options.result, lab=lab)
    _tell(f"Wrote {options.out}")


def _data_of(run: Path) -> Lab | None:
    """For the labels that were made since the run."""
    summary = store.read_summary(run)
    like: tuple[Reading, ...] = ()
    if summary.adapted_from:
        with suppress(MissingPlugin):
            like = readings_of(run)
    try:
        return open_lab(summary.data_location, like=like)
    except DataError as error:
        _tell(f"Any labels made since the run are missing from this export, as its data cannot be opened: {error}")
        return None


def _model_for(options: Namespace) -> "Recogniser":
    """Checks the output first, so that a refusal does not come after all the work."""
    if options.out:
        check_output(options.out, [options.model, options.data], table=True)
    model = poseda.load_model(options.model).recogniser
    if model.spec.synthetic:
        _tell("This model was trained on synthetic data.")
    return model


def _deliver(rows: tables.Rows, options: Namespace) -> None:
    if options.out:
        tables.write_table(options.out, rows)
    else:
        print_csv(sys.stdout, rows)


def _bar() -> tqdm:
    layout = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"
    return tqdm(desc="labelling", total=1, bar_format=layout, leave=False, mininterval=0.5, delay=0.5)


def _tell(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
