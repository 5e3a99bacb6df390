"""Synthetic people with known joint centres, and the markers that labs would stick on them."""

import numpy as np
from scipy.spatial.transform import Rotation

from poseda.core.roles import LIMB_ROLES

RATE = 30
FORWARD, LEFT, UP = np.eye(3)
Y_UP = Rotation.from_euler("x", 90, degrees=True).as_matrix()


def person(seconds=6.0, speed=1.2, stride=0.4, lean=0.0, slope=0.0):
    """The 12 limb centres by role, each (frames, 3): metres, Z up, facing +X. `stride` 0 stands and waves."""
    time = np.arange(round(seconds * RATE)) / RATE
    centres, phase = {}, 2 * np.pi * 0.9 * time
    trunk = 0.5 * (np.sin(lean) * FORWARD + np.cos(lean) * UP)

    def bone(metres, angle):
        return metres * (np.sin(angle)[:, None] * FORWARD - np.cos(angle)[:, None] * UP)

    for side, sign, side_phase in (("left", 1, phase), ("right", -1, phase + np.pi)):
        swing = stride * np.sin(side_phase) + 0.08
        hip = np.tile(0.09 * sign * LEFT, (len(time), 1))
        knee = hip + bone(0.43, swing)
        ankle = knee + bone(0.42, swing - 0.16 - 2 * stride * np.maximum(0, np.cos(side_phase)) ** 2)
        shoulder = hip + 0.09 * sign * LEFT + trunk
        elbow = shoulder + bone(0.29, -0.3 * np.sin(side_phase))
        wrist = elbow + bone(0.25, 0.5 - 0.4 * np.sin(side_phase))
        parts = {"shoulder": shoulder, "elbow": elbow, "wrist": wrist, "hip": hip, "knee": knee, "ankle": ankle}
        centres |= {f"{side}_{part}": place for part, place in parts.items()}
    height = 0.08 - np.minimum(centres["left_ankle"][:, 2], centres["right_ankle"][:, 2])
    travel = np.column_stack([0.7 + speed * time, 0.6 + 0 * time, height + slope * speed * time])
    return {role: centres[role] + travel for role in LIMB_ROLES}


def stacked(points):
    return np.stack(list(points.values()), axis=1)


def walker(**how):
    return stacked(person(**how))


def waver(**how):
    return walker(speed=0, stride=0, **how)


def lying(positions, along="y"):
    """On the back, on the floor, with the head toward +X or +Y."""
    turned = positions @ np.array([UP, -LEFT, FORWARD])
    if along == "y":
        turned = turned @ Rotation.from_euler("z", -90, degrees=True).as_matrix()
    return turned - [0.9, 0.9, turned[..., 2].min() - 0.08]


def tilted(positions, degrees, about=LEFT):
    return positions @ Rotation.from_rotvec(degrees * np.asarray(about), degrees=True).as_matrix()


def with_markers(centres, names):
    """`names` maps landmarks to a marker's name, in which {s} is L or R, and {side} is Left or Right."""
    markers = {}
    for side, sign in (("left", 1), ("right", -1)):
        limb = {role.removeprefix(side + "_"): place for role, place in centres.items() if role.startswith(side)}
        out, pelvis = sign * LEFT, limb["hip"] - 0.09 * sign * LEFT
        places = limb | {
            "acromion": limb["shoulder"] + 0.045 * UP,
            "asis": pelvis + 0.125 * out + 0.05 * FORWARD + 0.075 * UP,
            "psis": pelvis + 0.05 * out - 0.13 * FORWARD + 0.075 * UP,
            "sacrum": pelvis - 0.13 * FORWARD + 0.075 * UP,
            "collar": limb["shoulder"] - 0.15 * out,
            "mid_arm": 0.35 * limb["shoulder"] + 0.65 * limb["elbow"],
            "mid_thigh": 0.4 * limb["hip"] + 0.6 * limb["knee"] + 0.05 * out,
            "mid_shin": 0.5 * limb["knee"] + 0.5 * limb["ankle"],
            "thigh_rear": 0.25 * limb["hip"] + 0.75 * limb["knee"] + 0.06 * out,
            "shank_upper": 0.85 * limb["knee"] + 0.15 * limb["ankle"] + 0.05 * out,
            "heel": limb["ankle"] - 0.07 * FORWARD - 0.02 * UP,
            "midfoot": limb["ankle"] + 0.08 * FORWARD - 0.01 * UP,
        }
        for part, half in (("elbow", 0.035), ("wrist", 0.03), ("knee", 0.05), ("ankle", 0.04)):
            places |= {f"{part}_out": limb[part] + half * out, f"{part}_in": limb[part] - half * out}
        for landmark, name in names.items():
            markers[name.format(s=side[0].upper(), side=side.title())] = places[landmark]
    return markers


def _named(landmarks, names):
    return dict(zip(landmarks.split(), names.split(), strict=True))


_PAIRS = "acromion elbow_out elbow_in wrist_out wrist_in asis psis knee_out knee_in ankle_out ankle_in"
_RIG = "collar shoulder elbow wrist hip knee ankle"
MARKER_SETS = {
    "plug-in gait": _named(
        "acromion mid_arm elbow_out wrist_out wrist_in asis psis mid_thigh knee_out mid_shin ankle_out heel",
        "{s}SHO {s}UPA {s}ELB {s}WRA {s}WRB {s}ASI {s}PSI {s}THI {s}KNE {s}TIB {s}ANK {s}HEE",
    ),
    "gait2392 walking": _named(
        "acromion elbow_out wrist_out wrist_in asis sacrum thigh_rear shank_upper heel midfoot",
        "{s}.Acromium {s}.Elbow {s}.Wrist.Lat {s}.Wrist.Med {s}.ASIS V.Sacral {s}.Thigh.Rear {s}.Shank.Upper "
        "{s}.Heel {s}.Midfoot.Sup",
    ),
    "rajagopal": _named(
        _PAIRS, "{s}ACR {s}LEL {s}MEL {s}FAradius {s}FAulna {s}ASI {s}PSI {s}LFC {s}MFC {s}LMAL {s}MMAL"
    ),
    "opencap markers": _named(
        _PAIRS.replace("acromion", "shoulder"),
        "{s}_shoulder_study {s}_lelbow_study {s}_melbow_study {s}_lwrist_study {s}_mwrist_study {s}.ASIS_study "
        "{s}.PSIS_study {s}_knee_study {s}_mknee_study {s}_ankle_study {s}_mankle_study",
    ),
    "isb": _named(_PAIRS, "{s}_SAE {s}_HLE {s}_HME {s}_RSP {s}_USP {s}_IAS {s}_IPS {s}_FLE {s}_FME {s}_FAL {s}_TAM"),
    "qualisys sports": _named(
        "acromion mid_arm elbow_out elbow_in wrist_out wrist_in asis sacrum mid_thigh knee_out mid_shin ankle_out",
        "Q_{s}ShoulderTop Q_{s}Arm Q_{s}ElbowOut Q_{s}ElbowIn Q_{s}WristOut Q_{s}WristIn Q_Waist{s}Front Q_WaistBack "
        "Q_{s}Thigh Q_{s}KneeOut Q_{s}Shin Q_{s}AnkleOut",
    ),
    "motive markers": _named(
        "acromion mid_arm elbow_out wrist_out wrist_in asis psis mid_thigh knee_out mid_shin ankle_out",
        "Anna_{s}ShoulderTop Anna_{s}UArmHigh Anna_{s}ElbowOut Anna_{s}WristOut Anna_{s}WristIn Anna_Waist{s}Front "
        "Anna_Waist{s}Back Anna_{s}Thigh Anna_{s}KneeOut Anna_{s}Shin Anna_{s}AnkleOut",
    ),
    "a lab's own": _named(
        "shoulder mid_arm elbow wrist hip mid_thigh knee mid_shin ankle",
        "{s}Shoulder {s}UpperArm {s}Elbow {s}Wrist {s}Hip {s}Thigh {s}Knee {s}Shin {s}Ankle",
    ),
    "motive bones": _named(_RIG, "A:{s}Shoulder A:{s}UArm A:{s}FArm A:{s}Hand A:{s}Thigh A:{s}Shin A:{s}Foot"),
    "xsens": _named(
        _RIG, "{side}Shoulder {side}UpperArm {side}ForeArm {side}Hand {side}UpperLeg {side}LowerLeg {side}Foot"
    ),
    "mixamo": _named(
        _RIG, " ".join(f"mixamorig{{side}}{part}" for part in "Shoulder Arm ForeArm Hand UpLeg Leg Foot".split())
    ),
    "unreal": _named(_RIG, "clavicle_{s} upperarm_{s} lowerarm_{s} hand_{s} thigh_{s} calf_{s} foot_{s}"),
    "freemocap": _named(
        "shoulder elbow wrist hip knee ankle",
        " ".join(f"mediapipe_body_{{side}}_{part}" for part in "shoulder elbow wrist hip knee ankle".split()),
    ),
}


def save(path, positions, names=LIMB_ROLES, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    arrays = {"positions": positions, "joint_names": names and list(names), "rate": rate}
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})
    return path
