"""The command line's grammar, and its translation to and from a config."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from poseda.catalog import BACKBONES, METHODS, plugin_files
from poseda.cli import measures, video
from poseda.cli.quoting import joined
from poseda.config import AUTO, COMMON_SETTINGS, PRESETS, describe_setting, parse_settings, read_toml
from poseda.errors import ConfigError, MissingPlugin
from poseda.runs.run import Summary
from poseda.runs.study.ready import READY_STUDIES
from poseda.settings import format_setting

_FLAGS = ("target", "sources", "preset", "backbone", "method", "protocol", "steps", "seed")
_ADAPT_FLAGS = ("target", "method", "protocol", "steps", "seed")
_CATALOGS = {"backbone": BACKBONES, "method": METHODS}
# A source-free run takes these from its model.
_OF_THE_MODEL = ("backbone", "input", "shuffle_joints", "epochs", "sources")
_DATA_HELP = "a folder, a manifest, one file, or demo"
_MODEL_HELP = "a run folder or an exported .safetensors checkpoint"

AddCommand = Callable[[str, str, str], ArgumentParser]


def plugins_in(arguments: Sequence[str] | None) -> tuple[list[Path], list[str]]:
    """The plug-ins, which must be loaded before the other arguments can be judged, and those others."""
    parser = ArgumentParser(prog="poseda", add_help=False, allow_abbrev=False)
    _add_plugin(parser)
    options, others = parser.parse_known_args(arguments)
    return options.plugin, others


def _add_plugin(parser: ArgumentParser) -> None:
    about = "run this file first, to use its backbones and methods; may be repeated"
    parser.add_argument("--plugin", metavar="FILE.py", type=Path, action="append", default=[], help=about)


def build_parser() -> ArgumentParser:
    about = "Recognise actions in skeleton motion, adapted to each person."
    parser = ArgumentParser(prog="poseda", description=about, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=version("poseda"))
    _add_plugin(parser)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, target: str, help: str) -> ArgumentParser:
        added = commands.add_parser(name, help=help, description=help, allow_abbrev=False)
        added.set_defaults(command=target)
        return added

    for add in (_add_looking, video.add_commands, _add_training, _add_using, measures.add_commands, _add_study):
        add(command)
    return parser


def _add_looking(command: AddCommand) -> None:
    info = command("info", "inspect:info", "List the subjects and actions in some data.")
    info.add_argument("data", metavar="DATA", help=_DATA_HELP)
    _add_json(info)

    command("settings", "inspect:settings", "List every setting, with its default and meaning.")

    show = command("show", "results:show", "Print a run's results again.")
    show.add_argument("run", metavar="RUN", type=Path)
    show.add_argument("--person", metavar="NAME", default="", help="one of the run's people")
    _add_json(show)


def _add_training(command: AddCommand) -> None:
    train = command("train", "training:train", "Learn from the lab's labels, and adapt to everyone or to --target.")
    train.add_argument("data", metavar="DATA", help=_DATA_HELP)
    _add_settings(train, _FLAGS)

    adapt = command("adapt", "training:adapt", "Personalise a saved model, without its source data.")
    adapt.add_argument("model", metavar="RUN", type=Path, help=_MODEL_HELP)
    adapt.add_argument("data", metavar="DATA", help=_DATA_HELP)
    _add_settings(adapt, _ADAPT_FLAGS)

    update = command("update", "training:update", "Learn new answers in seconds. Only their people change.")
    retrain = command("retrain", "training:retrain", "Pass all answers on to everyone who is not finished.")
    for parser in (update, retrain):
        parser.add_argument("run", metavar="RUN", type=Path)
        parser.add_argument("data", metavar="DATA", nargs="?", default="", help="needed only if the data has moved")

    for parser in (train, adapt):
        parser.add_argument("--refit", action="store_true", help=COMMON_SETTINGS["refit"].help)
    for parser, name in ((train, "RUN"), (adapt, "RUN2"), (update, "RUN2"), (retrain, "RUN2")):
        parser.add_argument("--labels", metavar="FILE", type=Path, help="more labels to learn from")
        parser.add_argument("--out", metavar=name, type=Path, required=True)
        _add_json(parser)


def _add_using(command: AddCommand) -> None:
    predict = command("predict", "use:predict", "Label a recording, or a folder of them.")
    predict.add_argument("model", metavar="RUN", type=Path, help=_MODEL_HELP)
    predict.add_argument("data", metavar="RECORDING|FOLDER")
    table = predict.add_mutually_exclusive_group()
    table.add_argument("--segments", action="store_true", help="a row for each bout, not each half second")
    table.add_argument("--budget", action="store_true", help="the time, share and bouts of each action")

    suggest = command("suggest", "use:suggest", "List the stretches whose labels would teach most.")
    suggest.add_argument("model", metavar="RUN", type=Path, help=_MODEL_HELP)
    suggest.add_argument("data", metavar="DATA", help=_DATA_HELP)
    suggest.add_argument(
        "--count", metavar="N", type=_count, default=20, help="of bouts, about four to a stretch; 20 by default"
    )
    _add_json(suggest)

    for parser in (predict, suggest):
        parser.add_argument("--out", metavar="FILE.csv", type=Path, help="by default the table is printed")

    export = command(
        "export", "use:export", "Write a run's model (.onnx, .safetensors), report (.html) or table (.csv)."
    )
    export.add_argument("model", metavar="RUN", type=Path, help=_MODEL_HELP)
    export.add_argument("--out", metavar="FILE", type=Path, required=True)
    tables = ("predictions", "segments", "budget", "embeddings")
    export.add_argument("--table", choices=tables, default="predictions", help="for .csv")
    export.add_argument("--result", metavar="NAME", default="", help='another of its models, such as "source only"')
    export.add_argument("--person", metavar="NAME", default="", help="one of the run's people")
    export.add_argument("--replace", action="store_true", help="even if FILE is another model, or not poseda's")


def _add_study(command: AddCommand) -> None:
    study = command("study", "study:study", "Run a grid of targets, settings and seeds; run it again to resume.")
    study.add_argument("data", metavar="DATA", help=_DATA_HELP)
    study.add_argument("--ready", choices=READY_STUDIES, help="a ready study, in place of a grid")
    study.add_argument("--targets", help="comma-separated; by default every labelled subject in turn")
    study.add_argument("--methods", help="comma-separated")
    study.add_argument("--backbones", help="comma-separated")
    study.add_argument("--vary", metavar="NAME=A,B", action="append", default=[], help="any setting; may be repeated")
    study.add_argument("--seeds", default="0", help="comma-separated")
    study.add_argument("--source-free", action="store_true", help="adapt each source-only model without its data")
    study.add_argument("--workers", type=int, default=0, help="local processes; by default one a core, up to 4")
    study.add_argument("--scheduler", metavar="ADDRESS", default="", help="run on this Dask cluster")
    study.add_argument("--dry-run", action="store_true", help="tell the cost and stop")
    _add_settings(study, ("sources", "preset", "protocol", "steps"))
    study.add_argument("--out", metavar="FOLDER", type=Path, required=True)
    _add_json(study)


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _add_settings(parser: ArgumentParser, names: tuple[str, ...]) -> None:
    for name in names:
        about = COMMON_SETTINGS[name]
        help = about.help.replace("%", "%%")
        if name in _CATALOGS:
            metavar = "{" + ",".join(choices_of(name)) + "}"
            parser.add_argument(f"--{name}", type=partial(_member, name), metavar=metavar, help=help)
        else:
            parser.add_argument(f"--{name}", choices=about.choices or None, help=help)
    parser.add_argument("--config", metavar="FILE", type=Path, help="a TOML file of settings, which flags override")
    parser.add_argument("--set", metavar="NAME=VALUE", action="append", default=[], help="any of `poseda settings`")


def choices_of(name: str) -> list[str]:
    """Of a setting that no backbone or method owns."""
    if name == "backbone":
        return [AUTO, *BACKBONES]
    return list(METHODS if name == "method" else COMMON_SETTINGS[name].choices)


def _member(kind: str, name: str) -> str:
    if name not in choices_of(kind):
        choices = ", ".join(choices_of(kind))
        raise ArgumentTypeError(f"invalid choice: {name!r} (choose from {choices}, or load one with --plugin FILE.py)")
    return name


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def settings_from(options: Namespace) -> dict[str, Any]:
    if bare := [pair for pair in options.set if "=" not in pair]:
        raise ConfigError(f"--set takes NAME=VALUE, not {bare[0]!r}.")
    typed = dict(pair.partition("=")[::2] for pair in options.set)
    typed |= {name: text for name in _FLAGS if (text := getattr(options, name, None)) is not None}
    if getattr(options, "refit", False):
        typed["refit"] = "true"
    stored = read_toml(options.config) if options.config else {}
    return {**stored, **parse_settings(typed, stored)}


def plugin_words(summary: Summary) -> list[str]:
    """The options that load this process's plug-in files, if the run uses a plug-in."""
    uses_one = any(
        (name := summary.value(kind)) in catalog and not catalog[name].built_in for kind, catalog in _CATALOGS.items()
    )
    return [word for file in plugin_files for word in ("--plugin", str(file))] if uses_one else []


def equivalent_command(summary: Summary) -> str:
    """What would train this run again, quoted for this computer's shell."""
    settings = _changed_settings(summary)
    words = ["train", summary.data_location]
    flags: tuple[str, ...] = _FLAGS
    if summary.adapted_from:
        settings = {name: value for name, value in settings.items() if name not in _OF_THE_MODEL}
        if "steps" in settings or "adapt_steps" in settings:
            # `adapt --steps` sets adaptation's.
            asked = settings.pop("adapt_steps", None)
            settings["steps"] = asked or summary.used.get("adapt_steps") or settings["steps"]
        flags = _ADAPT_FLAGS
        words = ["adapt", summary.adapted_from, summary.data_location]
    for name, value in settings.items():
        text = format_setting(value)
        words += [f"--{name}", text] if name in flags and not text.startswith("-") else ["--set", f"{name}={text}"]
    if summary.labels_file:
        words += ["--labels", summary.labels_file]
    return joined(["poseda", *plugin_words(summary), *words, "--out", "RUN"])


def _changed_settings(summary: Summary) -> dict[str, Any]:
    """Those that differ from the preset's. The defaults of a missing plug-in are not known, so all its settings do."""
    settings = summary.settings
    changed = {}
    preset = PRESETS.get(settings.get("preset", ""), {})
    for name, value in settings.items():
        try:
            default = preset.get(name, describe_setting(name, settings["backbone"], settings["method"]).default)
        except MissingPlugin:
            default = None
        if default is None or format_setting(value) != format_setting(default):
            changed[name] = value
    return changed
