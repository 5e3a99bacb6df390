"""What the tests of studies share."""

from dataclasses import replace
from pathlib import Path

from poseda import catalog
from poseda.runs.run import ADAPTED, SOURCE_ONLY, Scores
from poseda.runs.study import runner
from poseda.runs.study.design import design_study
from poseda.runs.study.results import Results
from poseda.runs.study.runner import run_cell

FORMAT_1_STUDY = Path(__file__).parent / "fixtures" / "format-1-study"
TINY = {"steps": 4, "batch_size": 8, "device": "cpu"}
PLUGIN = """
import poseda
from torch import nn


@poseda.backbone("flat")
class Flat(poseda.Backbone):
    class Settings(poseda.Settings):
        width: int = poseda.setting(8, "Width", limits=(2, 64))

    def __init__(self, shape, settings):
        super().__init__()
        self.features = settings.width
        self.layer = nn.Linear(shape.joints * shape.channels, settings.width)

    def forward(self, windows):
        return self.layer(windows.flatten(2)).relu().mean(dim=1)
"""


def forget_plugins_afterwards(monkeypatch):
    for own in (catalog.BACKBONES, catalog.METHODS):
        monkeypatch.setitem(vars(own), "_entries", dict(own._entries))
    monkeypatch.setattr(catalog, "plugin_files", [])


def run_in_this_process(monkeypatch):
    """A worker takes seconds to start."""

    class Inline:
        def __init__(self, workers):
            self.running = []

        def has_room(self):
            return not self.running

        def start(self, task):
            self.running.append(task)

        def ended(self):
            task = self.running.pop()
            return [(task.cell, run_cell(task))]

        def close(self):
            pass

    monkeypatch.setattr(runner, "LocalPool", Inline)


def made_up(run, dataset, rows, scores, seeds="0", folder=Path()):
    """Results with the given scores: for each row, by target, a pair (before, after) for each finished seed.

    Each of a pair is a window accuracy, or all the scores.
    """
    study = design_study(dataset, tuple(rows), ",".join(dict.fromkeys(key for own in scores for key in own)), seeds, {})
    finished = {}
    for cell in study.cells:
        if cell.seed < len(pairs := scores[cell.row].get(cell.target, [])):
            both = [own if isinstance(own, Scores) else Scores(own, own) for own in pairs[cell.seed]]
            settings = study.config(cell).flat()
            used = {
                "adapt_steps": 50 * (settings["method"] != "none"),
                "correct_steps": 50 * bool(settings["target_labels"]),
            }
            results = dict(zip((SOURCE_ONLY, ADAPTED), both, strict=True))
            finished[cell.name] = replace(
                run.summary, people=(cell.target,), settings=settings, results=results, used=used
            )
    return Results(study, folder, finished)
