"""The verbs of `import poseda`. The command line, the window and studies are built on the same functions."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from poseda.catalog import BACKBONES, METHODS, load_plugin
from poseda.core.recording import Dataset, Recording
from poseda.errors import ConfigError, DataError
from poseda.io.labels.given import segments_from
from poseda.io.motion.motions import from_array
from poseda.labels import open_dataset

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser
    from poseda.runs.summary import Scores

__all__ = ["backbone", "evaluate", "fit", "load", "load_model", "load_plugin", "method", "recording", "save"]

Recordings = Dataset | Recording | Iterable[Recording]
backbone, method = BACKBONES.register, METHODS.register


def load(location: str | Path, like: "Recogniser | None" = None) -> Dataset:
    """A folder, a manifest, one file or "demo", with the labels made in the window.

    Files like those that trained the model `like` are read as they were.
    """
    return open_dataset(location, like=like.spec.readings if like else ())


def recording(
    positions: ArrayLike,
    rate: float,
    joints: str | Sequence[str] | None = None,
    *,
    subject: str = "",
    name: str = "array",
    labels: str | Sequence[str | None] | Iterable[tuple[float, float, str]] = (),
    units: str | None = None,
    up: str | None = None,
    like: "Recogniser | None" = None,
) -> Recording:
    """From (frames, joints, 3) numbers, with NaN for what was not tracked. `joints` are names, or a preset.

    `labels` is one action for all of it, an action for each frame, or spans of (start, end, action) in seconds.
    """
    try:
        made = from_array(positions, rate, joints, units, up, like.spec.readings if like else ())
        return replace(made, name=name, subject=subject, segments=segments_from(labels, len(made), made.rate))
    except DataError as error:
        raise DataError(f"{name}: {error}") from error


def fit(
    labelled: Recordings = (),
    unlabelled: Recordings = (),
    start: "Recogniser | str | Path | None" = None,
    **settings: Any,
) -> "Recogniser":
    """Learn from `labelled`, and adapt to `unlabelled`, whose own labels are never read.

    `start` is a model to go on from; without `labelled`, it adapts source-free. `settings` are those of
    `poseda settings`, such as steps, backbone and method.
    """
    from poseda.config import FitConfig
    from poseda.learn import fit as fitting

    sources, targets = _listed(labelled), _listed(unlabelled)
    model = load_model(start) if isinstance(start, str | Path) else start
    if unmarked := sorted(
        {item.subject for item in sources} - {own.subject for own in sources if own.segments or own.answers}
    ):
        raise ConfigError(f"No labelled recording of {', '.join(unmarked) or 'that subject'} has a label.")
    if not (sources or targets):
        raise ConfigError("Give fit some recordings: labelled, unlabelled or both.")
    if model and not sources and "steps" in settings:
        # There is no source training to give the steps to.
        settings.setdefault("adapt_steps", settings.pop("steps"))
    if model:
        settings = {**model.spec.backbone_settings, "backbone": model.spec.backbone, **settings}
        if settings["backbone"] != model.spec.backbone:
            raise ConfigError(f"The model to start from has the backbone {model.spec.backbone}, which cannot change.")
    return fitting.fit(sources, targets, model, FitConfig(**settings))


def evaluate(model: "Recogniser", recordings: Recordings, unlabelled_time: str = "auto") -> "Scores":
    """Window and timeline scores. Frames whose labels the model has learned are never scored."""
    from poseda.config import InputSettings
    from poseda.runs import scoring

    return scoring.evaluate(model, _listed(recordings), InputSettings(unlabelled_time=unlabelled_time).unlabelled_time)


def save(model: "Recogniser", path: str | Path, replace: bool = False) -> None:
    """As a .safetensors checkpoint, or as .onnx. Another model at that path is kept, unless `replace` is true."""
    from poseda.report import save_model_as

    save_model_as(model, Path(path), confirmed=replace)


def load_model(path: str | Path) -> "Recogniser":
    """Open a run folder's model, or an exported .safetensors checkpoint."""
    from poseda.learn.checkpoint import read_model
    from poseda.runs.store import model_file

    return read_model(model_file(Path(path)))


def _listed(recordings: Recordings) -> list[Recording]:
    if isinstance(recordings, Recording):
        return [recordings]
    if isinstance(recordings, Dataset):
        return list(recordings.recordings)
    found = list(recordings) if isinstance(recordings, Iterable) else [recordings]
    if not all(isinstance(item, Recording) for item in found):
        raise ConfigError("Give recordings, as from poseda.load(...).of(...) or poseda.recording(...).")
    return found
