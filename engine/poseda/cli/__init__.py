"""The `poseda` command. Each command imports what it needs, so `info` never waits for torch."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from poseda.catalog import load_plugin
from poseda.cli.arguments import build_parser, equivalent_command, plugins_in
from poseda.errors import PosedaError

__all__ = ["equivalent_command", "main"]

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_MODULES_THAT_RESUME = ("training", "study", "video")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels may be in any script, whatever the terminal's locale.
        sys.stdout.reconfigure(encoding="utf-8")
    module = ""
    try:
        plugins, others = plugins_in(arguments)
        for file in plugins:
            load_plugin(file)
        options = build_parser().parse_args(others)
        module, function = options.command.split(":")
        status = getattr(import_module(f"poseda.cli.{module}"), function)(options) or 0
        sys.stdout.flush()
    except PosedaError as error:
        print(f"poseda: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("poseda: Memory ran out. Close other programs, or work on fewer recordings at a time.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        advice = " The same command resumes." if module in _MODULES_THAT_RESUME else ""
        print(f"\nposeda: interrupted.{advice}", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        # As after `| head`. Python would fail again when it flushes on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return status
