"""`poseda study`."""

import json
import sys
from argparse import Namespace

from tqdm import tqdm

from poseda.cli.arguments import settings_from
from poseda.cli.inspect import open_data
from poseda.core.lab import Lab
from poseda.errors import ConfigError
from poseda.report.study_report import write_report
from poseda.report.study_tables import main_table, markdown
from poseda.runs.cost import estimate_study
from poseda.runs.study.design import (
    Cell,
    Study,
    check_folder,
    design_study,
    labelled_subjects,
    place_for_older_study,
    typed_grid,
)
from poseda.runs.study.ready import READY_STUDIES
from poseda.runs.study.results import Results
from poseda.runs.study.runner import default_workers, run_study


def study(options: Namespace) -> int:
    named = {"method": options.methods, "backbone": options.backbones}
    varied = [*(f"{name}={text}" for name, text in named.items() if text), *options.vary]
    if options.ready and (varied or options.source_free):
        raise ConfigError(
            "A ready study has its own rows, so --methods, --backbones, --vary and --source-free do not apply."
        )
    settings = settings_from(options)
    rows = READY_STUDIES[options.ready] if options.ready else typed_grid(varied, settings, options.source_free)
    check_folder(options.out)
    lab = open_data(options.data)
    plan = design_study(lab, rows, options.targets or "", options.seeds, settings)
    _tell_beforehand(plan, lab, options)
    cost = estimate_study(plan, lab, options.out)
    _tell(cost.describe(options.workers or default_workers(), on_cluster=bool(options.scheduler)))
    if options.dry_run:
        if options.json:
            print(json.dumps(cost._asdict()))
        return 0
    results = _run(plan, cost.cells, options)
    print(json.dumps(results.report()) if options.json else markdown(main_table(results)))
    return 1 if results.failures else 0


def _tell(sentence: str) -> None:
    tqdm.write(sentence, file=sys.stderr)


def _tell_beforehand(plan: Study, lab: Lab, options: Namespace) -> None:
    labelled = labelled_subjects(lab)
    if unlabelled := [target for target in plan.targets if target not in labelled]:
        _tell(f"Adapted to, but not scored, having no labels: {', '.join(unlabelled)}.")
    if kept := place_for_older_study(options.out):
        _tell(
            f"{options.out} holds a study of an older poseda, which trained in another way, so none of its runs is "
            f"reused. They stay, and that study is kept in {kept}."
        )


def _run(plan: Study, cells: int, options: Namespace) -> Results:
    failures: dict[str, str] = {}
    told: set[str] = set()
    with tqdm(total=cells, unit="run", leave=False) as bar:

        def finished(cell: Cell, failure: str | None) -> None:
            if failure:
                failures[cell.name] = failure
                _tell(f"{cell.name} failed: {failure}")
            for problem in write_report(Results.read(plan, options.out, failures), figures=False):
                if problem not in told:
                    told.add(problem)
                    _tell(f"{problem} The study goes on.")
            bar.update()

        run_study(plan, options.out, finished, workers=options.workers, scheduler=options.scheduler, tell=_tell)
    results = Results.read(plan, options.out, failures)
    for name in results.failures.keys() - failures.keys():
        _tell(results.failures[name])
    for problem in write_report(results):
        _tell(f"{problem} No result is lost: the same command writes it, without training again.")
    return results
