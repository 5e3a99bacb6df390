# This package's door: all that the window may take from it. Each name is imported when it is first used.

from .files import (
    home_folder as home_folder,
    replacing as replacing,
    write_bytes as write_bytes,
    write_text as write_text,
)
from .lab import corrections as corrections
from .lab.book import LabelBook as LabelBook
from .lab.catalogue import Catalogue as Catalogue
from .lab.corrections import UNLABELLED as UNLABELLED, Correction as Correction, save_corrections as save_corrections
from .lab.imported import Labelled as Labelled
from .lab.layout import Layout as Layout, OnlyVideos as OnlyVideos, find_layout as find_layout
from .lab.load import load_lab as load_lab, load_labelling as load_labelling, open_lab as open_lab
from .lab.names import Identity as Identity, compiled_pattern as compiled_pattern
from .lab.preview import Preview as Preview, preview as preview
from .labels.completeness import describe_completeness as describe_completeness
from .labels.exchange import (
    manifest_rows as manifest_rows,
    read_label_file as read_label_file,
    write_elan as write_elan,
)
from .labels.segments import TierQuestion as TierQuestion
from .motion import readers as readers, settings as settings
from .motion.cache import keep_proposals as keep_proposals
from .motion.settings import (
    ImportSettings as ImportSettings,
    load_settings as load_settings,
    save_settings as save_settings,
)
from .outputs import check_output as check_output
from .video import estimation as estimation, overlay as overlay, weights as weights
from .video.estimation import VideoPair as VideoPair
from .video.overlay import draw_overlay as draw_overlay, drawn_bones as drawn_bones, figure_of as figure_of
from .video.pose_file import Figure as Figure, read_figure as read_figure, read_provenance as read_provenance
from .video.reader import SUFFIXES as SUFFIXES, VideoReader as VideoReader
from .video.searching import Click as Click
