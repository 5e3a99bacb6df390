"""The `poseda` command. Each command imports what it needs, so `info` never waits for torch."""

import io
import sys
from collections.abc import Sequence
from importlib import import_module

from poseda.cli.arguments import build_parser
from poseda.errors import PosedaError


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels may be in any script, whatever the terminal's locale.
        sys.stdout.reconfigure(encoding="utf-8")
    module, function = options.command.split(":")
    try:
        return getattr(import_module(f"poseda.cli.{module}"), function)(options) or 0
    except PosedaError as error:
        print(f"poseda: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nposeda: interrupted. The same command resumes training.", file=sys.stderr)
        return 130
