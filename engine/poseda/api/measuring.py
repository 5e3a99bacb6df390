"""The Python functions behind `poseda angles` and `poseda measure`."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from poseda.analysis.angles import joint_angles
from poseda.analysis.measures import BANDS, Measurements, checked_bands, labelled_timeline, measure_timelines
from poseda.api.models import Model, Recordings, load, load_model, recordings_in
from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.errors import DataError
from poseda.io.files import write_text
from poseda.io.outputs import check_output
from poseda.report import measure_report, measure_tables
from poseda.runs import store, timelines

if TYPE_CHECKING:
    import pandas as pd

Data = Recordings | str | Path
ModelOrPath = Model | str | Path


def angles(recording: Recording | str | Path) -> "pd.DataFrame":
    """A recording's angles, as in `poseda.angles("lift.trc")["trunk_inclination"].max()`.

    Returns:
        A row for each frame, with `time` in seconds and each angle in degrees; NaN where it was not measured.
    """
    import pandas as pd

    if not isinstance(recording, Recording):
        recording = load(recording).only_recording()
    return pd.DataFrame({"time": np.arange(len(recording)) / recording.rate, **joint_angles(recording.poses)})


def measure(
    first: ModelOrPath | Data,
    second: Data | None = None,
    /,
    *,
    by: str = "file",
    compare: tuple[str, str] | None = None,
    bands: Sequence[float] = BANDS,
    overall: bool = False,
) -> "pd.DataFrame":
    """A tidy table of measures: `measure(run, data)` follows a model's timelines, and `measure(data)` the labels.

    For example, `poseda.measure("runs/lab", "lab", by="person").query("measure == 'repetitions'")`.

    Args:
        first, second: A run folder, a checkpoint or a `Model`, and then the data; or the data alone. Data is a path,
            a lab or recordings.
        by: "file", "person" or "session"; or "group" or "lab", for means over people with 95% intervals.
        compare: Two sessions or two groups, for their differences in place of those tables.
        bands: The limits between posture bands, in degrees.
        overall: Measure all of the tracked time, in place of each action.
    """
    import pandas as pd

    measurements, _ = _open(first, second, bands)
    header, *rows = measure_tables.measure_rows(measurements, by, compare, overall)
    return pd.DataFrame(rows, columns=header).fillna(np.nan).infer_objects()


def write_measures_report(
    first: ModelOrPath | Data,
    second: Data | None = None,
    /,
    *,
    out: str | Path,
    compare: tuple[str, str] | None = None,
    bands: Sequence[float] = BANDS,
) -> None:
    """Write the HTML report of a lab or, as in `write_measures_report(lab.of("P7"), out="P7.html")`, of one person.

    The other arguments are those of `measure`.
    """
    check_output(Path(out))
    measurements, title = _open(first, second, bands)
    write_text(Path(out), measure_report.render(measurements, title, compare))


def _open(first: ModelOrPath | Data, second: Data | None, bands: Sequence[float]) -> tuple[Measurements, str]:
    """The measurements, and the data's title."""
    model, data = (None, first) if second is None else (first, second)
    if isinstance(data, Model) or not isinstance(model, ModelOrPath | None):
        raise DataError("Give a model and then the data, or the data alone.")
    if isinstance(data, str | Path):
        data = load(data, like=load_model(model) if isinstance(model, str | Path) else model)
        for problem in data.problems:
            warnings.warn(f"Left out {problem}", stacklevel=3)
    lab = data if isinstance(data, Lab) else Lab("the given recordings", "", tuple(recordings_in(data)))
    return measure_lab(lab, model, bands), lab.title


def measure_lab(
    lab: Lab,
    model: ModelOrPath | None = None,
    bands: Sequence[float] = BANDS,
    left_out: Callable[[str], object] = warnings.warn,
) -> Measurements:
    """Along a model's timelines, or the labels. `left_out` is told of each recording that the model cannot take."""
    limits = checked_bands(bands)
    if model is None:
        return measure_timelines(((recording, labelled_timeline(recording)) for recording in lab.recordings), limits)
    description = "a saved poseda model"
    if isinstance(model, Model):
        found = timelines.apply_model(model.recogniser, lab, left_out=left_out)
    elif Path(model).is_dir():
        run = store.read_run(Path(model))
        description = measure_report.describe_model(run.summary)
        found = timelines.apply_model(run, lab, left_out=left_out)
    else:
        found = timelines.apply_model(store.load_model(Path(model)), lab, left_out=left_out)
    return measure_timelines(found, limits, description)
