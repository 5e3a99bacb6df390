"""What a model looks at."""

import numpy as np
import torch

from poseda.core.recording import Recording
from poseda.core.skeleton import Skeleton
from poseda.learn.backbones.stsgcn import GraphLayer
from poseda.learn.inference import positions_at
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import tile


def _shown_joints(model: Recogniser, skeleton: Skeleton) -> dict[int, int]:
    """The joint of `skeleton` that stands for each of the model's."""
    ours = model.spec.body.skeleton
    by_role = {ours.roles[role]: skeleton.roles[role] for role in ours.roles if role in skeleton.roles}
    return by_role | {
        joint: skeleton.names.index(name) for joint, name in enumerate(ours.names) if name in skeleton.names
    }


def influence_at(model: Recogniser, recording: Recording, seconds: float) -> np.ndarray:
    """For each of the recording's joints, from 0 to 1, how much it drove the prediction at that moment."""
    shape, rate = model.spec.window, recording.rate
    times = seconds * rate + shape.step(rate) * (np.arange(shape.frames) - (shape.frames - 1) / 2)
    if shape.whole_clips and len(tile([recording], shape)) == 1:
        times = np.linspace(0, len(recording) - 1, shape.frames)
    importance = joint_importance(model, positions_at(model, recording, times.clip(0, len(recording) - 1)))
    shown, influence = _shown_joints(model, recording.skeleton), np.zeros(len(recording.skeleton))
    influence[list(shown.values())] = importance[list(shown)] / (importance.max() or 1)
    return influence


def links_on(model: Recogniser, skeleton: Skeleton) -> list[tuple[int, int, float]]:
    """`joint_links` between the joints of another skeleton."""
    shown = _shown_joints(model, skeleton)
    return [(shown[a], shown[b], strength) for a, b, strength in joint_links(model) if a in shown and b in shown]


@torch.no_grad()
def joint_importance(model: Recogniser, window: np.ndarray) -> np.ndarray:
    """For each joint of the skeleton, how far the predicted class's log-odds fall when that joint
    is held still in its average place. Joints that the network does not see get zero."""
    inputs = model.preprocess.joints
    rows = model.preprocess.per_frame(torch.from_numpy(window).to(model.device)).repeat(len(inputs) + 1, 1, 1, 1)
    for index in range(len(inputs)):
        joint = rows[index + 1, :, index]
        joint[:] = torch.where(joint.isnan(), joint, model.preprocess.usual_pose[index])
    logits = model.eval().head(model.embed_windows(rows)).cpu()
    is_predicted = torch.arange(logits.shape[1]) == logits[0].argmax()
    odds = logits[:, is_predicted][:, 0] - logits[:, ~is_predicted].logsumexp(dim=1)
    importance = np.zeros(len(model.spec.body.skeleton))
    importance[inputs] = (odds[0] - odds[1:]).clamp_min(0).numpy()
    return importance


def joint_links(model: Recogniser, count: int = 12) -> list[tuple[int, int, float]]:
    """STS-GCN's strongest links between joints, over all layers and frames; strengths run up to 1."""
    layers = [
        layer.joint_links.detach().abs().mean(dim=0) for layer in model.modules() if isinstance(layer, GraphLayer)
    ]
    if not layers:
        return []
    strength, inputs = torch.stack(layers).mean(dim=0).cpu().numpy(), model.preprocess.joints
    # Shuffling moves the joints, and the root's travel and turn are inputs that are no joints.
    places = [(place, inputs[row]) for place, row in enumerate(model.preprocess.order.tolist()) if row < len(inputs)]
    links = [(a, b, float(strength[i, j] + strength[j, i])) for i, a in places for j, b in places if a < b]
    links = sorted(links, key=lambda link: -link[2])[:count]
    return [(a, b, value / links[0][2]) for a, b, value in links]
