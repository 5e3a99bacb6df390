"""Recordings and models in memory."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from poseda.catalog import BACKBONES, METHODS
from poseda.core.lab import Lab
from poseda.core.recording import Recording
from poseda.core.timeline import Prediction
from poseda.errors import ConfigError, DataError
from poseda.io.lab.load import open_lab
from poseda.io.labels.completeness import with_assumed_review
from poseda.io.labels.given import segments_from
from poseda.io.motion.importing import from_array

if TYPE_CHECKING:
    from poseda.learn.recogniser import Recogniser
    from poseda.runs.run import Scores

Recordings = Lab | Recording | Iterable[Recording]
backbone, method = BACKBONES.register, METHODS.register


@dataclass(frozen=True)
class Model:
    """A trained model, as `fit` and `load_model` give it."""

    recogniser: "Recogniser"

    @property
    def classes(self) -> tuple[str, ...]:
        return self.recogniser.classes

    @property
    def notes(self) -> tuple[str, ...]:
        """What fitting assumed and decided."""
        return self.recogniser.spec.notes

    def predict(self, recording: Recording | str | Path) -> Prediction:
        """The timeline of a recording, or of a file that holds one. Labels that the user gave stand in it."""
        from poseda.learn import inference

        return inference.predict(self.recogniser, self._recording(recording))

    def windows(self, recording: Recording | str | Path) -> np.ndarray:
        """The (windows, frames, joints, 3) positions behind `predict`'s table, as the ONNX export takes them."""
        from poseda.learn import inference

        return inference.raw_windows(self.recogniser, self._recording(recording))

    def save(self, path: str | Path, replace: bool = False) -> None:
        """As .safetensors or .onnx. Another model at that path is kept, unless `replace` is true."""
        from poseda.report import save_model_as

        save_model_as(self.recogniser, Path(path), confirmed=replace)

    def _recording(self, given: Recording | str | Path) -> Recording:
        return given if isinstance(given, Recording) else load(given, like=self).only_recording()


def load(location: str | Path, like: Model | None = None) -> Lab:
    """Open a lab, as in `poseda.load("lab").of("P1", "P2")`.

    Args:
        location: A folder, a manifest, one file or "demo". Labels made in the window are read with it.
        like: Files like those that trained this model are read as they were.
    """
    lab = open_lab(location, like=like.recogniser.spec.readings if like else ())
    if lab.doubt_about_people:
        # Runs refuse such a lab, but `fit` is given recordings that the caller has split.
        warnings.warn(lab.doubt_about_people, stacklevel=2)
    return lab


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
    like: Model | None = None,
) -> Recording:
    """A recording from numbers, as in `poseda.recording(points, rate=25, joints="coco-17")`.

    Args:
        positions: (frames, joints, 3), or (frames, joints, 2) pixels, with NaN for what was not tracked.
        rate: Frames a second.
        joints: A name for each joint, or a preset.
        subject, name: Whose it is, and what to call it in tables.
        labels: One action for all of it, an action or None for each frame, or (start, end, action) in seconds.
        units, up: Such as "mm" and "+y". By default they are worked out from the body, or from the model `like`.
    """
    try:
        made = from_array(positions, rate, joints, units, up, like.recogniser.spec.readings if like else ())
        labelled = made.with_segments(segments_from(labels, len(made), made.rate))
        return with_assumed_review(replace(labelled, name=name, subject=subject))
    except DataError as error:
        raise DataError(f"{name}: {error}") from error


def fit(
    labelled: Recordings = (),
    unlabelled: Recordings = (),
    start: Model | str | Path | None = None,
    **settings: Any,
) -> Model:
    """Train a model in memory, as in `poseda.fit(lab.of("P1", "P2"), lab.of("P7"), seed=1)`.

    Args:
        labelled: Recordings whose labels are learned.
        unlabelled: Recordings to adapt to. The labels that came with them are never read; answers are learned.
        start: A model to go on from, which stays as it is. Without `labelled`, it adapts without any source data.
        settings: Those of `poseda settings`, such as steps, backbone and method.
    """
    from poseda.config import FitConfig
    from poseda.learn import fit as fitting

    sources, targets = recordings_in(labelled), recordings_in(unlabelled)
    start = load_model(start) if isinstance(start, str | Path) else start
    model = start.recogniser if start else None
    with_labels = {source.subject for source in sources if source.standing_labels}
    if without_labels := sorted({source.subject for source in sources} - with_labels):
        raise ConfigError(f"No labelled recording of {', '.join(without_labels) or 'that subject'} has a label.")
    if not (sources or targets):
        raise ConfigError("Give fit some recordings: labelled, unlabelled or both.")
    if model and not sources and "steps" in settings:
        # There is no source training to give the steps to.
        settings.setdefault("adapt_steps", settings.pop("steps"))
    if model:
        settings = {**model.spec.backbone_settings, "backbone": model.spec.backbone, **settings}
        if settings["backbone"] != model.spec.backbone:
            raise ConfigError(f"The model to start from has the backbone {model.spec.backbone}, which cannot change.")
    return Model(fitting.fit(sources, targets, model, FitConfig(**settings)))


def evaluate(model: Model, recordings: Recordings, unlabelled_time: str = "auto") -> "Scores":
    """A model's scores, as means over people. Frames whose labels it has learned are never scored.

    Args:
        unlabelled_time: "other" or "unknown", to overrule what is stored about the time between labels.
    """
    from poseda.config import InputSettings
    from poseda.runs import scoring

    return scoring.evaluate(
        model.recogniser, recordings_in(recordings), InputSettings(unlabelled_time=unlabelled_time).unlabelled_time
    )


def save(model: Model, path: str | Path, replace: bool = False) -> None:
    """As a .safetensors checkpoint, or as .onnx. Another model at that path is kept, unless `replace` is true."""
    model.save(path, replace)


def load_model(path: str | Path, person: str = "") -> Model:
    """Open an exported .safetensors checkpoint, or a run's model: by default the shared one, or else a person's."""
    from poseda.runs import store

    return Model(store.load_model(Path(path), person=person))


def recordings_in(recordings: Recordings) -> list[Recording]:
    if isinstance(recordings, Recording):
        return [recordings]
    if isinstance(recordings, Lab):
        return list(recordings.recordings)
    found = list(recordings) if isinstance(recordings, Iterable) else [recordings]
    if not all(isinstance(item, Recording) for item in found):
        raise ConfigError("Give recordings, as from poseda.load(...).of(...) or poseda.recording(...).")
    return found
