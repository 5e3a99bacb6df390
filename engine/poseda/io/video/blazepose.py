"""Google's BlazePose GHUM (Bazarevsky et al. 2020; Grishchenko et al. 2022), run with LiteRT.

A detector proposes regions. A landmark model estimates 33 joints in one region, and says where to look next.
"""

import math
from functools import cache
from importlib.util import find_spec

import numpy as np
from PIL import Image

from poseda.core.presets import MEDIAPIPE
from poseda.errors import PosedaError
from poseda.io.video.estimator import Area, Body
from poseda.io.video.reader import INSTALL_ADVICE
from poseda.io.video.weights import Weights

_JOINTS = len(MEDIAPIPE)
_BODY = [0, *range(11, 17), *range(23, 29)]  # the nose, and the joints of the arms and legs

_DETECTOR_SIDE = 224
_ANCHORS_BY_GRID = {28: 2, 14: 2, 7: 6}
_MIN_DETECTION_SCORE = 0.3
_MAX_DETECTIONS = 4

_CROP_SIDE = 256
# The crop's side, in distances between a region's two points.
_CROP_SCALE = 2.5
_MIN_CROP_PIXELS = 16
_MIN_BODY_SCORE = 0.5
_SEGMENTATION_OUTPUT = 2
_HEATMAP_SIDE = 64
_HEATMAP_WINDOW = np.arange(-3, 4)
_MIN_HEAT = 0.5


class BlazePose:
    """An `Estimator` that runs the full BlazePose model on the CPU, with so many `threads`."""

    name = "BlazePose GHUM full (mediapipe 0.10.21)"
    joint_names: tuple[str, ...] = MEDIAPIPE.names

    def __init__(self, weights: Weights, threads: int = 1) -> None:
        if find_spec("ai_edge_litert") is None:
            raise PosedaError(f"To estimate poses, {INSTALL_ADVICE}")
        self._detector = _Network(weights.detector, threads)
        self._landmarks = _Network(_without_output(weights.landmarks, _SEGMENTATION_OUTPUT), threads)

    def estimate(self, picture: Image.Image, region: np.ndarray) -> Body | None:
        middle, top = region
        side = _CROP_SCALE * math.dist(middle, top)
        if side < _MIN_CROP_PIXELS:
            return None
        down = (middle - top) / math.dist(middle, top)
        turn = np.array([[down[1], -down[0]], down])  # the crop's x and y axes, as rows
        crop = _crop(picture, middle, turn * side, _CROP_SIDE)
        landmarks, score, heatmaps, world = self._landmarks.run(np.multiply(crop, 1 / 255, dtype=np.float32))
        if score.item() < _MIN_BODY_SCORE:
            return None

        # Each row has x, y, z, visibility and presence. The two after the joints are the next region.
        landmarks = landmarks.reshape(-1, 5)[: _JOINTS + 2]
        in_crop, heat = _refine(landmarks[:, :2] / _CROP_SIDE, heatmaps)
        pixels = middle + (in_crop - 0.5) @ turn * side
        world = world.reshape(-1, 3)[:_JOINTS]
        world[:, :2] = world[:, :2] @ turn
        visibility = _sigmoid(landmarks[:_JOINTS, 3:].min(axis=1))
        fit = float(np.average(heat[_BODY], weights=visibility[_BODY] + 1e-6))
        pixels = pixels.astype(np.float32)
        return Body(pixels[:_JOINTS], world, visibility, pixels[_JOINTS:], fit)

    def detect(self, picture: Image.Image, area: Area) -> list[np.ndarray]:
        middle = np.array([area.x, area.y])
        side = area.side
        # The detector sees few pixels, and sampling them from a large picture without averaging would alias.
        shrink = max(1, int(side / _DETECTOR_SIDE))
        crop = _crop(picture.reduce(shrink), middle / shrink, np.eye(2) * side / shrink, _DETECTOR_SIDE)
        boxes, logits = self._detector.run(np.multiply(crop, 2 / 255, dtype=np.float32) - 1)
        scores = _sigmoid(logits[:, 0])
        likely = np.flatnonzero(scores > _MIN_DETECTION_SCORE)
        likely = likely[np.argsort(-scores[likely])]

        # Each row has a face's middle, its width and height, then four points, of which two are the region.
        boxes = boxes[likely].reshape(-1, 6, 2) / _DETECTOR_SIDE
        faces = boxes[:, 0] + _anchors()[likely]
        regions = middle + (boxes[:, 2:4] + _anchors()[likely, None] - 0.5) * side
        is_left = np.ones(len(likely), bool)
        found: list[np.ndarray] = []
        while is_left.any() and len(found) < _MAX_DETECTIONS:
            best = is_left.argmax()
            is_same_face = is_left & (np.abs(faces - faces[best]) <= np.abs(boxes[best, 1]) / 2).all(axis=1)
            found.append(np.average(regions[is_same_face], axis=0, weights=scores[likely][is_same_face]))
            is_left &= ~is_same_face
        return found


class _Network:
    def __init__(self, model: bytes, threads: int) -> None:
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=model, num_threads=threads)
        self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._outputs = [output["index"] for output in self._interpreter.get_output_details()]

    def run(self, image: np.ndarray) -> list[np.ndarray]:
        self._interpreter.set_tensor(self._input, image[None])
        self._interpreter.invoke()
        return [self._interpreter.get_tensor(output)[0] for output in self._outputs]


@cache
def _without_output(model: bytes, output: int) -> bytes:
    """Drop the layers that feed only this output. The unused segmentation mask takes a quarter of the time."""
    import flatbuffers
    from ai_edge_litert.schema_py_generated import ModelT

    parsed = ModelT.InitFromPackedBuf(model, 0)
    graph = parsed.subgraphs[0]
    graph.outputs = np.delete(graph.outputs, output)
    needed = set(graph.outputs)
    kept = []
    for operator in reversed(graph.operators):
        if needed.intersection(operator.outputs):
            kept.append(operator)
            needed.update(operator.inputs)
    graph.operators = kept[::-1]
    builder = flatbuffers.Builder()
    builder.Finish(parsed.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


@cache
def _anchors() -> np.ndarray:
    """(2254, 2): the middle of the grid cell that each of the detector's rows belongs to, from 0 to 1."""
    grids = []
    for cells, anchors in _ANCHORS_BY_GRID.items():
        steps = (np.arange(cells) + 0.5) / cells
        grids.append(np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2).repeat(anchors, axis=0))
    return np.concatenate(grids)


def _crop(picture: Image.Image, middle: np.ndarray, edges: np.ndarray, pixels: int) -> np.ndarray:
    """(pixels, pixels, 3): the square whose top and left `edges` are the rows of a 2x2 array. Outside is black."""
    corner = middle - edges.sum(axis=0) / 2
    coefficients = np.column_stack([edges.T / pixels, corner]).ravel().tolist()
    return np.asarray(
        picture.transform((pixels, pixels), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR)
    )


def _refine(points: np.ndarray, heatmaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move each point (from 0 to 1) to the centre of the heat around it, where that is high. Returns the peaks too."""
    cells = np.floor(points * _HEATMAP_SIDE).astype(int)
    columns = cells[:, 0, None, None] + _HEATMAP_WINDOW
    rows = cells[:, 1, None, None] + _HEATMAP_WINDOW[:, None]
    is_inside = (columns >= 0) & (columns < _HEATMAP_SIDE) & (rows >= 0) & (rows < _HEATMAP_SIDE)
    channels = np.arange(len(points))[:, None, None]
    heat = _sigmoid(heatmaps[rows % _HEATMAP_SIDE, columns % _HEATMAP_SIDE, channels]) * is_inside
    sums = np.column_stack([(heat * columns).sum(axis=(1, 2)), (heat * rows).sum(axis=(1, 2))])
    peaks = heat.max(axis=(1, 2))
    is_sure = peaks >= _MIN_HEAT
    refined = points.copy()
    refined[is_sure] = sums[is_sure] / heat[is_sure].sum(axis=(1, 2))[:, None] / _HEATMAP_SIDE
    return refined, peaks


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
