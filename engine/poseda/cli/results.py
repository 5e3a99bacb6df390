"""A run's results in words and tables. None of this needs its models, or their plug-ins."""

import json
import sys
from argparse import Namespace

from tabulate import tabulate

from poseda.catalog import BACKBONES, METHODS
from poseda.cli.arguments import plugin_words
from poseda.cli.quoting import joined
from poseda.config import AUTO
from poseda.core.text import duration
from poseda.core.timeline import budget_of
from poseda.runs import store
from poseda.runs.run import Run
from poseda.runs.summary import ADAPTED, CORRECTED, REFIT, SOURCE_ONLY, Summary

_MEANINGS = {
    SOURCE_ONLY: "before adaptation",
    ADAPTED: "adapted without the target's labels",
    CORRECTED: "has also learned the target's labels that were given",
    REFIT: "adapted again on all of the target, and so not scored",
}


def show(options: Namespace) -> None:
    run = store.read_run(options.run)
    print_results(run, options.json)
    for kind, catalog, lost in (("backbone", BACKBONES, "Using its models"), ("method", METHODS, "Training it again")):
        if (name := run.summary.value(kind)) not in (AUTO, *catalog):
            advice = "Install its package, or give --plugin FILE.py."
            print(f"{lost} needs the {kind} {name!r}, a plug-in that is not loaded. {advice}", file=sys.stderr)


def print_results(run: Run, as_json: bool) -> None:
    summary = run.summary
    if as_json:
        print(json.dumps({**summary.report(), "run": str(run.folder)}))
        return
    heading = f"{summary.conditions}; backbone {summary.value('backbone')}, method {summary.value('method')}"
    parts = [
        heading,
        _scores(summary) if summary.labelled else _budgets(run),
        _checks(summary),
        "" if summary.labelled else _what_to_check(run),
        "\n".join(summary.notes),
        _models(run),
    ]
    print("\n\n".join(filter(None, parts)))


def _scores(summary: Summary) -> str:
    results = [name for name in summary.results if name != REFIT]
    rows = [[measure.title, *values.values()] for measure, values in summary.measures()]
    return tabulate(rows, ["", *results], "plain", floatfmt=".3f")


def _budgets(run: Run) -> str:
    results = [name for name in run.summary.results if name != REFIT]
    budgets = [{own.action: own.seconds for own in budget_of(run.bouts[name].values())} for name in results]
    actions = dict.fromkeys(action for budget in reversed(budgets) for action in budget)
    rows = [[action, *(duration(budget.get(action, 0)) for budget in budgets)] for action in actions]
    alignment = ["left", *["right"] * len(results)]
    table = tabulate(rows, ["time in", *results], "plain", disable_numparse=True, colalign=alignment)
    return f"{table}\nThe target has no labels to score with. {run.summary.what_changed()}"


def _checks(summary: Summary) -> str:
    return "\n".join(f"{name}: {scores.checked()}" for name, scores in summary.results.items() if scores.checks)


def _what_to_check(run: Run) -> str:
    command = joined(["poseda", *plugin_words(run.summary), "suggest", str(run.folder), run.summary.data_location])
    lines = [f"Check the least sure bouts, which this lists:\n  {command}"]
    if not run.summary.final.checks:
        lines.append("For an accuracy, answer some random checks in the window.")
    return "\n".join(lines)


def _models(run: Run) -> str:
    rows = [[run.model_file(name).name, name, _MEANINGS.get(name, "")] for name in run.summary.results]
    listed = "\n".join(f"  {line}" for line in tabulate(rows, tablefmt="plain").splitlines())
    return f"Saved in {run.folder}\n{listed}\npredict and export use the {run.summary.kept} model."
