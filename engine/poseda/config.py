"""The one description of a run. The form, TOML files and the command line all produce it."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from poseda.catalog import BACKBONES, METHODS, PROTOCOLS
from poseda.errors import ConfigError

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "paper": {
        "backbone": "stsgcn",
        "method": "grl",
        "protocol": "paper",
        "input": "paper",
        "window_seconds": 0.4,
        "window_frames": 10,
        "epochs": 250,
        "batch_size": 256,
        "optimiser": "adam",
        "learning_rate": 5e-4,
        "weight_decay": 1e-4,
        "schedule": "plateau",
        "label_smoothing": 0.0,
        "augment": False,
        "mirror": "off",
        "adda_rate": 1e-6,
    },
}


def _setting(
    default: Any,
    group: str,
    label: str,
    help: str,
    choices: Iterable[str] = (),
    limits: tuple[float, float] | None = None,
) -> Any:
    metadata = {"group": group, "label": label, "help": help, "choices": tuple(choices), "limits": limits}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class RunConfig:
    target: str = _setting("", "Subjects", "Target", "The person to adapt to.")
    sources: tuple[str, ...] = _setting((), "Subjects", "Sources", "Labelled people; by default all the others.")

    preset: str = _setting(
        "fast", "Model", "Preset", "fast suits a laptop; paper has Billast et al.'s settings.", PRESETS
    )
    backbone: str = _setting("temporal", "Model", "Backbone", "The network that encodes a window.", BACKBONES)
    method: str = _setting("selftrain", "Model", "Method", "How the unlabelled target is used.", METHODS)
    protocol: str = _setting("held-out", "Model", "Protocol", "What is adapted on, and what is scored.", PROTOCOLS)

    input: str = _setting(
        "motion", "Input", "Features", "motion keeps gravity and travel; paper zeroes the root.", ("motion", "paper")
    )
    window_seconds: float = _setting(
        0.0,
        "Input",
        "Window (s)",
        "0 picks 2 s, whole clips if they are short, or 0.4 s under the paper protocol.",
        limits=(0, 30),
    )
    window_frames: int = _setting(
        0, "Input", "Window frames", "Samples in a window; 0 suits its length.", limits=(0, 200)
    )
    augment: bool = _setting(True, "Input", "Augment", "Vary posture and speed while training.")
    mirror: str = _setting(
        "auto",
        "Input",
        "Mirror",
        "Treat left and right alike. auto does, unless two actions are mirror images of each other.",
        ("auto", "on", "off"),
    )
    shuffle_joints: bool = _setting(False, "Input", "Shuffle joints", "Feed the joints in a fixed random order.")

    steps: int = _setting(
        0,
        "Training",
        "Steps",
        "Of source training. 0 follows the epochs or, without them, takes 100 for each action, from 500 to 1,500.",
        limits=(0, 10**7),
    )
    epochs: int = _setting(0, "Training", "Epochs", "Passes over the source, if steps is 0.", limits=(0, 10**4))
    batch_size: int = _setting(96, "Training", "Batch size", "Windows a step, from each domain.", limits=(4, 8192))
    optimiser: str = _setting("adamw", "Training", "Optimiser", "adamw decouples weight decay.", ("adamw", "adam"))
    learning_rate: float = _setting(6e-3, "Training", "Learning rate", "The schedule's peak.", limits=(1e-9, 10))
    weight_decay: float = _setting(0.05, "Training", "Weight decay", "Pull of weights toward zero.", limits=(0, 1))
    schedule: str = _setting(
        "one-cycle",
        "Training",
        "Schedule",
        "plateau cuts the rate to a fifth after 10 checks without a better source validation loss.",
        ("one-cycle", "plateau"),
    )
    label_smoothing: float = _setting(0.1, "Training", "Label smoothing", "Softens the labels.", limits=(0, 0.5))
    balanced: bool = _setting(True, "Training", "Balance classes", "Draw every action equally often.")
    graph_layers: int = _setting(4, "Training", "Graph layers", "STS-GCN's depth.", limits=(1, 6))
    contrastive: bool = _setting(False, "Training", "Contrastive loss", "Pull source features of one action together.")
    seed: int = _setting(0, "Training", "Seed", "The same seed gives the same weights on a CPU.", limits=(0, 2**31 - 1))
    device: str = _setting(
        "auto", "Training", "Device", "auto takes CUDA, then MPS, then the CPU.", ("auto", "cpu", "cuda", "mps")
    )
    precision: str = _setting(
        "full",
        "Training",
        "Precision",
        "mixed multiplies in bfloat16, which is faster only on hardware built for it.",
        ("full", "mixed"),
    )

    adapt_steps: int = _setting(0, "Adaptation", "Adaptation steps", "0 follows the steps above.", limits=(0, 10**7))
    adapt_weight: float = _setting(
        1.0, "Adaptation", "Weight", "Of the method's loss (GRL's lambda).", limits=(0, 1000)
    )
    adda_rate: float = _setting(
        2e-5, "Adaptation", "ADDA rate", "Learning rate of ADDA's second stage.", limits=(1e-9, 1)
    )
    pooling: str = _setting(
        "auto",
        "Adaptation",
        "Pool over time",
        "auto measures how long actions last. Choose recording if each recording holds one action.",
        ("auto", "recording", "off"),
    )
    prior: str = _setting(
        "estimated",
        "Adaptation",
        "Action shares",
        "How often the target does each action. uniform is right only if all are equally present.",
        ("estimated", "uniform", "off"),
    )
    mixup: bool = _setting(True, "Adaptation", "Mix windows", "Self-train on blends of pairs of windows.")
    target_labels: float = _setting(
        0.0,
        "Adaptation",
        "Share of target labels",
        "Above 0, the run is supervised: this share of the adaptation data is trained on with its labels.",
        limits=(0, 1),
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting.name, getattr(self, setting.name)))
        if self.target.casefold() in map(str.casefold, self.sources):
            raise ConfigError(f"{self.target} cannot be both the target and a source.")
        if self.target_labels and self.protocol == "transductive":
            raise ConfigError(
                "With target labels, transductive would score what it trained on. Choose held-out or paper."
            )
        if 0 < self.window_frames < 4:
            raise ConfigError("A window needs at least 4 frames.")

    @classmethod
    def create(cls, **settings: Any) -> "RunConfig":
        """The preset's settings, overridden by those given."""
        settings = {name: _checked(name, value) for name, value in settings.items()}
        return cls(**{**PRESETS[settings.get("preset", "fast")], **settings})

    def source_settings(self) -> list[Any]:
        """The settings that source training depends on, apart from who the sources are."""
        elsewhere = {"Subjects", "Model", "Adaptation"}
        return [
            self.backbone,
            *(getattr(self, name) for name, own in SETTINGS.items() if own.metadata["group"] not in elsewhere),
        ]

    def changes(self) -> dict[str, Any]:
        """The settings that `create` needs to rebuild this config."""
        usual = {**asdict(RunConfig.create(preset=self.preset)), "preset": "fast"}
        return {name: value for name, value in asdict(self).items() if value != usual[name]}


SETTINGS = {setting.name: setting for setting in fields(RunConfig)}


def _kind(name: str) -> Any:
    if name not in SETTINGS:
        raise ConfigError(f"There is no setting {name!r}. The settings are: {', '.join(SETTINGS)}.")
    return type(SETTINGS[name].default)


def _checked(name: str, value: Any) -> Any:
    kind, rules = _kind(name), SETTINGS[name].metadata
    if kind is tuple and isinstance(value, list | tuple):
        return tuple(map(str, value))
    if kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind:
        wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text", tuple: "a list"}[kind]
        raise ConfigError(f"{name} must be {wanted}, not {value!r}.")
    if rules["choices"] and value not in rules["choices"]:
        raise ConfigError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}.")
    if rules["limits"] and not rules["limits"][0] <= value <= rules["limits"][1]:
        raise ConfigError(f"{name} must be between {rules['limits'][0]:g} and {rules['limits'][1]:g}, not {value!r}.")
    return value


def parse_setting(name: str, text: str) -> Any:
    """A setting's value from how it is typed on a command line."""
    kind = _kind(name)
    if kind is tuple:
        return tuple(part.strip() for part in text.split(",") if part.strip())
    try:
        return _checked(name, {"true": True, "false": False}[text.lower()] if kind is bool else kind(text))
    except (KeyError, ValueError):
        return _checked(name, text)


def format_setting(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def read_toml(path: Path) -> Mapping[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path} cannot be read: {error}") from error
