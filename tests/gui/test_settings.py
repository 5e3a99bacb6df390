import numpy as np

from poseda import catalog, labels, load_model
from poseda.config import RunConfig
from poseda.core.timeline import Interval
from poseda.runs.plan import make_plan
from poseda.runs.run import REFIT, SOURCE_ONLY
from poseda_gui.pages.explore.window_list import mistakes
from tests.gui.conftest import write_shifts
from tests.studies import PLUGIN, forget_plugins_afterwards
from tests.support import write, write_lab


def test_a_plug_in_brings_its_settings_and_its_run_opens_without_it(user, tmp_path, monkeypatch):
    forget_plugins_afterwards(monkeypatch)
    user.open(write_lab(tmp_path / "lab"))
    user.pick_file("Load plug-in…", write(tmp_path / "broken.py", "import nothing_of_that_name"))
    assert "broken.py failed to load" in user.window.banner.message.text()
    user.pick_file("Load plug-in…", plugin := write(tmp_path / "flat.py", PLUGIN))
    user.choose(user.window.sidebar.form.fields["backbone"], "flat")
    user.train(steps=6, width=7)
    user.wait()
    run = user.session.run
    assert load_model(run.folder).recogniser.encoder.features == 7

    del catalog.BACKBONES._entries["flat"]
    user.window.close()
    user.start()
    user.open(run.folder)
    window = user.window
    assert f"{run.summary.final.frame_accuracy:.1%}" in window.scoreboard.tiles["frame_accuracy"].figure.text()
    assert len(user.session.timelines()) == 4 and not window.sidebar.train.isEnabled()
    assert "needs the plug-in backbone flat" in window.scoreboard.warning.text()
    user.pick_file("Load plug-in…", plugin)
    user.session.apply_run()
    user.wait()
    assert len(user.session.timelines()) == 12 and not window.scoreboard.warning.isVisible()
    assert window.sidebar.form.fields["width"].text() == "7" and window.sidebar.train.isEnabled()


def test_the_form_tells_the_time_and_plans_again_when_the_labels_change(user, tmp_path):
    write_shifts(tmp_path / "lab")
    user.open(tmp_path / "lab")
    sidebar, labelling = user.window.sidebar, user.window.labelling
    assert not sidebar.train.isEnabled() and "Label tab" in sidebar.verdict.text() and not sidebar.problem.text()
    for place in range(8):
        labelling.do(labels.label({"U2/shift_1.csv": [Interval(5 * place, 5 * place + 5, f"step {place}")]}))
        if place not in (1, 7):
            continue
        user.wait()
        planned = make_plan(user.session.lab, RunConfig(**sidebar.settings()))
        assert sidebar.verdict.text().startswith("About ") and "U1 has no labels to score" in sidebar.verdict.text()
        assert sidebar.form.fields["steps"].placeholderText() == f"auto: {planned.steps()[SOURCE_ONLY]}"
        assert (
            sidebar.form.fields["backbone"].currentText() == f"auto: {catalog.BACKBONES.title(planned.spec.backbone)}"
        )


def test_no_run_is_planned_while_the_side_bar_is_folded(user):
    user.open("demo")
    sidebar = user.window.sidebar
    user.press("F9")
    sidebar.split.choose("S1")
    assert not user.session.jobs.is_running("plan") and sidebar.train.isEnabled()
    user.press("F9")
    user.wait()
    assert sidebar.verdict.text().startswith("About ")


def test_a_refit_is_kept_but_not_scored_and_each_result_can_be_shown(user, tmp_path):
    user.open(write_lab(tmp_path / "lab"))
    user.window.sidebar.form.fields["refit"].click()
    user.choose(user.window.sidebar.form.fields["method"], "AdaBN")
    user.train(steps=10)
    user.wait()
    session, board = user.session, user.window.scoreboard
    offered = [board.after.itemText(index) for index in range(board.after.count())]
    assert offered == ["source only", "adapted", "refit"] and session.result == REFIT
    assert "the scores are of the adapted model" in board.conditions.text() and not len(mistakes(session))
    user.choose(board.after, "source only")
    user.wait()
    assert np.array_equal(
        session.timeline.probabilities, session.run.timeline(session.recording_index, "source only").probabilities
    )
    exported = load_model(user.export("Checkpoint", tmp_path / "model.safetensors"))
    for result, same in (("source only", True), (REFIT, False)):
        weights = load_model(session.run.model_file(result)).recogniser.state_dict()
        assert all(value.equal(weights[name]) for name, value in exported.recogniser.state_dict().items()) == same
