"""The description of a fit, and of a run around it. The form, TOML files and the command line all produce these."""

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from poseda.catalog import BACKBONES, METHODS
from poseda.errors import ConfigError
from poseda.settings import Setting, Settings, setting

AUTO = "auto"
# Raise this whenever the same settings and data would train another model, so that no older result is reused.
RECIPE = 8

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
PROTOCOLS = {
    "held-out": "Adapt on one take of each action and score on another: what tomorrow's recording gets.",
    "transductive": "Adapt on, and score, all of the target's recordings.",
    "paper": "Score the SRNN test windows and adapt on the frames clear of them.",
}
_PAPER_WINDOW_SECONDS = 0.4


class ModelSettings(Settings):
    preset: str = setting(
        "fast", "Preset", "fast suits a laptop; paper has Billast et al.'s settings.", choices=PRESETS
    )
    backbone: str = setting(AUTO, "Backbone", "The network. auto takes the per-frame CNN.")
    method: str = setting("selftrain", "Method", "How the unlabelled target is used.")


class InputSettings(Settings):
    input: str = setting(
        "motion", "Features", "motion keeps gravity and travel; paper zeroes the root.", choices=("motion", "paper")
    )
    window_seconds: float = setting(
        0.0,
        "Window (s)",
        "All that the network sees at once. 0 takes what suits the backbone, or 0.4 s under the paper protocol.",
        limits=(0, 30),
    )
    window_frames: int = setting(0, "Window frames", "Samples in a window; 0 suits its length.", limits=(0, 400))
    unlabelled_time: str = setting(
        AUTO,
        "Time between labels",
        "other: none of the actions is done in it. unknown: nobody looked. auto decides for each recording.",
        choices=(AUTO, "other", "unknown"),
    )
    augment: bool = setting(True, "Augment", "Vary posture and speed while training.")
    mirror: str = setting(
        AUTO,
        "Mirror",
        "Treat left and right alike. auto does, unless two actions are mirror images of each other.",
        choices=(AUTO, "on", "off"),
    )
    shuffle_joints: bool = setting(False, "Shuffle joints", "Feed the joints in a fixed random order.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.window_frames < 4:
            raise ConfigError("A window needs at least 4 frames.")


class TrainingSettings(Settings):
    steps: int = setting(
        0,
        "Steps",
        "Of source training. 0 follows the epochs or, without them, the labelled time: from 400 to 2,000.",
        limits=(0, 10**7),
    )
    epochs: int = setting(0, "Epochs", "Passes over the source, if steps is 0.", limits=(0, 10**4))
    batch_size: int = setting(96, "Batch size", "Windows a step. Adaptation adds up to as many.", limits=(4, 8192))
    optimiser: str = setting("adamw", "Optimiser", "adamw decouples weight decay.", choices=("adamw", "adam"))
    learning_rate: float = setting(6e-3, "Learning rate", "The schedule's peak.", limits=(1e-9, 10))
    weight_decay: float = setting(0.05, "Weight decay", "Pull of weights toward zero.", limits=(0, 1))
    schedule: str = setting(
        "one-cycle",
        "Schedule",
        "plateau cuts the rate to a fifth after 10 checks without a better source validation loss.",
        choices=("one-cycle", "plateau"),
    )
    label_smoothing: float = setting(0.1, "Label smoothing", "Softens the labels.", limits=(0, 0.5))
    balanced: bool = setting(True, "Balance classes", "Draw rare actions more often.")
    contrastive: bool = setting(False, "Contrastive loss", "Pull source features of one action together.")
    seed: int = setting(0, "Seed", "The same seed gives the same weights on a CPU.", limits=(0, 2**31 - 1))
    device: str = setting(
        AUTO, "Device", "auto takes CUDA, then MPS, then the CPU.", choices=(AUTO, "cpu", "cuda", "mps")
    )
    precision: str = setting(
        "full",
        "Precision",
        "mixed multiplies in bfloat16, which is faster only on hardware built for it.",
        choices=("full", "mixed"),
    )


class AdaptationSettings(Settings):
    adapt_steps: int = setting(0, "Adaptation steps", "0 follows the source's steps.", limits=(0, 10**7))
    correct_steps: int = setting(
        0, "Correction steps", "Of learning from the target's labels. 0 takes a few seconds.", limits=(0, 10**7)
    )


class ProtocolSettings(Settings):
    target: str = setting("", "Target", "The person to adapt to.")
    sources: tuple[str, ...] = setting((), "Sources", "Labelled people; by default all the others.")
    protocol: str = setting("held-out", "Protocol", "What is adapted on, and what is scored.", choices=PROTOCOLS)
    refit: bool = setting(
        False, "Refit on everything", "After scoring, adapt again on all of the target, and keep that model."
    )
    target_labels: float = setting(
        0.0,
        "Share of target labels",
        "Above 0, the run is supervised: this share of the adaptation data is trained on with its labels.",
        limits=(0, 1),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target.casefold() in map(str.casefold, self.sources):
            raise ConfigError(f"{self.target} cannot be both the target and a source.")
        if self.target_labels and self.protocol == "transductive":
            raise ConfigError(
                "With target labels, transductive would score what it trained on. Choose held-out or paper."
            )


SETTING_GROUPS: dict[str, type[Settings]] = {
    "Model": ModelSettings,
    "Evaluation": ProtocolSettings,
    "Input": InputSettings,
    "Training": TrainingSettings,
    "Adaptation": AdaptationSettings,
}
# Those that no backbone or method owns.
COMMON_SETTINGS = {name: about for group in SETTING_GROUPS.values() for name, about in group.described().items()}


def chosen_settings(backbone: str, method: str) -> dict[str, Setting]:
    """The settings of one backbone and one method. This imports them, and torch."""
    found: dict[str, Setting] = {}
    for owner, kind in ((backbone, _backbone_settings(backbone)), (method, METHODS[method].load().Settings)):
        if taken := set(kind.described()) & {*COMMON_SETTINGS, *found}:
            raise ConfigError(f"{owner} has a setting named {min(taken)}, and that name is taken. Rename it.")
        found |= kind.described()
    return found


def _backbone_settings(backbone: str) -> type[Settings]:
    return Settings if backbone == AUTO else BACKBONES[backbone].load().Settings


def all_settings() -> dict[str, Setting]:
    found = dict(COMMON_SETTINGS)
    for catalog in (BACKBONES, METHODS):
        for name in catalog:
            found = found | catalog[name].load().Settings.described() | found
    return found


def describe_setting(name: str, backbone: str = AUTO, method: str = "none") -> Setting:
    """The chosen backbone and method come first, since two plug-ins may use one name."""
    about = COMMON_SETTINGS.get(name) or chosen_settings(backbone, method).get(name) or all_settings().get(name)
    if about is None:
        raise ConfigError(f"There is no setting {name!r}. The settings are: {', '.join(all_settings())}.")
    return about


@dataclass(frozen=True, init=False)
class FitConfig:
    """The preset's settings, overridden by those given. Settings of other backbones and methods are passed over."""

    model: ModelSettings
    input: InputSettings
    training: TrainingSettings
    adaptation: AdaptationSettings
    backbone_settings: Settings
    method_settings: Settings

    def __init__(self, **given: Any) -> None:
        if strays := set(given) & set(ProtocolSettings.described()):
            raise ConfigError(f"{min(strays)} is a setting of a run, and fitting has no use for it.")
        values = _with_preset(given)
        model = ModelSettings.taken_from(values)
        chosen = chosen_settings(model.backbone, model.method)
        for name in set(given) - set(chosen):
            describe_setting(name).checked(given[name])
        parts = {
            "model": model,
            "input": InputSettings.taken_from(values),
            "training": TrainingSettings.taken_from(values),
            "adaptation": AdaptationSettings.taken_from(values),
            "backbone_settings": _backbone_settings(model.backbone).taken_from(values),
            "method_settings": METHODS[model.method].load().Settings.taken_from(values),
        }
        vars(self).update(parts)

    def flat(self) -> dict[str, Any]:
        return {name: value for part in vars(self).values() for name, value in asdict(part).items()}

    def changed(self, **changes: Any) -> "FitConfig":
        return FitConfig(**{**self.flat(), **changes})

    def source_key(self) -> str:
        """All that source training depends on, beside the data."""
        backbone = self.model.backbone
        version = "" if backbone == AUTO else BACKBONES[backbone].version
        return repr((RECIPE, backbone, version, asdict(self.backbone_settings), self.input, self.training))

    def key(self) -> str:
        """All that the fitted model depends on, beside the data."""
        method = self.model.method
        return repr((self.source_key(), method, METHODS[method].version, asdict(self.method_settings), self.adaptation))


@dataclass(frozen=True, init=False)
class RunConfig:
    """A fit, and the protocol that scores it."""

    fit: FitConfig
    evaluation: ProtocolSettings

    def __init__(self, target: str = "", **given: Any) -> None:
        evaluation = ProtocolSettings.taken_from(_with_preset({**given, "target": target}))
        fitting = {name: value for name, value in given.items() if name not in ProtocolSettings.described()}
        if evaluation.protocol == "paper":
            fitting["window_seconds"] = fitting.get("window_seconds") or _PAPER_WINDOW_SECONDS
            # It scores whole windows, which a per-frame network does not label.
            if _with_preset(fitting).get("backbone", AUTO) == AUTO:
                fitting["backbone"] = "temporal"
        vars(self).update(fit=FitConfig(**fitting), evaluation=evaluation)

    def flat(self) -> dict[str, Any]:
        return {**asdict(self.evaluation), **self.fit.flat()}

    def changed(self, **changes: Any) -> "RunConfig":
        return RunConfig(**{**self.flat(), **changes})

    def key(self) -> str:
        return repr((self.fit.key(), self.evaluation))


def _with_preset(given: Mapping[str, Any]) -> dict[str, Any]:
    return {**PRESETS[COMMON_SETTINGS["preset"].checked(given.get("preset", "fast"))], **given}


def parse_settings(typed: Mapping[str, str], beside: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Values from how they are typed. `beside` are settings given elsewhere, which may choose the backbone."""
    chosen = ModelSettings.taken_from(_with_preset({**(beside or {}), **typed}))
    return {name: describe_setting(name, chosen.backbone, chosen.method).parsed(text) for name, text in typed.items()}


def read_toml(path: Path) -> Mapping[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"{path} cannot be read: {error}") from error
