import numpy as np

from poseda import catalog, load_model
from poseda.io.demo import demo_lab
from poseda.runs.summary import REFIT
from poseda_gui import mistakes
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
    assert load_model(run.folder).encoder.features == 7

    del catalog.BACKBONES._entries["flat"]
    user.window.close()
    user.start()
    user.open(run.folder)
    window = user.window
    assert f"{run.summary.final.frame_accuracy:.1%}" in window.scoreboard.figures["frame_accuracy"].text()
    assert len(user.session.timelines()) == 4 and not window.sidebar.train.isEnabled()
    assert "Needs the plug-in backbone flat" in window.scoreboard.conditions.text()
    user.pick_file("Load plug-in…", plugin)
    user.session.apply_run()
    user.wait()
    assert len(user.session.timelines()) == 12 and "plug-in" not in window.scoreboard.conditions.text()
    assert window.sidebar.form.fields["width"].text() == "7" and window.sidebar.train.isEnabled()


def test_the_form_tells_the_time_and_what_was_assumed(user, tmp_path):
    truth = write_shifts(lab := tmp_path / "lab")
    rows = [
        f"{file},{action},{start / 25},{end / 25}"
        for file, recording in truth.items()
        for start, end, action in recording.segments
        if action != "other" and recording.subject == "U1"
    ]
    write(lab / "manifest.csv", "\n".join(["file,action,start,end", *rows, *(f"U2/shift_{n}.csv,,," for n in (1, 2))]))
    user.open(lab)
    sidebar, fields = user.window.sidebar, user.window.sidebar.form.fields
    assert sidebar.verdict.text().startswith("About ") and "U2 has no labels to score" in sidebar.verdict.text()
    steps = 100 * len({action for item in demo_lab().of("U1") for action in item.actions} - {"other"})
    assert sidebar.form.assumed.text().startswith("In 2 source recordings, time between labels counts as")
    user.choose(fields["unlabelled_time"], "other")
    user.wait()
    assert sidebar.form.assumed.text().endswith("counts as other.")
    assert (fields["steps"].text(), fields["steps"].placeholderText()) == ("", f"auto: {steps}")
    user.choose(fields["unlabelled_time"], "unknown")
    user.wait()
    assert sidebar.form.assumed.text().endswith("counts as not looked at.")


def test_a_refit_is_kept_but_not_scored_and_each_result_can_be_shown(user, tmp_path):
    user.open(write_lab(tmp_path / "lab"))
    user.window.sidebar.form.fields["refit"].click()
    user.choose(user.window.sidebar.form.fields["method"], "AdaBN")
    user.train(steps=10)
    user.wait()
    session, board = user.session, user.window.scoreboard
    offered = [board.result.itemText(index) for index in range(board.result.count())]
    assert offered == ["source only", "adapted (scored)", "refit (kept)"] and session.result == REFIT
    assert "source only → adapted" in board.conditions.text() and not len(mistakes.mistakes(session))
    user.choose(board.result, "source only")
    assert np.array_equal(
        session.timeline.probabilities, session.run.timeline(session.recording_index, "source only").probabilities
    )
    exported = load_model(user.export("Checkpoint", tmp_path / "model.safetensors"))
    for result, same in (("source only", True), (REFIT, False)):
        weights = load_model(session.run.model_file(result)).state_dict()
        assert all(value.equal(weights[name]) for name, value in exported.state_dict().items()) == same
