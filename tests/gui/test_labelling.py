import av
import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from poseda.core.timeline import Origin
from poseda.io.lab.load import load_lab
from poseda.io.lab.opening import with_answers
from poseda.labels import merged_segments
from poseda_gui.sidebar.people import CONTENT
from tests.gui.conftest import User
from tests.support import motion, wide_csv, write


@pytest.fixture
def lab(tmp_path):
    """Unlabelled: each person walks for 8 s, then waves for 8 s, at 25 Hz."""
    for name, actor in (("P1", "S1"), ("P2", "S5")):
        shift = np.concatenate([motion(action, actor, frames=200) for action in ("walking", "waving")])
        write(tmp_path / "lab" / name / "recording_1.csv", wide_csv(shift))
    return tmp_path / "lab"


def start_labelling(user, path):
    user.open(path)
    user.press("Ctrl+2")
    user.window.banner.hide()
    user.wait()
    return user.window.label


@pytest.fixture
def page(user, lab):
    return start_labelling(user, lab)


def saved(user, name=None):
    """What the command line would find on disk, which the window must show too."""
    name = name or user.session.recording.name
    on_disk = next(r for r in with_answers(load_lab(user.session.lab.location)).recordings if r.name == name)
    assert on_disk.answers == next(r for r in user.session.lab.recordings if r.name == name).answers
    return list(merged_segments(on_disk))


def at(page, seconds, lane="labels"):
    return QPoint(round(page.timeline.x_of(seconds)), round(page.timeline.lane_box(lane).center().y()))


def seconds_on(user, count):
    user.press(*["Shift+Right"] * count)


def test_labelling_from_the_keyboard_alone_with_undo_and_redo(user, page):
    user.press("Ctrl+N")
    user.type("walk")
    user.press("Return", "I")
    seconds_on(user, 4)
    user.press("1")
    seconds_on(user, 2)
    user.press("0")
    seconds_on(user, 2)
    user.press("I")
    seconds_on(user, 3)
    user.press("O")
    user.name_it("wave 1")
    assert saved(user) == [(0, 100, "walk"), (100, 150, "other"), (200, 275, "wave 1")]
    user.press("Alt+Left", "Alt+Shift+Right", "Alt+Shift+Right", "Up", "Del")
    assert saved(user) == [(0, 100, "walk"), (199, 277, "wave 1")]
    user.press("Home", "Shift+Right", "Ctrl+K", "2")
    assert saved(user) == [(0, 25, "walk"), (25, 100, "wave 1"), (199, 277, "wave 1")]
    user.press("Ctrl+J", "Shift+Right", "Shift+I")
    assert saved(user) == (last := [(0, 25, "walk"), (50, 277, "wave 1")])
    steps = user.window.labelling.stack.count()
    user.press("PgDown", *["Ctrl+Z"] * steps)
    assert user.session.recording.subject == "P1" and saved(user) == [] and user.session.styles.actions == ["other"]
    user.press(*["Ctrl+Shift+Z"] * steps)
    assert saved(user) == last
    user.window.close()
    user.start()
    start_labelling(user, page.session.lab.location)
    assert list(merged_segments(user.session.recording)) == last
    assert user.window.labelling.keys == {"walk": "1", "wave 1": "2", "other": "0"}


def test_dragging_marks_a_span_and_moves_an_edge(user, page):
    user.drag(page.timeline, at(page, 6), at(page, 4), at(page, 2))
    user.name_it("walk")
    user.drag(page.timeline, at(page, 6), at(page, 7), at(page, 8))
    user.drag(page.timeline, at(page, 12), at(page, 8) + QPoint(3, 0))
    user.press("0")
    assert saved(user) == [(50, 200, "walk"), (200, 300, "other")]
    user.click(page.timeline, at(page, 5))
    assert page.status.text() == "walk  ·  00:02.00 to 00:08.00  ·  typed"
    user.click(page.buttons["Split"])
    user.click(page.buttons["Delete"])
    assert saved(user) == [(50, 125, "walk"), (200, 300, "other")]


def test_an_edit_leaves_playback_and_the_side_bar_as_they_were(user, page):
    subjects, clock = user.window.sidebar.subjects, user.session.clock
    subjects.subjects["P1"].setExpanded(True)
    user.drag(page.timeline, at(page, 2), at(page, 6))
    user.press("Ctrl+=", "Ctrl+R")
    view = page.timeline.start, page.timeline.end
    user.press("0")
    assert clock.playing and clock.loop == (2, 6) and (page.timeline.start, page.timeline.end) == view
    assert subjects.target == "P1" and subjects.subjects["P1"].isExpanded()
    assert [item.text(CONTENT) for item in subjects.subjects.values()] == ["1 action, 16 s", "unlabelled, 16 s"]


def test_typing_in_a_field_labels_nothing_and_no_key_has_two_meanings(user, page):
    user.drag(page.timeline, at(page, 2), at(page, 6))
    field = user.window.sidebar.form.fields["seed"]
    field.setFocus()
    field.selectAll()
    status = page.status.text()
    user.press("1", "0", "7", "Backspace", "Return")
    assert page.status.text() == status
    assert user.window.sidebar.form.settings()["seed"] == 10 and saved(user) == []
    commands = {action for menu in user.window.menuBar().actions() for action in menu.menu().actions()}
    keys = [key.toString() for command in commands for key in command.shortcuts()]
    assert "" not in keys and len(keys) == len(set(keys)) > 50


def test_actions_are_renamed_recoloured_and_merged_everywhere(user, stored_run):
    page, session = start_labelling(user, stored_run), user.session
    (old,) = session.recording.actions
    user.press("F2")
    user.type("sipping")
    QApplication.activeModalWidget().set_colour(QColor("#123456"))
    user.press("Return")
    assert saved(user) == [(0, 400, "sipping")] and old not in session.styles.actions
    assert "sipping" in {bout.action for bout in page.timeline.lanes["predicted"].bouts}
    assert page.timeline.grab().toImage().pixelColor(at(page, 9)).name() == "#123456"
    user.window.show_page(user.window.explore)
    assert user.window.explore.embedding.legend.entries["sipping"] == "#123456"
    user.press("Ctrl+2", "F2")
    user.type("waving")
    assert QApplication.activeModalWidget().save.text() == "Merge"
    user.press("Return")
    assert saved(user) == [(0, 400, "waving")] and len(session.styles.actions) == 8
    user.press("Ctrl+Z", "Ctrl+Z")
    assert saved(user) == [(0, 400, old)]


def test_predictions_are_accepted_one_by_one_or_all_in_view(user, stored_run, lab):
    user.open(stored_run)
    page = start_labelling(user, lab)
    predicted = list(user.session.recording.in_frames(page.timeline.lanes["predicted"].bouts))
    user.press("Shift+Down", "Return")
    assert saved(user) == predicted[:1] and user.window.labelling.marked.start == predicted[1][0] / 25
    user.press("0", "Ctrl+0", "Shift+Return")
    assert saved(user) == [predicted[0], (*predicted[1][:2], "other"), *predicted[2:]]
    assert [bout.origin for bout in user.window.labelling.bouts[:2]] == [Origin.ACCEPTED, Origin.TYPED]


def test_a_lasso_names_like_motion_with_no_labels_and_no_model(user, page):
    view, viewport = page.map, page.map.plot.viewport()
    user.choose(view.scope, "This recording")
    user.wait()
    pixels = [view.plot.mapFromScene(view.box.mapViewToScene(QPointF(*point))) for point in view.placed.points]
    user.click(viewport, pixels[11])
    assert user.session.clock.playing and user.session.clock.loop == (11, 12)
    left, right = sorted(sorted(pixel.x() for pixel in half) for half in (pixels[:8], pixels[8:]))
    border = (left[-1] + right[0]) // 2
    side, bottom = 1 if pixels[0].x() < border else viewport.width() - 1, viewport.height() - 1
    user.drag(viewport, QPoint(side, 1), QPoint(border, 1), QPoint(border, bottom), QPoint(side, bottom))
    user.click(view.name)
    user.type("walk")
    user.press("Return")
    assert saved(user) == [(0, 200, "walk")]
    user.press("End", "Ctrl+G", "0")
    similar = [frame for start, end, action in saved(user) if action == "other" for frame in range(start, end)]
    assert len(similar) == 8 * 25 and 399 in similar and np.mean(np.array(similar) >= 200) > 0.8


def test_a_runs_selected_windows_can_be_labelled(user, stored_run):
    user.open(stored_run)
    session, table = user.session, user.session.run.windows
    session.select(table.scored[:1], "Clicked")
    user.click(user.window.explore.list.name)
    user.type("odd")
    user.press("Return")
    start, end = (round(edge[table.scored[0]] * 25) for edge in (table.start, table.end))
    assert (start, end, "odd") in saved(user) and len(session.selection) == 1 and session.recording_index is not None


def test_a_second_window_sees_the_edit_and_a_damaged_table_is_told(user, page, lab, qtbot, monkeypatch):
    other = User(qtbot, monkeypatch)
    other.open(lab / "P1")
    user.drag(page.timeline, at(page, 2), at(page, 6))
    user.press("0")
    user.wait(lambda: list(merged_segments(other.session.recording)) == [(50, 150, "other")])
    write(lab / "poseda-labels.csv", "file,action,start,end\nP1/recording_1.csv,walk,two,6\n")
    user.wait(lambda: "line 2" in user.window.banner.message.text())


def write_video(path, frames=120):
    """At 10 frames a second, each 2 grey levels lighter than the last."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 10, width=64, height=48, gop_size=25, bit_rate=10**6)
        for index in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 2 * index, np.uint8))))
        container.mux(stream.encode())


def test_a_video_of_the_same_name_shows_the_playheads_frame(user, lab):
    write_video(lab / "P1/recording_1.MP4")
    write(lab / "P2/recording_1.mov", "not a video")
    video = start_labelling(user, lab).video
    for seconds in (9.0, 9.5, 2.0, 11.0, 0.0):
        user.session.clock.seek(seconds)
        user.wait(lambda s=seconds: video.image and abs(video.image.pixelColor(9, 9).red() - 20 * s) <= 3)
    user.press("End")
    user.wait(lambda: video.image is None and "ended" in video.message)
    user.press("PgDown")
    user.wait(lambda: "recording_1.mov cannot be played" in video.message)
