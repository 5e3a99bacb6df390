"""`poseda train` and `poseda adapt`."""

import json
from argparse import Namespace

from tqdm import tqdm

from poseda.cli.arguments import settings_from
from poseda.cli.inspect import open_data
from poseda.config import RunConfig
from poseda.runs.run import Summary
from poseda.training.events import Monitor, Progress


class _Bar(Monitor):
    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def progress(self, progress: Progress) -> None:
        self.bar.total = progress.total
        self.bar.set_description(progress.stage, refresh=False)
        self.bar.update(progress.done - self.bar.n)


def train(options: Namespace) -> None:
    settings, saved_model = settings_from(options), getattr(options, "model", None)
    if saved_model and "steps" in settings:
        # There is no source training to give the steps to.
        settings["adapt_steps"] = settings.pop("steps")
    config = RunConfig.create(**settings)
    dataset = open_data(options.data)
    from poseda.training import experiment

    with tqdm(unit="step", leave=False, mininterval=0.5, delay=0.2) as bar:
        run = experiment.train(dataset, config, options.out, _Bar(bar), saved_model=saved_model)
    print(
        json.dumps({**run.summary.report(), "run": str(run.folder)})
        if options.json
        else f"{_describe(run.summary)}\nSaved in {run.folder}"
    )


def _describe(summary: Summary) -> str:
    lines = [summary.conditions, f"{'':<20}{'source only':>12}{summary.config.method:>12}"]
    for title, before, after in summary.comparison():
        lines.append(f"{title:<20}{before:>12.3f}{after:>12.3f}")
    lines.append(f"The two models agree on {summary.agreement:.0%} of the windows.")
    return "\n".join([*lines, *summary.notes])
