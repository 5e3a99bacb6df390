from itertools import product

import av
import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QApplication

from poseda import load
from poseda.core.palette import class_colour
from poseda.core.poses import Space
from poseda.core.timeline import Interval, Origin
from poseda.labels import merged_segments
from poseda_gui.sidebar.people import LABELLED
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
    user.window.show_page(user.window.label)
    user.window.banner.hide()
    user.wait()
    return user.window.label


@pytest.fixture
def page(user, lab):
    """Without traces, whose changes would pull the edges."""
    user.window.label.timeline.traces.names.clear()
    return start_labelling(user, lab)


def saved(user, name=None):
    """What the command line would find on disk, which the window must show too."""
    name = name or user.session.recording.name
    on_disk = next(r for r in load(user.session.lab.location).recordings if r.name == name)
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
    user.press("Home", "Shift+Right", "Ctrl+K", "2", "Home", "Shift+Right")
    assert saved(user) == [(0, 25, "walk"), (25, 100, "wave 1"), (199, 277, "wave 1")]
    user.press("Down", "Ctrl+J", "Shift+Right", "Shift+I")
    assert saved(user) == (last := [(0, 50, "walk"), (50, 277, "wave 1")])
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
    user.click(page.timeline, at(page, 4))
    user.drag(page.timeline, at(page, 6), at(page, 7), at(page, 8))
    user.drag(page.timeline, at(page, 12), at(page, 8) + QPoint(3, 0))
    user.press("0")
    assert saved(user) == [(50, 200, "walk"), (200, 300, "other")]
    user.click(page.timeline, at(page, 5))
    assert page.status.text() == "walk  ·  00:02.00 to 00:08.00  ·  typed"
    user.click(page.buttons["Split"])
    user.click(page.buttons["Delete"])
    assert saved(user) == [(50, 125, "walk"), (200, 300, "other")]


def label_span(user, page, start, end, action):
    user.drag(page.timeline, at(page, start), at(page, end))
    user.name_it(action)


def test_neighbouring_bouts_take_a_click_and_a_key_each(user, page):
    label_span(user, page, 1, 3, "walk")
    label_span(user, page, 12, 14, "wave")
    label_span(user, page, 3, 4, "wave")
    user.click(page.timeline, at(page, 6))
    user.press("1", "Ctrl+Z", "0")
    user.click(page.timeline, at(page, 12))
    user.press("1")
    assert [bout[1:] for bout in saved(user)] == [
        (75, "walk"),
        (100, "wave"),
        (150, "other"),
        (300, "walk"),
        (350, "wave"),
    ]
    assert [bout[0] for bout in saved(user)] == [25, 75, 100, 150, 300]


def test_a_key_after_a_drag_from_an_edge_makes_a_new_bout(user, page):
    expected = {
        (9, 11): [(2, 6, "a"), (6, 9, "b"), (9, 11, "other")],
        (2, 1): [(1, 2, "other"), (2, 6, "a"), (6, 9, "b")],
        (9, 8): [(2, 6, "a"), (6, 8, "b"), (8, 9, "other")],
        (6, 7): [(2, 6, "a"), (6, 7, "other"), (7, 9, "b")],
        (6, 4): [(2, 4, "a"), (4, 6, "other"), (6, 9, "b")],
    }
    for (edge, to), is_chosen in product(expected, (False, True)):
        page.labelling.paint([Interval(0, 16, ""), Interval(2, 6, "a"), Interval(6, 9, "b")], "label")
        page.labelling.clear()
        if is_chosen:
            user.click(page.timeline, at(page, 3 if edge == 2 else 8))
        user.drag(page.timeline, at(page, edge) + QPoint(2, 0), at(page, to))
        user.press("0")
        assert [bout[:3] for bout in user.session.bouts] == expected[edge, to], (edge, to, is_chosen)


def test_a_shared_edge_moves_for_both_labels_and_shows_the_poses_beside_it(user, page):
    page.labelling.paint([Interval(2, 6, "a"), Interval(6, 9, "b")], "label")
    user.qtbot.mousePress(page.timeline, Qt.MouseButton.LeftButton, pos=at(page, 6))
    user.qtbot.mouseMove(page.timeline, at(page, 5))
    assert [seconds for _, seconds in page.stage.scene.cast] == pytest.approx([4.6, 5, 5.4])
    user.qtbot.mouseRelease(page.timeline, Qt.MouseButton.LeftButton, pos=at(page, 5))
    assert saved(user) == [(50, 125, "a"), (125, 225, "b")] and len(page.stage.scene.cast) == 1
    user.drag(page.timeline, at(page, 9), at(page, 11))
    assert saved(user)[-1] == (125, 225, "b")


def test_no_jump_of_the_playhead_makes_a_mark_cover_other_labels(user, page):
    clock = user.session.clock
    page.labelling.paint([Interval(2, 6, "a"), Interval(6, 9, "b")], "label")
    earlier = saved(user)
    clock.seek(15.8)
    user.press("I", "Space")
    user.wait(lambda: not clock.playing)
    assert clock.seconds == 16
    # Playing again starts from the beginning, and so does a loop.
    user.press("Space")
    assert clock.playing and clock.seconds < 15
    user.press("0", "O", "0")
    assert saved(user) == earlier
    user.press("End", "0", "Home", "I", "End", "0", "0")
    assert saved(user) == [(0, 50, "other"), *earlier, (395, 400, "other")]
    user.press("Home", "Space", "Esc")
    assert not clock.playing


def test_an_edge_snaps_to_a_change_in_the_motion_unless_shift_is_held(user, tmp_path):
    still = np.repeat(motion("walking", "S1", frames=2)[:1], 400, axis=0)
    still[:, :, 0] += np.clip(np.arange(400) - 200, 0, 100)[:, None] / 25
    # A body that is quite still would count as lost.
    still += np.random.default_rng(0).normal(0, 0.001, still.shape)
    write(tmp_path / "lab/P1/recording_1.csv", wide_csv(still))
    page = start_labelling(user, tmp_path / "lab")
    assert [trace.name for trace in page.timeline.traces.shown] == ["speed", "trunk angle", "wrist height"]
    near = at(page, 8) + QPoint(4, 0)
    user.drag(page.timeline, near, at(page, 10))
    assert page.labelling.marked[:2] == (8, 10)
    user.qtbot.mousePress(page.timeline, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier, near)
    user.qtbot.mouseMove(page.timeline, at(page, 10))
    assert page.labelling.marked[:2] == (8.08, 10)
    user.qtbot.mouseRelease(page.timeline, Qt.MouseButton.LeftButton, pos=at(page, 10))

    page.trace_menu.aboutToShow.emit()
    *_, speeds = page.trace_menu.actions()
    speeds.menu().actions()[0].trigger()
    user.wait()
    assert page.timeline.traces.shown[-1].at(10) == pytest.approx(1, abs=0.03)


def lane_colours(page, seconds):
    """Those in a patch of the labels' lane."""
    image, centre = page.timeline.grab().toImage(), at(page, seconds)
    return {image.pixelColor(centre + QPoint(x, y)).name() for x in range(8) for y in range(8)}


def test_looking_through_is_one_gesture_that_can_be_taken_back(user, page, lab):
    def idle():
        bouts = load(lab).recordings[0].standing_labels.with_idle_time().bouts
        return [bout[:2] for bout in bouts if bout.action == "other"]

    label_span(user, page, 2, 6, "walk")
    user.press("Esc")
    unknown = lane_colours(page, 10)
    user.click(page.buttons["Looked through"])
    assert idle() == [(0, 2), (6, 16)] and page.buttons["Looked through"].isChecked() and "12 s" in page.status.text()
    user.drag(page.timeline, at(page, 8), at(page, 12))
    user.press("Ctrl+Return", "Esc")
    assert idle() == [(0, 2), (6, 8), (12, 16)] and not page.buttons["Looked through"].isChecked()
    assert lane_colours(page, 10) == unknown != lane_colours(page, 14)
    user.press("Ctrl+Return", "Ctrl+Return")
    assert idle() == []


def test_assumed_idle_time_looks_different_until_it_is_confirmed(user, lab):
    rows = [f"P1/recording_1.csv,P1,walk,{start},{start + 50}" for start in (10, 110, 210, 340)]
    write(lab / "manifest.csv", "\n".join(["file,subject,action,start_frame,end_frame", *rows]))
    page = start_labelling(user, lab)
    assumed = lane_colours(page, 3)
    assert len(assumed) == 2 and list(page.key.entries) == ["imported", "assumed other", "unknown"]
    user.press("Ctrl+Return")
    confirmed = lane_colours(page, 3)
    user.press("Ctrl+Return")
    assert len({frozenset(colours) for colours in (assumed, confirmed, lane_colours(page, 3))}) == 3
    assert not load(lab).recordings[0].standing_labels.reviewed


def test_the_labels_of_a_trimmed_file_are_shown_and_attached_again(user, page, lab):
    label_span(user, page, 9, 12, "wave")
    strays = user.window.strays_button
    assert not strays.isVisible()
    write(lab / "P1/recording_1.csv", wide_csv(np.array(user.session.recording.positions[125:])))
    user.open(lab)
    user.click(strays)
    dialog = QApplication.activeModalWidget()
    assert saved(user) == [] and "P1/recording_1.csv has 1 label" in dialog.facts.text()
    dialog.shift.setValue(-5)
    user.click(dialog.attach)
    assert saved(user) == [(100, 175, "wave")] and not strays.isVisible()
    user.press("Ctrl+Z")
    assert saved(user) == [] and strays.isVisible()


def test_the_map_of_motion_can_fill_the_window(user, page):
    page.panels.setCurrentWidget(page.map)
    user.click(page.questions.enlarger)
    user.wait()
    assert page.map.plot.width() > 1300 and not page.timeline.isVisible()


def test_a_typed_name_is_a_known_action_however_it_is_spelled_but_is_never_completed(user, page):
    for start, name in ((1, "sit_down"), (4, "Sit down"), (7, "sit")):
        label_span(user, page, start, start + 2, name)
    assert [action for *_, action in saved(user)] == ["sit_down", "sit_down", "sit"]


def test_a_person_is_marked_as_finished(user, page, lab):
    user.click(page.learning.finished, QPoint(8, page.learning.finished.height() // 2))
    assert load(lab).finished == {"P1"}
    user.press("PgDown")
    assert page.learning.finished.text() == "P2 is finished" and not page.learning.finished.isChecked()


def test_an_edit_leaves_playback_and_the_side_bar_as_they_were(user, page):
    people, clock = user.window.sidebar.people, user.session.clock
    user.press("F9")
    user.wait()
    people.rows["P1"].setExpanded(True)
    user.drag(page.timeline, at(page, 2), at(page, 6))
    user.press("Ctrl+=", "Ctrl+R")
    view = page.timeline.start, page.timeline.end
    user.press("0")
    assert clock.playing and clock.loop == (2, 6) and (page.timeline.start, page.timeline.end) == view
    assert user.window.sidebar.split.target == "P1" and people.rows["P1"].isExpanded()
    assert people.rows["P1"].text(LABELLED).startswith("4 s")


def test_typing_in_a_field_labels_nothing_and_no_key_has_two_meanings(user, page):
    user.press("F9")
    user.wait()
    user.drag(page.timeline, at(page, 2), at(page, 6))
    user.set(seed=1)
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
    user.wait()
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
    user.apply(stored_run, lab)
    user.window.show_page(page := user.window.label)
    user.wait()
    predicted = list(user.session.recording.in_frames(page.timeline.lanes["predicted"].bouts))
    user.press("Shift+Down", "Return")
    assert saved(user) == predicted[:1] and user.window.labelling.marked.start == predicted[1][0] / 25
    user.press("0", "Ctrl+0", "Shift+Return")
    assert saved(user) == [predicted[0], (*predicted[1][:2], "other"), *predicted[2:]]
    assert [bout.origin for bout in user.window.labelling.bouts[:2]] == [Origin.ACCEPTED, Origin.TYPED]


def test_the_maps_tsne_refines_in_view_and_keeps_what_is_marked(user, page):
    view = page.map
    page.panels.setCurrentWidget(view)
    user.wait()
    layouts = []

    def drawn():
        if view.placed.kind == "t-SNE" and not (layouts and layouts[-1] is view.placed):
            layouts.append(view.placed)
            if len(layouts) == 1:
                view.select_similar()

    view.dots.sigPlotChanged.connect(drawn)
    user.choose(view.projection, "t-SNE")
    user.wait()
    assert len(layouts) > 10 and (layouts[0].points != layouts[-1].points).all()
    assert len(view.selection) == 8


def test_a_lasso_names_like_motion_with_no_labels_and_no_model(user, page):
    view, viewport = page.map, page.map.plot.viewport()
    page.panels.setCurrentWidget(view)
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
    video = start_labelling(user, lab).stage.video
    for seconds in (9.0, 9.5, 2.0, 11.0, 0.0):
        user.session.clock.seek(seconds)
        user.wait(lambda s=seconds: video.image and abs(video.image.pixelColor(9, 9).red() - 20 * s) <= 3)
    user.window.label.stage.offset.setValue(-3)
    user.wait(lambda: video.image is None and "not started" in video.message)
    user.session.clock.seek(8)
    user.wait(lambda: video.image and abs(video.image.pixelColor(9, 9).red() - 100) <= 3)
    assert load(lab).recordings[0].video.offset == -3
    user.press("Ctrl+Z")
    assert user.window.label.stage.offset.value() == 0
    user.press("End")
    user.wait(lambda: video.image is None and "ended" in video.message)
    user.press("PgDown")
    user.wait(lambda: "recording_1.mov cannot be read as a video" in video.message)


def test_the_skeleton_and_the_action_are_drawn_over_the_video(user, lab):
    def shows(colour):
        image = stage.video.image
        return image and any(image.pixelColor(x, y).name() == colour for x in range(64) for y in range(48))

    write_video(lab / "P1/recording_1.mp4", frames=20)
    page = start_labelling(user, lab)
    stage, left_side = page.stage, class_colour(0)
    page.labelling.paint([Interval(0, 1, "other")], "label")
    user.wait(lambda: shows(user.session.styles.colour("other")))
    assert not shows(left_side)
    recording = user.session.recording
    pixels = (recording.positions - recording.positions[:, :1] * (1, 1, 0)) * (12, 0, 12) + (48, 0, -47)
    user.session.show_recording(recording.with_poses(positions=pixels, space=Space.PIXELS))
    user.wait(lambda: shows(left_side))
    stage.skeleton.setChecked(False)
    user.wait(lambda: not shows(left_side))
