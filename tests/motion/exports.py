"""One synthetic walk, written as each maker's software lays it out."""

import numpy as np

from tests.support import NAMES, motion

RATE = 50


def walk(frames=12):
    """Metres, Z up, and away from the origin so that only Z has a floor."""
    positions = motion(frames=frames)
    return (positions - [0, 0, positions[..., 2].min() - 0.05] + [5, -7, 0]).round(4)


def cells(values, separator=",", missing=""):
    return separator.join(missing if np.isnan(value) else f"{value:.4f}" for value in np.ravel(values))


def vicon_block(title, rate, names, axes, units, rows):
    width = len(axes.split(","))
    lines = [
        title,
        str(rate),
        ",," + "".join(name + "," * width for name in names),
        "Frame,Sub Frame," + ",".join([axes] * len(names)),
        ",," + ",".join(unit if "," in unit else ",".join([unit] * width) for unit in units),
    ]
    return "\n".join(lines + [f"{41 + frame},0,{cells(row)}" for frame, row in enumerate(rows)]) + "\n\n"


def force_plate(frames=12):
    return vicon_block("Devices", 1000, ["AMTI - Force"], "Fx,Fy,Fz", ["N"], np.full((frames, 3), 700.0))


def vicon(positions, names=None):
    names = names or [f"Ann:{name}" for name in NAMES]
    angles = vicon_block("Model Outputs", RATE, ["Ann:LKneeAngles"], "X,Y,Z", ["deg"], np.ones((len(positions), 3)))
    markers = vicon_block("Trajectories", RATE, names, "X,Y,Z", ["mm"] * len(names), 1000 * positions)
    return force_plate() + markers + angles


def vicon_segments(positions):
    rows = np.concatenate([np.ones_like(positions), 1000 * positions], axis=2)
    names = [f"Ann:{name}" for name in NAMES]
    return vicon_block("Segments", RATE, names, "RX,RY,RZ,TX,TY,TZ", ["deg,deg,deg,mm,mm,mm"] * len(names), rows)


def motive(positions, rotation="X,Y,Z,W", space="Global"):
    """Bones, then markers a centimetre from them, then an unlabelled marker."""
    turn = rotation.split(",")
    columns = []
    for name in NAMES:
        columns += [("Bone", f"Ann:{name}", "Rotation", axis) for axis in turn]
        columns += [("Bone", f"Ann:{name}", "Position", axis) for axis in "XYZ"]
    for name in [*(f"Ann:{name}_skin" for name in NAMES), "Unlabeled 1189"]:
        columns += [("Marker", name, "Position", axis) for axis in "XYZ"]
    kinds, names, quantities, axes = (",".join(row) for row in zip(*columns, strict=True))
    lines = [
        f"Format Version,1.23,Take Name,walk,Take Notes,,Capture Frame Rate,100.000000,Export Frame Rate,{RATE}.000000,"
        f"Length Units,Meters,Coordinate Space,{space}",
        "",
        f",Type,{kinds}",
        f",Name,{names}",
        ",ID," + ",".join(f'"{column // 3}"' for column in range(len(columns))),
        f",,{quantities}",
        f"Frame,Time (Seconds),{axes}",
    ]
    for frame, pose in enumerate(positions):
        bones = np.hstack([np.full((len(pose), len(turn)), 0.5), pose])
        lines.append(f"{frame},{frame / RATE:.6f},{cells(bones)},{cells(pose + 0.01)},,,")
    return "\n".join(lines) + "\n"


def qualisys(positions, headings=True, clocks=True):
    lines = [
        f"NO_OF_FRAMES\t{len(positions)}",
        f"NO_OF_MARKERS\t{len(NAMES)}",
        f"FREQUENCY\t{RATE}",
        "TIME_STAMP\t2026-03-02, 10:39:38.777\t4066.66",
        "DATA_INCLUDED\t3D",
        "EVENT\tstart\t2\t0.02",
        "MARKER_NAMES\t" + "\t".join(NAMES),
        "TRAJECTORY_TYPES\t" + "\t".join(["Measured"] * len(NAMES)),
    ]
    if headings:
        names = "\t".join(f"{name} {axis}" for name in NAMES for axis in "XYZ")
        lines.append(f"Frame\tTime\t{names}\t" if clocks else names)
    for frame, pose in enumerate(positions):
        row = cells(1000 * pose, "\t", "NULL")
        lines.append(f"{frame + 1}\t{frame / RATE:.5f}\t{row}" if clocks else row)
    return "\n".join(lines) + "\n"


def qualisys_skeleton(positions, reference="GLOBAL"):
    lines = [f"NO_OF_FRAMES\t{len(positions)}", f"FREQUENCY\t{RATE}", f"REFERENCE\t{reference}", "SCALE\t1.0"]
    lines.append("Frame\tTime" + "".join(f"\t{name}\tX\tY\tZ\tQX\tQY\tQZ\tQW" for name in NAMES))
    for frame, pose in enumerate(positions):
        segments = ["\t\t" + cells([*(1000 * place), 0, 0, 0, 1], "\t") for place in pose]
        lines.append(f"{frame + 1}\t{frame / RATE:.5f}" + "".join(segments))
    return "\n".join(lines) + "\n"


def captury(positions, names=NAMES):
    lines = [
        "Recorded at;2026-03-02 15:52:37",
        f"Frames;{len(positions)}",
        ";;;CenterOfGravity;;;" + "".join(f"{name}Positions;;;{name}Angles;;;" for name in names) + "Knee Hip Ratio;",
        "Frame;Sub Frame;Annotations;" + "X;Y;Z;" * (1 + 2 * len(names)),
        ";;;mm;mm;mm;" + "mm;mm;mm;deg;deg;deg;" * len(names) + "Ratio;",
    ]
    for frame, pose in enumerate(1000 * positions):
        joints = cells(np.hstack([pose, np.full_like(pose, 20)]), "; ")
        lines.append(f"{frame};0;;1;2;3;{joints}; 1.6; 0.3; 0.9; 13.1;")
    return "\n".join(lines) + "\n"


def deeplabcut(positions, axes=("x", "y", "z")):
    lines = [
        "scorer," + ",".join(["DLC_3D"] * 3 * len(NAMES)),
        "bodyparts," + ",".join(name for name in NAMES for _ in axes),
        "coords," + ",".join(axes * len(NAMES)),
    ]
    return "\n".join(lines + [f"{frame},{cells(pose)}" for frame, pose in enumerate(positions)]) + "\n"


def anipose(positions):
    names = [f"{name}_{value}" for name in NAMES for value in ("x", "y", "z", "error", "ncams", "score")]
    lines = [",".join([*names, "center_0", "M_00", "fnum"])]
    lines += [f"{cells(np.hstack([pose, np.ones_like(pose)]))},0,1,{frame}" for frame, pose in enumerate(positions)]
    return "\n".join(lines) + "\n"


def visual3d(positions):
    rows = (["walk.c3d"] * len(NAMES), NAMES, ["TARGET"] * len(NAMES), ["ORIGINAL"] * len(NAMES))
    lines = ["".join(f"\t{cell}" * 3 for cell in row) for row in rows] + ["ITEM" + "\tX\tY\tZ" * len(NAMES)]
    return "\n".join(lines + [f"{frame + 1}\t" + cells(pose, "\t") for frame, pose in enumerate(positions)]) + "\n"


def mvnx(positions):
    segments = "".join(
        f'<segment label="{name}" id="{index}"><points><point label="p"><pos_b>0 0 0</pos_b></point></points></segment>'
        for index, name in enumerate(NAMES, 1)
    )
    frames = [f'<frame time="0" type="tpose"><position>{cells(np.ones_like(positions[0]), " ")}</position></frame>']
    frames += [
        f'<frame time="{frame * 1000 // RATE}" index="{frame}" type="normal"><orientation>1 0 0 0</orientation>'
        f"<position>{cells(pose, ' ', 'nan')}</position></frame>"
        for frame, pose in enumerate(positions)
    ]
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<mvnx xmlns="http://www.xsens.com/mvn/mvnx" version="4">\n'
        f'<subject label="Ann" frameRate="{RATE}"><segments>{segments}</segments>\n<frames>\n'
        + "\n".join(frames)
        + "\n</frames></subject></mvnx>\n"
    )
