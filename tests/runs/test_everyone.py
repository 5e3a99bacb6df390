"""Runs without a target, personal updates, and passing what was learned on to everyone."""

import json
from dataclasses import replace

import numpy as np
import pytest

from poseda import labels
from poseda.core.timeline import Interval, Origin
from poseda.errors import ConfigError, Interrupted
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import load_lab
from poseda.learn.curves import CORRECTION_STAGE, SOURCE_STAGE
from poseda.learn.events import Monitor
from poseda.runs import experiment, store
from poseda.runs.experiment import retrain, train
from poseda.runs.plan import make_plan
from poseda.runs.run import ADAPTED, CORRECTED, SOURCE_ONLY, Role
from poseda.runs.timelines import Predictor, outdated_people, suggest
from tests.runs.helpers import answering, index_of, rows_of, update
from tests.support import (
    motion,
    named,
    only,
    relabelled,
    same_weights,
    tiny,
    unlabelled,
    wide_csv,
    with_motion,
    with_target,
    write,
    write_lab,
)

CONFIG = {"target": "", "steps": 12, "adapt_steps": 4, "correct_steps": 3}
FIRST = {"S1/walking_1": [Interval(1, 6, "walking")], "S1/waving_1": [Interval(1, 6, "waving")]}
OF_S5 = {"S5/waving_1": [Interval(2, 5, "greeting")]}
OF_S9 = {"S9/walking_1": [Interval(2, 5, "walking")]}


@pytest.fixture(scope="module")
def truth(small):
    """One take of each action of three people."""
    return only(small, *small.recordings[::2])


@pytest.fixture(scope="module")
def bare(truth):
    return only(truth, *map(unlabelled, truth.recordings))


@pytest.fixture(scope="module")
def first(bare, tmp_path_factory):
    """A first model, from two bouts of S1."""
    return train(answering(bare, FIRST), tiny(**CONFIG), tmp_path_factory.mktemp("first") / "run")


@pytest.fixture(scope="module")
def second(first, bare, tmp_path_factory):
    """After an answer of S5's."""
    run, stages = update(first, answering(bare, FIRST | OF_S5), tmp_path_factory.mktemp("second") / "run")
    assert stages == {CORRECTION_STAGE}
    return run


def assert_same_result(one, other, person):
    one, other = one.of(person), other.of(person)
    assert same_weights(one.model(), other.model()) and one.summary.results == other.summary.results
    assert one.bouts == other.bouts
    np.testing.assert_equal(vars(one.windows), vars(other.windows))


def test_everyone_gets_a_result_that_is_a_run_like_any_other(first, bare):
    assert first.people == ("S1", "S5", "S9") and not first.summary.target and not first.summary.labelled
    assert "3 people, not scored" in first.summary.conditions and len(first.targets) == 9
    for person in first.people:
        run = first.of(person)
        assert run.summary.target == person and list(run.summary.results) == [SOURCE_ONLY, ADAPTED]
        assert {run.recordings[index].subject for index in run.windows.recording[run.windows.role == Role.SOURCE]} == {
            "S1"
        }
        for recording in answering(bare, FIRST).of(person):
            alone, together = (own.timeline(index_of(own, recording.name)) for own in (run, first))
            predicted = Predictor(run.model()).timeline(recording)
            assert alone.bouts == together.bouts == predicted.bouts
            np.testing.assert_allclose(together.probabilities, predicted.probabilities, atol=1e-6)
    assert first.timeline(index_of(first, "S1/waving_1")).bout_at(3).action == "waving"
    with pytest.raises(ConfigError, match=r"no result for 'S2'. It has: S1, S5, S9"):
        first.of("S2")


def test_every_label_is_learned_and_only_checks_outside_them_score(truth, tmp_path):
    checks = [Interval(second, second + 0.04, "walking", Origin.CHECK) for second in (4, 8)]
    lab = answering(with_target(truth, unlabelled), {"S9/walking_1": checks, "S1/walking_1": checks})
    plan = make_plan(lab, tiny(**CONFIG))
    assert {item.subject for item in plan.sources} == {"S1", "S5"}
    assert {item.subject for item in plan.unlabelled} == {"S9"}
    run = train(lab, tiny(**CONFIG), tmp_path / "run")
    assert not run.summary.labelled and not len(run.windows.scored)
    assert [run.of(person).summary.final.checks for person in run.people] == [0, 0, 2] and run.summary.final.checks == 2
    assert {stretch.file.partition("/")[0] for stretch in suggest(run, lab, 20)} == {"S9"}


def test_with_sources_the_others_labels_are_scored_and_never_reach_the_weights(small, tmp_path):
    config = tiny(**CONFIG, sources=["S1"])
    answers = {"S9/waving_2": [Interval(0, 4, "waving")]}
    run = train(answering(small, answers), config, tmp_path / "run")
    assert [run.of(person).summary.labelled for person in run.people] == [False, True, True]
    each = [run.of(person).summary.final.frame_accuracy for person in ("S5", "S9")]
    assert run.summary.final.frame_accuracy == pytest.approx(np.mean(each))
    assert run.summary.scored_windows == len(run.windows.scored) > 0
    assert same_weights(run, train(with_target(answering(small, answers), relabelled), config, tmp_path / "other"))
    plan = make_plan(answering(small, answers), config)
    seen = named(plan.sources, "S9/waving_2").tracked
    assert seen[:100].all() and not seen[100:].any()


def test_an_update_changes_only_the_person_who_has_new_answers(first, second, bare):
    lab = answering(bare, FIRST | OF_S5)
    assert outdated_people(first, lab) == ["S5"] and outdated_people(second, lab) == []
    for person in ("S1", "S9"):
        assert_same_result(first, second, person)
    assert second.of("S5").summary.kept == CORRECTED and "greeting" in second.of("S5").model().classes
    assert "greeting" not in second.model().classes and "greeting" in second.summary.classes


def test_each_person_is_predicted_by_their_model_also_on_a_new_recording(first, second, small):
    for person, changed in (("S5", True), ("S9", False)):
        new = unlabelled(named(small.recordings, f"{person}/waving_2"))
        before, after = (Predictor(run).timeline(new) for run in (first, second))
        personal = Predictor(store.load_model(second.folder, person=person)).timeline(new)
        assert after.bouts == personal.bouts and after.classes == second.summary.classes
        assert np.allclose(after.probabilities[:, :2], before.probabilities[:, :2]) != changed


def test_a_personal_model_is_stored_without_the_labs_record_and_read_with_it(first, second):
    personal = second.of("S5")
    stored = store.load_model(personal.model_file()).spec
    assert len(stored.answered) == 1 and not len(stored.sketch)
    assert personal.model().spec.answered == (*first.model().spec.answered, *stored.answered)
    assert len(list((second.folder / "models").iterdir())) == 1


def test_new_checks_are_scored_without_changing_any_model_or_timeline(second, bare, tmp_path):
    timeline = second.timeline(index_of(second, "S5/waving_1"))
    said = {3: "greeting", 9: timeline.bout_at(9.02).action, 12: "no such action"}
    checks = [Interval(second, second + 0.04, action, Origin.CHECK) for second, action in said.items()]
    lab = answering(bare, FIRST | {"S5/waving_1": [*OF_S5["S5/waving_1"], *checks]})
    run, stages = update(second, lab, tmp_path / "run")
    assert not stages and not outdated_people(second, lab) and run.bouts == second.bouts
    assert (run.summary.final.checks, run.summary.final.checks_right) == (2, 1)


def test_the_order_of_updates_does_not_matter(first, second, bare, tmp_path):
    lab = answering(bare, FIRST | OF_S5 | OF_S9)
    in_turn, _ = update(second, lab, tmp_path / "in turn")
    at_once, _ = update(first, lab, tmp_path / "at once")
    for person in in_turn.people:
        assert_same_result(in_turn, at_once, person)


def test_an_undone_answer_leaves_no_trace(first, second, bare, tmp_path):
    run, stages = update(second, answering(bare, FIRST), tmp_path / "run")
    assert not stages and "greeting" not in run.summary.classes and not (run.folder / "models").exists()
    assert_same_result(first, run, "S5")


@pytest.mark.parametrize("target", ["", "S1"])
def test_an_undone_label_of_the_first_model_leaves_no_trace(bare, tmp_path, target):
    config = tiny(**CONFIG | {"target": target})
    mistaken = train(answering(bare, FIRST | {"S1/squatting_1": [Interval(1, 6, "oops")]}), config, tmp_path / "first")
    run, stages = update(mistaken, answering(bare, FIRST), tmp_path / "run")
    assert SOURCE_STAGE in stages and "oops" not in run.of("S1").summary.classes
    assert_same_result(run, train(answering(bare, FIRST), config, tmp_path / "fresh"), "S1")
    if not target:
        assert_same_result(run, mistaken, "S5")
        later, _ = update(run, answering(bare, FIRST | OF_S5), tmp_path / "later")
        assert "oops" not in later.of("S5").model().classes


def test_retraining_passes_answers_on_to_all_but_those_who_are_finished(second, bare, tmp_path):
    lab = replace(answering(bare, FIRST | OF_S5 | OF_S9), finished=frozenset({"S9"}))
    assert outdated_people(second, lab) == []
    assert_same_result(second, update(second, lab, tmp_path / "updated")[0], "S9")
    run, _ = update(second, lab, tmp_path / "run", retrain)
    assert_same_result(second, run, "S9")
    assert "greeting" in run.of("S1").model().classes and "greeting" not in run.of("S9").model().classes
    assert same_weights(run.model(), train(lab, tiny(**CONFIG), tmp_path / "fresh").model())


def test_another_datasets_namesake_is_refused_but_a_moved_lab_and_a_newcomer_are_not(first, bare, small, tmp_path):
    others = [with_motion(item, item.positions[::-1], ()) if item.subject == "S5" else item for item in bare.recordings]
    with pytest.raises(ConfigError, match=r"S5 in .* may be someone else"):
        update(first, replace(answering(only(bare, *others), FIRST | OF_S5), location="elsewhere"), tmp_path / "no")
    newcomer = replace(unlabelled(named(small.recordings, "S5/waving_2")), subject="P7", name="P7/take")
    lab = answering(only(bare, *bare.recordings, newcomer), FIRST | {"P7/take": [Interval(0, 3, "waving")]})
    run, _ = update(first, replace(lab, location="elsewhere"), tmp_path / "run")
    assert run.people == ("P7", "S1", "S5", "S9") and run.of("P7").summary.kept == CORRECTED
    assert run.of("S9").summary.data_location == "elsewhere"


def test_an_interrupted_update_resumes(first, second, bare, tmp_path, monkeypatch):
    def interrupt(progress):
        if progress.done == 2:
            raise Interrupted

    lab, monitor = answering(bare, FIRST | OF_S5), Monitor()
    monitor.progress = interrupt
    with pytest.raises(Interrupted):
        experiment.update(first.folder, tmp_path / "run", monitor, lab=lab)
    monkeypatch.setattr(experiment.timelines, "open_data_of", lambda *_: lab)
    assert_same_result(experiment.resume(tmp_path / "run.unfinished"), second, "S5")


def test_a_lab_from_its_first_labels_to_everyones_timelines(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lab(tmp_path / "lab", ("S1",))
    for person, actor in (("P1", "S5"), ("P2", "S9")):
        write(tmp_path / "lab" / person / "recording_1.csv", wide_csv(motion("waving", actor, frames=200)))
    printed = cli("train lab --steps 20 --set batch_size=16 --set correct_steps=3 --out run").out
    assert "3 people" in printed and all(f"\n{person} " in printed for person in ("P1", "P2", "S1"))
    assert {row["subject"] for row in rows_of(cli("suggest run lab").out)} == {"P1", "P2"}

    header = "file,action,start,end\n"
    write(tmp_path / "one.csv", f"{header}P1/recording_1.csv,greeting,1,3\n")
    write(tmp_path / "two.csv", f"{header}P2/recording_1.csv,hailing,1,3\n")
    cli("update run --labels one.csv --out one")
    people = json.loads(cli("update one --labels two.csv --out two --json").out)["people"]
    assert [report["model"] for report in people.values()] == [CORRECTED, CORRECTED, ADAPTED]
    assert_same_result(store.read_run(tmp_path / "one"), store.read_run(tmp_path / "two"), "P1")
    bouts = {(row["subject"], row["action"]) for row in rows_of(cli("predict two lab --segments").out)}
    assert {("P1", "greeting"), ("P2", "hailing")} <= bouts and ("P2", "greeting") not in bouts
    windows = rows_of(cli("predict two lab").out)
    assert {float(row["p(greeting)"]) > 0 for row in windows if row["subject"] != "P1"} == {False}
    assert json.loads(cli("show two --person p1 --json").out)["target"] == "P1"

    book = LabelBook(load_lab(tmp_path / "lab"))
    labels.mark_finished(book, "P2").do(book)
    cli("retrain two --out everyone")
    run = store.read_run(tmp_path / "everyone")
    assert {"greeting", "hailing"} <= set(run.of("S1").summary.classes)
    assert_same_result(store.read_run(tmp_path / "two"), run, "P2")
    for table in ("predictions", "segments"):
        cli(f"export everyone --table {table} --out {table}.csv")
        assert {row["subject"] for row in rows_of((tmp_path / f"{table}.csv").read_text())} == {"P1", "P2", "S1"}


def test_a_run_keeps_its_labs_orientations_and_waits_while_its_people_are_in_doubt(tmp_path):
    lab = load_lab(write_lab(tmp_path / "lab", ("S1", "S9"), frames=100))
    with pytest.raises(ConfigError, match="Who is the person"):
        make_plan(replace(lab, doubt_about_people="Who is the person?"), tiny(**CONFIG))
    assert lab.orientations
    train(lab, tiny(**CONFIG, method="none"), tmp_path / "run")
    assert not load_lab(tmp_path / "lab").orientations
