import shutil
import sys

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QInputDialog

from poseda.io.lab.load import load_lab
from poseda.runs.experiment import train
from poseda_gui.opening.import_dialog import ImportDialog
from poseda_gui.views.embedding import COLOURINGS
from tests.support import motion, tiny


@pytest.fixture
def explore(user, stored_run):
    user.open(stored_run)
    user.choose(user.window.scoreboard.judging, "Single windows")
    return user.window.explore


def pixel_of(view, point):
    return view.plot.mapFromScene(view.box.mapViewToScene(QPointF(*point)))


def test_a_confusion_cell_selects_lists_and_plays_its_windows(user, explore):
    table = user.session.run.windows
    confusion = table.confusion("adapted")
    true, predicted = np.unravel_index((confusion * (1 - np.eye(8))).argmax(), confusion.shape)
    user.click(explore.confusion, explore.confusion.cell_box(true, predicted).center().toPoint())
    rows = user.session.selection
    assert len(rows) == confusion[true, predicted] == explore.list.rows.rowCount() > 1
    assert set(table.label[rows]) == {true} and set(table.predicted("adapted")[rows]) == {predicted}
    assert sum(brush.color().alphaF() == 1 for brush in explore.embedding.dots.data["brush"]) == len(rows)
    explore.list.table.selectRow(1)
    assert user.session.clock.playing and user.session.clock.loop == (table.start[rows[1]], table.end[rows[1]])
    placed = explore.embedding.placed
    assert np.allclose(np.ravel(explore.embedding.playhead.getData()), placed.points[placed.rows == rows[1]])


def test_a_point_and_a_lasso_select(user, explore):
    view, viewport = explore.embedding, explore.embedding.plot.viewport()
    rightmost = view.placed.points[:, 0].argmax()
    user.click(viewport, pixel_of(view, view.placed.points[rightmost]))
    (picked,) = user.session.selection
    assert (
        pixel_of(view, view.placed.points[view.placed.rows == picked][0])
        - pixel_of(view, view.placed.points[rightmost])
    ).manhattanLength() < 4
    middle, bottom = viewport.width() // 2, viewport.height() - 1
    user.qtbot.mousePress(viewport, Qt.MouseButton.LeftButton, pos=QPoint(1, 1))
    for corner in (QPoint(middle, 1), QPoint(middle, bottom), QPoint(1, bottom)):
        user.qtbot.wait(30)
        user.qtbot.mouseMove(viewport, corner)
    user.qtbot.mouseRelease(viewport, Qt.MouseButton.LeftButton, pos=corner)
    places, chosen = (
        np.array([pixel_of(view, point).x() for point in view.placed.points]),
        np.isin(view.placed.rows, user.session.selection),
    )
    assert chosen[places < middle - 1].all() and not chosen[places > middle + 1].any() and chosen.any()


def test_going_through_mistakes(user, explore):
    table, seen = user.session.run.windows, set()
    for _ in range(3):
        user.click(explore.list.next_mistake)
        seen.add(user.session.focus)
    assert len(seen) == 3 and all(table.predicted("adapted")[row] != table.label[row] for row in seen)
    user.click(explore.list.confident)
    assert (np.diff(table.probabilities["adapted"][user.session.selection].max(axis=1)) <= 0).all()


def test_tsne_can_be_cancelled_refines_in_view_and_every_colouring_has_a_legend(user, explore):
    panel, layouts, seen = explore.embedding_panel, user.window.layouts, []
    user.choose(panel.projection, "t-SNE")
    user.choose(panel.projection, "PCA")
    user.wait()
    assert panel.note.text().startswith("PCA")
    by_pca = explore.embedding.placed.points.copy()
    layouts.changed.connect(lambda: layouts.placement and seen.append(explore.embedding.placed.points.copy()))
    user.choose(panel.projection, "t-SNE")
    user.wait()
    assert panel.note.text().startswith("t-SNE of") and "refining" not in panel.note.text()
    assert np.allclose(seen[0], by_pca, atol=1e-5) and len({points.tobytes() for points in seen}) > 20
    for colouring, entry in zip(COLOURINGS, ("walking", "walking", "target", "S9", "wrong"), strict=True):
        user.choose(panel.colouring, colouring)
        assert entry in explore.embedding.legend.entries


def test_the_player_scrubs_steps_orbits_and_explains(user, explore):
    user.window.show_page(user.window.playback)
    player, clock = user.window.playback.player, user.session.clock
    user.click(player.timeline, QPoint(player.timeline.width() - 2, 5))
    user.qtbot.keyClick(player.scene, Qt.Key.Key_Left, Qt.KeyboardModifier.ShiftModifier)
    user.qtbot.keyClick(player.scene, Qt.Key.Key_Plus)
    assert (clock.seconds, player.transport.speed.currentText()) == (15, "2×") and list(player.timeline.lanes) == [
        "labels",
        "before",
        "predicted",
    ]
    before = player.scene.grab().toImage()
    user.qtbot.mousePress(player.scene, Qt.MouseButton.LeftButton, pos=QPoint(50, 50))
    user.qtbot.mouseMove(player.scene, QPoint(150, 60))
    user.qtbot.mouseRelease(player.scene, Qt.MouseButton.LeftButton)
    assert player.scene.grab().toImage() != before
    user.click(player.beside, QPoint(6, player.beside.height() // 2))
    user.choose(player.overlay, "Joints that mattered")
    user.wait()
    assert [actor.recording.subject == "S9" for actor, _ in player.scene.cast] == [
        True,
        False,
        False,
    ] and player.actor.glow.max() == 1


def test_learned_links_are_offered_for_stsgcn(user, small, tmp_path):
    user.open(train(small, tiny(backbone="stsgcn", graph_layers=1, method="none"), tmp_path / "run").folder)
    user.choose(user.window.explore.player.overlay, "Learned joint links")
    assert len(user.window.explore.player.actor.links) == 12


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the trash cannot be redirected")
def test_runs_are_sorted_compared_renamed_and_trashed(user, trained, small, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    folder, runs = user.session.preferences.runs_folder, user.window.runs
    shutil.copytree(trained.folder, folder / "a")
    train(small, tiny(protocol="paper", steps=1, batch_size=32, device="auto"), folder / "b")
    user.window.show_page(runs)
    runs.table.selectAll()
    user.wait()
    assert "different protocols and windows" in runs.warning.text() and set(runs.curves.histories) == {"a", "b"}
    cell = runs.differences.item
    differing = {
        cell(row, 0).text(): {cell(row, 1).text(), cell(row, 2).text()} for row in range(runs.differences.rowCount())
    }
    assert (
        differing["steps"] == {"1", "40"}
        and differing["window_seconds"] == {"0.4", str(trained.summary.window.seconds)}
        and "seed" not in differing
    )
    runs.table.sortByColumn(0, Qt.SortOrder.DescendingOrder)
    runs.table.selectRow(0)
    user.click(runs.load_settings)
    user.click(runs.copy_command)
    assert (
        user.window.sidebar.form.settings()["protocol"] == "paper"
        and "--protocol paper" in QGuiApplication.clipboard().text()
    )
    for name in ("a", "../c", "c"):
        monkeypatch.setattr(QInputDialog, "getText", lambda *_, name=name, **__: (name, True))
        user.click(runs.rename)
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c"]
    user.wait()
    runs.table.selectRow(0)
    user.click(runs.delete)
    assert (tmp_path / "Trash/files/c/run.json").exists() and runs.table.rowCount() == 1


def test_a_studys_runs_are_listed_and_keep_their_names(user, trained):
    shutil.copytree(trained.folder, user.session.preferences.studies_folder / "grid/runs/S9 seed 0")
    runs = user.window.runs
    user.window.show_page(runs)
    runs.table.selectRow(0)
    assert runs.table.item(0, 0).text() == "study grid: S9 seed 0" and not runs.rename.isEnabled()
    user.click(runs.open)
    user.wait()
    assert user.session.run.summary.final == trained.summary.final


def test_the_import_dialog_saves_answers_for_the_command_line(user, tmp_path):
    (tmp_path / "lab/P1").mkdir(parents=True)
    np.save(tmp_path / "lab/P1/walk.npy", motion())
    user.open(tmp_path / "lab")
    user.click(user.window.banner.action_button)
    dialog = user.window.findChild(ImportDialog)
    user.wait()
    user.choose(dialog.skeleton, "mediapipe")
    user.wait()
    assert "12 joints, but 33" in dialog.problem.text() and not dialog.save.isEnabled()
    dialog.joints.item(0, 0).setText("LShoulder")
    user.choose(dialog.up, "-Z")
    dialog.rate.setValue(50)
    user.wait(lambda: dialog.scene.cast and not user.session.jobs.busy)
    assert dialog.joints.item(0, 1).text() == "left shoulder"
    user.click(dialog.save)
    user.wait()
    for dataset in (user.session.lab, load_lab(tmp_path / "lab")):
        (recording,) = dataset.recordings
        assert (recording.rate, recording.skeleton.names[0]) == (50, "LShoulder")
        assert np.allclose(recording.positions[..., 2], -motion()[..., 2])
