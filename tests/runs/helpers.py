"""What the tests of runs share."""

import csv
from dataclasses import replace

from poseda import load_model
from poseda.learn.events import Monitor
from poseda.runs import experiment


def answering(lab, answers):
    """With these answers and checks, by recording name, in place of any others."""
    return replace(lab, recordings=tuple(item.with_answers(answers.get(item.name, ())) for item in lab.recordings))


def index_of(run, name):
    return [item.name for item in run.recordings].index(name)


def update(earlier, lab, out, command=experiment.update, **given):
    """The run, and the stages that it trained."""
    monitor, stages = Monitor(), set()
    monitor.progress = lambda progress: stages.add(progress.stage)
    return command(earlier.folder, out, monitor, lab=lab, **given), stages - {"preparing", "scoring"}


def network(path):
    return load_model(path).recogniser


def rows_of(text):
    return list(csv.DictReader(text.splitlines()))


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
