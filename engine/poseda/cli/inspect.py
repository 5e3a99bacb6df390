"""Commands that only look."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from poseda.catalog import BACKBONES, METHODS
from poseda.cli.arguments import choices_of
from poseda.config import COMMON_SETTINGS, PRESETS
from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.core.recording import actions_of
from poseda.core.spelling import listed
from poseda.io.lab.opening import open_lab
from poseda.io.names.corrections import FILE_NAME, UNLABELLED
from poseda.settings import Setting, format_setting

_HOW_TO_ANSWER = f"""\
Names and tiers are answered in the window, under File > People and actions, or in {FILE_NAME} in the data folder:
  file,subject,action,tier
  P1/first.trc,,lifting,
  P7/*,,{UNLABELLED},
An empty cell changes nothing, and * stands for any text."""


def open_data(location: str, like: Sequence[Reading] = ()) -> Lab:
    """Load with a progress bar and the labels made in the window, and tell on stderr what was left out or assumed."""
    if location == "demo" and Path(location).exists():
        print(f"demo means the synthetic data. For the one in this folder, write .{os.sep}demo.", file=sys.stderr)
    with tqdm(desc="reading", unit="file", leave=False, delay=0.5) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        lab = open_lab(location, advance, like)
    for line in [*(f"Left out {problem}" for problem in lab.problems), *lab.notes]:
        print(line, file=sys.stderr)
    for question in lab.questions:
        print(f"Question: {question}", file=sys.stderr)
    if lab.questions:
        print(_HOW_TO_ANSWER, file=sys.stderr)
    return lab


def info(options: Namespace) -> None:
    lab = open_data(options.data)
    if options.json:
        names = ("title", "subjects", "actions", "synthetic", "problems", "notes", "questions")
        facts = {name: getattr(lab, name) for name in names}
        files = [{"file": item.name, "subject": item.subject, "actions": item.actions} for item in lab.recordings]
        counts = {"recordings": len(lab.recordings), "frames": sum(map(len, lab.recordings))}
        print(json.dumps({**facts, **counts, "fingerprint": lab.fingerprint, "files": files}))
        return
    # The summary comes last, where a long list leaves it in view.
    width = max(len(recording.name) for recording in lab.recordings)
    for recording in lab.recordings:
        print(f"{recording.name:<{width}} → {recording.subject}, {listed(recording.actions) or UNLABELLED}")
    print(f"\n{lab.title}: {len(lab.recordings)} recordings")
    for subject in lab.subjects:
        own = lab.of(subject)
        actions, minutes = len(actions_of(own)), sum(recording.seconds for recording in own) / 60
        labels = f"{actions} actions" if actions else "unlabelled"
        print(f"  {subject:<10} {len(own):>4} recordings {minutes:>7.1f} min  {labels}")
    print("Actions:", ", ".join(lab.actions) or "none")


def settings(options: Namespace) -> None:
    for name, about in COMMON_SETTINGS.items():
        _print_setting(about, choices_of(name), "")
    owners: dict[Setting, list[str]] = {}
    for catalog in (BACKBONES, METHODS):
        for name in catalog:
            for about in catalog[name].load().Settings.described().values():
                owners.setdefault(about, []).append(name)
    for about, names in owners.items():
        _print_setting(about, about.choices, f"For {', '.join(names)}.")


def _print_setting(about: Setting, choices: Sequence[str], owners: str) -> None:
    line = f"{about.name} = {format_setting(about.default)}"
    if about.name in PRESETS["paper"]:
        line += f"  (paper: {format_setting(PRESETS['paper'][about.name])})"
    sentences = [about.help, f"One of: {', '.join(choices)}." if choices else "", owners]
    print(f"{line}\n    {' '.join(filter(None, sentences))}")
