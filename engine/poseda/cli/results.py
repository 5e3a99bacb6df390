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
from poseda.runs.run import ADAPTED, CORRECTED, REFIT, SOURCE_ONLY, Run, Summary

_MEANINGS = {
    SOURCE_ONLY: "before adaptation",
    ADAPTED: "adapted to the unlabelled motion",
    CORRECTED: "has also learned the person's answers",
    REFIT: "adapted again on all of the target, and so not scored",
}


def show(options: Namespace) -> None:
    run = store.read_run(options.run)
    print_results(run.of(options.person) if options.person else run, options.json)
    for kind, catalog, lost in (("backbone", BACKBONES, "Using its models"), ("method", METHODS, "Training it again")):
        if (name := run.summary.value(kind)) not in (AUTO, *catalog):
            advice = "Install its package, or give --plugin FILE.py."
            print(f"{lost} needs the {kind} {name!r}, a plug-in that is not loaded. {advice}", file=sys.stderr)


def print_results(run: Run, as_json: bool) -> None:
    summary = run.summary
    if as_json:
        people = {person: run.of(person).summary.report() for person in run.people}
        for report in people.values():
            # They are the run's, and would be repeated for each person.
            del report["sources"], report["notes"]
        print(json.dumps({**summary.report(), "people": people, "run": str(run.folder)}))
        return
    heading = f"{summary.conditions}; backbone {summary.value('backbone')}, method {summary.value('method')}"
    parts = [
        heading,
        _scores(summary) if summary.labelled else _budgets(run),
        _people(run) if run.by_person else "",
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
    budgets = [{share.action: share.seconds for share in budget_of(run.bouts[name].values())} for name in results]
    actions = dict.fromkeys(action for budget in reversed(budgets) for action in budget)
    rows = [[action, *(duration(budget.get(action, 0)) for budget in budgets)] for action in actions]
    alignment = ["left", *["right"] * len(results)]
    table = tabulate(rows, ["time in", *results], "plain", disable_numparse=True, colalign=alignment)
    cause = "Every label is learned from, so none is left" if run.summary.supervised else "There are no labels"
    return f"{table}\n{cause} to score with. {run.summary.what_changed()}"


def _people(run: Run) -> str:
    rows = []
    for person in run.people:
        summary = run.of(person).summary
        final = summary.final
        row = [person, duration(summary.target_seconds), duration(summary.answered_seconds), summary.kept]
        row.append(f"{final.checks_right} of {final.checks}" if final.checks else "")
        if run.summary.labelled:
            row += ["" if score is None else f"{score:.3f}" for score in (final.frame_accuracy, final.f1_50)]
        rows.append(row)
    headings = ["person", "recorded", "labelled", "result", "checks right", "frame accuracy", "F1@50"]
    return tabulate(rows, headings[: len(rows[0])], "plain", disable_numparse=True)


def _checks(summary: Summary) -> str:
    return "\n".join(f"{name}: {scores.checked()}" for name, scores in summary.results.items() if scores.checks)


def _what_to_check(run: Run) -> str:
    command = joined(["poseda", *plugin_words(run.summary), "suggest", str(run.folder), run.summary.data_location])
    lines = [f"Label the stretches that would teach most, which this lists:\n  {command}"]
    if not run.summary.final.checks:
        lines.append("For an accuracy, answer some random checks in the window.")
    return "\n".join(lines)


def _models(run: Run) -> str:
    files = run.shared.files if run.by_person else run.files
    rows = [[file.as_posix(), name, _MEANINGS[name]] for name, file in files.items()]
    listed = "\n".join(f"  {line}" for line in tabulate(rows, tablefmt="plain").splitlines())
    if run.by_person:
        use = "predict labels each person by their result. export --person NAME takes one person's model."
    else:
        use = f"predict and export use the {run.summary.kept} model."
    return f"Saved in {run.folder}\n{listed}\n{use}"
