"""What the columns of a label table mean."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from poseda.io.table import plain

# Headings without case, spaces or punctuation, the likeliest first.
_HEADINGS = {
    "file": "file filename path filepath recording recordingname recordingfile",
    "media": "mediafilename mediafile mediafilepath media video videofile videoname videoid",
    "observation": "observationid observation trial trialname take",
    "subject": "subject subjectid person participant participantid personid subjectname patient patientid",
    "action": "action label activity behavior behaviour annotation annotationvalue actionname actionlabel activityname "
    "activitylabel class classname exercise task gesture movement posture event trialtype",
    "tier": "tier tiername behavioralcategory behaviouralcategory",
    "session": "session sessionid visit",
    "group": "group groupid cohort",
    "status": "status behaviortype behaviourtype eventtype",
}
_EDGES = {
    "start": "start|starts|begin|beginning|onset|from|first(?=frame)|tmin",
    "end": "end|ends|stop|finish|(?<!time)offset|to|until|last(?=frame)|tmax",
    "duration": "duration|dur|length",
    "time": "timestamp|",
}
FRAMES = 0.0
# Seconds in each unit, in order of preference where a table gives a time in several.
_UNITS = {
    **dict.fromkeys(("frame", "frames", "frameindex", "frameidx", "framenumber", "frameno"), FRAMES),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "ssmsec"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("hhmmssms", "hhmmssmmm", "hhmmss", "hmmss", "hms", "mmss", "mmssms", "minsec"), 1.0),
    "": 1.0,
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
}
_UNIT = "|".join(filter(None, _UNITS))
_TIME_HEADINGS = {
    edge: re.compile(rf"(?:time|t|(frames?))?(?:{words})(?:time|timestamp)?(?:in)?({_UNIT})?")
    for edge, words in _EDGES.items()
}
_LIKE_AN_EDGE = re.compile(r"start|begin|onset|end(?!ur)|stop|finish")
_REMARKS = re.compile(r"comments?|notes?|remarks?|description|confidence|origin")
_ELAN_TIME = re.compile(r"(begin time|end time|duration) - ", re.I)
# A list of single moments has few columns; a recording has a time and an action too, among many.
_MOST_COLUMNS_OF_MOMENTS = 6


class TimeColumn(NamedTuple):
    place: int
    unit: float  # in seconds, or FRAMES


@dataclass(frozen=True)
class Columns:
    """The places of a table's columns.

    Attributes:
        texts: By meaning, such as "file" or "action".
        times: By what they give: "start", "end", "duration" or "time".
        unknown: Those that are neither understood nor remarks.
        is_elan: It is an export of ELAN's, where each unknown column may be a tier.
    """

    texts: dict[str, int]
    times: dict[str, TimeColumn]
    unknown: list[int]
    is_elan: bool

    @property
    def has_spans(self) -> bool:
        return "start" in self.times or "end" in self.times

    @property
    def start(self) -> TimeColumn | None:
        """When each row begins. In a list of files, a bare time may be when they were recorded, and is not used."""
        is_list_of_files = "file" in self.texts and "status" not in self.texts
        if "start" in self.times or is_list_of_files:
            return self.times.get("start")
        return self.times.get("time")

    @property
    def end(self) -> TimeColumn | None:
        """When each row ends or, failing that, how long it lasts."""
        if "end" in self.times or not self.start:
            return self.times.get("end")
        return self.times.get("duration")

    @property
    def has_both_edges(self) -> bool:
        return "start" in self.times and self.end is not None


def find_columns(header: list[str]) -> Columns:
    headings = [plain(heading) for heading in header]
    texts = {}
    for meaning, names in _HEADINGS.items():
        if name := next((name for name in names.split() if name in headings), None):
            texts[meaning] = headings.index(name)
    candidates = sorted(filter(None, map(_time_column, range(len(headings)), headings)))
    times: dict[str, TimeColumn] = {}
    for _, edge, column in candidates:
        times.setdefault(edge, column)
    is_elan = any(map(_ELAN_TIME.match, header))
    understood = {*texts.values(), *(column.place for _, _, column in candidates)}
    unknown = [
        index
        for index, heading in enumerate(headings)
        if heading
        and index not in understood
        and not _REMARKS.fullmatch(heading)
        and not (is_elan and (heading == "filepath" or _ELAN_TIME.match(header[index])))
    ]
    return Columns(texts, times, unknown, is_elan)


def _time_column(index: int, heading: str) -> tuple[int, str, TimeColumn] | None:
    """Its place in the order of preference, what it gives, and its unit."""
    for edge, expression in _TIME_HEADINGS.items():
        if heading and (match := expression.fullmatch(heading)):
            unit = match[1] or match[2] or ""
            return list(_UNITS).index(unit), edge, TimeColumn(index, _UNITS[unit])
    return None


def is_like_an_edge(heading: str) -> bool:
    return _LIKE_AN_EDGE.match(plain(heading)) is not None


def is_label_header(cells: list[str]) -> bool:
    """Whether these head a list of files, of spans, or of moments with actions."""
    columns = find_columns(cells)
    texts = columns.texts
    if not texts and not columns.has_spans:
        return False
    if has_coordinates(cells):
        return False
    if "file" in texts and ("subject" in texts or "action" in texts):
        return True
    if columns.has_both_edges:
        return True
    if "action" not in texts:
        return False
    if columns.has_spans or "media" in texts or any(map(is_like_an_edge, cells)):
        return True
    return "time" in columns.times and ("status" in texts or len(cells) <= _MOST_COLUMNS_OF_MOMENTS)


def has_coordinates(cells: list[str]) -> bool:
    """A recording may have a file, a subject and an action too."""
    headings = set(map(plain, cells))
    return any(
        heading[: match.start()] + "x" + heading[match.end() :] in headings
        for heading in headings
        for match in re.finditer("[yz]", heading)
    )
