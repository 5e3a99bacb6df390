"""Panels, the side bar, the filter, the pair of results, and the next step."""

import shutil
import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from poseda import labels, load, load_model
from poseda.core.timeline import Interval
from poseda.figures.by_class import TIMELINE_RECALL, WINDOW_RECALL, class_values
from poseda.runs.run import ADAPTED, CORRECTED, SOURCE_ONLY
from poseda_gui.next_step import Task
from poseda_gui.pages.explore.confusion import CHANGE
from poseda_gui.pages.explore.window_list import mistakes
from poseda_gui.pages.label.exchange import StrayDialog
from poseda_gui.sidebar.people import FINISHED, LABELLED, RESULT
from poseda_gui.state import session as session_module
from poseda_gui.state.session import Filter
from tests.gui.conftest import assert_every_page_fits, write_shifts
from tests.gui.test_whole_job import click_person
from tests.support import motion, wide_csv, write, write_lab


@pytest.fixture
def window(user, stored_run):
    user.open(stored_run)
    return user.window


def click_entry(user, legend, name):
    user.click(legend.viewport(), legend.places[name].center().toPoint())


def solid_dots(view):
    return sum(brush.color().alphaF() == 1 for brush in view.dots.data["brush"])


def test_a_panel_fills_the_window_and_comes_back_as_it_was(user, window):
    panel, others = window.explore.embedding_panel, (window.explore.confusion_panel, window.scoreboard)
    before = [part.geometry() for part in (panel, *others)]
    for leave in (
        lambda: user.click(panel.enlarger),
        lambda: user.press("Esc"),
        lambda: user.press("Ctrl+1", "Ctrl+4"),
    ):
        user.click(panel.enlarger)
        user.session.show_result(SOURCE_ONLY)
        user.wait()
        assert panel.width() > 1340 and panel.height() > 590 and not any(part.isVisible() for part in others)
        leave()
        user.wait()
        assert [part.geometry() for part in (panel, *others) if part.isVisible()] == before


def test_dividers_and_the_side_bar_are_remembered_until_the_layout_is_reset(user, window, stored_run):
    usual, divider = window.explore.embedding_panel.width(), window.explore.embedding_panel.parentWidget().handle(1)
    user.drag(divider, QPoint(4, 50), QPoint(44, 50))
    dragged = window.explore.embedding_panel.width()
    assert dragged > usual + 30 and not window.sidebar.isVisible()
    user.press("Ctrl+1", "F9")
    window.close()
    user.start()
    assert not user.window.sidebar.isVisible()
    user.open(stored_run)
    assert user.window.explore.embedding_panel.width() == pytest.approx(dragged, abs=2)
    user.window.menus.actions["Reset the layout"].trigger()
    assert user.window.explore.embedding_panel.width() == pytest.approx(usual, abs=2)
    user.press("Ctrl+1")
    assert user.window.sidebar.isVisible()


def test_nothing_is_cut_off_with_or_without_a_run(user, stored_run):
    assert_every_page_fits(user)
    user.open(stored_run)
    assert_every_page_fits(user)


def test_a_name_clicked_anywhere_filters_every_view(user, window):
    session, explore, table = user.session, window.explore, user.session.run.windows
    session.judge_by_timeline(False)
    wrong = mistakes(session)
    place = np.bincount(table.label[wrong]).argmax()
    action = session.run.summary.classes[place]
    click_entry(user, explore.embedding.legend, action)
    assert solid_dots(explore.embedding) == (table.label[table.scored] == place).sum()
    assert (
        np.array_equal(mistakes(session), wrong[table.label[wrong] == place]) and action in window.filter_button.text()
    )
    user.click(explore.confusion, QPoint(40, round(explore.confusion.cell_box(0, 0).center().y())))
    assert session.filter == Filter(frozenset([explore.confusion.names[0]]))
    user.press("Ctrl+1")
    assert set(window.playback.legend.entries) - set(window.playback.legend.dimmed) == session.filter.actions
    user.click(window.filter_button)
    click_person(user, "S1", 0)
    user.press("Ctrl+4")
    assert session.filter == Filter(people=frozenset(["S1"])) and solid_dots(explore.embedding) == 0
    session.clock.set_playing(True)
    user.press("Esc")
    assert solid_dots(explore.embedding) == len(table.scored) and not session.clock.playing


def test_every_view_is_of_the_timeline_or_of_single_windows_at_once(user, window):
    session, confusion = user.session, window.explore.confusion
    found = []
    for judged, measure in (("Timeline", TIMELINE_RECALL), ("Single windows", WINDOW_RECALL)):
        user.choose(window.scoreboard.judging, judged)
        window.show_page(window.explore)
        expected = class_values(session.after, measure)
        recall = dict(
            zip(confusion.names, confusion.counts.diagonal() / confusion.counts.sum(axis=1).clip(1), strict=True)
        )
        assert {action: recall[action] for action in expected} == pytest.approx(expected)
        window.show_page(window.gap)
        user.wait()
        assert {gap.action: gap.score.second for gap in window.gap.by_action.rows.gaps} == pytest.approx(expected)
        found.append(expected)
    assert found[0] != found[1]


def test_a_change_too_wide_for_its_cell_loses_its_sign_and_not_its_number(user, window, monkeypatch):
    confusion, written = window.explore.confusion, []
    confusion.refresh(CHANGE, in_counts=False)
    confusion.after = np.eye(len(confusion.names), dtype=int)
    confusion.before = np.roll(confusion.after, 1, axis=1)
    monkeypatch.setattr(type(confusion), "_cell_width", 17)
    monkeypatch.setattr(confusion, "fill_cell", lambda *given: written.append(given[-1]))
    confusion.grab()
    assert set(written) == {"100"}


def test_the_list_names_the_action_that_the_lane_shows(user, window):
    user.choose(window.scoreboard.judging, "Timeline")
    session, rows, table = user.session, window.explore.list.rows, user.session.run.windows
    session.select(table.scored, "All")
    before, listed = ([rows.data(rows.index(place, column)) for place in range(rows.rowCount())] for column in (3, 4))
    middles = ((table.start + table.end) / 2).tolist()
    in_lane = [
        session.predictions.shown(session.recording_at(table.recording[row])).bout_at(middles[row]).action
        for row in table.scored
    ]
    alone = [session.run.summary.classes[place] for place in table.predicted(ADAPTED)[table.scored]]
    assert listed == in_lane != alone
    earlier = {index: session.run.timeline(index, SOURCE_ONLY) for index in session.run.targets}
    assert before == [earlier[table.recording[row]].bout_at(middles[row]).action for row in table.scored] != listed


def test_any_result_of_any_run_can_be_the_one_before_in_every_view(user, window, trained):
    session, board = user.session, window.scoreboard
    shutil.copytree(trained.folder, session.preferences.runs_folder / "other")
    session.judge_by_timeline(False)
    board.before.showPopup()
    board.before.hidePopup()
    user.choose(board.before, f"other: {ADAPTED}")
    user.wait()
    theirs = trained.summary.final
    assert board.tiles["balanced_accuracy"].figure.text().startswith(f"{theirs.balanced_accuracy:.1%} → ")
    assert "actions" in board.warning.text()
    confusion = window.explore.confusion
    assert np.trace(confusion.before) / confusion.before.sum() == pytest.approx(theirs.accuracy)
    placed, twins = window.layouts.placement, session.rows_before
    assert placed.before is not None and (twins[placed.rows] >= 0).all()
    for row in placed.rows[::20]:
        here, there = session.run.windows.recording[row], trained.windows.recording[twins[row]]
        assert session.run.recordings[here].name == trained.recordings[there].name
        assert abs(session.run.windows.start[row] - trained.windows.start[twins[row]]) <= 1
    index = trained.targets[0]
    recording = session.book.recording(trained.recordings[index].name)
    session.show_recording(recording)
    user.wait()
    assert session.predictions.before(recording).bouts == session.before.run.bouts[ADAPTED][index]
    window.show_page(window.training)
    assert len(window.training.curves.histories) == 2
    window.show_page(window.gap)
    user.wait()
    recalls = [gap.score.first for gap in window.gap.by_action.rows.gaps if gap.score.first is not None]
    assert len(recalls) == 3 and np.mean(recalls) == pytest.approx(theirs.balanced_accuracy)


def test_other_data_closes_the_run_and_offers_its_model(user, window, tmp_path):
    write_shifts(tmp_path / "lab", takes=1)
    user.open(tmp_path / "lab")
    session = user.session
    assert session.run is None and session.styles.actions == ["other"] and not window.scoreboard.isVisible()
    user.click(window.banner.action_button)
    user.wait()
    assert session.lab.title == "lab" and len(session.timelines()) == 2 and window.scoreboard.isVisible()
    user.click(window.scoreboard.closer)
    assert session.run is None and session.timeline is None and "walking" not in session.styles.actions


def test_opening_says_so_at_once_and_can_be_cancelled(user, monkeypatch):
    finish, load_book = threading.Event(), session_module.load_book
    monkeypatch.setattr(session_module, "load_book", lambda *given: finish.wait(60) and load_book(*given))
    user.click(user.window.demo_button)
    assert user.window.opening.isVisible() and user.window.opening.headline.text() == "Opening demo…"
    user.session.cancel_opening()
    finish.set()
    user.wait()
    assert user.window.demo_button.isVisible() and user.session.lab is None


def test_the_next_step_leads_from_an_empty_window_to_the_checkpoint(user, tmp_path):
    window, tasks = user.window, [user.window.step.task]
    user.open(write_lab(tmp_path / "lab"))
    user.set(steps=5, batch_size=8)
    for _ in range(3):
        tasks.append(window.step.task)
        user.save_as(tmp_path / "model.safetensors", window.next_button.click)
    assert tasks == [Task.OPEN, Task.TRAIN, Task.GAP, Task.EXPORT] and (tmp_path / "model.safetensors").exists()
    write_shifts(tmp_path / "shifts", takes=1)
    user.open(tmp_path / "shifts")
    user.click(window.next_button)
    assert window.label.isVisible()


def test_the_list_of_people_shows_where_each_stands(user, tmp_path):
    user.open(lab := write_lab(tmp_path / "lab"))
    user.train(steps=5)
    user.wait()
    user.press("Ctrl+1")
    rows = user.window.sidebar.people.rows
    assert [rows[name].text(RESULT) for name in ("S1", "S9")] == [
        "",
        f"{user.session.run.summary.final.frame_accuracy:.0%}",
    ]
    assert rows["S1"].text(LABELLED) == "32 s"
    click_person(user, "S9", FINISHED)
    assert load(lab).finished == {"S9"}
    user.press("Ctrl+Z")
    assert not load(lab).finished and rows["S9"].checkState(FINISHED) == Qt.CheckState.Unchecked


def test_one_button_gives_everyone_a_result_and_the_views_follow_the_person(user, tmp_path):
    write_shifts(lab := write_lab(tmp_path / "lab"), takes=1)
    user.open(lab)
    window, session = user.window, user.session
    assert window.step.task == Task.TRAIN_EVERYONE
    user.set(steps=5, adapt_steps=5, correct_steps=2, batch_size=8)
    user.click(window.sidebar.train_everyone)
    user.wait()
    assert session.people_with_results == tuple(session.lab.subjects) and session.run.summary.target == "U1"
    user.press("Ctrl+1")
    click_person(user, "U2", 0)
    user.wait()
    theirs = session.whole_run.of("U2")
    assert window.scoreboard.person.currentText() == session.recording.subject == "U2" and not session.filter
    assert session.timeline.bouts == theirs.timeline(theirs.targets[0]).bouts and window.step.task == Task.REVIEW

    window.labelling.do(labels.label({"U2/shift_1.csv": [Interval(2, 5, "waving")]}))
    assert window.step.task == Task.UPDATE
    user.click(window.next_button)
    user.wait()
    assert [session.summary_of(name).kept == CORRECTED for name in ("U1", "U2")] == [False, True]
    exported = load_model(user.export("Checkpoint", tmp_path / "U2.safetensors")).recogniser.state_dict()
    assert all(value.equal(exported[name]) for name, value in session.whole_run.of("U2").model().state_dict().items())
    assert window.step.task == Task.PASS_ON
    user.click(window.next_button)
    user.wait()
    assert window.step.task == Task.REVIEW
    session.show_person("U1")
    assert window.sidebar.split.target == "U1"
    user.press("Ctrl+5")
    user.wait()
    matrix = window.gap.people.matrix
    user.click(matrix, QPoint(30, round(matrix.cell_box(matrix.names.index("U2"), 0).center().y())))
    assert session.run.summary.target == "U2"
    for person in ("U1", "U2"):
        window.sidebar.people.finished_ticked.emit(person, True)
    assert window.step.task == Task.MEASURE


def test_labels_that_lost_their_recording_stay_in_sight_on_every_tab(user, tmp_path):
    write(file := tmp_path / "lab/P1/recording_1.csv", wide_csv(motion("walking", "S1", frames=300)))
    user.open(tmp_path / "lab")
    user.window.labelling.do(labels.label({"P1/recording_1.csv": [Interval(6, 8, "reach")]}))
    assert not user.window.strays_button.isVisible()
    write(file, wide_csv(motion("waving", "S5", frames=200)))
    user.open(tmp_path / "lab")
    user.window.banner.hide()
    assert user.window.strays_button.text().startswith("1 label without")
    user.click(user.window.strays_button)
    assert user.window.findChild(StrayDialog).isVisible()
