"""The commands that make and use run folders, as functions."""

import warnings
from pathlib import Path
from typing import Any

from poseda.analysis.review import Stretch
from poseda.config import RunConfig
from poseda.core.lab import Lab
from poseda.core.timeline import Prediction
from poseda.errors import DataError
from poseda.io.lab.load import open_lab
from poseda.runs import store, timelines
from poseda.runs.run import Run


def train(data: Lab | str | Path, out: str | Path, labels: str | Path | None = None, **settings: Any) -> Run:
    """Train and save a run, as in `poseda.train("lab", "runs/lab")`. After an interruption, the same call resumes.

    Args:
        data: A lab, or what `load` takes.
        out: A folder that does not exist yet.
        labels: A file of labels to learn from, as if they had been made in the window.
        settings: Those of `poseda settings`. Without a `target`, everyone in the lab gets a result.
    """
    from poseda.runs import experiment

    lab = data if isinstance(data, Lab) else _told(open_lab(data))
    return experiment.train(lab, RunConfig(**settings), Path(out), labels=_path(labels))


def adapt(
    model: Run | str | Path, data: Lab | str | Path, out: str | Path, labels: str | Path | None = None, **settings: Any
) -> Run:
    """Adapt a run's or a checkpoint's model without its source data. The other arguments are those of `train`."""
    from poseda.runs import experiment

    if "steps" in settings:
        # There is no source training to give the steps to.
        settings["adapt_steps"] = settings.pop("steps")
    saved = _folder(model)
    lab = data if isinstance(data, Lab) else _told(open_lab(data, like=timelines.readings_of(saved)))
    return experiment.train(lab, RunConfig(**settings), Path(out), saved_model=saved, labels=_path(labels))


def update(
    run: Run | str | Path, data: Lab | str | Path | None = None, *, out: str | Path, labels: str | Path | None = None
) -> Run:
    """Save a run in which those who have new answers have learned them, and nobody else has changed.

    Args:
        data: Needed only if the run's data has moved.
        labels: A file with all the labels so far of the people whom it names; by default the run's own.
    """
    from poseda.runs import experiment

    return experiment.update(_folder(run), Path(out), lab=_lab_of(run, data), labels=_path(labels))


def retrain(
    run: Run | str | Path, data: Lab | str | Path | None = None, *, out: str | Path, labels: str | Path | None = None
) -> Run:
    """Pass all that has been labelled on to everyone who is not finished. The arguments are those of `update`."""
    from poseda.runs import experiment

    return experiment.retrain(_folder(run), Path(out), lab=_lab_of(run, data), labels=_path(labels))


def predict(run: Run | str | Path, data: str | Path) -> dict[str, Prediction]:
    """The timeline of each recording in a folder, by its name. Each of a run's people gets their own result.

    A file that cannot be labelled is named in a warning.
    """
    applied = timelines.predict(_folder(run), data)
    if not applied.timelines:
        raise DataError("\n".join([f"No recording in {data} could be labelled.", *applied.left_out]))
    for cause in applied.left_out:
        warnings.warn(f"Left out {cause}", stacklevel=2)
    return {recording.name: timeline for recording, timeline in applied.timelines}


def suggest(run: Run | str | Path, data: Lab | str | Path | None = None, count: int = 10) -> list[Stretch]:
    """The stretches whose labels would teach a run most, the best first. Each has a `file` and its `bouts`."""
    return timelines.suggest(load_run(_folder(run)), _lab_of(run, data), count)


def load_run(path: str | Path) -> Run:
    """Open a run folder, as in `poseda.load_run("runs/lab").of("P7").summary.report()`."""
    return store.read_run(Path(path))


def _folder(run: Run | str | Path) -> Path:
    return run.folder if isinstance(run, Run) else Path(run)


def _path(file: str | Path | None) -> Path | None:
    return Path(file) if file else None


def _lab_of(run: Run | str | Path, data: Lab | str | Path | None) -> Lab:
    if isinstance(data, Lab):
        return data
    return _told(timelines.open_data_of(_folder(run), str(data or "")))


def _told(lab: Lab) -> Lab:
    """The caller never sees this lab, and so would not learn what is missing from it."""
    for line in (*(f"Left out {problem}" for problem in lab.problems), *lab.questions):
        warnings.warn(line, stacklevel=3)
    return lab
