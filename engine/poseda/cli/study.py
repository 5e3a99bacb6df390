"""`poseda study`."""

import json
import sys
from argparse import Namespace

from tqdm import tqdm

from poseda.cli.arguments import settings_from
from poseda.cli.inspect import open_data
from poseda.errors import ConfigError
from poseda.study import runner
from poseda.study.cost import estimate
from poseda.study.design import Cell, design_study, grid, parse_options
from poseda.study.ready import READY_STUDIES
from poseda.study.results import Results


def study(options: Namespace) -> int:
    named = {"method": options.methods, "backbone": options.backbones}
    varied = parse_options([*(f"{name}={text}" for name, text in named.items() if text), *options.vary])
    if options.ready and (varied or options.source_free):
        raise ConfigError(
            "A ready study has its own rows, so --methods, --backbones, --vary and --source-free do not apply."
        )
    dataset = open_data(options.data)
    rows = READY_STUDIES[options.ready] if options.ready else grid(varied, options.source_free)
    plan = design_study(dataset, rows, options.targets or "", options.seeds, settings_from(options))
    cost = estimate(plan, dataset, options.out)
    print(cost.describe(options.workers or runner.default_workers()), file=sys.stderr)
    if options.dry_run:
        if options.json:
            print(json.dumps(cost._asdict()))
        return 0

    def save_tables() -> Results:
        results = Results.read(plan, options.out)
        for suffix in ("csv", "md", "tex"):
            results.save(options.out / f"table.{suffix}")
        return results

    with tqdm(total=cost.cells, unit="run", leave=False) as bar:

        def finished(cell: Cell, failure: str | None) -> None:
            if failure:
                bar.write(f"{cell.name} failed: {failure}", file=sys.stderr)
            save_tables()
            bar.update()

        failures = runner.run_study(plan, options.out, finished, workers=options.workers, scheduler=options.scheduler)
    results = save_tables()
    if options.json:
        scores = [
            {"row": row.row.label, "balanced_accuracy": row.by_target(), "baseline": row.by_target(True)}
            for row in results.rows
        ]
        print(json.dumps({"conditions": results.caption, "rows": scores, "failures": failures}))
    else:
        print(results.markdown())
    return 1 if failures else 0
