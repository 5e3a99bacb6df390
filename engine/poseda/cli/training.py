"""`poseda train`, `adapt` and `update`."""

import sys
from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from poseda.cli.arguments import settings_from
from poseda.cli.inspect import open_data
from poseda.cli.results import print_results
from poseda.config import RunConfig
from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.core.text import counted
from poseda.errors import ConfigError
from poseda.learn.events import Monitor, Progress
from poseda.runs import store
from poseda.runs.summary import SOURCE_ONLY

# Several times what any default takes.
_MANY_STEPS = 10_000


class _Bar(Monitor):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def progress(self, progress: Progress) -> None:
        if self.bar.total is None:
            advice = " That may take hours; --steps sets fewer." if progress.total >= _MANY_STEPS else ""
            self.bar.write(f"Training takes {counted(progress.total, 'step')}.{advice}", file=sys.stderr)
        self.bar.total = progress.total
        self.bar.set_description(progress.stage, refresh=False)
        self.bar.update(progress.done - self.bar.n)


def train(options: Namespace) -> None:
    config = RunConfig(**settings_from(options))
    _run(open_data(options.data), config, options, labels=options.labels)


def adapt(options: Namespace) -> None:
    settings = settings_from(options)
    if "steps" in settings:
        # There is no source training to give the steps to.
        settings["adapt_steps"] = settings.pop("steps")
    config = RunConfig(**settings)
    lab = open_data(options.data, readings_of(options.model))
    _run(lab, config, options, labels=options.labels, saved_model=options.model)


def update(options: Namespace) -> None:
    summary = store.read_summary(options.run)
    config = RunConfig(**summary.settings)
    is_as_trained = not (options.data or summary.adapted_from)
    lab = open_data(options.data or summary.data_location, () if is_as_trained else readings_of(options.run))
    labels = options.labels or (Path(summary.labels_file) if summary.labels_file else None)
    if not labels and not any(recording.answers for recording in lab.of(summary.target)):
        raise ConfigError(f"{summary.target} has no labels to learn from. Give --labels FILE, or label in the window.")
    saved_model = Path(summary.adapted_from) if summary.adapted_from else None
    if summary.sources and set(summary.sources).isdisjoint(lab.subjects):
        saved_model = options.run
    _run(lab, config, options, labels=labels, saved_model=saved_model, earlier_run=options.run)


def readings_of(model: Path) -> tuple[Reading, ...]:
    """How a saved model's files were read."""
    from poseda.learn.checkpoint import read_model

    return read_model(store.model_file(model, SOURCE_ONLY)).spec.readings


def _run(lab: Lab, config: RunConfig, options: Namespace, **files: Path | None) -> None:
    from poseda.runs import experiment

    try:
        with tqdm(unit="step", leave=False, mininterval=0.5, delay=0.2) as bar:
            run = experiment.train(lab, config, options.out, _Bar(bar), **files)
    except ConfigError as error:
        if lab.questions:
            raise ConfigError(f"{error} Some files have no labels until the question above is answered.") from error
        raise
    print_results(run, options.json)
