"""To be removed once its callers use the methods."""

from poseda_gui.views.player import Player
from poseda_gui.views.timeline import TimelineView

timeline_plot = TimelineView.paper_plot
player_pose_plot = Player.pose_plot
