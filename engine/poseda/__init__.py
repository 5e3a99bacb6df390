"""Adapt a skeleton action recogniser to a new person without labelling their data."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# OpenMP's threads otherwise spin while they wait, and beside any busy program training takes several times as long.
# It is read once, when torch loads.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

from poseda import errors

if TYPE_CHECKING:
    from poseda.api import Model, backbone, evaluate, fit, load, load_model, load_plugin, method, recording, save
    from poseda.learn.backbones import Backbone
    from poseda.learn.methods.base import JointMethod, Method
    from poseda.settings import Settings, setting

__all__ = [
    "Backbone",
    "JointMethod",
    "Method",
    "Model",
    "Settings",
    "backbone",
    "errors",
    "evaluate",
    "fit",
    "load",
    "load_model",
    "load_plugin",
    "method",
    "recording",
    "save",
    "setting",
]
# Each is imported when first used, so that commands that need no torch never wait for it.
_HOMES = {
    "Backbone": "learn.backbones",
    "JointMethod": "learn.methods.base",
    "Method": "learn.methods.base",
    "Settings": "settings",
    "setting": "settings",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'poseda' has no attribute {name!r}")
    return getattr(import_module(f"poseda.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
