"""Every backbone and method, described without importing torch so that the window opens at once."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any


@dataclass(frozen=True)
class Entry:
    title: str
    implementation: str  # "module:Class" under poseda
    summary: str

    def load(self) -> Any:
        module, name = self.implementation.split(":")
        return getattr(import_module(f"poseda.{module}"), name)


@dataclass(frozen=True)
class MethodEntry(Entry):
    # Starts from the source-only model; otherwise it trains a new one on both domains.
    fine_tunes: bool = False
    source_free: bool = False
    # Its default number of steps, as a share of source training's.
    step_share: float = 1.0


BACKBONES = {
    "temporal": Entry("Temporal CNN", "backbones.temporal:TemporalNet", "Four small convolutions over time, for CPUs."),
    "stsgcn": Entry("STS-GCN", "backbones.stsgcn:StsGcn", "Learns how joints and frames link. About ten times slower."),
    "resnet50": Entry("ResNet-50", "backbones.resnet:ResNet50", "Treats a window as an image. Wants a GPU."),
}

METHODS = {
    "selftrain": MethodEntry(
        "Self-training",
        "methods.selftrain:SelfTraining",
        "Learns from its own predictions, pooled over neighbouring time.",
        fine_tunes=True,
        source_free=True,
        step_share=0.5,
    ),
    "none": MethodEntry("None (source only)", "methods.base:Method", "No adaptation: the baseline."),
    "adabn": MethodEntry(
        "AdaBN",
        "methods.adabn:AdaBn",
        "Takes the batch-norm statistics from the target.",
        fine_tunes=True,
        source_free=True,
        step_share=0.03,
    ),
    "coral": MethodEntry("CORAL", "methods.alignment:Coral", "Matches the domains' feature covariances."),
    "adda": MethodEntry(
        "ADDA", "methods.adda:Adda", "Tunes a target encoder to fool a discriminator.", fine_tunes=True, step_share=0.5
    ),
    "grl": MethodEntry("GRL", "methods.grl:GradientReversal", "Reverses a domain discriminator's gradient."),
    "mmd": MethodEntry("MMD", "methods.alignment:Mmd", "Shrinks a kernel distance between the domains."),
    "drcn": MethodEntry("DRCN", "methods.drcn:Drcn", "Also learns to reconstruct the target's windows."),
    "drcn-both": MethodEntry("DRCN, both domains", "methods.drcn:DrcnBoth", "Reconstructs source and target windows."),
}

PROTOCOLS = {
    "held-out": "Adapt on one take of each action and score on another: what tomorrow's recording gets.",
    "transductive": "Adapt on, and score, all of the target's recordings.",
    "paper": "Score the SRNN test windows and adapt on the frames clear of them.",
}
