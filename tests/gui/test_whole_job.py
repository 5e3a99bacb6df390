from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel

from poseda import load_model
from poseda.config import RunConfig
from poseda.io.demo import demo_lab
from poseda.io.lab.load import load_lab
from poseda.learn import loop
from poseda.learn.curves import SOURCE_VALIDATION, TARGET_WATCHED
from poseda.learn.methods.selftrain import SourceTraining
from poseda.runs.experiment import train
from poseda_gui.sidebar.people import NAME, ROLE
from tests.gui.conftest import assert_every_page_fits
from tests.support import motion, same_weights, tiny, trc, write, write_lab


def click_person(user, name, column):
    tree = user.window.sidebar.people
    box = tree.visualRect(tree.indexFromItem(tree.rows[name], column))
    user.click(tree.viewport(), (QPointF(box.left() + 10, box.center().y())).toPoint())


def test_load_train_look_export_and_reopen(user, tmp_path):
    window = user.window
    user.click(window.demo_button)
    user.wait()
    assert "Synthetic" in window.windowTitle() and window.playback.verdict.true.text() == "walking"
    click_person(user, "S5", NAME)
    click_person(user, "S6", ROLE)
    user.choose(window.sidebar.form.fields["method"], "GRL")
    user.train(steps=12)
    assert window.training.isVisible()
    user.wait()

    run = user.session.run
    assert (run.summary.target, run.summary.sources) == ("S5", ("S1", "S7", "S8", "S9", "U1", "U2"))
    before, after = run.summary.baseline, run.summary.final
    assert window.explore.isVisible() and window.scoreboard.after.currentText() == "adapted"
    headlines = {
        "Single windows": ["balanced_accuracy", "accuracy"],
        "Timeline": ["frame_accuracy", "f1_50", "edit", "budget_error"],
    }
    for judged, names in headlines.items():
        user.choose(window.scoreboard.judging, judged)
        shown = {name: tile.figure.text() for name, tile in window.scoreboard.tiles.items() if tile.isVisible()}
        assert shown == {name: f"{getattr(before, name):.1%} → {getattr(after, name):.1%}" for name in names}
    assert same_weights(run, train(demo_lab(), RunConfig(**run.summary.settings), tmp_path / "outside the window"))
    window.show_page(window.training)
    (history,) = window.training.curves.histories.values()
    assert {point.name for point in history} == {"classification", "domain", SOURCE_VALIDATION, TARGET_WATCHED}
    checkpoint = user.export("Checkpoint", tmp_path / "model.safetensors")
    assert load_model(checkpoint).classes == run.summary.classes

    window.set_theme("dark")
    window.close()
    user.start()
    user.window.show_page(user.window.runs)
    user.window.runs.table.selectRow(0)
    user.click(user.window.runs.open)
    user.wait()
    assert user.session.run.summary.final == run.summary.final and user.session.timeline
    assert user.window.theme_name == "dark" and user.session.preferences.paths("recent_data") == ["demo"]


def test_real_data_trains_and_every_page_fits_a_small_screen(user, real):
    user.open(real / "h36m-positions")
    user.train(steps=5)
    user.wait()
    assert user.session.run.summary.data_title == "Human3.6M"
    assert_every_page_fits(user)


def test_invalid_choices_explain_themselves(user):
    sidebar = user.window.sidebar
    user.open("demo")
    user.set(batch_size=2)
    assert "between 4 and 8192" in sidebar.problem.text() and not sidebar.train.isEnabled()
    user.choose(sidebar.form.fields["preset"], "paper")
    assert sidebar.settings()["batch_size"] == 256 and sidebar.train.isEnabled()
    user.set(graph_layers=9)
    assert "between 1 and 6" in sidebar.problem.text()
    user.choose(sidebar.form.fields["backbone"], "Temporal CNN")
    user.set(window_seconds=5)
    user.wait()
    assert "at most 2.6 s" in sidebar.problem.text()
    for name in sidebar.split.sources:
        click_person(user, name, ROLE)
    assert "at least one" in sidebar.problem.text()


def test_pause_stop_cancel_and_the_queue(user, tmp_path):
    page, trainer = user.window.training, user.window.trainer
    user.open(write_lab(tmp_path / "lab"))
    for seed in (1, 2):
        user.train(steps=10**6, seed=seed)
    user.wait(lambda: trainer.monitor.latest.done > 2)
    user.click(page.pause)
    user.qtbot.wait(300)
    paused_at = trainer.monitor.latest.done
    user.qtbot.wait(200)
    assert (
        trainer.monitor.latest.done == paused_at and "paused" in page.stage.text() and "1 queued" in page.stage.text()
    )
    user.click(page.cancel)
    user.wait(lambda: len(trainer.queue) == 1 and trainer.monitor.latest.done > 2)
    user.click(page.stop)
    user.wait()
    assert user.session.run.summary.stopped_early and user.session.run.summary.value("seed") == 2
    assert user.session.preferences.run_folders() == [user.session.run.folder]


def test_closing_mid_run_is_clean_and_the_run_resumes(user, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SNAPSHOT_SECONDS", 0)
    user.open(lab := write_lab(tmp_path / "lab"))
    user.train(steps=30)
    user.wait(lambda: user.window.trainer.monitor.latest.done > 5)
    user.window.close()
    user.start()
    runs = user.window.runs
    user.window.show_page(runs)
    runs.table.selectRow(0)
    assert (runs.table.item(0, 1).text(), runs.open.text()) == ("interrupted", "Resume")
    user.click(runs.open)
    user.wait()
    config = RunConfig(**user.session.run.summary.settings)
    assert same_weights(user.session.run, train(load_lab(lab), config, tmp_path / "whole"))


def test_a_nan_loss_ends_the_run_and_not_the_window(user, monkeypatch, tmp_path):
    monkeypatch.setattr(
        SourceTraining, "losses", lambda self, step, random: {"classification": self.model.head.bias.sum() / 0 * 0}
    )
    user.open(write_lab(tmp_path / "lab"))
    user.train(steps=5)
    user.wait()
    assert (
        "Lower the learning rate" in user.window.banner.message.text()
        and user.window.sidebar.train.text() == "Train for S9"
    )


def test_a_saved_model_adapts_to_a_dropped_unlabelled_person(user, stored_run, tmp_path):
    window = user.window
    user.open(stored_run)
    write(tmp_path / "new/P7/recording_1.trc", trc(motion("walking", "S7", frames=300)))
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(tmp_path / "new")])
    window.dropEvent(
        QDropEvent(
            QPointF(), Qt.DropAction.CopyAction, dropped, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        )
    )
    user.wait()
    user.click(window.banner.action_button)
    user.wait()
    assert (
        window.playback.verdict.true.text() == "unlabelled"
        and window.playback.verdict.predicted.text() in user.session.run.summary.classes
    )
    user.choose(window.sidebar.start_from, "The open run")
    user.train(adapt_steps=5)
    user.wait()
    assert user.session.run.summary.adapted_from and "review" in window.next_button.text()
    assert window.scoreboard.change.isVisible() and not window.scoreboard.tiles["frame_accuracy"].isVisible()
    assert window.explore.shares.isVisible() and not window.explore.confusion.isVisible()
    window.show_page(window.gap)
    user.wait()
    assert window.gap.by_action.rows.gaps and "no distance" in window.gap.by_action.note.text()


def test_bad_input_is_told_in_plain_text(user, tmp_path):
    lab = write_lab(tmp_path / "lab")
    write(lab / "S1/<b>bad_1.csv", "nothing here")
    user.open(lab)
    assert "<b>bad_1.csv" in user.window.banner.message.text() and len(user.session.lab.recordings) == 12
    assert all(
        label.textFormat() == Qt.TextFormat.PlainText
        for label in user.window.findChildren(QLabel)
        if "<b>" in label.text()
    )
    user.open(write(tmp_path / "run/run.json", '{"format": 9}').parent)
    assert "newer poseda" in user.window.banner.message.text() and user.session.lab.title == "lab"


def test_a_run_whose_data_has_moved_opens_and_finds_it_again(user, tmp_path):
    lab = write_lab(tmp_path / "lab")
    run = train(load_lab(lab), tiny(), tmp_path / "run")
    lab.rename(tmp_path / "moved")
    user.open(run.folder)
    assert user.window.explore.isVisible() and "new place" in user.window.banner.message.text()
    user.open(tmp_path / "moved")
    user.session.play_window(run.windows.scored[0])
    assert user.session.recording.subject == "S9"
