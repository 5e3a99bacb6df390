"""Commands that only look."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from tqdm import tqdm

from poseda.catalog import BACKBONES, METHODS
from poseda.cli.arguments import choices_of
from poseda.config import COMMON_SETTINGS, PRESETS
from poseda.core.lab import Lab
from poseda.core.reading import Reading
from poseda.core.recording import Recording, actions_of
from poseda.core.spelling import listed
from poseda.core.text import counted
from poseda.io.lab.corrections import AS_NAMED, FILE_NAME, UNLABELLED
from poseda.io.lab.load import open_lab
from poseda.io.labels.completeness import describe_completeness, unlabelled_seconds
from poseda.settings import Setting, format_setting

_HOW_TO_ANSWER = f"""\
Answer in the window, under File > People and actions, or in {FILE_NAME} in the data folder:
  file,subject,action,tier
  *,,{AS_NAMED},
  P7/*,,{UNLABELLED},
  north/anna/*,anna,,
These rows confirm all names as actions, but for P7's, and give some files to anna. * stands for any text.
"{AS_NAMED}" under subject confirms the people. For another layout, put a pattern in poseda-import.json:
  {{"pattern": "{{session}}/{{subject}}/{{action}}_*"}}"""
_FILE_FACTS = ("subject", "actions", "session", "group")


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
        print(json.dumps(_as_json(lab)))
        return
    # The summary comes last, where a long list leaves it in view.
    width = max(len(recording.name) for recording in lab.recordings)
    for recording in lab.recordings:
        print(f"{recording.name:<{width}} → {_describe(recording)}")
    print(f"\n{lab.title}: {counted(len(lab.recordings), 'recording')}")
    width = max(map(len, lab.subjects))
    for subject in lab.subjects:
        print(f"  {subject:<{width}} {_summarise(lab.of(subject))}{', finished' if subject in lab.finished else ''}")
    print("Actions:", ", ".join(_standing_actions(lab.recordings)) or "none")


def _as_json(lab: Lab) -> dict[str, object]:
    facts = ("title", "subjects", "actions", "synthetic", "problems", "notes", "questions", "fingerprint")
    files = []
    for recording in lab.recordings:
        idle, unknown = unlabelled_seconds(recording)
        files.append(
            {
                "file": recording.name,
                **{name: getattr(recording, name) for name in _FILE_FACTS},
                "proposed_action": recording.proposed_action,
                "seconds": round(recording.seconds, 3),
                "idle_seconds": round(idle, 3),
                "unknown_seconds": round(unknown, 3),
            }
        )
    return {
        **{name: getattr(lab, name) for name in facts},
        "recordings": len(lab.recordings),
        "frames": sum(map(len, lab.recordings)),
        "files": files,
        "finished": sorted(lab.finished),
        "strays": [{"file": stray.file, "labels": len(stray.labels), "cause": stray.cause} for stray in lab.strays],
        "videos_without_poses": list(map(str, lab.videos_without_poses)),
    }


def _standing_actions(recordings: Iterable[Recording]) -> list[str]:
    """Those of the data's labels, and of the labels made in poseda."""
    return actions_of(recording.with_answers_as_labels() for recording in recordings)


def _describe(recording: Recording) -> str:
    parts = [f"{recording.subject}, {listed(_standing_actions([recording])) or UNLABELLED}"]
    if recording.proposed_action and not recording.standing_labels:
        parts.append(f"is it {recording.proposed_action}?")
    if completeness := describe_completeness(recording):
        parts.append(completeness)
    if recording.session:
        parts.append(f"session {recording.session}")
    if recording.group:
        parts.append(f"group {recording.group}")
    return "; ".join(parts)


def _summarise(recordings: Sequence[Recording]) -> str:
    seconds = sum(recording.seconds for recording in recordings)
    labelled = sum(bout.seconds for recording in recordings for bout in recording.standing_labels.bouts)
    labels = "unlabelled"
    if labelled:
        labels = f"{counted(len(_standing_actions(recordings)), 'action')} in {labelled / seconds:.0%} of the time"
    return f"{counted(len(recordings), 'recording'):>15} {seconds / 60:>7.1f} min  {labels}"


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
