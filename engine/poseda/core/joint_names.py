"""What rigs, trackers and marker sets call each part of the body.

Names are in lower case, without side or punctuation, and the best comes first. "a+b" is the mean of
two markers; the first of them stands for the role, and a marker named twice counts twice.
"""

from enum import StrEnum


class Place(StrEnum):
    """Where a name lies in relation to the joint's centre."""

    CENTRE = "centre"
    # A rig's bone starts at the joint, but a marker of the same name is halfway down the limb.
    BONE = "bone"
    OUTER = "outer"
    ACROMION = "acromion"
    WAIST = "waist"


# Words for the outer and the inner side of a joint. Labs put them before or after their word for the joint.
_SIDES_OF_A_JOINT = "out/in outer/inner lat/med lateral/medial l/m"
_ELBOW = "elbow elb humeralepicondyle"
_WRIST = "wrist wrst wri wr"
_SIDES_OF_A_WRIST = (
    "radius/ulna radial/ulnar rad/uln rad/ul r/u thumb/pinky a/b 1/2 thumb/pinkie t/p ext/int ant/post front/back "
    "marker1/marker2 lateralstyloid/medialstyloid"
)
_STYLOID = "styloid styloidprocess styl sty"
_SIDES_OF_A_STYLOID = "radius/ulna radial/ulnar rad/uln r/u lateral/medial lat/med"
_KNEE = "knee kne kn femoralepicondyle femoralcondyle"
_ANKLE = "ankle ank an malleolus mal"


def _both_sides(stems: str, side_words: str = _SIDES_OF_A_JOINT) -> list[tuple[str, str, str]]:
    """Each word for a joint, with every way to name its outer and its inner marker."""
    sides = [pair.split("/") for pair in side_words.split()]
    after = [(stem, stem + outer, stem + inner) for stem in stems.split() for outer, inner in sides]
    return after + [(stem, outer + stem, inner + stem) for stem in stems.split() for outer, inner in sides]


def _pairs(stems: str, side_words: str = _SIDES_OF_A_JOINT) -> str:
    """Often the outer marker has the joint's bare name."""
    names = _both_sides(stems, side_words)
    return " ".join([f"{outer}+{inner}" for _, outer, inner in names] + [f"{stem}+{inner}" for stem, _, inner in names])


def _outer(stems: str, side_words: str = _SIDES_OF_A_JOINT) -> str:
    return " ".join(outer for _, outer, _ in _both_sides(stems, side_words))


_ACROMION = "sho should shld acr acro acrom acromion acromium ac shouldertop sae saj caj sat sh"
_ELBOW_PAIRS = f"{_pairs(_ELBOW)} elb+iel elb+mep lel+mel lep+mep hle+hme lee+mee armlatepicondyle+armmedepicondyle"
_WRIST_PAIRS = (
    f"wra+wrb {_pairs(_WRIST)} faradius+faulna rsp+usp owr+iwr lw+mw wrr+wru wts+wps "
    "radialstyloid+ulnarstyloid rad+uln wristradial+wristulnar radiusstyloid+ulnastyloid radstyloid+ulnstyloid rs+us"
)
_KNEE_PAIRS = (
    f"{_pairs(_KNEE)} kne+knm kne+kni kne+mkn kne+medkn lfc+mfc fle+fme lek+mek le+me lk+mk "
    "kneelatepicondyle+kneemedepicondyle lepi+mepi lcon+mcon kl+km"
)
_ANKLE_PAIRS = f"{_pairs(_ANKLE)} ank+med ank+anm ank+aki ank+mma ank+mmal lma+mma fal+tam lm+mm la+ma al+am"

LIMB_NAMES = {
    "shoulder": (
        (Place.CENTRE, "sjc shoulderjc glenohumeraljointcenter"),
        (Place.ACROMION, _ACROMION),
        (Place.CENTRE, "shoulderfront+shoulderback frontshoulder+backshoulder fshoulder+bshoulder fsh+bsh"),
        (Place.BONE, "upperarm upperarm01 uparm uarm arm"),
        (Place.CENTRE, "shoulder shldr shldrbend hup"),
        (Place.BONE, "humerus"),
        (Place.ACROMION, "shoulderback acromialangle acromialedge saa"),
    ),
    "elbow": (
        (Place.CENTRE, f"ejc elbowjc elbowjointcenter {_ELBOW_PAIRS} elbow"),
        # The side of an elbow turns with the arm, so a lone marker is left where it is.
        (Place.CENTRE, f"elb {_outer(_ELBOW)} lel lep hle lee ael huo armlatepicondyle"),
        (Place.BONE, "forearm lowerarm lowerarm01 lowarm farm larm forearmbend radius"),
    ),
    "wrist": (
        (Place.CENTRE, f"wjc wristjc wristjointcenter {_WRIST_PAIRS} wrist"),
        (Place.CENTRE, f"wra wrb wri wrst {_outer(_WRIST)} wristin wristtop wristmed"),
        (Place.CENTRE, "faradius faulna rsp usp owr iwr lw rao radialstyloid ulnarstyloid"),
        (Place.CENTRE, f"{_pairs(_WRIST, _SIDES_OF_A_WRIST)} {_outer(_WRIST, _SIDES_OF_A_WRIST)} wristulna wr"),
        (Place.CENTRE, f"{_pairs(_STYLOID, _SIDES_OF_A_STYLOID)} {_outer(_STYLOID, _SIDES_OF_A_STYLOID)}"),
        (Place.BONE, "hand"),
        # To a rig, these two start at the elbow; it has a hand.
        (Place.CENTRE, "radius+ulna fin handout"),
    ),
    "hip": (
        (Place.CENTRE, "hjc hipjc hipjointcenter"),
        (Place.WAIST, "asi asis ias fwt fwaist waistfront frontwaist hipfront fronthip anteriorsuperioriliacspine"),
        (Place.BONE, "upleg upperleg upperleg01 thigh thighbend femur"),
        (Place.CENTRE, "hip fep"),
        (Place.OUTER, "gt gtr gtro ftc troc troch trochanter greatertrochanter"),
        (Place.WAIST, "waist"),
    ),
    "knee": (
        (Place.CENTRE, f"kjc kneejc kneejointcenter {_KNEE_PAIRS} knee"),
        (Place.OUTER, f"kne {_outer(_KNEE)} lfc fle lek le lk knee1 kneelatepicondyle lepi lcon"),
        (Place.CENTRE, "feo"),
        # Moving trials often keep only the clusters above and below the knee.
        (Place.OUTER, "shankupper+shankupper+thighrear shanktoplateral+thighbottomlateral"),
        (Place.BONE, "lowerleg lowerleg01 lowleg shin shank calf tibia leg"),
    ),
    "ankle": (
        (Place.CENTRE, f"ajc anklejc anklejointcenter {_ANKLE_PAIRS} ankle"),
        (Place.OUTER, f"ank {_outer(_ANKLE)} lma fal lm mall"),
        (Place.CENTRE, "tio"),
        (Place.BONE, "foot talus"),
        (Place.CENTRE, "heel+midfootsup heeltop heel hee hel heelback cal calc calcaneus fcc"),
    ),
}

TRUNK_NAMES = {
    "pelvis": "hips pelvis midhip hipcenter spinebase hip hipscenter hipcentre chip",
    "spine": "spine1 spinemid spine spine01 spinenavel ab t12",
    "neck": "neck shouldercenter spineshoulder thorax neck01 neckcenter c7 cv7 spinetop backtop",
    "head": "head nose headcenter headtop tophead headfront",
}

# The back of the pelvis: a marker on each side, or one in the middle.
PELVIS_BACK_PAIRS = "psi psis ips bwt bwaist waistback backwaist hipback sips posteriorsuperioriliacspine"
PELVIS_BACK_MIDDLE = "sacr sacrum sacral vsacral vsac waistback waistcback"
