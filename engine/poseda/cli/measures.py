"""The commands `angles` and `measure`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from poseda.errors import ConfigError

if TYPE_CHECKING:
    from poseda.analysis.measures import Measurements
    from poseda.report.tables import Rows


def add_commands(command: Callable[[str, str, str], ArgumentParser]) -> None:
    parser = command("angles", "measures:angles", "Give a recording's joint angles for each frame, in degrees.")
    parser.add_argument("data", metavar="RECORDING")
    parser.add_argument("--out", metavar="FILE.csv", type=Path, help="by default the table is printed")

    parser = command("measure", "measures:measure", "Measure each action: time, repetitions, range of motion, posture.")
    parser.add_argument("model", metavar="RUN", type=Path, nargs="?", help="without one, the labels alone are used")
    parser.add_argument("data", metavar="DATA", help="a folder, a manifest, one file, or demo")
    parser.add_argument("--out", metavar="FILE", type=Path, help="a table (.csv) or a report (.html)")
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument(
        "--by",
        choices=("file", "person", "session", "group", "lab"),
        default="file",
        help="what a row is about; group and lab give means over people",
    )
    rows.add_argument("--compare", nargs=2, metavar=("FIRST", "SECOND"), help="two sessions, or two groups")
    parser.add_argument("--person", metavar="NAME", help="only this person")
    parser.add_argument("--bands", metavar="A,B", default="20,60", help="the limits of the posture bands, in degrees")
    parser.add_argument("--overall", action="store_true", help="all of the tracked time, in place of each action")


def angles(options: Namespace) -> None:
    from poseda.analysis.angles import joint_angles, why_not_measured
    from poseda.cli.inspect import open_data
    from poseda.report.measure_tables import angle_rows

    _check_out(options.out, (".csv",), options.data)
    recording = open_data(options.data).only_recording()
    found = joint_angles(recording.poses)
    _tell(why_not_measured(recording.poses, found))
    if recording.source_id:
        _tell("These poses were estimated from video, so angles out of the picture's plane are rough.")
    _deliver(angle_rows(found, recording.rate), options.out)


def measure(options: Namespace) -> int:
    from poseda.analysis.measures import checked_bands
    from poseda.api.measuring import measure_lab
    from poseda.cli.inspect import open_data
    from poseda.io.files import write_text
    from poseda.report import measure_report, measure_tables
    from poseda.runs import store
    from poseda.runs.timelines import readings_of

    bands = checked_bands(options.bands.split(","))
    _check_out(options.out, (".csv", ".html"), options.data, *filter(None, [options.model]))
    if options.model is None and store.is_run(Path(options.data)):
        raise ConfigError(f"{options.data} is a run. Give the data to measure after it.")
    lab = open_data(options.data, readings_of(options.model) if options.model else ())
    if options.person:
        lab = replace(lab, recordings=tuple(lab.of(options.person)))
    left_out: list[str] = []
    measurements = measure_lab(lab, options.model, bands, left_out.append)
    _tell(*(f"Left out {cause}" for cause in left_out))
    compared = tuple(options.compare) if options.compare else None
    if options.out and options.out.suffix.lower() == ".html":
        write_text(options.out, measure_report.render(measurements, lab.title, compared))
    else:
        _deliver(measure_tables.measure_rows(measurements, options.by, compared, options.overall), options.out)
        if not options.overall:
            _tell(_budget_note(measurements, options.by))
    if lab.synthetic:
        _tell("These measures are of synthetic data.")
    return 1 if left_out else 0


def _budget_note(measurements: "Measurements", by: str) -> str:
    budget = measurements.budget()
    if budget.checks:
        return "For shares corrected by the random checks, use --by person or --by lab." if by == "file" else ""
    return "" if budget.is_exact else budget.status


def _check_out(out: Path | None, suffixes: tuple[str, ...], *inputs: str | Path) -> None:
    """Before the work, so that a refusal does not come after it."""
    from poseda.io.outputs import check_output

    if out is None:
        return
    if out.suffix.lower() not in suffixes:
        raise ConfigError(f"{out.name} must end in {' or '.join(suffixes)}.")
    check_output(out, inputs, table=out.suffix.lower() == ".csv")


def _deliver(rows: "Rows", out: Path | None) -> None:
    from poseda.io.files import print_csv, write_csv

    if out:
        write_csv(out, rows)
    else:
        print_csv(sys.stdout, rows)


def _tell(*lines: str) -> None:
    for line in filter(None, lines):
        print(line, file=sys.stderr)
