import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor

import poseda
from poseda import labels
from poseda.core.timeline import Interval, Origin
from poseda.runs.run import ADAPTED, SOURCE_ONLY
from poseda_gui.pages.measures.strips import Strips
from tests.analysis.puppet import DEPTHS, write_clinic
from tests.gui.test_charts import ask, save, words
from tests.support import motion, wide_csv, write, write_lab


@pytest.fixture
def clinic(tmp_path):
    return write_clinic(tmp_path / "clinic")


def opened(user, folder, view="budget"):
    user.open(folder)
    user.window.show_page(page := user.window.measures)
    page.views.setCurrentWidget(getattr(page, view))
    user.wait()
    return page


def click_cell(user, table, name, heading):
    """Returns the cell's text."""
    row = [cells[0].text for cells in table.grid.rows].index(name)
    index = table.model().index(row, table.grid.header.index(heading))
    table.scrollTo(index)
    user.click(table.viewport(), table.visualRect(index).center())
    return index.data()


def test_a_number_plays_its_moment_and_the_exports_are_of_the_person_on_screen(user, clinic, tmp_path):
    page = opened(user, clinic, "angles")
    user.choose(page.person, "P2")
    user.wait()
    assert click_cell(user, page.angles.motion, "left knee flexion", "maximum (°)") == "90"
    start, end = user.session.clock.loop
    assert user.session.recording.name == "P2/after.csv" and user.session.clock.playing
    assert (start + end) / 2 % 2 == pytest.approx(1, abs=0.05)
    page.angles.bands.setFocus()
    page.angles.bands.selectAll()
    user.type("40")
    user.press("Return")
    user.wait()
    assert click_cell(user, page.angles.posture, "trunk inclination", "below 40° (%)") == "100"
    table = pd.read_csv(user.save_as(tmp_path / "P2.csv", page.table_actions["file"].trigger))
    pd.testing.assert_frame_equal(table, poseda.measure(poseda.load(clinic).of("P2"), bands=[40]))
    report = user.save_as(tmp_path / "P2.html", page.report_button.click).read_text(encoding="utf-8")
    assert "Measures of P2, in clinic" in report and "P1" not in report.split("<svg")[0]
    recording = clinic / "P1" / "after.csv"
    before = recording.read_bytes()
    assert user.save_as(recording, page.table_actions["file"].trigger).read_bytes() == before


def test_corrected_repetitions_are_stored_measured_and_undone(user, clinic):
    view = opened(user, clinic, "repetitions").repetitions
    click_cell(user, view.table, "P3/before.csv", "count")
    user.wait()

    def at(seconds):
        return view.trace.place(seconds, sum(view.trace.y_limits) / 2).toPoint()

    def stored_ends():
        user.wait()
        recording = next(item for item in poseda.load(clinic).recordings if item.name == "P3/before.csv")
        return [part.end for part in recording.repetitions]

    assert view.overlay.curves.max(axis=1) == pytest.approx([60] * 3, abs=0.5)
    user.qtbot.mouseDClick(view.trace, Qt.MouseButton.LeftButton, pos=at(5))
    assert stored_ends() == pytest.approx([2, 4, 5, 6], abs=0.1)
    user.drag(view.trace, at(2), at(1.5), at(1.3))
    user.click(view.trace, at(3))
    user.click(view.join)
    assert stored_ends() == pytest.approx([1.3, 5, 6], abs=0.1)
    user.click(view.trace, at(0.5))
    user.click(view.remove)
    assert stored_ends() == pytest.approx([5, 6], abs=0.1)
    counts = poseda.measure(clinic).query("measure == 'repetitions'").set_index("file")["value"]
    assert counts.pop("P3/before.csv") == 2 and set(counts) == {3}
    user.press("Ctrl+Z")
    assert len(stored_ends()) == len(view.trace.repetitions) == 3
    user.click(view.recount)
    assert stored_ends() == [] and [part.end for part in view.trace.repetitions] == pytest.approx([2, 4, 6], abs=0.1)


def test_sessions_are_compared_within_a_group_and_a_point_plays_its_person(user, clinic, tmp_path):
    page = opened(user, clinic, "comparison")
    view = page.comparison
    user.choose(view.measure, "left knee flexion maximum")
    user.choose(view.first, "before")
    assert view.chart_panel.note.text() == "after − before: 16°, 95% interval −4 to 36, over 4 people, paired."
    user.choose(view.within, "in treated")
    assert "25°" in view.chart_panel.note.text()
    table = pd.read_csv(user.save_as(tmp_path / "change.csv", page.table_actions["compared"].trigger))
    assert table.set_index("measure")["difference"]["left_knee_flexion_maximum"] == pytest.approx(25, abs=0.2)
    user.click(view.chart, view.chart.place(0, DEPTHS["P1"][0]).toPoint())
    assert user.session.recording.name == "P1/before.csv"
    assert "over 2 people" in words(save(user, ask(user, view.chart_panel.saver), tmp_path / "figure.svg"))


def test_a_models_budget_is_unchecked_until_there_are_checks(user, stored_run, tmp_path):
    folder = write_lab(tmp_path / "lab", ("S6", "S7"), frames=100)
    mixed = [*motion("walking", "S7", frames=400), *motion("waving", "S7", frames=200)]
    write(folder / "S7" / "walking_3.csv", wide_csv(mixed))
    user.apply(stored_run, folder)
    user.window.show_page(page := user.window.measures)
    user.window.labelling.do(labels.rename_action(user.session.book, "walking", "=gait $1$"))
    user.window.labelling.do(labels.describe_action("=gait $1$", "#123456"))
    user.wait()
    view = page.budget
    assert "9 of 9 recordings" in page.status.text() and "Unchecked" in view.table_panel.note.text()
    table = pd.read_csv(user.save_as(tmp_path / "window.csv", page.table_actions["file"].trigger))
    wanted = poseda.measure(stored_run, folder)
    assert table["value"].tolist() == pytest.approx(wanted["value"].tolist())

    user.choose(view.stacking, "shares by file")
    place = [name for name, _ in view.chart.rows].index("S7/walking_3.csv")
    for strips in (view.chart, view.ethogram):
        strips.verticalScrollBar().setValue(place)
    share = wanted.set_index(["file", "action", "measure"])["value"]["S7/walking_3.csv", "=gait $1$", "share"] / 100
    box = view.chart.row_box(place)
    image = view.chart.viewport().grab().toImage()
    painted = sum(image.pixelColor(x, int(box.y()) + 1) == QColor("#123456") for x in range(image.width()))
    assert 0.3 < share < 1 and painted == pytest.approx(share * box.width(), abs=3)
    path = save(user, ask(user, view.ethogram_panel.saver), tmp_path / "figure.svg")
    assert "#123456" in path.read_text(encoding="utf-8")
    assert all(text in words(path) for text in ("=gait $1$", "S7/walking_3.csv", "Recordings: lab", "Synthetic demo"))
    user.click(view.ethogram.viewport(), view.ethogram.row_box(place).center().toPoint())
    start, end = user.session.clock.loop
    assert user.session.recording.name == "S7/walking_3.csv" and start < 12 < end

    checks = [Interval(second, second + 0.04, "=gait $1$", Origin.CHECK) for second in range(20)]
    user.window.labelling.do(labels.label({"S7/walking_3.csv": checks}))
    user.wait()
    assert "20 random checks" in view.table_panel.note.text() and "95% interval" in view.table.grid.header
    user.choose(page.source, "From labels alone")
    user.wait()
    assert click_cell(user, view.table, "=gait $1$", "time") == "40 s" and "labelled" in view.table_panel.note.text()


def test_two_results_are_measured_side_by_side_as_each_is_alone(user, stored_run, tmp_path):
    page = opened(user, stored_run)
    session, board = user.session, user.window.scoreboard
    recording, _ = session.timelines()[0]
    user.window.labelling.do(labels.label({recording.name: [Interval(0, 3, "typed by hand")]}))
    alone = []
    for result in (SOURCE_ONLY, ADAPTED):
        user.choose(board.after, result)
        user.wait()
        alone.append({row[0].text: row[1].text for row in page.budget.table.grid.rows})
    user.choose(page.source, "Before and after")
    user.wait()
    before, after = alone
    paired = {row[0].text: row[1].text for row in page.budget.table.grid.rows}
    changed = [action for action in before.keys() & after.keys() if before[action] != after[action]]
    assert changed and all(paired[action] == f"{before[action]} → {after[action]}" for action in changed)
    assert paired["typed by hand"] == "3 s"
    chart = page.budget.chart
    assert [name for name, _ in chart.rows] == [f"{recording.subject}, before", f"{recording.subject}, after"]
    assert f"before: {SOURCE_ONLY}" in words(save(user, ask(user, page.budget.table_panel.saver), tmp_path / "a.svg"))

    user.click(chart.viewport(), QPoint(5, round(chart.row_box(1).center().y())))
    session.filter_action(changed[0])
    page.views.setCurrentWidget(view := page.comparison)
    user.wait()
    assert session.filter.people == {recording.subject} and page.action.currentText() == changed[0]
    shares = [points[recording.subject].number for points in view.chart.levels.values()]
    assert list(view.chart.levels) == ["before", "after"] and shares[0] != shares[1] and view.exported is None


def test_only_the_rows_in_view_are_read(qtbot):
    read_rows = set()

    class Watched(tuple):
        def __iter__(self):
            read_rows.add(self[0].confidence)
            return super().__iter__()

    strips = Strips(lambda action: "#123456", str)
    qtbot.addWidget(strips)
    strips.resize(600, 200)
    strips.show()
    strips.show_rows([(f"file {row}", Watched([Interval(0, 8 * 3600, "sit", confidence=row)])) for row in range(500)])
    strips.verticalScrollBar().setValue(10_000)
    strips.grab()
    assert 499 in read_rows and len(read_rows) < 12
