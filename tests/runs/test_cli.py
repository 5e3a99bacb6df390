import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from poseda import labels
from poseda.cli.arguments import equivalent_command
from poseda.cli.quoting import joined
from poseda.config import all_settings
from poseda.core.timeline import Interval, Origin
from poseda.io.lab.book import LabelBook
from poseda.io.lab.load import load_lab
from poseda.runs import experiment
from poseda.runs.store import read_run
from tests.runs.helpers import rows_of
from tests.support import motion, same_weights, trc, wide_csv, write

COMMANDS = Path(__file__).parents[2] / "docs" / "commands.md"
QUICK = "--set batch_size=16 --set correct_steps=10"


def test_info_needs_no_torch_and_prints_one_object():
    script = (
        "import sys; from poseda.cli import main; main(['info', 'demo', '--json']); assert 'torch' not in sys.modules"
    )
    facts = json.loads(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert (len(facts["subjects"]), len(facts["actions"]), facts["recordings"], facts["synthetic"]) == (8, 9, 100, True)


def test_from_a_labs_files_to_a_personal_model(cli, desk):
    write(desk / "run.toml", "steps = 999\nbatch_size = 8\nseed = 5\n")
    words = "--sources S1,S5 --config run.toml --set batch_size=16 --set steps=500 --steps 60"
    report = json.loads(cli(f"train lab --target s9 {words} --out S9 --json").out)
    assert (report["protocol"], report["window_seconds"]) == ("held-out", 12.9) and report["balanced_accuracy"] > 0.9
    assert report["frame_accuracy"] > 0.9 and report["baseline_f1_50"] == 1
    assert [read_run(desk / "S9").summary.settings[name] for name in ("steps", "batch_size", "seed")] == [60, 16, 5]

    write(desk / "new/P8/recording_1.trc", trc(motion("walking", "S8", frames=200)))
    report = json.loads(cli("adapt S9 new --target P8 --steps 5 --out P8 --json").out)
    assert report["accuracy"] is None and report["frame_accuracy"] is None and report["source_free"]
    assert read_run(desk / "P8").summary.value("adapt_steps") == 5

    cli("export P8 --out P8.safetensors")
    cli("predict P8.safetensors new/P8/recording_1.trc --out labels.csv")
    rows = rows_of((desk / "labels.csv").read_text())
    assert list(rows[0]) == ["start", "end", "action", "confidence", "p(walking)", "p(waving)"]
    assert len(rows) == 13 and sum(row["action"] == "walking" for row in rows) >= 10
    header, bout = cli("predict P8 new/P8/recording_1.trc --segments").out.splitlines()
    assert header == "start,end,action,confidence" and bout.startswith("0.0,8.0,walking")

    for name in ("S9", "P8"):
        run = read_run(desk / name)
        cli(*shlex.split(equivalent_command(run.summary))[1:-1], f"{name} again")
        assert same_weights(run, read_run(desk / f"{name} again"))


def test_every_documented_json_key_is_printed(cli, desk):
    table = COMMANDS.read_text(encoding="utf-8").partition("## JSON")[2]
    for command, rows in (("info lab", "`info`(.*)`train`"), ("show run", "`show`(.*)`suggest`")):
        documented = re.sub(r"\(.*?\)", "", re.search(rows, table, re.DOTALL)[1])
        keys = set(re.findall(r"`(\w+)`", documented)) - {"baseline_"}
        assert len(keys) > 10 and keys <= json.loads(cli(f"{command} --json").out).keys()


def test_a_refit_is_kept_and_the_output_says_which_model_is_which(cli, desk):
    printed = cli(f"train lab --target S9 --steps 10 --set adapt_steps=3 --refit {QUICK} --out S9")
    assert "Training takes 16 steps." in printed.err
    scores = read_run(desk / "S9").summary.results
    for title, name in (("frame accuracy", "frame_accuracy"), ("F1@50", "f1_50"), ("window accuracy", "accuracy")):
        values = [f"{getattr(scores[result], name):.3f}" for result in ("source only", "adapted")]
        assert re.search(rf"^{title} +{values[0]} +{values[1]}$", printed.out, re.MULTILINE)
    assert re.search(r"adapted.safetensors +adapted .*\n +model.safetensors +refit .*not scored", printed.out)
    assert cli("show S9").out.partition("Saved in")[0] == printed.out.partition("Saved in")[0]
    for result, file in (("source only", "baseline"), ("adapted", "adapted"), ("", "model")):
        cli("export", "S9", "--result", result, "--out", f"{file}.safetensors")
        assert (desk / f"{file}.safetensors").read_bytes() == (desk / "S9" / f"{file}.safetensors").read_bytes()


def test_an_unlabelled_target_gets_its_budget_and_what_to_check(cli, desk):
    printed = cli("show run").out
    assert re.search(r"^walking +1[4-9] s +1[4-9] s$", printed, re.MULTILINE) and "confidence" not in printed.lower()
    command = shlex.split(next(line for line in printed.splitlines() if "poseda suggest" in line))
    assert {row["subject"] for row in rows_of(cli(*command[1:]).out)} == {"P7"}


def test_a_long_training_is_announced_before_its_first_step(cli, desk, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(experiment, "fit", interrupt)
    printed = cli("train lab --target S9 --steps 20000 --method none --out long", status=130)
    assert "Training takes 20,000 steps. That may take hours" in printed.err and "resumes" in printed.err


def test_the_paper_preset_is_shortened_by_steps(cli, desk):
    printed = cli("train lab --target S9 --preset paper --method none --steps 2 --set graph_layers=1 --out paper")
    run = read_run(desk / "paper")
    assert "paper, 0.4 s windows" in printed.out and max(point.step for point in run.history) == 2
    words = "--target S9 --preset paper --method none --steps 2 --set graph_layers=1 --out RUN"
    assert equivalent_command(run.summary).endswith(words)


@pytest.mark.parametrize("command", ["train lab --target P7 --steps 10", "adapt run lab --target P7 --steps 3"])
def test_labels_from_a_file_are_learned_and_stand(cli, desk, command):
    write(desk / "mine.csv", "file,subject,action,start,end\nP7/recording_1.csv,P7,greeting,9,12\n")
    report = json.loads(cli(f"{command} {QUICK} --labels mine.csv --out taught --json").out)
    assert report["supervised"] and report["model"] == "corrected" and report["accuracy"] is None
    assert "greeting" in report["predicted_shares"]
    bouts = rows_of(cli("predict taught lab/P7/recording_1.csv --segments").out)
    assert any(row["action"] == "greeting" and float(row["start"]) <= 9 < 12 <= float(row["end"]) for row in bouts)
    assert f"--labels {joined([str(desk / 'mine.csv')])}" in equivalent_command(read_run(desk / "taught").summary)


def test_update_learns_the_windows_answers_and_trains_nothing_else(cli, desk):
    assert "P7 has no labels to learn from" in cli("update run --out later", status=1).err
    answers = [Interval(9, 12, "greeting"), Interval(2, 2.04, "walking", Origin.CHECK)]
    labels.label({"P7/recording_1.csv": answers}).do(LabelBook(load_lab(desk / "lab")))
    printed = cli("update run --out later")
    assert "corrected: Right at 1 of 1 random check" in printed.out
    before, after = read_run(desk / "run"), read_run(desk / "later")
    assert f"Training takes {after.summary.value('correct_steps')} steps" in printed.err
    assert after.summary.answered_seconds == 3 and after.summary.classes[-1] == "greeting"
    assert (after.windows.predicted("adapted") == before.windows.predicted("adapted")).all()


def test_update_does_without_sources_that_have_gone(cli, desk):
    (desk / "moved").mkdir()
    (desk / "lab/P7").rename(desk / "moved/P7")
    write(desk / "mine.csv", "file,subject,action,start,end\nP7/recording_1.csv,P7,waving,9,12\n")
    report = json.loads(cli("update run moved --labels mine.csv --out later --json").out)
    assert report["source_free"] and list(report["results"]) == ["source only", "adapted", "corrected"]


def test_update_goes_on_from_a_format_1_run(cli, stored_run, tmp_path):
    labels = write(tmp_path / "mine.csv", "file,subject,action,start,end\nS9/walking_1,S9,limping,2,8\n")
    report = json.loads(cli("update", stored_run, "--labels", labels, "--out", tmp_path / "later", "--json").out)
    assert report["model"] == "corrected" and "limping" in report["predicted_shares"]
    assert report["backbone"] == "temporal" and report["baseline_balanced_accuracy"] > 0.6


def test_ambiguous_names_get_a_question_and_the_way_to_answer_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for subject, name, action in (("S1", "alpha", "walking"), ("S1", "bravo", "waving"), ("S5", "delta", "walking")):
        write(tmp_path / "lab" / subject / f"{name}.csv", wide_csv(motion(action, subject)))
    assert "'alpha'" in json.loads(cli("info lab --json").out)["questions"][0]
    printed = cli("train lab --target S5 --out run", status=1).err
    assert "poseda-names.csv" in printed and printed.endswith("until the question above is answered.\n")


def test_a_folder_named_demo_is_not_passed_over_in_silence(cli, desk):
    (desk / "lab").rename(desk / "demo")
    assert f"write .{os.sep}demo" in cli("info demo").err
    assert json.loads(cli("info ./demo --json").out)["recordings"] == 14


def test_settings_lists_each_with_its_owner_and_choices(cli):
    printed = cli("settings").out
    assert set(re.findall(r"^(\w+) = ", printed, re.MULTILINE)) == set(all_settings())
    assert re.search(r"graph_layers = .*\n.* For stsgcn\.", printed)
    assert re.search(r"backbone = auto  \(paper: stsgcn\)\n.* One of: auto, temporal", printed)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("info nowhere", 1, "nowhere does not exist"),
        ("info .", 1, "holds no recordings"),
        ("train demo --set target_labels=0.5 --out run", 1, "needs a target"),
        ("train demo --target S9 --steps -1 --out run", 1, "steps must be between"),
        ("train demo --target S9 --config none.toml --out run", 1, "none.toml cannot be read"),
        ("train demo --target S9 --set refit --out run", 1, "takes NAME=VALUE"),
        ("train demo --target S9 --set stepz=1 --out run", 1, "no setting 'stepz'"),
        ("train demo --target S9 --labels none.csv --out run", 1, "none.csv"),
        ("predict . walk.bvh", 1, "is not a run"),
        ("predict . walk.csv --out walk.csv", 1, "the input itself"),
        ("export . --out model.pt", 1, "must end in"),
        ("--plugin none.py settings", 1, "none.py is not a Python file"),
        ("train demo --target S9 --backbone lstm --out run", 2, "--plugin FILE.py"),
        ("adapt run demo --target S9 --method magic --out run2", 2, "invalid choice: 'magic'"),
        ("predict run lab --segments --budget", 2, "not allowed with"),
        ("suggest run lab --count 0", 2, "above 0"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing(cli, tmp_path, monkeypatch, words, status, cause):
    monkeypatch.chdir(tmp_path)
    printed = cli(words, status=status)
    assert cause in printed.err and not printed.out and not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_posix_shell_reads_a_copied_command_back():
    words = ["my lab", "Zoë's", "a&b;c", "$HOME", 'say "x"', "C:\\lab\\", "100%", "`x`", "", "*", "~", "#1"]
    shown = subprocess.run(["sh", "-c", "printf '%s\\n' " + joined(words, windows=False)], capture_output=True)
    assert shown.stdout.decode().splitlines() == words


def test_a_copied_command_is_quoted_as_windows_reads_it():
    # Python's own quoting for Windows knows backslashes, though not cmd.exe's & and %.
    words = ["poseda", "C:\\My lab\\P7", "C:\\My lab\\", "Zoë's lab", "S1,S5", ""]
    assert joined(words, windows=True) == subprocess.list2cmdline(words)
    assert joined(["R&D", "a %PATH%", 'a "b"'], windows=True) == '"R&D" "a "^%"PATH"^% "a ""b"""'
    assert joined(["my lab"], windows=False) == '"my lab"'
