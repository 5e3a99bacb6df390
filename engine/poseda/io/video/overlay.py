"""Drawing the skeleton and the action over a video's pictures, and exporting that as MP4."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from poseda.core.palette import OTHER_COLOUR, class_colour
from poseda.core.poses import Space
from poseda.core.recording import Recording
from poseda.core.skeleton import Skeleton
from poseda.core.timeline import OTHER, Prediction, Timeline
from poseda.errors import DataError, PosedaError
from poseda.io.files import replacing
from poseda.io.video.pose_file import Figure, read_figure
from poseda.io.video.reader import INSTALL_ADVICE, VideoReader

_SIDE_COLOURS = {"left": class_colour(0), "right": class_colour(1)}
_MIDDLE_COLOUR = "#f2f2f2"
_BACKGROUND = "#1b1d22"
_TRUNK_OUTLINE = ("left_shoulder", "right_shoulder", "right_hip", "left_hip", "left_shoulder")

_EXPORT_LONGEST_SIDE = 1920
_EXPORT_TICK = Fraction(1, 90_000)
# In the metadata of every export, so that it is never taken for a video to estimate, or for a user's own.
_EXPORT_MARK = "Drawn by poseda"

_TimedPicture = tuple[float, Image.Image]


def figure_of(recording: Recording, file: Path | None, video_size: tuple[int, int] | None) -> Figure | None:
    """The recording's place in the picture, or None if it has none, as motion capture does not.

    Args:
        recording: Estimated by poseda from a video, or read from 2D keypoints.
        file: The file that the recording was read from.
        video_size: The size of its video, if there is one.
    """
    poses = recording.poses
    if poses.space == Space.PIXELS:
        pixels = np.where(poses.seen[..., None], poses.positions[..., ::2] * np.array([1, -1], np.float32), np.nan)
        if video_size is None:
            # Leave as wide a margin to the right and below as there is to the left and above.
            extent = np.nanmax(pixels, axis=(0, 1)) + np.nanmin(pixels, axis=(0, 1)).clip(0)
            video_size = (math.ceil(extent[0]), math.ceil(extent[1]))
        return Figure(pixels, poses.rate, poses.skeleton, video_size)
    return read_figure(file) if file is not None else None


def draw_overlay(
    picture: Image.Image, figure: Figure | None, seconds: float, action: str = "", colour: str = OTHER_COLOUR
) -> None:
    """Draw the skeleton and the action's name onto a picture.

    Args:
        picture: An upright RGB picture from the video, at any size.
        figure: From `figure_of`. None draws the action alone.
        seconds: The time in the recording.
        action: Written at the top left, on its `colour`. Empty for none.
    """
    draw = ImageDraw.Draw(picture)
    if figure is not None and 0 <= (frame := math.floor(seconds * figure.rate + 0.1)) < len(figure.pixels):
        points = figure.pixels[frame] * np.divide(picture.size, figure.picture_size)
        _draw_skeleton(draw, points, figure.skeleton, max(2, round(max(picture.size) / 300)))
    if action:
        height = max(11, round(max(picture.size) / 32))
        font = _font_for(action, height)
        left, top, right, bottom = draw.textbbox((height, height * 0.75), action, font)
        padding = height * 0.4
        draw.rounded_rectangle((left - padding, top - padding, right + padding, bottom + padding), padding, colour)
        is_light = Image.new("L", (1, 1), colour).tobytes()[0] > 140
        draw.text((height, height * 0.75), action, "black" if is_light else "white", font)


def _draw_skeleton(draw: ImageDraw.ImageDraw, points: np.ndarray, skeleton: Skeleton, width: int) -> None:
    is_seen = ~np.isnan(points[:, 0])
    for first, second in drawn_bones(skeleton):
        if is_seen[first] and is_seen[second]:
            side = skeleton.sides[first] if skeleton.sides[first] == skeleton.sides[second] else ""
            draw.line(points[[first, second]].ravel().tolist(), _SIDE_COLOURS.get(side, _MIDDLE_COLOUR), width)
    for x, y in points[is_seen].tolist():
        draw.ellipse((x - 0.7 * width, y - 0.7 * width, x + 0.7 * width, y + 0.7 * width), _MIDDLE_COLOUR)


@lru_cache(maxsize=8)
def drawn_bones(skeleton: Skeleton) -> list[tuple[int, int]]:
    """The bones to draw. A tree cannot close the trunk of a skeleton that has no neck, and hangs its head askew."""
    if "neck" in skeleton.roles:
        return skeleton.bones
    trunk = [joints for roles in pairwise(_TRUNK_OUTLINE) if (joints := skeleton.joints_of(*roles))]
    lopsided_neck = {*skeleton.joints_of("head", "left_shoulder")}
    replaced = [lopsided_neck, *map(set, trunk)]
    bones = [bone for bone in skeleton.bones if set(bone) not in replaced]
    return [*bones, *((first, second) for first, second in trunk)]


@lru_cache(maxsize=64)
def _font_for(text: str, height: int) -> ImageFont.FreeTypeFont:
    """DejaVu Sans, which comes with matplotlib, or else an installed font that has all the text's letters."""
    from matplotlib import font_manager

    usual = font_manager.findfont("DejaVu Sans")
    # matplotlib's font of last resort claims every letter, and draws boxes.
    installed = (entry.fname for entry in font_manager.fontManager.ttflist if "Last Resort" not in entry.name)
    for file in (usual, *installed):
        if {*map(ord, text)} <= font_manager.get_font(file).get_charmap().keys():
            return ImageFont.truetype(file, height)
    return ImageFont.truetype(usual, height)


def is_overlay(path: Path) -> bool:
    """Whether a file is a video that `export_video` wrote."""
    if path.suffix.lower() != ".mp4":
        return False
    try:
        with VideoReader(path, threads=1) as video:
            return video.comment == _EXPORT_MARK
    except PosedaError:
        return False


def export_video(
    recording: Recording,
    file: str | Path | None,
    out: str | Path,
    timeline: Timeline | None = None,
    *,
    skeleton_only: bool = False,
    colours: Mapping[str, str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> None:
    """Write the recording's video as MP4, with the skeleton and the action drawn over it, and without sound.

    Args:
        recording: A recording with a video or, for `skeleton_only`, with a place in the picture.
        file: The file that the recording was read from.
        out: The .mp4 file to write. Only an earlier export is ever replaced.
        timeline: The actions to show, such as `model.predict(recording)`. By default, the recording's labels.
        skeleton_only: Draw on a plain background, for people who must not be recognised. The video is not needed.
        colours: For each action, a colour as "#rrggbb".
        progress: Called with the share that is done. It may raise to cancel the export.

    Example:
        >>> recording = poseda.load("videos/P1/a.npz").only_recording()
        >>> poseda.export_video(recording, "videos/P1/a.npz", "a-overlay.mp4", model.predict(recording))
    """
    file = None if file is None else Path(file).expanduser()
    out = Path(out).expanduser()
    if find_spec("av") is None:
        raise PosedaError(f"To write {out.name}, {INSTALL_ADVICE}")
    if out.suffix.lower() != ".mp4":
        raise PosedaError(f"{out} must end in .mp4.")
    if out.exists() and not is_overlay(out):
        raise PosedaError(f"{out} was not exported by poseda. Nothing was written: choose another name.")
    shown = recording.standing_labels if timeline is None else timeline
    colours = colours or _colours_for(shown)

    def drawn(figure: Figure | None, pictures: Iterable[_TimedPicture]) -> Iterator[_TimedPicture]:
        for seconds, picture in pictures:
            bout = shown.bout_at(seconds + 1e-3)
            action = bout.action if bout else ""
            draw_overlay(picture, figure, seconds, action, colours.get(action, OTHER_COLOUR))
            if progress is not None:
                progress(seconds / recording.seconds)
            yield seconds, picture

    if skeleton_only:
        figure = figure_of(recording, file, None)
        if figure is None:
            raise DataError(f"{recording.name} has no place in a picture: it comes from neither video nor keypoints.")
        _write_mp4(out, drawn(figure, _blank_pictures(figure)), figure.rate)
        return
    if recording.video is None:
        raise DataError(f"{recording.name} has no video. Put one with the same name beside it.")
    with VideoReader(recording.video.path) as video:
        offset = recording.video.offset
        frames = video.frames(offset - 1e-3, offset + recording.seconds - 1e-3)
        pictures = ((max(frame.time - offset, 0), frame.picture(_EXPORT_LONGEST_SIDE)) for frame in frames)
        _write_mp4(out, drawn(figure_of(recording, file, video.size), pictures), video.rate)


def _colours_for(timeline: Timeline) -> dict[str, str]:
    actions = timeline.classes if isinstance(timeline, Prediction) else sorted({bout.action for bout in timeline.bouts})
    return {action: class_colour(index) for index, action in enumerate(actions) if action != OTHER}


def _blank_pictures(figure: Figure) -> Iterator[_TimedPicture]:
    scale = min(max(640, *figure.picture_size), _EXPORT_LONGEST_SIDE) / max(figure.picture_size)
    width, height = (max(2, round(side * scale)) for side in figure.picture_size)
    for frame in range(len(figure.pixels)):
        yield frame / figure.rate, Image.new("RGB", (width, height), _BACKGROUND)


def _write_mp4(out: Path, pictures: Iterator[_TimedPicture], rate: float) -> None:
    import av

    first = next(pictures, None)
    if first is None:
        raise DataError(f"{out} was not written: the video does not cover the recording's time.")
    options = {"movflags": "faststart"}
    with replacing(out) as scratch, av.open(str(scratch.absolute()), "w", "mp4", options=options) as container:
        container.metadata["comment"] = _EXPORT_MARK
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), {"preset": "veryfast"})
        # The pixel format that every player knows needs even sides.
        _, first_picture = first
        stream.width, stream.height = (side // 2 * 2 for side in first_picture.size)
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = _EXPORT_TICK
        for seconds, picture in chain([first], pictures):
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")
            frame.pts = round(seconds / _EXPORT_TICK)
            frame.time_base = _EXPORT_TICK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
