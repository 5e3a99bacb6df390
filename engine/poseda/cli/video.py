"""Commands for video: estimating poses, and drawing them over the picture."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from poseda.core.text import counted

if TYPE_CHECKING:
    from tqdm import tqdm

    from poseda.io.video.estimation import PoseProgress


def add_commands(command: Callable[[str, str, str], ArgumentParser]) -> None:
    pose = command("pose", "video:pose", "Estimate poses from videos: P1/a.mp4 gives P1/a.npz. Run it again to resume.")
    pose.add_argument("videos", metavar="VIDEO|FOLDER", type=Path)
    pose.add_argument("--out", metavar="FOLDER", type=Path, help="by default, each file lies beside its video")
    pose.add_argument("--download", action="store_true", help="let pip fetch Google's BlazePose weights, once")
    pose.add_argument("--weights", metavar="FOLDER", type=Path, help="take the weights from this folder instead")
    pose.add_argument(
        "--person",
        metavar="TIME,X,Y",
        type=_click,
        action="append",
        default=[],
        help="follow whoever is here: seconds, and shares of the width and height from the top left, as in 2,0.3,0.5; "
        "may be repeated for other moments",
    )
    pose.add_argument("--again", action="store_true", help="also estimate the videos that are done")

    overlay = command("overlay", "video:overlay", "Export a recording's video with its skeleton and actions drawn on.")
    overlay.add_argument("recording", metavar="RECORDING", type=Path, help="a pose file, or a file of 2D keypoints")
    overlay.add_argument("--model", metavar="RUN", type=Path, help="show this model's actions, not only the labels")
    overlay.add_argument("--skeleton-only", action="store_true", help="leave the picture out")
    overlay.add_argument("--out", metavar="FILE.mp4", type=Path, required=True)


def _click(text: str) -> tuple[float, float, float]:
    try:
        time, x, y = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not three numbers, as in 2,0.3,0.5") from None
    return time, x, y


def pose(options: Namespace) -> int:
    from poseda.io.video.estimation import estimate_poses

    with _bar() as bar:

        def show(progress: "PoseProgress") -> None:
            bar.set_description_str(progress.describe(), refresh=False)
            bar.update(progress.share - bar.n)

        result = estimate_poses(
            options.videos,
            options.out,
            download=options.download,
            weights=options.weights,
            person=options.person,
            again=options.again,
            progress=show,
        )
    for file in result.written:
        print(file)
    for file in result.with_others:
        _tell(f"{file}: others were in view too. Check who was followed with `poseda overlay`; choose with --person.")
    for problem in result.problems:
        _tell(f"poseda: {problem}")
    _tell(
        f"Estimated {counted(len(result.written), 'video')}; "
        f"{len(result.already_done)} done before, {len(result.problems)} left out."
    )
    return 1 if result.problems else 0


def overlay(options: Namespace) -> None:
    from poseda.io.lab.load import open_lab, renames_for
    from poseda.io.video.overlay import export_video
    from poseda.io.video.reader import is_video
    from poseda.runs import store, timelines

    lab = open_lab(options.recording, like=timelines.readings_of(options.model) if options.model else ())
    recording = lab.only_recording()
    timeline = None
    if options.model:
        source = store.read_run(options.model) if options.model.is_dir() else store.load_model(options.model)
        timeline = timelines.Predictor(source, renames_for(lab.location)).timeline(recording)
    file = options.recording.with_suffix(".npz") if is_video(options.recording) else options.recording
    with _bar() as bar:
        bar.set_description_str("drawing", refresh=False)
        export_video(
            recording,
            file,
            options.out,
            timeline,
            skeleton_only=options.skeleton_only,
            progress=lambda share: bar.update(share - bar.n),
        )
    _tell(f"Wrote {options.out}")


def _bar() -> "tqdm":
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar:25}| {desc}"
    return tqdm(total=1, bar_format=layout, leave=False, miniters=0, mininterval=1, delay=0.5)


def _tell(line: str) -> None:
    print(line, file=sys.stderr)
