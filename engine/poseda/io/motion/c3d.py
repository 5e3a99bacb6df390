"""C3D, the binary format that every optical system exports.

The c3d package reads the header and parameters; it is pure Python, where ezc3d can crash on a damaged file.
The frames are read here in blocks: the package takes them one by one, and decodes every analog channel.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from poseda.errors import DataError
from poseda.io.motion import markers, people
from poseda.prepare.capture import Capture, check_size

_SECTOR_BYTES = 512
_BLOCK_BYTES = 1 << 22
_SIGNATURE = 0x50
_HEADER_FRAME_LIMIT = 0xFFFF
# Lists of the "points" in which a model stores its other results.
_OTHER_QUANTITIES = ("ANGLES", "FORCES", "MOMENTS", "POWERS", "SCALARS", "REACTIONS")
# A point is x, y, z and a residual. A segment of Theia's is a 4 x 4 matrix by columns, and a residual.
_POINT_WORDS = 4
_SEGMENT_WORDS = 17
_SEGMENT_ORIGIN = 12


@dataclass(frozen=True)
class _Section:
    """Where the frames are, and what is in one."""

    names: list[str]
    start: int
    end: int
    frame_words: int
    item_words: int
    x_word: int
    scale: float  # negative where the words are floats
    rate: float
    # The trial's frames before the first, and how many the file says it has; 0 if it cannot count so far.
    frames_before: int
    announced: int

    @property
    def frame_bytes(self) -> int:
        return self.frame_words * (4 if self.scale < 0 else 2)


def read_c3d(path: Path) -> list[Capture]:
    with path.open("rb") as stream:
        if stream.read(2)[1:] != bytes([_SIGNATURE]):
            raise DataError("it does not begin as a C3D file does")
        reader = _open(stream)
        section = _section(reader, path.stat().st_size)
        others = {name for kind in _OTHER_QUANTITIES for name in _strings(reader, f"POINT:{kind}")}
        listed = [index for index, name in enumerate(section.names) if others.isdisjoint((name, name.split(":")[-1]))]
        chosen, notes = markers.body_points(_with_owners(reader, [section.names[index] for index in listed]))
        count = _frame_count(stream, section)
        check_size(count, len(chosen))
        positions = np.empty((count, len(chosen), 3), np.float32)
        items = [listed[index] for index in chosen.values()]
        for first, words in _blocks(stream, section, count, reader.proc_type):
            block = words[:, : len(section.names) * section.item_words].reshape(len(words), -1, section.item_words)
            block = block[:, items]
            places = positions[first : first + len(words)]
            places[:] = block[..., section.x_word : section.x_word + 3]
            if section.scale > 0:
                places *= section.scale
            # A negative residual marks a point that was not seen.
            places[block[..., -1] < 0] = np.nan
    if count < section.announced:
        notes = (*notes, f"the header announces {section.announced} frames, and the {count} that follow are used")
    units = markers.length_unit("".join(_strings(reader, "POINT:UNITS")[:1]))
    if events := _event_names(reader):
        notes = (*notes, f"the events {', '.join(events)} are moments and not bouts, so they do not become labels")
    rate = round(section.rate, 3) or None
    start = section.frames_before / rate if rate else 0.0
    capture = people.of_one_subject(Capture(positions, tuple(chosen), rate, units, notes=notes, start=start))
    # Y_SCREEN is the axis that viewers draw upwards. Many writers leave it at a default, so it is only a candidate.
    up = "".join(_strings(reader, "POINT:Y_SCREEN")[:1]).lower() or "+z"
    return [markers.with_checked_header(capture, up)]


def _open(stream: BinaryIO) -> Any:
    import c3d

    class Reader(c3d.Reader):
        def _check_metadata(self) -> None:
            """The package refuses files whose analog rate is not an exact multiple of their frame rate."""

    try:
        return Reader(stream)
    except Exception as error:
        # The package fails in many ways, and its messages speak of its variables.
        raise DataError("its header or parameters are damaged; export it again") from error


def _strings(reader: Any, key: str) -> list[str]:
    """A parameter holds 255 strings at most, and goes on in KEY2, KEY3, ..."""
    strings: list[str] = []
    part = 1
    while (parameter := reader.get(key if part == 1 else f"{key}{part}")) is not None and parameter.bytes:
        strings += [str(text).strip("\0 ") for text in parameter.string_array.ravel()]
        part += 1
    return strings


def _section(reader: Any, file_bytes: int) -> _Section:
    header = reader.header
    before, announced = _frame_range(reader)
    rate = float(reader.point_rate or header.frame_rate)
    segments = _strings(reader, "ROTATION:LABELS")
    segments_at = (int(reader.get_uint16("ROTATION:DATA_START")) - 1) * _SECTOR_BYTES if segments else file_bytes
    if count := int(header.point_count):
        names = (_strings(reader, "POINT:LABELS") + [""] * count)[:count]
        start = (int(header.data_block) - 1) * _SECTOR_BYTES
        words = _POINT_WORDS * count + int(header.analog_count)
        scale = float(reader.point_scale or header.scale_factor)
        end = min(segments_at, file_bytes)
        return _Section(names, start, end, words, _POINT_WORDS, 0, scale, rate, before, announced)
    if not segments:
        raise DataError("it holds force plate or other analog signals, and no markers")
    names = ["" if name.lower().startswith("worldbody") else re.sub("_4[xX]4$", "", name) for name in segments]
    ratio = 1 if reader.get("ROTATION:RATIO") is None else max(1, int(reader.get_uint16("ROTATION:RATIO")))
    words = _SEGMENT_WORDS * len(names)
    rate, before, announced = rate * ratio, before * ratio, announced * ratio
    return _Section(names, segments_at, file_bytes, words, _SEGMENT_WORDS, _SEGMENT_ORIGIN, -1, rate, before, announced)


def _frame_range(reader: Any) -> tuple[int, int]:
    """The frames before the first, and the number of frames or 0.

    The header counts in 16 bits. TRIAL has the full numbers, but programs that crop a trial may leave it stale, so it
    is asked only about what the header cannot hold.
    """
    first, last = int(reader.header.first_frame), int(reader.header.last_frame)
    trial_first, trial_last = (_long_number(reader, f"TRIAL:ACTUAL_{end}_FIELD") for end in ("START", "END"))
    if trial_last >= _HEADER_FRAME_LIMIT and last in (_HEADER_FRAME_LIMIT, trial_last & _HEADER_FRAME_LIMIT):
        first, last = trial_first or first, trial_last
    elif last == _HEADER_FRAME_LIMIT:
        last = 0
    return max(0, first - 1), max(0, last - first + 1) if last else 0


def _long_number(reader: Any, key: str) -> int:
    """A parameter of two 16-bit words, the lower first, or of one float; 0 if there is none."""
    parameter = reader.get(key)
    if parameter is None or len(parameter.bytes) != 4:
        return 0
    if parameter.bytes_per_element == 4:
        return int(np.nan_to_num(parameter.float_value, posinf=0, neginf=0))
    low, high = np.frombuffer(parameter.bytes, ">u2" if reader.proc_type == "MIPS" else "<u2").tolist()
    return int(low + (high << 16))


def _event_names(reader: Any) -> list[str]:
    names = [*_strings(reader, "EVENT:LABELS"), *(str(name).strip("\0 ") for name in reader.header.event_labels)]
    return sorted(set(names) - {""})


def _with_owners(reader: Any, names: list[str]) -> list[str]:
    """Write the subjects' prefixes, such as Motive's "Ann_", as Vicon does: "Ann:"."""
    for prefix in sorted(filter(None, _strings(reader, "SUBJECTS:LABEL_PREFIXES")), key=len, reverse=True):
        owner = prefix.rstrip(":_ ") + ":"
        names = [owner + name[len(prefix) :] if name.startswith(prefix) and ":" not in name else name for name in names]
    return names


def _frame_count(stream: BinaryIO, section: _Section) -> int:
    """Where the count is too large for the header, the file's size tells, less the zeros that pad its last sector."""
    stored = max(0, section.end - section.start) // section.frame_bytes
    padding = _SECTOR_BYTES // section.frame_bytes + 1
    if section.start < _SECTOR_BYTES or stored == 0:
        raise DataError("it holds no frames")
    if section.announced > 0 and stored <= section.announced + padding:
        return min(stored, section.announced)
    if section.announced > 0 and stored < _HEADER_FRAME_LIMIT / 2:
        return section.announced
    for count in range(stored, max(stored - padding, 0), -1):
        stream.seek(section.start + (count - 1) * section.frame_bytes)
        if any(stream.read(section.frame_bytes)):
            return count
    return stored


def _blocks(stream: BinaryIO, section: _Section, count: int, processor: str) -> Iterator[tuple[int, np.ndarray]]:
    """Each block's first frame, and its words as (frames, words)."""
    from c3d.c3d import DEC_to_IEEE_BYTES

    order = ">" if processor == "MIPS" else "<"
    frames = _BLOCK_BYTES // section.frame_bytes + 1
    stream.seek(section.start)
    for first in range(0, count, frames):
        raw = stream.read(min(frames, count - first) * section.frame_bytes)
        if section.scale >= 0:
            words = np.frombuffer(raw, order + "i2")
        elif processor == "DEC":
            words = DEC_to_IEEE_BYTES(raw)
        else:
            words = np.frombuffer(raw, order + "f4")
        yield first, words.reshape(-1, section.frame_words)
