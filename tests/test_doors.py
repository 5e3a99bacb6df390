"""The window takes from the engine only what a package's __init__.pyi lists."""

import ast
from importlib import import_module
from pathlib import Path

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
