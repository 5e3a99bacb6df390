"""Every backbone and method, described without importing torch so that the window opens at once.

Outside code joins through `register`, from a file that the user names or from an installed package.
"""

import hashlib
import importlib.util
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, TypeVar

from poseda.errors import ConfigError, MissingPlugin

Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Entry:
    title: str
    summary: str
    # The class, or "module:Class" until it is needed.
    implementation: type | str
    built_in: bool = True

    def load(self) -> Any:
        if not isinstance(self.implementation, str):
            return self.implementation
        try:
            return EntryPoint(self.title, self.implementation, "").load()
        except Exception as error:
            raise ConfigError(f"{self.title} ({self.implementation}) cannot be imported: {error!r}") from error

    @cached_property
    def version(self) -> str:
        """Changes with a plug-in's code, so that what its earlier code trained is never reused."""
        if self.built_in:
            return ""
        try:
            return hashlib.sha256(Path(inspect.getfile(self.load())).read_bytes()).hexdigest()[:12]
        except (OSError, TypeError):
            # A class typed at a prompt has no file.
            return str(id(self.load()))


class Catalog:
    def __init__(self, kind: str, built_in: dict[str, Entry]) -> None:
        self.kind, self._built_in = kind, built_in

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        installed = {
            point.name: Entry(point.name, f"From the installed {point.module}.", point.value, built_in=False)
            for point in entry_points(group=f"poseda.{self.kind}s")
            if point.name not in self._built_in
        }
        return self._built_in | installed

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._entries))

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __getitem__(self, name: str) -> Entry:
        if name not in self._entries:
            raise MissingPlugin(
                f"The {self.kind} {name!r} is not one of {', '.join(self)}. If it is a plug-in, install it, "
                "or load its file with --plugin FILE.py (in the window: File > Load plug-in)."
            )
        return self._entries[name]

    def title(self, name: str) -> str:
        return self[name].title if name in self else name

    def register(self, name: str) -> Callable[[Class], Class]:
        """A class decorator. The first line of the class's docstring describes it in the form."""
        if not re.fullmatch(r"[A-Za-z][\w-]*", name):
            raise ConfigError(f"A {self.kind}'s name is one word of letters, digits, - and _, not {name!r}.")
        if name in self._built_in or name == "auto":
            raise ConfigError(f"poseda has a {self.kind} named {name!r} already. Choose another name.")

        def add(implementation: Class) -> Class:
            summary = (implementation.__doc__ or "A plug-in.").strip().partition("\n")[0]
            self._entries[name] = Entry(name, summary, implementation, built_in=False)
            return implementation

        return add


BACKBONES = Catalog(
    "backbone",
    {
        "temporal": Entry(
            "Temporal CNN",
            "Four small convolutions over a window, for CPUs.",
            "poseda.learn.backbones.temporal:TemporalNet",
        ),
        "dilated": Entry(
            "Per-frame CNN",
            "Labels every frame from seconds of context. It suits brief and long actions.",
            "poseda.learn.backbones.dilated:DilatedNet",
        ),
        "stsgcn": Entry(
            "STS-GCN",
            "Learns how joints and frames link. About ten times slower.",
            "poseda.learn.backbones.stsgcn:StsGcn",
        ),
        "resnet50": Entry(
            "ResNet-50", "Treats a window as an image. Wants a GPU.", "poseda.learn.backbones.resnet:ResNet50"
        ),
    },
)

METHODS = Catalog(
    "method",
    {
        "selftrain": Entry(
            "Self-training", "Learns from its own decoded timeline.", "poseda.learn.methods.selftrain:SelfTraining"
        ),
        "none": Entry("None (source only)", "No adaptation: the baseline.", "poseda.learn.methods.base:Method"),
        "adabn": Entry(
            "AdaBN", "Takes the batch-norm statistics from the target.", "poseda.learn.methods.published:AdaBn"
        ),
        "coral": Entry("CORAL", "Matches the domains' feature covariances.", "poseda.learn.methods.published:Coral"),
        "adda": Entry("ADDA", "Tunes a target encoder to fool a discriminator.", "poseda.learn.methods.published:Adda"),
        "grl": Entry(
            "GRL", "Reverses a domain discriminator's gradient.", "poseda.learn.methods.published:GradientReversal"
        ),
        "mmd": Entry("MMD", "Shrinks a kernel distance between the domains.", "poseda.learn.methods.published:Mmd"),
        "drcn": Entry(
            "DRCN", "Also learns to reconstruct the target's windows.", "poseda.learn.methods.published:Drcn"
        ),
        "drcn-both": Entry(
            "DRCN, both domains", "Reconstructs source and target windows.", "poseda.learn.methods.published:DrcnBoth"
        ),
    },
)

# The plug-in files that this process has loaded, for the processes that it starts.
plugin_files: list[Path] = []


def load_plugin(file: str | Path) -> None:
    """Run a Python file, so that the backbones and methods that it registers can be chosen."""
    path = Path(file).expanduser().resolve()
    name = "poseda_plugin_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    if not path.is_file() or (spec := importlib.util.spec_from_file_location(name, path)) is None:
        raise ConfigError(f"The plug-in {file} is not a Python file that exists.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        raise ConfigError(f"The plug-in {file} failed to load: {type(error).__name__}: {error}") from error
    entries = [catalog[key] for catalog in (BACKBONES, METHODS) for key in catalog]
    joined = [entry for entry in entries if getattr(entry.implementation, "__module__", "") == name]
    if not joined:
        raise ConfigError(f"The plug-in {file} registers nothing. Use @poseda.backbone(NAME) or @poseda.method(NAME).")
    for entry in joined:
        # Read now, while the file is still the code that ran.
        _ = entry.version
    if path not in plugin_files:
        plugin_files.append(path)
