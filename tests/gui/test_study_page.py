import shutil

import numpy as np
import pytest
from PySide6.QtCore import Qt

from poseda.runs.study.design import read_study
from tests.studies import FORMAT_1_STUDY, PLUGIN, forget_plugins_afterwards, run_in_this_process
from tests.support import write, write_lab


@pytest.fixture
def page(user, tmp_path, monkeypatch):
    forget_plugins_afterwards(monkeypatch)
    user.open(write_lab(tmp_path / "lab"))
    user.window.show_page(page := user.window.study)
    user.set(steps=4, batch_size=8)
    page.form.workers.setValue(1)
    user.wait()
    return page


def press(user, button):
    user.click(button)
    user.wait()


def tick(ticks, *names):
    for item in map(ticks.item, range(ticks.count())):
        item.setCheckState(
            Qt.CheckState.Checked if item.data(Qt.ItemDataRole.UserRole) in names else Qt.CheckState.Unchecked
        )
    assert ticks.ticked() == list(names)


def test_a_plugins_study_tells_its_cost_writes_its_tables_and_leads_to_its_runs(user, page, tmp_path):
    user.session.load_plugin(str(write(tmp_path / "mine.py", PLUGIN)))
    user.wait()
    tick(page.form.backbones, "flat")
    page.form.vary.setText("width=4, 6")
    page.form.targets.setText("S1,S5")
    press(user, page.plan)
    assert "Runs to do: 4" in page.cost.text() and not page.table.item(0, 1).text()
    press(user, page.start)
    folder = page.results.folder
    assert "4 of 4 runs" in page.cost.text() and page.table.item(1, 0).text() == "Self-training, flat, width: 6"
    assert {"table.csv", "table.tex", "classes.md", "measures.csv", "gains.pdf"} <= {
        own.name for own in folder.iterdir()
    }
    assert user.save_as(tmp_path / "mine.md", page.export.click).read_bytes() == (folder / "table.md").read_bytes()

    user.choose(page.view, "F1@50")
    page.table.cellActivated.emit(1, 2)
    user.wait()
    summary = user.session.run.summary
    assert (summary.target, summary.value("width")) == ("S5", 6)
    assert page.table.item(1, 2).text() == f"{summary.final.f1_50:.3f}"
    assert page.gains.marks["S5"].getData()[0][1] == pytest.approx(100 * (summary.final.f1_50 - summary.baseline.f1_50))
    user.window.show_page(user.window.runs)
    assert (
        sorted(user.window.runs.summaries) == sorted(folder.glob("runs/selftrain-*"))
        and len(page.results.finished) == 4
    )


def test_a_failure_and_a_table_in_the_way_are_told(user, page, monkeypatch):
    run_in_this_process(monkeypatch)
    tick(page.form.methods, "none", "grl")
    page.form.source_free.setChecked(True)
    page.form.targets.setText("S9")
    press(user, page.plan)
    assert "Some will fail: grl needs the source data" in page.cost.text()
    write(page.results.folder / "table.tex", "My own")
    notices = []
    user.session.notice.connect(notices.append)
    press(user, page.start)
    failed = page.table.item(1, 1)
    assert float(page.table.item(0, 1).text()) and failed.text() == "failed" and "needs the source" in failed.toolTip()
    assert "1 failed" in page.cost.text() and "table.tex is a file that poseda did not write" in notices[0]


def test_scores_of_data_that_has_changed_are_said_to_be_so(user, page, tmp_path, monkeypatch):
    run_in_this_process(monkeypatch)
    page.form.targets.setText("S9")
    press(user, page.plan)
    press(user, page.start)
    before = set(page.results.finished)
    write_lab(tmp_path / "lab", ["S1"], frames=180)
    user.open(page.results.folder)
    assert set(page.results.finished) == before and "has changed since these scores" in page.cost.text()
    press(user, page.start)
    assert len(page.results.finished) == 1 and not before & set(page.results.finished)


def test_a_format_1_study_shows_its_scores_and_opens_its_runs(user, tmp_path):
    folder, page = shutil.copytree(FORMAT_1_STUDY, tmp_path / "old"), user.window.study
    user.open(folder)
    assert [page.table.item(1, column).text() for column in (1, 2, 8)] == ["0.333", "0.583", "0.501"]
    assert "poseda 0.1" in page.cost.text() and read_study(folder).format == 1
    assert np.mean([own.getData()[0][1] for own in page.gains.marks.values()]) == pytest.approx(4.2, abs=0.05)
    for expected in (["S5"], list(page.gains.marks)):
        page.gains.legend.clicked.emit("S5")
        assert [person for person, marks in page.gains.marks.items() if marks.opacity() == 1] == expected
    page.table.cellActivated.emit(1, 2)
    user.wait()
    assert user.session.run.folder.name.startswith("grl-S9")
