"""poseda beside two peers that get the same labels, features, mirror images and decoder, and no unlabelled motion.

    python -m benchmarks.peers DATA --out FOLDER [--few-labels FOLDER] [--suites A,B] [--seeds 0,1,2] [--peers A,B]

`trees` is scikit-learn's extra trees. `dlc2action` is DLC2Action's default network and loss, with its default
training settings, untuned. That package is not a dependency of poseda. Install it in a separate environment:

    pip install --no-deps dlc2action==1.0
    pip install editdistance einops opencv-python-headless optuna p_tqdm plotly ruamel.yaml

It takes the suites of `benchmarks.accuracy` in which one run serves everyone, and shares their runs in FOLDER.
"""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from scipy.ndimage import uniform_filter1d
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.accuracy import Trial, common_options, run_of, trials
from poseda.core.recording import Recording
from poseda.learn import inference, sources
from poseda.learn.recogniser import Recogniser
from poseda.prepare.windows import tile
from poseda.runs.plan import make_plan
from poseda.runs.run import SOURCE_ONLY
from poseda.runs.scoring import Outputs, score

# From features (ticks, channels) to the probability of each state (ticks, states).
Classifier = Callable[[np.ndarray], np.ndarray]
# Trees see no sequence, so they also get the means over a second at these distances, in ticks.
_TREE_CONTEXT = (-30, -15, -6, 0, 6, 15, 30)
_SEGMENT_TICKS, _SEGMENT_STRIDE = 128, 32
_EPOCHS = 50
_BATCH = 64
_NO_LABEL = -100


@dataclass(frozen=True)
class Track:
    """One view of a recording: features (ticks, channels), and the labelled state (ticks,), or -1."""

    features: np.ndarray
    states: np.ndarray


def views(model: Recogniser, recording: Recording) -> list[np.ndarray]:
    """What poseda's network is given at each tick: of the recording, and of its mirror image if sides are alike."""
    windows = tile([recording], model.spec.window)
    rows = inference.rows_of(model, recording)(windows.recording[:1], windows.centre[None])
    both = [rows, model.preprocess.mirrored(rows)] if model.spec.mirror else [rows]
    return [model.preprocess.per_window(view)[0].flatten(1).numpy() for view in both]


def trees(tracks: Sequence[Track], states: int, seed: int) -> Classifier:
    def with_context(features: np.ndarray) -> np.ndarray:
        means, ticks = uniform_filter1d(features, 9, axis=0), np.arange(len(features))
        return np.hstack([features, *(means[(ticks + offset).clip(0, ticks[-1])] for offset in _TREE_CONTEXT)])

    inputs = np.concatenate([with_context(track.features)[track.states >= 0] for track in tracks])
    labels = np.concatenate([track.states[track.states >= 0] for track in tracks])
    forest = ExtraTreesClassifier(200, min_samples_leaf=2, class_weight="balanced", random_state=seed)
    forest.fit(inputs, labels)
    return lambda features: forest.predict_proba(with_context(features)) @ np.eye(states)[forest.classes_]


def dlc2action(tracks: Sequence[Track], states: int, seed: int) -> Classifier:
    from dlc2action.loss.ms_tcn import MS_TCN_Loss
    from dlc2action.model.ms_tcn import MS_TCN3

    torch.manual_seed(seed)
    segments = []
    for track in tracks:
        features = np.pad(track.features, ((0, _SEGMENT_TICKS), (0, 0)))
        labels = np.pad(
            np.where(track.states < 0, _NO_LABEL, track.states), (0, _SEGMENT_TICKS), constant_values=_NO_LABEL
        )
        for start in range(0, max(1, len(track.states) - _SEGMENT_TICKS + _SEGMENT_STRIDE), _SEGMENT_STRIDE):
            part = slice(start, start + _SEGMENT_TICKS)
            if (labels[part] >= 0).any():
                segments.append((features[part].T, labels[part]))
    inputs, targets = (torch.from_numpy(np.stack(column)) for column in zip(*segments, strict=True))
    network = MS_TCN3(
        num_f_maps=128,
        num_classes=states,
        exclusive=True,
        dims={"features": inputs.shape[1:2]},
        num_layers_PG=15,
        num_layers_R=12,
        num_R=3,
        block_size_prediction=5,
    )
    network.ssl_off()
    counts = np.bincount(targets[targets >= 0], minlength=states).clip(1)
    loss = MS_TCN_Loss(states, weights=(len(segments) / counts).tolist(), focal=True, gamma=2, alpha=0.001)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3)
    for _ in range(_EPOCHS):
        for batch in torch.randperm(len(inputs)).split(_BATCH):
            logits, _ = network(inputs[batch], [])
            optimiser.zero_grad()
            loss(logits, targets[batch]).backward()
            optimiser.step()
    network.eval()

    @torch.no_grad()
    def classify(features: np.ndarray) -> np.ndarray:
        """In segments as long as those that it was trained on, averaged where they overlap."""
        summed = np.zeros((len(features), states))
        for start in range(0, len(features), _SEGMENT_STRIDE):
            part = slice(max(0, min(start, len(features) - _SEGMENT_TICKS)), start + _SEGMENT_TICKS)
            stages, _ = network(torch.from_numpy(features[part].T[None]), [])
            summed[part] += stages[-1, 0].softmax(dim=0).T.numpy()
        return summed / summed.sum(axis=1, keepdims=True)

    return classify


PEERS = {"trees": trees, "dlc2action": dlc2action}


def peer_scores(peer: str, trial: Trial, model: Recogniser, seed: int) -> list[dict[str, object]]:
    """`model` is poseda's source-only one, which lends its scaling of the features, its phases and its decoder."""
    started = time.process_time()
    plan, spec = make_plan(trial.lab, trial.config), model.spec
    tracks = []
    for recording in sources.with_all_labels(plan.sources, trial.config.fit):
        states = sources.states_of(tile([recording], spec.window), [recording], spec)
        tracks += [Track(features, states) for features in views(model, recording)]
    decoder = spec.decoder(1.0)
    classify = PEERS[peer](tracks, len(decoder.action_of), seed)
    rows = []
    for person in trial.scored:
        personal, outputs = plan.of(person), []
        for recording, split in zip(personal.targets, personal.splits, strict=True):
            logs = np.log(np.mean([classify(features) for features in views(model, recording)], axis=0) + 1e-4)
            looked = inference.look(model, recording)
            looked = replace(
                looked, state_logs=logs, log_probabilities=decoder.by_action(logs), novel=np.zeros(len(logs), bool)
            )
            outputs.append(Outputs(recording, split, inference.timeline_of(model, recording, looked, []), np.zeros(0)))
        scores = score(outputs, model.classes)
        rows.append({"person": person, "frame_accuracy": scores.frame_accuracy, "f1_50": scores.f1_50})
    return [row | {"cpu_seconds": time.process_time() - started} for row in rows]


def main() -> None:
    parser = common_options(__doc__, "uw-iom-stretches,uw-iom-one,uw-iom-three,utkinect")
    parser.add_argument("--peers", type=lambda text: text.split(","), default=",".join(PEERS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for name in options.suites:
        for seed in options.seeds:
            for trial in trials(name, seed, options):
                run, seconds = run_of(trial, options.out)
                for person in trial.scored:
                    for result, scores in run.of(person).summary.results.items():
                        found = {"frame_accuracy": scores.frame_accuracy, "f1_50": scores.f1_50}
                        took = np.nan if result == SOURCE_ONLY else seconds
                        rows.append({"suite": name, "learner": f"poseda, {result}", **found, "cpu_seconds": took})
                for peer in options.peers:
                    file = options.out / "runs" / f"{trial.name}-{peer}.json"
                    if not file.exists():
                        file.write_text(json.dumps(peer_scores(peer, trial, run.model(SOURCE_ONLY), seed)))
                    rows += [{"suite": name, "learner": peer, **row} for row in json.loads(file.read_text())]
    print(pd.DataFrame(rows).groupby(["suite", "learner"], sort=False).mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    main()
