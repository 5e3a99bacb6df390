"""Synthetic videos whose frames say which they are."""

import io
from fractions import Fraction

import av
import numpy as np

BITS = 9


def numbered(number):
    """160x32: the number in binary along the lower half, and a red square at the top left."""
    picture = np.zeros((32, 160, 3), np.uint8)
    picture[:16, :16, 0] = 255
    for bit in range(BITS):
        picture[16:, 16 * bit : 16 * bit + 16] = 255 * (number >> bit & 1)
    return picture


def number_in(frame):
    row = np.asarray(frame.picture())[24, 8::16, 1]
    return sum(1 << bit for bit in range(BITS) if row[bit] > 127)


class _Pipe(io.BytesIO):
    """What a live recording is written to: its header cannot be completed afterwards."""

    def seekable(self):
        return False


def write_video(path, pictures, rate=25, codec="libx264", times=None, turn=0, mirror=False, sound=False, live=False):
    """`turn` (degrees anticlockwise) and then `mirror` are for the player to apply. Sound starts at 0."""
    path.parent.mkdir(parents=True, exist_ok=True)
    target = _Pipe() if live else str(path)
    with av.open(target, "w", format=path.suffix[1:] if live else None) as container:
        options = {"g": "30", "bf": "0" if codec in ("mjpeg", "libvpx") else "2", "preset": "veryfast"}
        stream = container.add_stream(codec, rate=rate, options=options)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if turn or mirror:
            stream.set_display_rotation(turn, hflip=mirror)
        audio = container.add_stream("pcm_s16le", rate=8000, layout="mono") if sound else None
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if number == 0:
                stream.width, stream.height = frame.width, frame.height
            frame.pts = number if times is None else round(times[number] * 1000)
            frame.time_base = stream.codec_context.time_base or Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio is not None:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), "s16", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*audio.encode(silence), *audio.encode()])
    if live:
        path.write_bytes(target.getvalue())
    return path
