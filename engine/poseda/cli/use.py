"""`poseda predict`, `suggest` and `export`, which use a saved run or model."""

import io
import json
import sys
from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from poseda.cli.inspect import open_data
from poseda.core.lab import Lab
from poseda.core.text import counted
from poseda.errors import DataError
from poseda.io.files import keep, print_csv
from poseda.io.labels.formats import is_label_file
from poseda.io.outputs import check_output
from poseda.report import export_run, tables
from poseda.runs import store, timelines

_UNCHECKED = (
    "These shares are the model's, unchecked. `poseda measure RUN DATA --by person` corrects them with random checks."
)


def predict(options: Namespace) -> int:
    path = Path(options.data)
    if options.out:
        # First, so that a refusal does not come after all the work.
        check_output(options.out, [options.model, options.data], table=True)
    with _bar() as bar:
        applied = timelines.predict(options.model, options.data, lambda share: bar.update(share - bar.n))
    _tell(*applied.notes)
    if not applied.timelines and len(applied.left_out) == 1:
        raise DataError(applied.left_out[0])
    _tell(*(f"Left out {cause}" for cause in applied.left_out))
    if not applied.timelines:
        raise DataError(f"No recording in {path} could be labelled.")
    with_files = len(applied.timelines) > 1 or path.is_dir() or is_label_file(path)
    if options.budget:
        rows = tables.budget_rows(applied.timelines)
        _tell(_UNCHECKED)
    elif options.segments:
        rows = tables.segment_rows(applied.timelines, with_files)
    else:
        rows = tables.window_rows(applied.timelines, with_files)
    if options.out:
        tables.write_table(options.out, rows)
    else:
        print_csv(sys.stdout, rows)
    if applied.left_out:
        _tell(f"poseda: labelled {counted(len(applied.timelines), 'recording')}, and left out {len(applied.left_out)}.")
    return 1 if applied.left_out else 0


def suggest(options: Namespace) -> None:
    model = store.load_model(options.model)
    if model.spec.synthetic:
        _tell("This model was trained on synthetic data.")
    lab = open_data(options.data, model.spec.readings)
    with _bar() as bar:
        stretches = timelines.suggest(
            store.read_run(options.model) if options.model.is_dir() else model,
            lab,
            options.count,
            lambda done, total: bar.update(done / total - bar.n),
            lambda cause: bar.write(f"Left out {cause}", file=sys.stderr),
        )
    people = {recording.name: recording.subject for recording in lab.recordings}
    rows: list[list[object]] = [["file", "subject", "start", "end", "action", "confidence"]]
    suggestions = []
    bouts = [(number, stretch.file, bout) for number, stretch in enumerate(stretches, 1) for bout in stretch.bouts]
    for number, file, bout in bouts[: options.count]:
        start, end = round(bout.start, 3), round(bout.end, 3)
        rows.append([file, people[file], start, end, bout.action, round(bout.confidence, 4)])
        suggestions.append({"file": file, "start": start, "end": end, "action": bout.action, "stretch": number})
    if len(suggestions) < options.count:
        _tell(f"Only {counted(len(suggestions), 'bout')} can be asked about for now.")
    if options.out:
        _write_questions(rows, options)
    elif not options.json:
        print_csv(sys.stdout, rows)
    if options.json:
        print(json.dumps({"suggestions": suggestions}))


def _write_questions(rows: list[list[object]], options: Namespace) -> None:
    """Rows that the user agrees with are left as they are, so even an unedited table may hold answers."""
    print_csv(text := io.StringIO(), rows)
    if not (options.out.is_file() and options.out.read_bytes() == text.getvalue().encode()):
        tables.write_table(options.out, rows, [options.model, options.data])
    keep(options.out)


def export(options: Namespace) -> None:
    suffix = options.out.suffix.lower()
    shows_bouts = suffix == ".html" or (suffix == ".csv" and options.table in tables.TABLES)
    lab = _data_of(options.model) if shows_bouts else None
    export_run(
        options.model,
        options.out,
        options.table,
        options.replace,
        result=options.result,
        person=options.person,
        lab=lab,
    )
    _tell(f"Wrote {options.out}")


def _data_of(run: Path) -> Lab | None:
    """For the labels that were made since the run."""
    try:
        return timelines.open_data_of(run)
    except DataError as error:
        _tell(f"Any labels made since the run are missing from this export, as its data cannot be opened: {error}")
        return None


def _bar() -> tqdm:
    layout = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"
    return tqdm(desc="labelling", total=1, bar_format=layout, leave=False, mininterval=0.5, delay=0.5)


def _tell(*lines: str) -> None:
    for line in lines:
        print(line, file=sys.stderr)
