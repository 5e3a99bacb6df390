"""A run as one HTML file that needs nothing else."""

import numpy as np

from poseda.analysis.projection import pca
from poseda.core.spelling import listed
from poseda.core.text import counted, duration, timestamp
from poseda.core.timeline import budget_of
from poseda.figures import caption_of
from poseda.figures.bouts import action_colours, ethogram_plot
from poseda.figures.by_class import TIME_SHARE, Side, class_values, measures_for
from poseda.figures.curves import chart_of, curves_plot
from poseda.figures.embedding import embedding_plot
from poseda.learn.curves import SOURCE_STAGE
from poseda.report import html
from poseda.report.tables import segment_rows
from poseda.runs.run import MEASURES, REFIT, SOURCE_ONLY, Role, Run, Summary
from poseda.settings import format_setting

_MOST_LANES = 40
_MOST_POINTS = 1500
_MOST_CHANGES = 10


def render(run: Run) -> str:
    """The report's HTML."""
    summary = run.summary
    colours = _colours(run)
    checked = [f"{name.capitalize()}. {scores.checked()}" for name, scores in summary.results.items() if scores.checks]
    parts = [
        html.paragraphs(caption_of(summary), _models(summary), *summary.notes),
        _scores(summary) if summary.labelled else "",
        html.paragraphs(*checked),
        _by_person(run) if len(run.people) > 1 else "",
        _changes(summary),
        _budget(run),
        _timelines(run, colours),
        _by_action(run) + _confusion(run) if len(run.windows.scored) else "",
        _embeddings(run, colours),
        html.section("Training", html.figure(curves_plot({"": run.history}))) if run.history else "",
        _settings(run),
    ]
    return html.document(run.folder.name, parts)


def _colours(run: Run) -> dict[str, str]:
    shown = [bout.action for result in run.bouts.values() for bouts in result.values() for bout in bouts]
    return action_colours([*run.summary.classes, *shown])


def _shown(summary: Summary, result: str) -> list[str]:
    """The result, after the source-only baseline."""
    return list(dict.fromkeys([SOURCE_ONLY, result]))


def _models(summary: Summary) -> str:
    kept = f"The run's model, whose bouts are listed here, is the {summary.kept} one."
    return f"{kept} It is not scored." if summary.kept == REFIT else kept


def _scores(summary: Summary) -> str:
    results = [name for name in summary.results if name != REFIT]
    measured = {measure.title: values for measure, values in summary.measures()}
    smoothed = {name: summary.results[name].smoothed_balanced_accuracy for name in results}
    if known := {name: value for name, value in smoothed.items() if value is not None}:
        measured["windows, per class, smoothed"] = known
    rows = []
    for title, values in measured.items():
        change = [f"{values[results[-1]] - values[SOURCE_ONLY]:+.3f}"] if len(results) > 1 else []
        rows.append([title, *(f"{values[name]:.3f}" for name in results), *change])
    remarks = [f"Window scores are of {counted(summary.scored_windows, 'single window')}."]
    if summary.final.frame_accuracy is None:
        remarks.append("This run stored no scores of its timeline.")
    else:
        lower = " and ".join(measure.title for measure in MEASURES if not measure.higher_is_better)
        remarks.append(f"The others are of the timeline, decoded alike for every model. A lower {lower} is better.")
    header = ["", *results, "change"] if len(results) > 1 else ["", *results]
    return html.section("Scores", html.table(header, rows), html.paragraphs(" ".join(remarks)))


def _by_person(run: Run) -> str:
    rows = []
    for person in run.people:
        summary = run.of(person).summary
        accuracies = (scores.frame_accuracy for scores in (summary.baseline, summary.final))
        cells = ["" if accuracy is None else f"{accuracy:.3f}" for accuracy in accuracies]
        rows.append([person, summary.kept, duration(summary.answered_seconds), *cells, summary.final.checked()])
    header = ["person", "result", "labels learned", "frame accuracy, source only", "frame accuracy", "checks"]
    return html.section("By person", html.table(header, rows))


def _changes(summary: Summary) -> str:
    lines = [summary.what_changed()]
    if not summary.labelled:
        lines.append(
            "There are no labels to score, so nothing here proves that the timeline is right. "
            "Check the stretches that changed, and a few drawn at random, on the window's Label tab."
        )
    rows = [(before, after, timestamp(seconds, 1)) for before, after, seconds in summary.changes[:_MOST_CHANGES]]
    table = html.table([SOURCE_ONLY, summary.scored, "time (mm:ss)"], rows) if rows else ""
    return html.section("What changed", html.paragraphs(*lines), table)


def _budget(run: Run) -> str:
    results = _shown(run.summary, run.summary.kept)
    budgets = [{line.action: line for line in budget_of(run.bouts[result].values())} for result in results]
    rows = []
    for action in budgets[-1] | budgets[0]:
        cells = [action]
        for line in (budget.get(action) for budget in budgets):
            cells += [f"{line.seconds:.1f}", f"{line.share:.1%}", str(line.bouts)] if line else ["0.0", "0.0%", "0"]
        rows.append(cells)
    header = ["action", *(f"{heading}, {result}" for result in results for heading in ("seconds", "share", "bouts"))]
    total = duration(sum(line.seconds for line in budgets[-1].values()))
    about = f"Of {counted(len(run.targets), 'recording')} of {listed(run.people)}, with {total} of tracked time."
    return html.section("Time budget", html.paragraphs(about), html.table(header, rows))


def _timelines(run: Run, colours: dict[str, str]) -> str:
    kept = run.summary.kept
    targets = run.targets
    results = _shown(run.summary, kept) if 2 * len(targets) <= _MOST_LANES else [kept]
    lanes = [
        (f"{run.recordings[index].name}, {result}", run.bouts[result][index])
        for index in targets[:_MOST_LANES]
        for result in results
    ]
    remark = f"The first {_MOST_LANES} recordings are drawn." if len(targets) > _MOST_LANES else ""
    header, *rows = segment_rows((run.recordings[index], run.timeline(index)) for index in targets)
    bouts = html.folded_away(
        f"All {counted(len(rows), 'bout')} of the {kept} model, in seconds", html.table(header, rows)
    )
    figure = html.figure(ethogram_plot(lanes, colours), f"Tracking gaps are blank. {remark}")
    return html.section("Timelines", figure, bouts)


def _by_action(run: Run) -> str:
    sides = [Side(run, result) for result in _shown(run.summary, run.summary.scored)]
    measures = [measure for measure in measures_for(*sides) if measure != TIME_SHARE]
    columns = {f"{measure}, {side.result}": class_values(side, measure) for measure in measures for side in sides}
    rows = [
        [action, *(f"{values[action]:.2f}" if action in values else "" for values in columns.values())]
        for action in run.summary.classes
    ]
    return html.section("By action", html.table(["action", *columns], rows))


def _confusion(run: Run) -> str:
    counts = run.windows.confusion(run.summary.scored)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    about = f"The {run.summary.scored} model's single windows, in percent of each true action (row)."
    return html.section("Confusion", html.paragraphs(about), html.shaded_matrix(run.summary.classes, shares))


def _embeddings(run: Run, colours: dict[str, str]) -> str:
    table = run.windows
    labelled = len(table.scored) > 0
    rows = np.flatnonzero((table.role != Role.TARGET) & ((table.label >= 0) | (not labelled)))
    if not len(rows):
        return ""
    rows = rows[:: len(rows) // _MOST_POINTS + 1]
    legend = [(action, colours[action]) for action in run.summary.classes]
    figures = []
    for result in _shown(run.summary, run.summary.scored):
        groups = (table.label if labelled else table.predicted(result))[rows]
        title = (
            f"{result.capitalize()}: {counted(len(rows), 'window')}, by {'true' if labelled else 'predicted'} action"
        )
        points = pca(table.embeddings[result][rows])
        figures.append(
            html.figure(embedding_plot(points, groups, legend, table.role[rows] == Role.SOURCE, "PCA", title))
        )
    return html.section("Embeddings", *figures)


def _steps_taken(run: Run) -> dict[str, int]:
    """For a run of format 1, which did not store them."""
    stages = chart_of({"": run.history}).stages
    steps = {stage: last - first for stage, (first, last) in stages.items()}
    source_steps = steps.pop(SOURCE_STAGE, 0)
    has_adapted = steps and run.summary.value("method") != "none"
    return {"steps": source_steps, "adapt_steps": [*steps.values()][-1] if has_adapted else 0}


def _settings(run: Run) -> str:
    summary = run.summary
    used = summary.settings | _steps_taken(run) | summary.used | {"sources": list(summary.sources)}
    rows = []
    for name, value in used.items():
        shown = f"{value:g}" if isinstance(value, float) else format_setting(value)
        rows.append([name, shown, "" if summary.settings.get(name) == value else "poseda"])
    return html.section("Settings, as they were used", html.table(["setting", "value", "worked out by"], rows))
