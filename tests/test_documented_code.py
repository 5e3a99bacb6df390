"""The code in docs/python.md and docs/plugins.md, run as it is written there."""

import json
import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import poseda
from poseda import catalog
from poseda.cli.arguments import equivalent_command
from poseda.runs.store import read_summary
from tests.support import NAMES, motion, trc, write

DOCS = Path(__file__).parents[1] / "docs"
TRAIN = "train lab --target S9 --backbone gru --method infomax --steps 30 --set batch_size=16"


def blocks(name, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / name).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def restart():
    """Forgets the plug-ins, as a new process would."""

    def forget():
        for own in (catalog.BACKBONES, catalog.METHODS):
            vars(own).pop("_entries", None)
        catalog.plugin_files.clear()

    forget()
    yield forget
    forget()


@pytest.fixture
def mine(desk, restart):
    return write(desk / "mine.py", "\n\n".join(blocks("plugins.md")))


def test_the_python_examples_run_in_order(desk):
    for old, new in (("P7", "P8"), ("S1", "P1"), ("S5", "P2"), ("S9", "P7")):
        (desk / "lab" / old).rename(desk / "lab" / new)
    write(desk / "tomorrow.trc", trc(motion("waving", "S9", frames=200)))
    write(desk / "answers.csv", "file,action,start,end\nP8/recording_1.csv,resting,9,12\n")
    names = {"positions": motion("walking", "S9"), "names": NAMES}
    for block in blocks("python.md"):
        exec(
            block.replace("steps=300", "steps=60, batch_size=32, correct_steps=10").replace("steps=100", "steps=10"),
            names,
        )
    timeline = names["timeline"]
    assert names["scores"].frame_accuracy > 0.9 and names["scores"].balanced_accuracy > 0.9
    assert [bout[:3] for bout in timeline.segments()] == [(0, 8, "waving")]
    assert timeline.budget() == [("waving", 8, 1, 1)] and timeline.classes == ("walking", "waving")
    assert len(timeline.start) == len(timeline.end) == len(timeline.actions) == 13
    assert np.abs(names["probabilities"] - timeline.probabilities).max() < 1e-4
    assert names["run"].people == ("P1", "P2", "P7", "P8") and names["better"].folder.name == "lab-2"
    assert names["timelines"]["P8/recording_1.csv"].bout_at(10).action == "resting"
    assert names["mine"].segments == ((0, 88, "walking"),)
    assert names["personal"].predict(names["mine"]).budget()[0].action == "walking"
    with pytest.raises(poseda.errors.PosedaError, match=r"nowhere\.trc does not exist"):
        names["model"].predict("nowhere.trc")


def test_the_documented_plug_ins_train_predict_and_export(cli, desk, mine, restart):
    write(desk / "run.toml", "variety = 2\n")
    report = json.loads(cli(f"--plugin mine.py {TRAIN} --set hidden=24 --config run.toml --out gru --json").out)
    assert (report["backbone"], report["method"]) == ("gru", "infomax") and report["frame_accuracy"] > 0.9
    model = poseda.load_model(desk / "gru")
    before, after = poseda.load_model(desk / "gru" / "baseline.safetensors").recogniser, model.recogniser
    assert after.encoder.gru.hidden_size == 24 and torch.equal(before.head.weight, after.head.weight)
    assert not torch.equal(before.encoder.gru.weight_ih_l0, after.encoder.gru.weight_ih_l0)
    command = equivalent_command(read_summary(desk / "gru"))
    assert re.fullmatch(r"poseda --plugin \S*mine\.py\S? train .* --set hidden=24 --set variety=2.0 --out RUN", command)

    restart()
    assert ",8.0,waving," in cli("predict gru lab/S9/waving_1.csv --segments --plugin mine.py").out
    cli("--plugin mine.py export gru --out gru.onnx")
    session, windows = onnxruntime.InferenceSession("gru.onnx"), model.windows("lab/P7/recording_1.csv")
    expected = model.predict("lab/P7/recording_1.csv").probabilities
    for count in (1, len(windows)):
        assert np.abs(session.run(None, {"positions": windows[:count]})[0] - expected[:count]).max() < 1e-4
    cli("--plugin mine.py adapt gru lab --target P7 --method infomax --steps 2 --out P7")


def test_a_plug_ins_settings_are_listed_and_checked(cli, desk, restart):
    for name, block in zip(("net.py", "way.py"), blocks("plugins.md"), strict=True):
        write(desk / name, block)
    printed = cli("--plugin net.py --plugin way.py settings").out
    assert "hidden = 64\n    The width of the GRU. For gru.\n" in printed and "For infomax." in printed
    assert "hidden must be between 4 and 1024" in cli(f"{TRAIN} --set hidden=1 --out gru", status=1).err


def test_a_run_opens_without_its_plug_in_and_never_imports_it(cli, desk, mine, restart, monkeypatch):
    shown = cli(f"--plugin mine.py {TRAIN} --out gru").out
    restart()
    # Under every name that the run holds, where an import would find it.
    monkeypatch.syspath_prepend(desk)
    for name in ("mine", "gru", "infomax"):
        write(desk / f"{name}.py", "open('imported', 'w').close()")
    printed = cli("show gru")
    assert printed.out.partition("Saved in")[0] == shown.partition("Saved in")[0]
    assert "backbone 'gru', a plug-in that is not loaded" in printed.err and "method 'infomax'" in printed.err
    cli("export gru --table budget --out budget.csv")
    cli("export gru --out report.html")
    assert "S9/waving_1.csv,waving,8.0" in (desk / "budget.csv").read_text()
    for command in ("predict gru lab", "export gru --out gru.onnx", "adapt gru lab --target P7 --out P7"):
        message = cli(command, status=1).err
        assert "'gru'" in message and "--plugin FILE.py" in message and "damaged" not in message
    assert "--backbone gru --method infomax" in equivalent_command(read_summary(desk / "gru"))
    assert not (desk / "imported").exists()


def test_an_installed_package_needs_no_option_and_is_imported_only_when_used(cli, desk, mine, monkeypatch, request):
    (declared,) = blocks("plugins.md", "toml")
    lines = []
    for group, points in tomllib.loads(declared)["project"]["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    write(desk / "site/my_package-1.0.dist-info/entry_points.txt", "\n".join(lines))
    write(desk / "site/my_package-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: my-package\nVersion: 1.0\n")
    write(desk / "site/my_package.py", re.sub(r"@poseda.*\n", "", mine.read_text()))
    monkeypatch.syspath_prepend(desk / "site")
    request.addfinalizer(lambda: sys.modules.pop("my_package", None))
    assert "gru" in cli("train --help").out
    cli("predict run lab/S9/waving_1.csv")
    assert "my_package" not in sys.modules
    cli(f"{TRAIN} --set hidden=8 --out gru")
    assert type(poseda.load_model("gru").recogniser.encoder).__module__ == "my_package"


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent_library", "ModuleNotFoundError"),
        ("x = 1", "registers nothing"),
        ("import poseda\nposeda.backbone('temporal')", "named 'temporal' already"),
    ],
)
def test_a_faulty_plug_in_is_named_with_its_cause(cli, tmp_path, restart, code, cause):
    message = cli("--plugin", write(tmp_path / "faulty.py", code), "settings", status=1).err
    assert "faulty.py" in message and cause in message
