import threading

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from poseda.config import RunConfig
from poseda.io.lab.load import load_lab
from poseda.runs.experiment import train
from poseda_gui.state import watcher
from tests.support import same_weights, write_lab


def test_people_are_compared_before_any_training_and_a_click_sets_the_split(user):
    user.open("demo")
    user.window.show_page(page := user.window.gap)
    user.wait()
    matrix, sidebar = page.people.matrix, user.window.sidebar
    assert matrix.names == user.session.lab.subjects and not page.embedding.isVisible()
    user.click(matrix, matrix.cell_box(1, 3).center().toPoint())
    assert (sidebar.settings()["target"], sidebar.settings()["sources"]) == ("S5", ("S7",))
    user.click(matrix, QPoint(round(matrix.cell_box(0, 0).center().x()), round(matrix.cell_box(0, 0).y()) - 8))
    assert sidebar.settings()["sources"] == ("S1", "S7")
    user.click(matrix, QPoint(30, round(matrix.cell_box(2, 0).center().y())))
    assert (sidebar.settings()["target"], len(sidebar.settings()["sources"])) == ("S6", 7)
    user.wait()
    assert page.manner.view.person == "S6" and any("tempo" in text for text, _ in page.manner.view.lines())


def test_a_row_chooses_the_action_whose_pose_is_shown_and_the_points_move_between_results(user, stored_run):
    user.open(stored_run)
    user.window.show_page(page := user.window.gap)
    user.wait()
    rows = page.by_action.rows
    distances = [gap.distance.first for gap in rows.gaps]
    assert distances == sorted(distances, reverse=True) and page.manner.action.currentText() == rows.gaps[0].action
    pose = page.manner.view.gap.target.pose
    user.click(rows, rows.row_box(3).center().toPoint())
    user.wait()
    assert page.manner.action.currentText() == rows.gaps[3].action and (page.manner.view.gap.target.pose != pose).any()

    both, dots = user.window.layouts.placement, page.embedding.view.dots
    assert not np.allclose(both.before, both.after, atol=0.05)
    for position, expected in ((0, both.before), (50, (both.before + both.after) / 2), (100, both.after)):
        page.embedding.slider.setValue(position)
        assert np.sort(dots.getData()[0]) == pytest.approx(np.sort(expected[:, 0]), abs=1e-5)


def test_an_embedding_that_was_out_of_sight_shows_the_run_that_is_open_now(user, stored_run, trained):
    window = user.window
    for run in (stored_run, trained.folder, stored_run):
        user.open(run)
        window.show_page(window.gap)
        user.wait()
        drawn = window.gap.embedding.view.dots.getData()[0]
        assert np.sort(drawn) == pytest.approx(np.sort(window.layouts.placement.after[:, 0]), abs=1e-5)


def test_training_is_watched_live_without_changing_what_is_learned(user, tmp_path, monkeypatch):
    monkeypatch.setattr(watcher, "_LEAST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(watcher, "_SHARE", 1)
    seen, look = threading.Event(), watcher.Watcher.look

    def look_and_wait(self, model):
        self.is_wanted = True
        look(self, model)
        seen.wait(60)

    monkeypatch.setattr(watcher.Watcher, "look", look_and_wait)
    user.open(lab := write_lab(tmp_path / "lab"))
    user.train(steps=6)
    live = user.window.training.live
    user.wait(lambda: live.glimpse or not user.window.trainer.queue)
    assert len(live.dots.data) == len(live.glimpse.actions) > 50 and 0.3 < live.glimpse.is_source.mean() < 0.8
    seen.set()
    user.wait()
    run = user.session.run
    assert same_weights(run, train(load_lab(lab), RunConfig(**run.summary.settings), tmp_path / "unwatched"))
