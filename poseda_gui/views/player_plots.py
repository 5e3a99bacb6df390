"""What the player shows, as figures for a paper."""

from poseda.core.text import timestamp
from poseda.core.timeline import Interval, overlaid
from poseda.figures import Plot
from poseda.figures.bouts import ethogram_plot
from poseda.figures.pose import pose_plot
from poseda_gui.views.player import Player
from poseda_gui.views.timeline import PREDICTED, TimelineView


def timeline_plot(view: TimelineView) -> Plot | None:
    """The stretch of time in view, blank where tracking was lost."""
    session, styles = view.session, view.session.styles
    if (recording := session.recording) is None:
        return None
    gaps, rows = [Interval(start / recording.rate, end / recording.rate, "") for start, end in recording.poses.gaps], []
    for name, lane in view.lanes.items():
        if bouts := [Interval(bout.start, bout.end, styles.name(bout.action)) for bout in lane.bouts if bout.action]:
            rows.append((f"{name}: {session.result}" if name == PREDICTED else name, overlaid(bouts, gaps)))
    if not rows:
        return None
    colours = styles.legend([*styles.actions, *(bout.action for _, bouts in rows for bout in bouts)])
    plot = ethogram_plot(rows, colours, (view.start, view.end), "timeline")
    return plot._replace(title=f"Timeline: {recording.name}")


def player_pose_plot(player: Player) -> Plot | None:
    """The pose at the playhead, seen from the camera's side."""
    if (actor := player.actor) is None:
        return None
    seconds, recording = player.clock.seconds, actor.recording
    pose, yaw = actor.pose(seconds) - (0, 0, actor.floor), actor.facing + player.scene.camera.yaw
    title = f"Pose: {recording.name} at {timestamp(seconds, 1)}"
    return pose_plot(pose, recording.skeleton.bones, actor.sides, yaw, title)
