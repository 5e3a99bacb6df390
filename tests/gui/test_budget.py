import csv
from collections import Counter

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor

from poseda import labels
from poseda.cli import main
from poseda.core.timeline import Interval
from poseda_gui.pages.budget.strips import Strips
from tests.gui.test_charts import ask, save, words
from tests.support import motion, wide_csv, write, write_lab


@pytest.fixture
def lab(tmp_path):
    folder = write_lab(tmp_path / "lab", ("S6", "S7"), frames=100)
    mixed = [*motion("walking", "S7", frames=400), *motion("waving", "S7", frames=200)]
    write(folder / "S7" / "walking_3.csv", wide_csv(mixed))
    return folder


@pytest.fixture
def page(user, stored_run, lab):
    """A run, applied to a folder that it was not made from."""
    user.open(stored_run)
    user.window.show_page(page := user.window.budget)
    assert {row[1] for row in page.rows.rows} == {"S9"}
    user.open(lab)
    user.window.show_page(page)
    assert not page.rows.rows and not page.export.isEnabled()
    user.click(page.apply)
    assert "working on" in page.status.text() and not page.export.isEnabled()
    user.wait()
    return page


def read(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_the_table_is_the_command_lines_by_file_or_summed_by_person(user, page, stored_run, lab, tmp_path):
    main(["predict", str(stored_run), str(lab), "--budget", "--out", str(tmp_path / "command.csv")])
    by_file = read(user.save_as(tmp_path / "window.csv", page.export.click))
    assert by_file == read(tmp_path / "command.csv") and len(by_file) > 9 and "9 of 9 recordings" in page.status.text()
    user.choose(page.grouping, "by person")
    seconds, tracked = Counter(), {"S6": 16, "S7": 40}
    for row in by_file:
        seconds[row["subject"], row["action"]] += float(row["seconds"])
    by_person = read(user.save_as(tmp_path / "window.csv", page.export.click))
    assert {(row["subject"], row["action"]): float(row["seconds"]) for row in by_person} == pytest.approx(seconds)
    for row in by_person:
        assert float(row["share"]) == pytest.approx(float(row["seconds"]) / tracked[row["subject"]], abs=1e-4)
    page.table.sortByColumn(3, Qt.SortOrder.DescendingOrder)
    assert page.rows.index(0, 3).data() == f"{max(seconds.values()):.1f}"
    recording = lab / "S6" / "walking_1.csv"
    before = recording.read_bytes()
    assert user.save_as(recording, page.export.click).read_bytes() == before


def test_charts_have_the_users_names_and_colours_and_a_click_goes_to_the_moment(user, page, tmp_path):
    user.window.labelling.do(labels.rename_action(user.session.book, "walking", "=gait $1$"))
    user.window.labelling.do(labels.describe_action("=gait $1$", "#123456"))
    user.wait()
    place = [name for name, _ in page.ethogram.rows].index("S7/walking_3.csv")
    share = next(row[4] for row in page.rows.rows if row[0] == "S7/walking_3.csv" and row[2] == "=gait $1$")
    for strips in (page.chart, page.ethogram):
        strips.verticalScrollBar().setValue(place)
    box, image = page.chart.row_box(place), page.chart.viewport().grab().toImage()
    painted = sum(image.pixelColor(x, int(box.y()) + 1) == QColor("#123456") for x in range(image.width()))
    assert 0.3 < share < 1 and painted == pytest.approx(share * box.width(), abs=3)
    for card in (page.chart_card, page.ethogram_card):
        path = save(user, ask(user, card.saver), tmp_path / "figure.svg")
        assert "#123456" in path.read_text(encoding="utf-8")
        assert all(
            text in words(path) for text in ("=gait $1$", "S7/walking_3.csv", "Recordings: lab", "Synthetic demo")
        )
    box = page.ethogram.row_box(place)
    user.click(page.ethogram.viewport(), QPoint(round(box.x() + 0.75 * box.width()), round(box.center().y())))
    assert user.session.recording.name == "S7/walking_3.csv" and user.session.clock.seconds == pytest.approx(
        18, abs=0.1
    )
    assert user.window.playback.isVisible()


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
