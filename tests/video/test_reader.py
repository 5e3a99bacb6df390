import numpy as np
import pytest

from poseda.errors import DataError
from poseda.io.video import reader
from poseda.io.video.reader import VideoReader, video_beside
from tests.video.clips import number_in, numbered, write_video

FRAMES = 150
# Forwards, backwards, far ahead, around key frames, and both ends.
VISITS = [0, 1, 2, 3, 100, 99, 29, 30, 31, 149, 148, 0, 61, 147, 5]


def pictures(count=FRAMES):
    return map(numbered, range(count))


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mp4", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.avi", "mjpeg"),
        ("a.mkv", "libx264"),
        ("a.mts", "libx264"),
        ("a.webm", "libvpx"),
    ],
)
def test_each_frame_shows_at_its_time(tmp_path, name, codec):
    with VideoReader(write_video(tmp_path / name, pictures(), codec=codec)) as video:
        assert (video.rate, video.start, video.size) == (25, 0, (160, 32))
        assert video.end == pytest.approx(6, abs=0.05)
        assert [number_in(video.frame_at(number / 25)) for number in VISITS] == VISITS
        assert [number_in(video.frame_at((number + 0.9) / 25)) for number in VISITS] == VISITS
        assert video.frame_at(6.01) is None
        assert [(round(frame.time * 25, 3), number_in(frame)) for frame in video.frames()] == [
            (number, number) for number in range(FRAMES)
        ]


def test_seeking_in_an_mpeg_program_stream(tmp_path):
    """It has a time for each packet of 2 kB. The noise makes frames that large, as a camera's are."""
    random = np.random.default_rng(0)
    noisy = (np.vstack([picture, random.integers(0, 255, (96, 160, 3), np.uint8)]) for picture in pictures())
    with VideoReader(write_video(tmp_path / "a.mpg", noisy, codec="mpeg2video")) as video:
        visits = random.permutation(FRAMES).tolist()
        assert [number_in(video.frame_at(number / 25)) for number in visits] == visits
        assert video.end == pytest.approx(6, abs=0.05)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_frames_come_backwards_in_blocks(tmp_path, monkeypatch, name):
    monkeypatch.setattr(reader, "_BACKWARDS_BUFFER_PIXELS", 160 * 32 * 20)
    with VideoReader(write_video(tmp_path / name, pictures())) as video:
        assert [number_in(frame) for frame in video.frames_backwards(video.frame_at(4).time)] == [*range(99, -1, -1)]


@pytest.mark.parametrize(("name", "codec", "live"), [("a.mp4", "libx264", False), ("a.webm", "libvpx", True)])
def test_a_variable_rate_keeps_its_times(tmp_path, name, codec, live):
    times = np.cumsum([0, *np.random.default_rng(0).choice([0.02, 0.033, 0.1], FRAMES - 1)]).round(3)
    with VideoReader(write_video(tmp_path / name, pictures(), codec=codec, times=times, live=live)) as video:
        assert [number_in(video.frame_at(times[number] + 0.01)) for number in VISITS] == VISITS
        assert video.rate == pytest.approx(FRAMES / times[-1], rel=0.05)
        assert video.end == pytest.approx(times[-1], abs=0.2)


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_a_picture_that_starts_after_the_sound_is_shown_late(tmp_path, name):
    path = write_video(tmp_path / name, pictures(50), times=0.6 + np.arange(50) / 25, sound=True)
    with VideoReader(path) as video:
        assert video.start == pytest.approx(0.6)
        assert video.frame_at(0.5) is None
        assert [number_in(video.frame_at(time)) for time in (1.0, 2.4, 0.6)] == [10, 45, 0]


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_pictures_are_turned_and_mirrored_as_the_file_asks(tmp_path, turn, mirror):
    expected = np.rot90(numbered(5), turn // 90)
    if mirror:
        expected = expected[:, ::-1]
    with VideoReader(write_video(tmp_path / "a.mp4", [numbered(5)] * 2, turn=turn, mirror=mirror)) as video:
        frame = video.frame_at(0)
        assert video.size == expected.shape[1::-1]
        assert np.abs(np.asarray(frame.picture(), float) - expected).mean() < 5
        assert frame.picture(80).size == (video.size[0] // 2, video.size[1] // 2)


def test_a_video_that_was_cut_off_plays_as_far_as_it_goes(tmp_path):
    path = write_video(tmp_path / "a.avi", pictures(), codec="mjpeg")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with VideoReader(path) as video:
        assert number_in(video.frame_at(1)) == 25
        assert video.frame_at(5.5) is None
        assert number_in(video.frame_at(2)) == 50


@pytest.mark.parametrize("content", [b"", b"not a video" * 100, None])
def test_an_unreadable_file_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(DataError, match=r"a\.mp4 cannot be read as a video"):
        VideoReader(tmp_path / "a.mp4")


def test_the_video_beside_a_recording_has_its_whole_name(tmp_path):
    for name in ("take[1].trc", "take[1].old.mp4", "take[1].MOV", "other.trc"):
        (tmp_path / name).touch()
    assert video_beside(tmp_path / "take[1].trc") == tmp_path / "take[1].MOV"
    assert video_beside(tmp_path / "other.trc") is None
