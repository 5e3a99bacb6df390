"""`poseda train`, `adapt`, `update` and `retrain`."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial

from tqdm import tqdm

from poseda.cli.arguments import settings_from
from poseda.cli.inspect import open_data
from poseda.cli.results import print_results
from poseda.config import RunConfig
from poseda.core.lab import Lab
from poseda.core.text import counted
from poseda.errors import ConfigError
from poseda.learn.events import Monitor, Progress
from poseda.runs.run import Run
from poseda.runs.timelines import open_data_of, readings_of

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
    lab = open_data(options.data)
    from poseda.runs import experiment

    _run(partial(experiment.train, lab, config), lab, options)


def adapt(options: Namespace) -> None:
    settings = settings_from(options)
    if "steps" in settings:
        # There is no source training to give the steps to.
        settings["adapt_steps"] = settings.pop("steps")
    config = RunConfig(**settings)
    lab = open_data(options.data, readings_of(options.model))
    from poseda.runs import experiment

    _run(partial(experiment.train, lab, config, saved_model=options.model), lab, options)


def update(options: Namespace) -> None:
    lab = open_data_of(options.run, options.data, open_data)
    from poseda.runs import experiment

    _run(partial(experiment.update, options.run, lab=lab), lab, options)


def retrain(options: Namespace) -> None:
    lab = open_data_of(options.run, options.data, open_data)
    from poseda.runs import experiment

    _run(partial(experiment.retrain, options.run, lab=lab), lab, options)


def _run(make: Callable[..., Run], lab: Lab, options: Namespace) -> None:
    try:
        with tqdm(unit="step", leave=False, mininterval=0.5, delay=0.2) as bar:
            run = make(options.out, _Bar(bar), labels=options.labels)
    except ConfigError as error:
        if lab.questions:
            raise ConfigError(f"{error} Some files have no labels until the question above is answered.") from error
        raise
    print_results(run, options.json)
