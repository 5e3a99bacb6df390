import numpy as np
import pytest
from matplotlib.figure import Figure
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from poseda.core.palette import OTHER_COLOUR
from poseda.core.poses import Point, Space
from poseda.core.text import timestamp
from poseda.core.timeline import Interval
from poseda_gui import theme
from poseda_gui.views.lanes import Lane
from poseda_gui.views.scene import Actor, Camera, Projection, Scene
from tests.support import write_lab


def scroll(widget, x, notches, modifier=Qt.KeyboardModifier.NoModifier):
    point, turn = QPointF(x, 5), QPoint(0, 120 * notches)
    event = QWheelEvent(point, point, QPoint(), turn, Qt.MouseButton.NoButton, modifier, Qt.ScrollPhase(0), False)
    QApplication.sendEvent(widget, event)


@pytest.mark.parametrize(
    ("seconds", "decimals", "text"), [(75, 0, "01:15"), (59.96, 1, "01:00.0"), (8 * 3600 + 61.5, 2, "8:01:01.50")]
)
def test_timestamps(seconds, decimals, text):
    assert timestamp(seconds, decimals) == text


def test_a_lane_draws_no_more_boxes_than_pixels_and_keeps_a_sliver():
    box = QRectF(0, 0, 100, 10)
    assert len(Lane([Interval(second, second + 1, "a") for second in range(20_000)]).boxes(box, 0, 20_000)) == 100
    sparse = Lane([Interval(1010, 1011, "a"), Interval(10_000, 15_000, "b")]).boxes(box, 0, 20_000)
    assert [(part.x(), part.right()) for _, part in sparse] == [(5, 6), (50, 75)]


def test_the_timeline_zooms_about_the_pointer_pans_and_follows(user):
    user.open("demo")
    timeline, clock = user.window.playback.player.timeline, user.session.clock
    x = timeline.x_of(12)
    scroll(timeline, x, 6)
    width, start = timeline.end - timeline.start, timeline.start
    assert width == pytest.approx(clock.duration / 1.3**6) and timeline.seconds_at(x) == pytest.approx(12)
    user.drag(timeline, QPoint(300, 20), QPoint(400, 20), button=Qt.MouseButton.RightButton)
    assert timeline.x_of(12) == pytest.approx(x + 100) and timeline.start < start and clock.seconds == 0
    clock.seek(3)
    assert timeline.start < 3 < timeline.end == pytest.approx(timeline.start + width)
    clock.set_speed(4)
    turn = timeline.end
    user.press("Space")
    user.wait(lambda: clock.seconds > turn)
    assert timeline.start <= clock.seconds <= timeline.end
    user.press("Ctrl+0")
    assert (timeline.start, timeline.end) == (0, clock.duration)


def test_gaps_are_blank_and_other_is_neutral(user, small):
    user.open("demo")
    labels = ((0, 200, "walking"), (200, 300, "other"))
    user.session.show_recording(small.recordings[0].with_poses(gaps=((100, 150),)).with_segments(labels))
    timeline = user.window.playback.player.timeline
    image, y = timeline.grab().toImage(), int(timeline.lane_box("labels").top()) + 1
    seen = [image.pixelColor(int(timeline.x_of(seconds)), y).name() for seconds in (3, 5, 11, 14)]
    assert seen == [user.session.styles.colour("walking"), theme.colours.card, OTHER_COLOUR, theme.colours.line]
    timeline.paper_plot().draw(figure := Figure())
    saved = [tuple(path.get_extents().intervalx) for bars in figure.axes[0].collections for path in bars.get_paths()]
    assert saved == [(0, 4), (6, 8), (8, 12)]


def test_an_action_keeps_its_colour_whatever_is_open(user, stored_run, tmp_path):
    user.open(write_lab(tmp_path / "lab"))
    first = dict(user.window.playback.legend.entries)
    user.window.close()
    user.start()
    user.open(stored_run)
    user.window.show_page(user.window.playback)
    colours = user.window.playback.legend.entries
    assert first.items() < colours.items() and len(set(colours.values())) == len(colours)
    user.window.show_page(user.window.explore)
    assert user.window.explore.embedding.legend.entries["waving"] == first["waving"]


def colours_drawn(qtbot, recording, seconds):
    qtbot.addWidget(scene := Scene())
    scene.resize(200, 200)
    scene.show_cast([(Actor(recording), seconds)])
    image = scene.grab().toImage()
    return {image.pixelColor(x, y).name() for x in range(200) for y in range(200)}


def test_missing_joints_are_not_drawn(qtbot, small):
    recording = small.recordings[0]
    states = np.zeros(recording.positions.shape[:2], np.uint8)
    states[100:, np.array(recording.skeleton.sides) == "left"] = Point.MISSING
    recording = recording.with_poses(states=states, gaps=((200, 250),))
    left, right = theme.colours.left, theme.colours.right
    drawn = [colours_drawn(qtbot, recording, seconds) & {left, right} for seconds in (1, 6, 9)]
    assert drawn == [{left, right}, {right}, set()]


@pytest.mark.parametrize("pixels_a_metre", [40, 900])
def test_2d_poses_are_played_flat_and_fill_the_view(small, pixels_a_metre):
    metres = small.recordings[0].positions
    flat = small.recordings[0].with_poses(
        positions=metres * (pixels_a_metre, 0, pixels_a_metre) - (0, 0, 2000), space=Space.PIXELS
    )
    actor = Actor(flat)
    points = Projection(QRectF(0, 0, 300, 300), actor, 2, Camera(yaw=2, pitch=1))(actor.pose(2))
    scale = np.ptp(points[:, 1]) / np.ptp(metres[50, :, 2])
    assert points - points[0] == pytest.approx(scale * (metres[50] - metres[50, 0])[:, ::2] * (1, -1), abs=0.1)
    assert points.min() > 0 and points.max() < 300 and np.ptp(points[:, 1]) > 180
