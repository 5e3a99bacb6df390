import json

import numpy as np
import pytest

from poseda.config import FitConfig, RunConfig, all_settings, parse_settings
from poseda.errors import ConfigError
from poseda.settings import format_setting


def test_the_paper_preset_is_the_papers():
    wanted = {
        "backbone": "stsgcn",
        "graph_layers": 4,
        "method": "grl",
        "protocol": "paper",
        "input": "paper",
        "window_frames": 10,
        "window_seconds": 0.4,
        "optimiser": "adam",
        "weight_decay": 1e-4,
        "batch_size": 256,
        "epochs": 250,
        "learning_rate": 5e-4,
        "schedule": "plateau",
        "balanced": True,
        "augment": False,
        "label_smoothing": 0,
    }
    assert RunConfig("S9", preset="paper").flat().items() >= wanted.items()
    assert RunConfig("S9", preset="paper").changed(method="adda").flat()["adda_rate"] == 1e-6
    assert RunConfig("S9", preset="paper", batch_size=32).flat()["batch_size"] == 32


def test_every_setting_of_release_0_1_is_taken_as_a_value_and_as_text(stored_run):
    stored = json.loads((stored_run / "run.json").read_bytes())["config"]
    assert stored.keys() <= all_settings().keys()
    typed = parse_settings({name: format_setting(value) for name, value in stored.items()})
    assert RunConfig(**typed) == RunConfig(**stored)
    assert RunConfig(**stored | {"backbone": "stsgcn", "graph_layers": 2}).fit.backbone_settings.graph_layers == 2


def test_keys_follow_what_a_result_depends_on():
    plain = FitConfig(backbone="temporal")
    for unrelated in ({"graph_layers": 2}, {"adda_rate": 0.1}):
        assert plain.changed(**unrelated).key() == plain.key()
    for later in ({"method": "grl"}, {"pooling": "off"}, {"adapt_steps": 7}):
        assert plain.changed(**later).source_key() == plain.source_key() and plain.changed(**later).key() != plain.key()
    for earlier in ({"seed": 1}, {"contrastive": True}, {"unlabelled_time": "other"}, {"backbone": "stsgcn"}):
        assert plain.changed(**earlier).source_key() != plain.source_key()
    assert FitConfig(backbone="stsgcn", graph_layers=2).source_key() != FitConfig(backbone="stsgcn").source_key()


def test_numpys_numbers_are_taken_and_stored_plainly():
    flat = RunConfig("S9", seed=np.int64(3), learning_rate=np.float32(0.5), weight_decay=0).flat()
    assert json.loads(json.dumps(flat)).items() >= {"seed": 3, "learning_rate": 0.5, "weight_decay": 0}.items()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sources": ["s9"]}, "both the target and a source"),
        ({"target_labels": 0.5, "protocol": "transductive"}, "score what it trained on"),
        ({"graph_layers": 7}, "between 1 and 6"),
        ({"learning_rate": float("nan")}, "between"),
        ({"steps": "many"}, "whole number"),
        ({"steps": 2.5}, "whole number"),
        ({"steps": True}, "whole number"),
        ({"stepz": 3}, "no setting 'stepz'"),
        ({"preset": "slow"}, "one of fast, paper"),
        ({"method": "magic"}, "--plugin"),
    ],
)
def test_invalid_settings_explain_themselves(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        RunConfig("S9", **settings)
