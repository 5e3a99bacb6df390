"""The skeletons of formats whose files do not name their joints."""

import numpy as np

from poseda.core.skeleton import Skeleton

# Name, parent, offset from the parent in mm (Y up, subject S1's body), and whether the paper uses it.
_H36M_JOINTS = (
    ("Hips", -1, (0.0, 0.0, 0.0), False),
    ("RightUpLeg", 0, (-132.949, 0.0, 0.0), False),
    ("RightLeg", 1, (0.0, -442.895, 0.0), True),
    ("RightFoot", 2, (0.0, -454.206, 0.0), True),
    ("RightToeBase", 3, (0.0, 0.0, 162.767), True),
    ("RightToeEnd", 4, (0.0, 0.0, 74.999), True),
    ("LeftUpLeg", 0, (132.949, 0.0, 0.0), False),
    ("LeftLeg", 6, (0.0, -442.894, 0.0), True),
    ("LeftFoot", 7, (0.0, -454.207, 0.0), True),
    ("LeftToeBase", 8, (0.0, 0.0, 162.767), True),
    ("LeftToeEnd", 9, (0.0, 0.0, 75.0), True),
    ("Spine", 0, (0.0, 0.1, 0.0), False),
    ("Spine1", 11, (0.0, 233.383, 0.0), True),
    ("Neck", 12, (0.0, 257.078, 0.0), True),
    ("Head", 13, (0.0, 121.135, 0.0), True),
    ("HeadEnd", 14, (0.0, 115.002, 0.0), True),
    ("LeftShoulder", 12, (0.0, 257.078, 0.0), False),
    ("LeftArm", 16, (0.0, 151.034, 0.0), True),
    ("LeftForeArm", 17, (0.0, 278.883, 0.0), True),
    ("LeftHand", 18, (0.0, 251.733, 0.0), True),
    ("LeftHandThumb", 19, (0.0, 0.0, 0.0), False),
    ("LeftThumbEnd", 20, (0.0, 0.0, 100.0), True),
    ("LeftWristEnd", 19, (0.0, 100.0, 0.0), True),
    ("LeftHandEnd", 22, (0.0, 0.0, 0.0), False),
    ("RightShoulder", 12, (0.0, 257.078, 0.0), False),
    ("RightArm", 24, (0.0, 151.031, 0.0), True),
    ("RightForeArm", 25, (0.0, 278.893, 0.0), True),
    ("RightHand", 26, (0.0, 251.729, 0.0), True),
    ("RightHandThumb", 27, (0.0, 0.0, 0.0), False),
    ("RightThumbEnd", 28, (0.0, 0.0, 100.0), True),
    ("RightWristEnd", 27, (0.0, 137.5, 0.0), True),
    ("RightHandEnd", 30, (0.0, 0.0, 0.0), False),
)
H36M = Skeleton(
    names=tuple(joint[0] for joint in _H36M_JOINTS),
    parents=tuple(joint[1] for joint in _H36M_JOINTS),
    preferred=tuple(index for index, joint in enumerate(_H36M_JOINTS) if joint[3]),
)
H36M_OFFSETS = np.array([joint[2] for joint in _H36M_JOINTS]) / 1000


def _tree(links: str) -> Skeleton:
    """Build from "joint<parent" words, in file order."""
    pairs = [word.partition("<")[::2] for word in links.split()]
    names = tuple(name for name, _ in pairs)
    return Skeleton(names, tuple(names.index(parent) if parent else -1 for _, parent in pairs))


def _arm(side: str, top: str) -> str:
    return f"Shoulder{side}<{top} Elbow{side}<Shoulder{side} Wrist{side}<Elbow{side} Hand{side}<Wrist{side} "


def _leg(side: str, top: str) -> str:
    return f"Hip{side}<{top} Knee{side}<Hip{side} Ankle{side}<Knee{side} Foot{side}<Ankle{side} "


def _pairs(*links: str) -> str:
    """Left then right of each "part<parent"; a parent in capitals has no side."""
    words = []
    for link in links:
        part, parent = link.split("<")
        for side in ("left_", "right_"):
            words.append(f"{side}{part}<{parent.lower() if parent.isupper() else side + parent}")
    return " ".join(words) + " "


UTD_MHAD = _tree(
    "Head<ShoulderCenter ShoulderCenter<Spine Spine<HipCenter HipCenter "
    + _arm("Left", "ShoulderCenter")
    + _arm("Right", "ShoulderCenter")
    + _leg("Left", "HipCenter")
    + _leg("Right", "HipCenter")
)
MSR_ACTION3D = _tree(
    _pairs("shoulder<NECK")
    + "neck<spine spine<pelvis "
    + _pairs("hip<PELVIS")
    + "pelvis "
    + _pairs("elbow<shoulder", "wrist<elbow", "hand<wrist", "knee<hip", "ankle<knee", "foot<ankle")
    + "head<neck"
)
KINECT_V2 = _tree(
    "SpineBase SpineMid<SpineBase Neck<SpineShoulder Head<Neck "
    + _arm("Left", "SpineShoulder")
    + _arm("Right", "SpineShoulder")
    + _leg("Left", "SpineBase")
    + _leg("Right", "SpineBase")
    + "SpineShoulder<SpineMid HandTipLeft<HandLeft ThumbLeft<HandLeft HandTipRight<HandRight ThumbRight<HandRight"
)
MEDIAPIPE = _tree(
    "nose<left_shoulder left_eye_inner<nose left_eye<left_eye_inner left_eye_outer<left_eye "
    "right_eye_inner<nose right_eye<right_eye_inner right_eye_outer<right_eye "
    + _pairs("ear<eye_outer")
    + "mouth_left<nose mouth_right<nose "
    + _pairs("shoulder<hip", "elbow<shoulder", "wrist<elbow", "pinky<wrist", "index<wrist", "thumb<wrist")
    + "left_hip right_hip<left_hip "
    + _pairs("knee<hip", "ankle<knee", "heel<ankle", "foot_index<ankle")
)
H36M_17 = _tree(
    "Hips RightHip<Hips RightKnee<RightHip RightAnkle<RightKnee LeftHip<Hips LeftKnee<LeftHip "
    "LeftAnkle<LeftKnee Spine<Hips Thorax<Spine Nose<Thorax Head<Nose LeftShoulder<Thorax "
    "LeftElbow<LeftShoulder LeftWrist<LeftElbow RightShoulder<Thorax RightElbow<RightShoulder "
    "RightWrist<RightElbow"
)

COCO_17 = _tree(
    "nose<left_shoulder "
    + _pairs("eye<NOSE", "ear<eye", "shoulder<hip", "elbow<shoulder", "wrist<elbow")
    + "left_hip right_hip<left_hip "
    + _pairs("knee<hip", "ankle<knee")
)
HALPE_26 = _tree(
    "nose<neck "
    + _pairs("eye<NOSE", "ear<eye", "shoulder<NECK", "elbow<shoulder", "wrist<elbow")
    + _pairs("hip<PELVIS", "knee<hip", "ankle<knee")
    + "head<nose neck<pelvis pelvis "
    + _pairs("big_toe<ankle", "small_toe<ankle", "heel<ankle")
)
OPENPOSE_25 = _tree(
    "Nose<Neck Neck<MidHip RShoulder<Neck RElbow<RShoulder RWrist<RElbow LShoulder<Neck LElbow<LShoulder "
    "LWrist<LElbow MidHip RHip<MidHip RKnee<RHip RAnkle<RKnee LHip<MidHip LKnee<LHip LAnkle<LKnee "
    "REye<Nose LEye<Nose REar<REye LEar<LEye LBigToe<LAnkle LSmallToe<LBigToe LHeel<LAnkle "
    "RBigToe<RAnkle RSmallToe<RBigToe RHeel<RAnkle"
)
OPENPOSE_18 = _tree(
    "Nose<Neck Neck RShoulder<Neck RElbow<RShoulder RWrist<RElbow LShoulder<Neck LElbow<LShoulder LWrist<LElbow "
    "RHip<Neck RKnee<RHip RAnkle<RKnee LHip<Neck LKnee<LHip LAnkle<LKnee REye<Nose LEye<Nose REar<REye LEar<LEye"
)
_SMPL_BODY = (
    "pelvis "
    + _pairs("hip<PELVIS")
    + "spine1<pelvis "
    + _pairs("knee<hip")
    + "spine2<spine1 "
    + _pairs("ankle<knee")
    + "spine3<spine2 "
    + _pairs("foot<ankle")
    + "neck<spine3 "
    + _pairs("collar<SPINE3")
    + "head<neck "
    + _pairs("shoulder<collar", "elbow<shoulder", "wrist<elbow")
)
SMPL_22, SMPL_24 = _tree(_SMPL_BODY), _tree(_SMPL_BODY + _pairs("hand<wrist"))
KINECT_V1 = _tree(
    "HipCenter Spine<HipCenter ShoulderCenter<Spine Head<ShoulderCenter "
    + _arm("Left", "ShoulderCenter")
    + _arm("Right", "ShoulderCenter")
    + _leg("Left", "HipCenter")
    + _leg("Right", "HipCenter")
)
AZURE_KINECT = _tree(
    "Pelvis SpineNavel<Pelvis SpineChest<SpineNavel Neck<SpineChest "
    + "".join(
        f"Clavicle{side}<SpineChest {_arm(side, 'Clavicle' + side)} HandTip{side}<Hand{side} Thumb{side}<Wrist{side} "
        for side in ("Left", "Right")
    )
    + _leg("Left", "Pelvis")
    + _leg("Right", "Pelvis")
    + "Head<Neck Nose<Head EyeLeft<Head EarLeft<Head EyeRight<Head EarRight<Head"
)

KNOWN_SKELETONS = {
    "azure-kinect": AZURE_KINECT,
    "coco-17": COCO_17,
    "h36m": H36M,
    "h36m-17": H36M_17,
    "halpe-26": HALPE_26,
    "kinect-v1": KINECT_V1,
    "kinect-v2": KINECT_V2,
    "mediapipe": MEDIAPIPE,
    "msr-action3d": MSR_ACTION3D,
    "openpose-18": OPENPOSE_18,
    "openpose-25": OPENPOSE_25,
    "smpl": SMPL_24,
    "utd-mhad": UTD_MHAD,
}
# By preset and joint count, for files that state no rate. Arrays of SMPL without hands are HumanML3D's form.
USUAL_RATES = {("smpl", len(SMPL_22)): 20.0}


def preset(name: str, joints: int) -> Skeleton:
    """SMPL comes with hands or without."""
    if name == "smpl" and joints == len(SMPL_22):
        return SMPL_22
    return KNOWN_SKELETONS[name]
