"""The window takes from the engine only what a package's __init__.pyi lists."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import poseda
import poseda_gui

PLAIN_MODULES = {"poseda.catalog", "poseda.config", "poseda.errors", "poseda.labels", "poseda.settings"}


def test_the_window_uses_only_the_engines_doors():
    files = Path(poseda_gui.__file__).parent.rglob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "poseda"]
    assert imports
    for node in imports:
        if node.module not in PLAIN_MODULES:
            assert node.module.count(".") <= 1
            assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)


def test_a_module_behind_a_door_opens_whatever_was_imported_before():
    engine = Path(poseda.__file__).parent
    imports = [
        f"from poseda.{stub.parent.name} import {alias.name}"
        for stub in engine.glob("*/__init__.pyi")
        for node in ast.parse(stub.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ImportFrom) and node.module
        for alias in node.names
        if (stub.parent / node.module / f"{alias.name}.py").is_file()
    ]
    assert imports
    for line in imports:
        subprocess.run([sys.executable, "-c", line], check=True)
