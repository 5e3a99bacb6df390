"""Whole fits and runs, with every method and backbone."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

import poseda
from poseda.catalog import BACKBONES, METHODS
from poseda.config import RunConfig, TrainingSettings
from poseda.core.presets import H36M
from poseda.core.skeleton import infer_skeleton, numbered_names
from poseda.errors import ConfigError
from poseda.io.lab.load import load_lab
from poseda.learn.curves import TARGET_WATCHED
from poseda.learn.methods.base import Task
from poseda.learn.recogniser import Recogniser
from poseda.learn.sampling import FrameStore, LabelledSampler, Sampler
from poseda.prepare.windows import WindowShape, tile
from poseda.runs.experiment import train
from poseda.runs.run import ADAPTED, REFIT, SOURCE_ONLY
from tests.support import only, relabelled, same_weights, tiny, unlabelled, with_motion, with_target


def sampler_of(model, recordings):
    windows = tile(recordings, model.spec.window)
    return Sampler(FrameStore(model, recordings), windows, np.ones(len(windows), bool), augment=False, mirror=False)


@pytest.mark.parametrize("method", list(METHODS))
def test_scored_labels_and_the_order_of_files_never_reach_the_weights(few, tmp_path, method):
    config, permuted = tiny(method=method, schedule="plateau"), with_target(few, relabelled)
    first = train(few, config, tmp_path / "first")
    second = train(only(few, *permuted.recordings[::-1]), config, tmp_path / "permuted")
    assert same_weights(first, second) and not np.array_equal(first.windows.label, second.windows.label)
    if method != "none":
        assert not np.array_equal(*first.windows.probabilities.values())


def test_scored_labels_stay_out_under_the_paper_protocol(few, tmp_path):
    datasets = few, with_target(few, relabelled)
    config = tiny(protocol="paper", method="grl")
    assert same_weights(*(train(data, config, tmp_path / str(index)) for index, data in enumerate(datasets)))


def test_an_unlabelled_target_gets_the_transductive_model_and_no_accuracy(few, tmp_path):
    run = train(with_target(few, unlabelled), tiny(), tmp_path / "unlabelled")
    report = run.summary.report()
    assert "S9, unlabelled," in run.summary.conditions
    assert same_weights(run, train(few, tiny(protocol="transductive"), tmp_path / "labelled"))
    assert {report[name] for name in ("accuracy", "balanced_accuracy", "frame_accuracy", "f1_50", "edit")} == {None}
    assert sum(report["predicted_shares"].values()) == pytest.approx(1) and 0 < report["confidence"] <= 1
    assert report["domain_distance"] is not None and TARGET_WATCHED not in {point.name for point in run.history}
    # The API is the same fit, whatever labels the target has.
    settings = {"steps": 6, "batch_size": 8, "device": "cpu"}
    sources, targets = few.of("S1"), list(map(relabelled, few.of("S9")))
    assert same_weights(run, poseda.fit(sources, targets, **settings).recogniser)
    assert not same_weights(run, poseda.fit(sources, targets, seed=1, **settings).recogniser)


def test_fitting_leaves_its_start_as_it_was(trained, small):
    start = poseda.load_model(trained.model_file(SOURCE_ONLY))
    before = copy.deepcopy(start)
    adapted = poseda.fit(unlabelled=small.of("S9"), start=start, steps=3, batch_size=8)
    assert same_weights(start.recogniser, before.recogniser) and start.notes == before.notes
    assert not same_weights(start.recogniser, adapted.recogniser)


def test_adapting_on_a_few_seconds_leaves_the_model_alone_and_says_so(trained, small):
    start = poseda.load_model(trained.model_file(SOURCE_ONLY))
    model = poseda.fit(unlabelled=[item.excerpt(0, 75) for item in small.of("S9")[::2]], start=start, steps=3)
    assert same_weights(model.recogniser, start.recogniser)
    assert any("left the model as it was" in note for note in model.notes)


def test_half_a_bout_of_each_action_is_enough_to_adapt_on(trained, small):
    """That is what the demo's first run has."""
    start = poseda.load_model(trained.model_file(SOURCE_ONLY))
    model = poseda.fit(unlabelled=[item.excerpt(0, 200) for item in small.of("S9")[::2]], start=start, steps=3)
    assert not same_weights(model.recogniser, start.recogniser)


@pytest.mark.parametrize("backbone", list(BACKBONES))
def test_every_method_steps_the_backbone(trained, small, backbone):
    per_frame = BACKBONES[backbone].load().per_frame
    window = WindowShape(33, 3.3, per_frame=True, ticks=5) if per_frame else WindowShape(4, 0.4)
    spec = replace(poseda.load_model(trained.folder).recogniser.spec, backbone=backbone, window=window, mirror=False)
    model = Recogniser(spec)
    sampler = sampler_of(model, [recording.excerpt(0, 100) for recording in small.recordings[:2]])
    source = LabelledSampler(sampler, sampler.windows.recording, sampler.windows.recording, balanced=True)
    task = Task(TrainingSettings(batch_size=4, contrastive=True), 5, source, sampler, np.full(len(sampler), -1))
    # ResNet-50's 23 million weights are slow to step, so it gets the paper's best method alone.
    for name in ["grl"] if backbone == "resnet50" else sorted(set(METHODS) - {"selftrain", "adabn"}):
        first_weights = next(model.encoder.parameters())
        before = first_weights.detach().clone()
        losses = METHODS[name].load()(model, task).train().update(1, np.random.default_rng(0))
        assert "contrastive" in losses and all(loss.isfinite() for loss in losses.values()), name
        assert not torch.equal(before, first_weights), name


@pytest.mark.parametrize(("balanced", "share"), [(True, 0.5), (False, 0.1)])
def test_balanced_sampling(trained, small, balanced, share):
    spec = replace(poseda.load_model(trained.folder).recogniser.spec, backbone="temporal", window=WindowShape(25, 2.0))
    sampler = sampler_of(Recogniser(spec), small.recordings[:3])
    labels = np.repeat([0, 1, -1], [72, 8, len(sampler) - 80])
    labelled = LabelledSampler(sampler, labels, labels, balanced)
    assert labelled.draw(2000, np.random.default_rng(0))[1].float().mean() == pytest.approx(share, abs=0.04)


def test_the_baseline_is_the_source_only_run(trained, small, tmp_path):
    alone = train(small, RunConfig(**trained.summary.settings | {"method": "none"}), tmp_path / "none")
    assert list(alone.summary.results) == [SOURCE_ONLY] and alone.summary.final == trained.summary.baseline
    assert trained.summary.final.balanced_accuracy > 0.9 and trained.summary.final.f1_50 > 0.8


def test_a_refit_keeps_the_model_that_saw_everything_and_the_scores_of_the_one_that_did_not(few, tmp_path):
    run = train(few, tiny(refit=True), tmp_path / "refit")
    everything = train(few, tiny(protocol="transductive"), tmp_path / "all")
    assert (run.summary.kept, run.summary.scored) == (REFIT, ADAPTED) and same_weights(run, everything)
    assert not same_weights(run, poseda.load_model(run.model_file(ADAPTED)).recogniser)
    assert run.summary.results[REFIT].accuracy is None and any("refit on all" in note for note in run.summary.notes)


def test_source_free_adaptation(trained, small, tmp_path):
    newcomer = only(small, *small.of("S9"))
    run = train(newcomer, tiny(), tmp_path / "personal", saved_model=trained.folder)
    assert run.summary.baseline.accuracy == trained.summary.baseline.accuracy and run.summary.sources == ()
    assert not np.array_equal(*run.windows.probabilities.values())
    permuted = train(with_target(newcomer, relabelled), tiny(), tmp_path / "permuted", saved_model=trained.folder)
    assert same_weights(run, permuted)
    for config, cause in ((tiny(target="S1"), "not a new person"), (tiny(method="grl"), "needs the source data")):
        with pytest.raises(ConfigError, match=cause):
            train(small, config, tmp_path / "refused", saved_model=trained.folder)


def test_mirroring_is_off_when_two_actions_are_mirror_images(trained, small):
    def left_handed(recording):
        positions = recording.positions[:, list(H36M.mirror)] * [-1, 1, 1]
        return with_motion(recording, positions, segments=((0, len(recording), "left wave"),))

    waves = [recording for recording in small.recordings if recording.actions == ("waving",)]
    sided = only(small, *waves[::2], *map(left_handed, waves[1::2]))
    model = poseda.fit(sided.of("S1", "S5"), steps=30, batch_size=16)
    assert poseda.load_model(trained.folder).recogniser.spec.mirror and not model.recogniser.spec.mirror
    assert poseda.evaluate(model, sided.of("S9")).accuracy > 0.9


def test_five_unnamed_joints_train_in_mixed_precision(small, tmp_path):
    joints = [0, 3, 8, 19, 27]
    skeleton = infer_skeleton(numbered_names(5), small.recordings[0].positions[:, joints])
    sparse = [item.with_poses(positions=item.positions[:, joints], skeleton=skeleton) for item in small.recordings]
    run = train(only(small, *sparse), tiny(steps=30, precision="mixed", window_seconds=3.0), tmp_path / "run")
    assert run.summary.final.accuracy > 0.6 and any("no names" in note for note in run.summary.notes)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda data: {}, "some recordings"),
        (lambda data: {"labelled": "lab"}, "Give recordings"),
        (lambda data: {"labelled": map(unlabelled, data.of("S1"))}, "No labelled recording of S1"),
        (lambda data: {"labelled": data.of("S1")[0]}, "at least two actions"),
        (lambda data: {"unlabelled": data.of("S1")}, "at least two actions"),
        (lambda data: {"labelled": data, "protocol": "paper"}, "setting of a run"),
    ],
)
def test_a_fit_that_cannot_be_made_says_why(small, arguments, cause):
    with pytest.raises(ConfigError, match=cause):
        poseda.fit(**arguments(small))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("backbone", list(BACKBONES))
@pytest.mark.parametrize("method", list(METHODS))
def test_a_model_trained_on_cuda_predicts_the_same_on_a_cpu(small, tmp_path, method, backbone):
    run = train(small, tiny(method=method, backbone=backbone, device="cuda"), tmp_path / "run")
    index = [item.name for item in run.recordings].index(small.recordings[-1].name)
    on_cpu = poseda.load_model(run.folder).predict(small.recordings[-1]).probabilities
    assert np.allclose(on_cpu, run.timeline(index).probabilities, atol=0.02)


def test_adaptation_gains_on_human36m_and_the_model_recognises_other_rigs_walking(real, h36m, tmp_path):
    run = train(h36m, RunConfig("S1", steps=400, protocol="transductive"), tmp_path / "run")
    assert run.summary.baseline.balanced_accuracy > 0.45
    assert run.summary.final.balanced_accuracy > run.summary.baseline.balanced_accuracy + 0.05
    model = poseda.load_model(run.folder)
    for name in ("bvh/02_01.bvh", "bvh/dataset-1_walk_normal_001.bvh", "trc/opencap.trc"):
        timeline = model.predict(real / "samples" / name)
        assert np.mean([action.startswith("walking") for action in timeline.actions]) > 0.5, name
        assert timeline.budget()[0].action.startswith("walking"), name
    names = h36m.recordings[0].skeleton.names
    noise = poseda.recording(np.random.default_rng(0).normal(0, 0.5, (1500, len(names), 3)), 50, names)
    assert [share.action for share in model.predict(noise).budget()] == ["other"]


def test_short_clips_train_on_utd_mhad(real, tmp_path):
    run = train(load_lab(real / "utd-mhad"), RunConfig("S1", steps=200, batch_size=64), tmp_path / "run")
    scored_clips = np.unique(run.windows.recording[run.windows.scored])
    assert len(scored_clips) == 53 and run.summary.final.accuracy > 0.85
