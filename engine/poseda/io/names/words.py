"""What the words in file and folder names usually mean."""

import re
from functools import lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Followed by a number, these count takes or occasions.
COUNTERS = _words(
    "take trial rep repetition attempt try session sess ses day week month visit recording rec clip capture seq "
    "sequence sample segment seg chunk episode file measurement cam camera view version ver "
    "versuch aufnahme messung sitzung schicht essai séance enregistrement prueba toma sesión prova"
)
SHORT_COUNTERS = _words("t e r v c")
# These count takes in "walk_run_1", and belong to the action in "treadmill_run_1".
TWO_FACED_COUNTERS = _words("run shift set part block round lap")
# Followed by a number, these name one of several actions.
CATEGORIES = _words(
    "exercise ex task action act activity gesture movement move class posture pose condition cond station step level"
)
# Said of a file, and never part of an action's name.
REMARKS = _words(
    "monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs fri "
    "montag dienstag mittwoch donnerstag freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche "
    "lunes martes miércoles jueves viernes sábado domingo lunedì martedì mercoledì giovedì venerdì "
    "maandag dinsdag woensdag donderdag vrijdag morgen vormittag nachmittag abend matin soir mañana tarde "
    "morning afternoon evening night am pm pre post baseline followup retest "
    "raw filt filtered unfiltered smoothed butterworth kalman gaussian loess lstm augmented cleaned "
    "filled gapfilled interpolated resampled cropped trimmed processed edited export exported copy final backup "
    "synced labeled labelled skeleton keypoints landmarks markers positions joints mocap 3d xyz bvh trc csv c3d npy"
)
# Alone these name no action, though they may be part of one: "take_off", "6min_walk".
_PLAIN_WORDS = _words(
    "unlabeled unlabelled unknown untitled unnamed new old data dataset motion record output out results result "
    "img vid video mov dsc gopr gx gh pxl pose poses body person subject participant full long short whole all "
    "uncut continuous lab study project experiment exp pilot demo example temp tmp misc dynamic cal calib "
    "calibration tpose sat sun today yesterday early late before after follow first second third h hr hour min sec "
    "january february april may june july august september october november december "
    "jan feb mar apr jun jul aug sep sept oct nov dec gmt utc test label todo to "
    "mediapipe openpose blazepose kinect vicon xsens qualisys optitrack motive opencap freemocap world "
    "train training val valid validation testing source target patient control healthy male female group cohort site"
)
# A place or a mixture, as often as one action.
_SCENES = _words(
    "warehouse office kitchen factory line floor home house gym clinic ward room hall field outside inside work job "
    "mixed mix free freestyle random various circuit routine protocol workout actions activities exercises tasks march"
)
# These qualify an action, so they are nobody's name.
QUALIFIERS = _words(
    "left right l r fast slow normal quick brisk easy hard light heavy high low up down forward forwards backward "
    "backwards back front side lateral treadmill overground outdoor indoor single double one two both arm arms leg "
    "legs hand hands knee hip shoulder elbow neck trunk head heel toe eyes open closed box chair floor wall weight "
    "overhead deep half tandem good bad correct incorrect in on off to"
)
# Evidence that a name is an action. Names outside this list are actions too, given other evidence.
_ACTIONS = _words(
    "walk gait run jog sprint sit stand lie lying lay jump hop skip leap land squat lunge lift lower carry push pull "
    "reach bend stoop kneel crouch crawl climb stair step turn twist rotate rotation spin wave clap throw catch kick "
    "punch boxing swing serve dance cycle bike row swim stretch balance fall rest idle eat drink read write type "
    "talk phone pick place put drop pack sort stack assemble assembly hammer drill screw saw sweep mop wipe cook "
    "wash brush dress sleep plank bridge curl press raise deadlift pushup pullup situp burpee crunch flexion "
    "extension abduction grasp point nod bow marching shuffle roll sts tug cmj other"
)
_ENDINGS = ("ing", "s", "es")

_PERSON = re.compile(
    r"(s|p|pp|pt|id|sub|subj|sbj|subject|person|participant|patient|actor|user|worker|athlete|volunteer|performer)"
    r"[ _-]?(\d+)",
    re.I,
)
_PERSON_IN_TEXT = re.compile(rf"(?<![^\W_]){_PERSON.pattern}(?=[\W_]|$|[^\W\d_]{{3}}|t\d)", re.I)
_CLOCK = r"(?:[ _T-]+(?:at )?\d\d?[-_.:h]\d\d(?:[-_.:m]\d\d)?s?|[ _T-]\d{6}|T\d{4})?"
_DATE = r"(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d|[0-3]?\d([-_.])[0-3]?\d\2(?:19|20)\d\d"
_STAMP = re.compile(
    rf"(?<!\d)(?:{_DATE}){_CLOCK}(?!\d)|[\da-f]{{8}}(?:-[\da-f]{{4}}){{3}}-[\da-f]{{12}}"
    r"|(?<![^\W_])(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{12,}(?![^\W_])",
    re.I,
)
_FORMAT_REMARK = re.compile(r"\d+(hz|fps)", re.I)
_AMOUNT = re.compile(r"\d+(h|hrs?|hours?|mins?|minutes?|s|secs?|am|pm|st|nd|rd|th|d|hz|fps)\d*", re.I)
_CAMEL_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


def is_person(text: str) -> bool:
    return _PERSON.fullmatch(text) is not None


def people_in(text: str) -> list[re.Match[str]]:
    """Such as the "P01" of "walk_P01_2"."""
    return list(_PERSON_IN_TEXT.finditer(text))


def without_people(text: str) -> str:
    return _PERSON_IN_TEXT.sub("", text)


def person_number(text: str) -> int | None:
    """The 1 of "P01" and of "subject 1"."""
    match = _PERSON.fullmatch(text)
    return int(match[2]) if match else None


def without_stamps(text: str) -> str:
    """Without dates, times of day and random identifiers."""
    return _STAMP.sub("", text).strip(" _-.")


def is_remark(word: str) -> bool:
    return word.casefold() in REMARKS or _FORMAT_REMARK.fullmatch(word) is not None


def words_of(text: str) -> list[str]:
    """The lower-case words of "sitToStand_2"."""
    return [word.casefold() for word in _CAMEL_WORD.findall(text)]


@lru_cache(maxsize=4096)
def says_nothing(text: str) -> bool:
    """Whether a name is only dates, numbers and words such as "recording" or "monday"."""
    words = words_of(_AMOUNT.sub(_unless_in_word, without_stamps(text)))
    # Occasions are lettered too: "shift_b".
    if len(words) > 1 and len(words[-1]) == 1 and words[-1].isascii():
        words.pop()
    return all(map(_is_empty_word, words))


def may_be_a_scene(text: str) -> bool:
    telling = [word for word in words_of(text) if not _is_empty_word(word)]
    return bool(telling) and _SCENES.issuperset(telling)


def _unless_in_word(amount: re.Match[str]) -> str:
    following = amount.string[amount.end() : amount.end() + 1]
    return amount[0] if following.isalpha() else " "


def _is_empty_word(word: str) -> bool:
    kinds = (COUNTERS, TWO_FACED_COUNTERS - {"run"}, REMARKS, _PLAIN_WORDS)
    return any(word in kind or word.removesuffix("s") in kind for kind in kinds)


@lru_cache(maxsize=4096)
def names_an_action(text: str) -> bool:
    return any(not _ACTIONS.isdisjoint(_stems(word)) for word in words_of(text))


def _stems(word: str) -> set[str]:
    """What "sitting", "waving" or "squats" may come from."""
    stems = {word}
    for ending in _ENDINGS:
        if word.endswith(ending):
            stem = word.removesuffix(ending)
            stems.add(stem)
            if ending == "ing":
                stems |= {stem + "e", stem[:-1]}
    return stems
