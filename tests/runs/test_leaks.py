"""No motion is both learned from and scored, however it was saved; and a model remembers how its data was read."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import poseda
from poseda.core.timeline import Interval
from poseda.errors import ConfigError
from poseda.io.demo import demo_lab
from poseda.runs.experiment import train
from poseda.runs.plan import make_plan
from poseda.runs.protocols import answered_frames
from poseda.runs.run import SOURCE_ONLY, Role
from tests.runs.helpers import answering
from tests.support import (
    NAMES,
    end_to_end,
    motion,
    named,
    only,
    same_weights,
    tiny,
    trc,
    unlabelled,
    wide_csv,
    with_motion,
    write,
)

RESAVED = {
    "filtered": lambda item: with_motion(item, gaussian_filter1d(item.positions, 1.0, axis=0)),
    "rounded and a frame shorter": lambda item: with_motion(item, item.positions[1:].round(3)),
    "at twice the rate": lambda item: with_motion(item, np.repeat(item.positions, 2, axis=0), rate=50.0),
    "shifted": lambda item: with_motion(item, item.positions[12:] + np.array([2, -1, 0])),
}


def copy_of(recording, how="filtered", **changes):
    return replace(RESAVED[how](recording), **{"name": recording.name + " copy", **changes})


def seconds_by_recording(plan):
    """Scored, and adapted on."""
    scored = {item.name: split.scored.sum() / item.rate for item, split in zip(plan.targets, plan.splits, strict=True)}
    return scored, {item.name: item.tracked.sum() / item.rate for item in plan.adaptation}


@pytest.mark.parametrize("how", RESAVED)
def test_a_take_beside_its_copy_is_split_as_a_single_take(small, how):
    takes = small.of("S9")[::2]
    plan = make_plan(only(small, *small.of("S1"), *takes, *(copy_of(take, how) for take in takes)), tiny())
    scored, adapted = seconds_by_recording(plan)
    for take in takes:
        (kept,) = {take.name, take.name + " copy"} & adapted.keys()
        assert scored[take.name] + scored[take.name + " copy"] == scored[kept] == pytest.approx(8, abs=0.3)
        assert adapted[kept] == pytest.approx(6, abs=0.3)
    assert plan.notes[0].startswith("3 recordings repeated")


def test_a_take_saved_as_trc_and_as_csv_gives_the_run_of_the_trc_alone(tmp_path):
    for action in ("walking", "waving"):
        for subject in ("S1", "S9"):
            write(tmp_path / "lab" / subject / f"{action}_1.trc", trc(motion(action, subject, frames=400)))
    alone = train(poseda.load(tmp_path / "lab"), tiny(method="adabn"), tmp_path / "alone")
    for action in ("walking", "waving"):
        write(tmp_path / "lab" / "S9" / f"{action}_2.csv", wide_csv(motion(action, "S9", frames=399)))
    both = train(poseda.load(tmp_path / "lab"), tiny(method="adabn"), tmp_path / "both")
    assert same_weights(alone, both) and both.summary.scored_windows == alone.summary.scored_windows > 20


def test_a_copy_of_the_target_under_another_subject_is_not_trained_on(trained, small, tmp_path):
    copies = [copy_of(item, "shifted", subject="S5") for item in small.of("S9")]
    plan = make_plan(only(small, *small.recordings, *copies), tiny())
    assert {item.name for item in plan.sources} == {item.name for item in small.of("S1", "S5")}
    assert sum(seconds_by_recording(plan)[0].values()) == 48


def test_a_clip_inside_an_unlabelled_uncut_recording_is_scored_and_not_adapted_on(small):
    uncut = unlabelled(end_to_end([copy_of(item) for item in small.of("S9")[1::2]]))
    other = [item for item in demo_lab().of("S9") if item.actions == ("jogging",)]
    longer = unlabelled(end_to_end([other[0], copy_of(small.of("S9")[1]), other[1]], name="longer"))
    scored, adapted = seconds_by_recording(make_plan(only(small, *small.recordings, uncut), tiny()))
    assert sum(scored.values()) == 48 and "uncut" not in adapted
    plan = make_plan(only(small, *small.recordings, longer), tiny())
    seen = named(plan.adaptation, "longer").tracked
    assert not seen[400:800].any() and seen[:350].all() and seen[850:].all()


def test_an_unlabelled_copy_does_not_displace_its_labelled_twin(small):
    copies = [unlabelled(replace(item, name=f"A {item.name}")) for item in small.of("S9")]
    scored, adapted = seconds_by_recording(make_plan(only(small, *copies, *small.recordings), tiny()))
    assert {name for name in scored if scored[name]} == {item.name for item in small.of("S9")[1::2]}
    assert adapted.keys() == {item.name for item in small.of("S9")[::2]}


def test_answers_on_a_copy_are_not_scored_on_its_twin(trained, small, tmp_path):
    twin = named(small.recordings, "S9/waving_2")
    copy = copy_of(twin, "at twice the rate").without_labels().with_answers([Interval(4, 8, "waving")])
    run = train(only(small, *small.recordings, copy), tiny(correct_steps=2), tmp_path / "run")
    rows = run.target_rows([item.name for item in run.recordings].index(twin.name))
    scored = rows[run.windows.role[rows] == Role.SCORED]
    assert len(scored) > 10 and ((run.windows.end[scored] <= 4.1) | (run.windows.start[scored] >= 7.9)).all()
    whole = copy.with_answers([Interval(0, 16, "waving")])
    with pytest.raises(ConfigError, match="would flatter"):
        poseda.evaluate(poseda.load_model(trained.folder), [twin, whole])


@pytest.fixture(scope="module")
def corrected(small, tmp_path_factory):
    """It has learned all of S9/waving_1, and 0.4 s from the middle of the held-out S9/waving_2."""
    answers = {"S9/waving_1": (Interval(0, 16, "waving"),), "S9/waving_2": (Interval(8, 8.4, "waving"),)}
    data = answering(small, answers)
    out = tmp_path_factory.mktemp("corrected") / "run"
    return poseda.load_model(train(data, tiny(correct_steps=2), out).folder)


@pytest.mark.parametrize(
    ("how", "start", "end"),
    [
        ("filtered", 200, 210),
        ("rounded and a frame shorter", 199, 209),
        ("at twice the rate", 400, 420),
        ("shifted", 188, 198),
    ],
)
def test_answers_are_not_scored_on_a_resaved_copy_that_comes_alone(corrected, small, how, start, end):
    with pytest.raises(ConfigError, match="would flatter"):
        poseda.evaluate(corrected, copy_of(named(small.recordings, "S9/waving_1"), how))
    copy, other = copy_of(named(small.recordings, "S9/waving_2"), how), named(small.recordings, "S9/walking_2")
    learned, unrelated = answered_frames(corrected.recogniser.spec, [copy, other], [])
    assert learned[start:end].all() and learned.sum() <= end - start + 4 and not unrelated.any()


@pytest.mark.parametrize("how", RESAVED)
def test_a_resaved_copy_of_a_source_is_no_new_person_and_gets_no_score(trained, small, tmp_path, how):
    copies = [copy_of(item, how, subject="S9") for item in small.of("S1")[::2]]
    with pytest.raises(ConfigError, match="not a new person"):
        train(only(small, *copies), tiny(), tmp_path / "run", saved_model=trained.model_file())
    with pytest.raises(ConfigError, match="would flatter"):
        poseda.evaluate(poseda.load_model(trained.folder), copies)


def test_evaluate_gives_the_runs_scores_and_says_what_it_left_out(trained, small):
    model, held_out = poseda.load_model(trained.model_file(SOURCE_ONLY)), small.of("S9")[1::2]
    plain = poseda.evaluate(model, held_out)
    assert plain == replace(trained.summary.baseline, domain_distance=None)
    mixed = poseda.evaluate(model, [*held_out, unlabelled(copy_of(held_out[0])), *small.of("S1")])
    assert replace(mixed, notes=()) == plain and "6 recordings" in mixed.notes[0] and "1 recording" in mixed.notes[1]
    jogging = named(demo_lab().recordings, "S9/jogging_1")
    assert "no class for jogging" in poseda.evaluate(model, [*held_out, jogging]).notes[0]


def test_evaluate_takes_the_mean_over_people(trained, small):
    model, right = poseda.load_model(trained.folder), small.of("S9")[1::2]
    wrong = replace(small.of("S9")[0].with_segments(right[1].segments), subject="X")
    each = [poseda.evaluate(model, own).accuracy for own in (right, wrong)]
    assert each[0] > each[1] + 0.5 and poseda.evaluate(model, [*right, wrong]).accuracy == pytest.approx(np.mean(each))


def test_a_floor_exercise_is_read_alone_as_it_was_in_its_run(tmp_path):
    def y_up(positions):
        return 1000 * positions[..., [0, 2, 1]] * [1, 1, -1]

    for subject in ("S1", "S9"):
        for take in (0, 1):
            for action in ("walking", "waving"):
                write(
                    tmp_path / "lab" / subject / f"{action}_{take + 1}.csv",
                    wide_csv(y_up(motion(action, subject, take))),
                )
            squat = motion("squatting", subject, take)
            lying = squat[..., [0, 2, 1]] * [1, 1, -1]
            write(tmp_path / "lab" / subject / f"bridge_{take + 1}.csv", wide_csv(y_up(lying - lying.min(axis=(0, 1)))))
    run = train(poseda.load(tmp_path / "lab"), tiny(method="none", steps=20, window_seconds=2.0), tmp_path / "run")
    (tmp_path / "elsewhere").mkdir()
    file = shutil.copyfile(tmp_path / "lab" / "S9" / "bridge_2.csv", tmp_path / "elsewhere" / "today.csv")
    wanted = run.timeline([item.name for item in run.recordings].index("S9/bridge_2.csv")).probabilities
    model = poseda.load_model(shutil.copyfile(run.model_file(), tmp_path / "model.safetensors"))
    array = poseda.recording(
        np.loadtxt(file, delimiter=",", skiprows=1)[:, 1:].reshape(-1, 12, 3), 25, NAMES, like=model
    )
    for given in (file, array):
        assert np.allclose(model.predict(given).probabilities, wanted, atol=1e-4)
    assert not np.allclose(model.predict(poseda.load(file).only_recording()).probabilities, wanted, atol=0.05)


def test_someone_who_was_labelled_in_the_window_is_no_new_person(small, tmp_path):
    """Their other takes would get a held-out score from a model that knows them."""
    first_takes = {item.name: [Interval(0, 16, item.actions[0])] for item in small.of("S1")[::2]}
    in_window = answering(only(small, *map(unlabelled, small.of("S1", "S9"))), first_takes)
    run = train(in_window, tiny(method="none"), tmp_path / "run")
    with pytest.raises(ConfigError, match="S1, who is not a new person"):
        train(small, tiny(target="S1"), tmp_path / "refused", saved_model=run.folder)
    assert train(small, tiny(target="S5"), tmp_path / "new", saved_model=run.folder).summary.labelled


def test_an_unlabelled_person_helps_a_target_but_never_with_what_is_held_out(small):
    copy = unlabelled(copy_of(named(small.recordings, "S9/waving_2"), subject="S5"))
    lab = only(small, *small.of("S1", "S9"), *map(unlabelled, small.of("S5")), copy)
    adapted_on = {item.name for item in make_plan(lab, tiny()).unlabelled}
    assert adapted_on == {item.name for item in (*small.of("S5"), *small.of("S9")[::2])}
    assert {item.subject for item in make_plan(lab, tiny(method="grl")).unlabelled} == {"S9"}
