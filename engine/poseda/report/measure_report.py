"""The measures of a person or a lab as one HTML file, with a methods paragraph that can go into a paper."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version

from poseda.analysis.angles import PROJECTED, hip_reference
from poseda.analysis.budgets import Budget
from poseda.analysis.comparisons import Points, difference_between, points_by_measure
from poseda.analysis.measures import (
    LEAST_MEASURED,
    OVERALL,
    SMOOTHING_SECONDS,
    Measurements,
    measure_name,
)
from poseda.analysis.repetitions import bout_angles, curves_of, is_corrected
from poseda.catalog import BACKBONES, METHODS
from poseda.core.poses import Space
from poseda.core.spelling import listed
from poseda.core.text import counted, duration
from poseda.core.timeline import Origin, budget_of
from poseda.figures.bouts import action_colours, budget_plot
from poseda.figures.measures import budget_intervals_plot, people_plot, repetitions_plot
from poseda.report import html, measure_grids as grids
from poseda.runs.run import Scores, Summary

_MOST_FIGURES = 12
_MOST_PEOPLE_DRAWN = 40
_COMPARED = ("share", "repetitions", "repetition_time")
_LABEL_SOURCES = {
    Origin.IMPORTED: "came with the data",
    Origin.TYPED: "was labelled in poseda",
    Origin.ACCEPTED: "was proposed by a model and accepted",
    Origin.ASSUMED: "between labels was assumed to be idle",
}


def describe_model(summary: Summary, result: str = "") -> str:
    """A run's model, as a phrase for the methods paragraph."""
    backbone = BACKBONES.title(summary.value("backbone"))
    method = METHODS.title(summary.value("method"))
    data = f"{summary.data_title} (synthetic)" if summary.synthetic else summary.data_title
    sources = f", with labels from {listed(summary.sources, 6)}" if summary.sources else ""
    if summary.answered_seconds:
        sources += f"{' and' if sources else ', with'} {duration(summary.answered_seconds)} of labels of its targets"
    model = f"the {result or summary.kept} model"
    if not summary.target:
        model = f"each person's {result} model" if result and result != summary.kept else "each person's latest model"
    return f"{model} of a run on {data}{sources} (network: {backbone}; method: {method})"


def render(
    measurements: Measurements,
    title: str,
    compared: tuple[str, str] | None = None,
    colours: Mapping[str, str] | None = None,
) -> str:
    """The report's HTML.

    Args:
        measurements: Of one person, or of many, whose numbers are then means over people.
        title: Names the data.
        compared: Two sessions or groups. By default, the first of each kind is compared with the others.
        colours: By action.
    """
    people = measurements.split("subject")
    budget = measurements.budget()
    colours = action_colours(measurements.actions) | dict(colours or {})
    by_action = {action: points_by_measure(measurements, action) for action in measurements.actions}
    reading = "Each cell is a mean over people, with its 95% interval." if len(people) > 1 else ""
    posture = grids.posture_grid(points_by_measure(measurements, OVERALL), measurements.angles, measurements.bands)
    parts = [
        html.section("Methods", html.paragraphs(methods(measurements, budget, title))),
        _budget(budget, people, colours) if budget.lines else "",
        html.section("Posture over all of the time", html.paragraphs(reading), html.table(*posture))
        if posture.rows
        else "",
        html.section("By action", html.paragraphs(reading)) if by_action else "",
        *(_action(measurements, action, points) for action, points in by_action.items()),
        _repetitions(measurements) if len(people) == 1 else "",
        *(_comparison(measurements, *pair) for pair in ([compared] if compared else _default_pairs(measurements))),
    ]
    heading = f"{next(iter(people))}, in {title}" if len(people) == 1 else title
    return html.document(f"Measures of {heading}", parts)


def methods(measurements: Measurements, budget: Budget, title: str) -> str:
    """States the data, the labels, the model and its checked accuracy, and how each measure was made."""
    sentences = [*_data_sentences(measurements, title), *_timeline_sentences(measurements, budget)]
    if measurements.angles:
        sentences += _angle_sentences(measurements)
    corrected = sum(is_corrected(parts) for item in measurements.measured for parts in item.repetitions.values())
    sentences.append(
        "Repetitions were counted as the peaks of the first principal component of the body's motion within a bout"
        + (f", and corrected by the user in {counted(corrected, 'bout')}." if corrected else ".")
    )
    if len(measurements.split("subject")) > 1:
        sentences.append(
            "Means and differences take one value from each person, with 95% t intervals (paired for the same people, "
            "and Welch's between groups) that are not adjusted for multiple comparisons."
        )
    return " ".join([*sentences, f"All was computed with poseda {version('poseda')}."])


def _data_sentences(measurements: Measurements, title: str) -> Iterator[str]:
    recordings = measurements.recordings
    people = len({recording.subject for recording in recordings})
    tracked = duration(measurements.values(OVERALL)["time"].number)
    kinds = {
        f"{len(recording.skeleton)} points in {'2D' if recording.poses.space == Space.PIXELS else '3D'} "
        f"at {recording.rate:.4g} Hz"
        for recording in recordings
    }
    synthetic = "synthetic " if any(recording.synthetic for recording in recordings) else ""
    yield (
        f"The data were {counted(len(recordings), synthetic + 'recording')} of "
        f"{'one person' if people == 1 else f'{people:,} people'} from {title}, with {tracked} of tracked time "
        f"({listed(sorted(kinds))})."
    )


def _timeline_sentences(measurements: Measurements, budget: Budget) -> Iterator[str]:
    seconds = dict.fromkeys(_LABEL_SOURCES, 0.0)
    for item in measurements.measured:
        for bout in item.recording.training_answers if measurements.model else item.timeline.bouts:
            if bout.action and bout.origin in seconds:
                seconds[bout.origin] += bout.seconds
    labels = "; ".join(f"{duration(time)} {_LABEL_SOURCES[origin]}" for origin, time in seconds.items() if time)
    if measurements.model:
        yield f"Actions were recognised by {measurements.model}."
        if labels:
            yield f"Labels stand over its timeline: {labels}."
    else:
        yield f"Actions were taken from labels, without a model: {labels}." if labels else "No actions were labelled."
    if budget.checks and measurements.model:
        yield (
            Scores(checks=budget.checks, checks_right=budget.checks_right).checked().replace("Right", "It was right", 1)
        )
    elif measurements.model and budget.uncertain_seconds:
        yield "Its accuracy on these recordings was not checked, so the time budget is unchecked."
    if budget.checks:
        yield (
            f"Shares of the time were corrected with {counted(budget.checks, 'moment')} drawn at random and named by "
            "the user, post-stratified by the timeline's action, with 95% intervals that combine Jeffreys limits "
            "(MOVER). The other measures follow the timeline as it is."
        )


def _angle_sentences(measurements: Measurements) -> Iterator[str]:
    references = " or the ".join(sorted({hip_reference(recording.poses) for recording in measurements.recordings}))
    yield (
        "Angles were computed from joint centres, only in frames in which their joints were seen. Trunk inclination "
        f"and arm elevation are from the vertical, hip flexion is against the {references}, and a straight knee or "
        "elbow is 0°."
    )
    yield from angle_caveats(measurements)
    yield (
        f"Angles passed a running median of {SMOOTHING_SECONDS:g} s, and speed is their slope over the same time. "
        f"An angle seen for less than {LEAST_MEASURED:.0%} of an action's time is not reported for it."
    )


def angle_caveats(measurements: Measurements) -> Iterator[str]:
    if any(angle.endswith(PROJECTED) for angle in measurements.angles):
        yield "Projected angles are those in the picture, from frames in which their segments lay across the view."
    if any(recording.source_id for recording in measurements.recordings):
        yield "Poses were estimated from video, so angles out of the picture's plane are rough."


def _budget(budget: Budget, people: Mapping[str, Measurements], colours: Mapping[str, str]) -> str:
    parts = [html.paragraphs(budget.status), html.table(*grids.budget_grid(budget))]
    parts.append(html.figure(budget_intervals_plot(budget, colours)))
    if 1 < len(people) <= _MOST_PEOPLE_DRAWN:
        budgets = [
            (person, budget_of(item.timeline.bouts for item in part.measured)) for person, part in people.items()
        ]
        parts.append(html.figure(budget_plot(budgets, colours, True, "person"), "As in the timelines, uncorrected."))
    return html.section("Time budget", *parts)


def _action(measurements: Measurements, action: str, points: grids.PointsByMeasure) -> str:
    tables = (
        grids.counts_grid(points),
        grids.motion_grid(points, measurements.angles),
        grids.posture_grid(points, measurements.angles, measurements.bands),
    )
    return html.section(action, *(html.table(*grid) for grid in tables if grid.rows), level=3)


def _repetitions(measurements: Measurements) -> str:
    sets = [
        (item.recording, parts)
        for item in measurements.measured
        for parts in item.repetitions.values()
        if len(parts) > 1
    ]
    figures = []
    for recording, parts in sorted(sets, key=lambda found: -len(found[1]))[:_MOST_FIGURES]:
        times, angles = bout_angles(recording, parts[0]._replace(end=parts[-1].end))
        if angles:
            angle = next(iter(angles))
            title = f"{counted(len(parts), 'repetition')} of {parts[0].action}, in {recording.name}"
            figures.append(html.figure(repetitions_plot(curves_of(times, angles[angle], parts), angle, title)))
    remark = f"Of {len(sets):,} sets, the {_MOST_FIGURES} largest are drawn." if len(sets) > _MOST_FIGURES else ""
    return html.section("Repetitions", html.paragraphs(remark), *figures) if figures else ""


def _default_pairs(measurements: Measurements) -> Iterator[tuple[str, str]]:
    for fact in ("session", "group"):
        levels = [level for level in measurements.split(fact) if level]
        yield from ((levels[0], level) for level in levels[1:4])


def _comparison(measurements: Measurements, first: str, second: str) -> str:
    sides = measurements.pair(first, second)
    posture = list(grids.posture_quantities(measurements.bands))
    parts = []
    figures = 0
    for action in [OVERALL, *measurements.actions]:
        before, after = (points_by_measure(side, action) for side in sides)
        quantities = posture if action == OVERALL else ["repetition_range"]
        wanted = [*_COMPARED, *(measure_name(angle, name) for angle in measurements.angles for name in quantities)]
        shown = [measure for measure in wanted if measure in before and measure in after]
        if not shown:
            continue
        header = ["measure", first, second, f"{second} − {first}", "people"]
        table = html.table(header, [_compared_row(measure, before[measure], after[measure]) for measure in shown])
        figure = ""
        if action != OVERALL and figures < _MOST_FIGURES and len(before[shown[0]] | after[shown[0]]) > 1:
            measure = _widest_movement(shown, before)
            figure = html.figure(people_plot({first: before[measure], second: after[measure]}, measure, action))
            figures += 1
        parts.append(html.section("All of the time" if action == OVERALL else action, table, figure, level=3))
    about = "Differences have 95% intervals over people. Among so many, some will exclude zero by chance."
    return html.section(f"{second} compared with {first}", html.paragraphs(about), *parts)


def _widest_movement(measures: Sequence[str], points: Mapping[str, Points]) -> str:
    """The measure to draw is chosen without regard to its difference, which would flatter it."""
    ranges = [measure for measure in measures if measure not in _COMPARED] or measures[:1]
    return max(ranges, key=lambda measure: sum(value.number for value in points[measure].values()))


def _compared_row(measure: str, first: Points, second: Points) -> list[object]:
    return [
        grids.heading(measure, first),
        *grids.difference_cells(difference_between(first, second), grids.unit_of(first)),
    ]
