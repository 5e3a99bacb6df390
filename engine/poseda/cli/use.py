"""Commands that use a saved model."""

import sys
from argparse import Namespace

from poseda import load_model
from poseda.cli.inspect import open_data
from poseda.errors import PosedaError
from poseda.export import export_run, tables
from poseda.files import print_csv, write_csv


def predict(options: Namespace) -> None:
    if options.out and options.out.resolve() == options.recording.resolve():
        raise PosedaError(f"{options.out} is the recording itself. Choose another --out.")
    model = load_model(options.model)
    recording, skeleton = open_data(options.recording).only_recording(), model.spec.body.skeleton
    timeline = model.predict(recording)
    if model.spec.synthetic:
        print("This model was trained on synthetic data.", file=sys.stderr)
    if not skeleton.is_named:
        print("The joints have no names, so they were matched to the model's by position.", file=sys.stderr)
    elif recording.skeleton.names != skeleton.names:
        print("The joints were mapped by name onto the model's skeleton.", file=sys.stderr)
    rows = tables.segment_rows(timeline) if options.segments else tables.window_rows(timeline)
    if options.out:
        write_csv(options.out, rows)
    else:
        print_csv(sys.stdout, rows)


def export(options: Namespace) -> None:
    export_run(options.model, options.out, options.table)
    print(f"Wrote {options.out}", file=sys.stderr)
