"""Run or resume a grid of experiments."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "spec", metavar="SPEC", help="a TOML file that names data sets, backbones, arms and seeds"
    )
    parser.add_argument(
        "--out", default="cvloss-out", metavar="DIR", help="the records' folder (%(default)s)"
    )
    parser.add_argument(
        "--dry-run",
        action="store_true",
        help="check the spec, and list the work left with its time and memory",
    )
    parser.add_argument(
        "--table",
        type=Path,
        metavar="FILE",
        help="write the table of errors and gains as .md, .csv or .tex; with --dry-run, from the records so far",
    )
    parser.add_argument("--device", default="auto", help="cpu, cuda or cuda:N (a GPU if there is one)")
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="processes on this machine (on a CPU, one for each core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def run(args: argparse.Namespace) -> int:
    from cvloss_ref.study import (
        load_results,
        paired_gains,
        read_spec,
        results_table,
        run_study,
        summarise,
        work_left,
    )
    from cvloss_ref.study.hardware import pick_device
    from cvloss_ref.study.tables import FORMATS

    if not args.scheduler:
        pick_device(args.device)
    if args.table and (args.table.suffix.lower() not in FORMATS or not args.table.parent.is_dir()):
        raise ValueError(f"--table needs a file that ends in {', '.join(FORMATS)}, in a folder that exists")
    spec = read_spec(args.spec)
    names = [arm.name for arm in spec.arms]
    against = {"baseline": "mse" if "mse" in names else names[0], "metric": f"test_{spec.scoring.select}"}

    def write_table(results: "pd.DataFrame") -> None:
        args.table.write_text(results_table(results, FORMATS[args.table.suffix.lower()], **against), "utf-8")
        print(f"Table: {args.table}")

    if args.dry_run:
        if args.table:
            write_table(load_results(spec, args.out))
        else:
            _print_work(work_left(spec, args.out, device="auto" if args.scheduler else args.device))
        return 0
    workers: Any = "auto" if args.workers is None else args.workers
    results = run_study(spec, args.out, device=args.device, workers=workers, scheduler=args.scheduler)
    if against["metric"] in results and len(summary := summarise(paired_gains(results, **against))):
        print(f"Gain in test {spec.scoring.select.upper()} over the arm {against['baseline']}, in per cent:")
        print(summary.to_string(float_format="{:.2f}".format, na_rep="–"))
    else:
        print(f"No gains to show: they need scores from the arm {against['baseline']} and from another.")
    counts = results["status"].value_counts()
    print(f"{', '.join(f'{count} runs {status}' for status, count in counts.items())}. Records: {args.out}")
    if "failed" in counts:
        print(
            f"Run the command again to retry the failed runs. The first error: {results['error'].dropna().iloc[0]}"
        )
    if args.table:
        write_table(results)
    return int("failed" in counts)


def _print_work(cells: "pd.DataFrame") -> None:
    from tqdm import tqdm

    shown = cells.drop(columns=["seconds", "note"]).assign(time=cells["seconds"].map(tqdm.format_interval))
    print(shown.to_string(index=False, float_format="{:.3f}".format))
    for note in filter(None, cells["note"]):
        print(f"{note}.")
    print(
        f"{cells['left'].sum()} of {cells['total'].sum()} runs are left. In one process they take about "
        f"{tqdm.format_interval(cells['seconds'].sum())}, or less if they stop early."
    )
