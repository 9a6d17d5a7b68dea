"""Time the loss on this machine, beside the other ways to compute it, or time the trainer."""

import argparse
import json
import re
from functools import partial
from pathlib import Path

SUITES = ("shapes", "others", "untuned", "variants", "residuals", "scaling", "step", "score")
TRAINED = ("tqnet", "itransformer", "timefilter", "patchtst")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=("cpu", "cuda"), help="default: cuda if there is a GPU")
    parser.add_argument(
        "--suite",
        choices=(*SUITES, "trainer"),
        action="append",
        help="repeat for several (default: all but score, and step only on a GPU, and never trainer)",
    )
    parser.add_argument("--rounds", type=int, default=7, help="turns that each method gets (default: 7)")
    parser.add_argument(
        "--out", type=Path, default=Path("cvloss-out/bench"), metavar="DIR",
        help="where to write DEVICE.json, in place of an earlier one (default: %(default)s)",
    )  # fmt: skip
    trainer = parser.add_argument_group(
        "the trainer suite",
        "It runs alone, on the CPU, and writes trainer/PROCESSOR-BACKBONE.json under --out.",
    )
    trainer.add_argument(
        "--backbone", choices=TRAINED, action="append", help="repeat for several (default: all)"
    )
    trainer.add_argument(
        "--against", type=Path, metavar="DIR", help="a checkout of another version, to run beside"
    )
    trainer.add_argument(
        "--authors",
        type=Path,
        metavar="DIR",
        help="a checkout of the paper's code, whose TQNet is run beside",
    )


def _run_trainer(args: argparse.Namespace) -> None:
    from cvloss_ref.bench.trainer import MOST_ROUNDS, run_trainer_suite

    if set(args.suite or ()) != {"trainer"} or args.device == "cuda":
        raise ValueError(
            "--backbone, --against and --authors go with --suite trainer, which runs alone on the CPU"
        )
    if not 1 <= args.rounds <= MOST_ROUNDS:
        raise ValueError(f"--rounds must be from 1 to {MOST_ROUNDS} for the trainer")
    for folder, needed in ((args.against, "cvloss_ref/__init__.py"), (args.authors, "TQNet/run.py")):
        if folder and not (folder / needed).is_file():
            raise ValueError(f"{folder} is not such a checkout: it has no {needed}")
    (args.out / "trainer").mkdir(parents=True, exist_ok=True)
    for backbone in dict.fromkeys(args.backbone or TRAINED):
        record = run_trainer_suite(
            backbone, args.rounds, args.against, args.authors, partial(print, flush=True)
        )
        name = re.sub(r"\W+", "-", f"{record['hardware']} {backbone}".lower()).strip("-")
        path = args.out / "trainer" / f"{name}.json"
        path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
        print(f"Wrote {path}")


def run(args: argparse.Namespace) -> None:
    if "trainer" in (args.suite or ()) or args.backbone or args.against or args.authors:
        return _run_trainer(args)

    import torch

    from cvloss_ref.bench.record import run_suites

    device = args.device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("torch sees no GPU: use --device cpu")
    if args.rounds < 1:
        raise ValueError("--rounds must be at least 1")
    args.out.mkdir(parents=True, exist_ok=True)
    suites = args.suite or [
        suite for suite in SUITES if suite != "score" and (suite != "step" or device == "cuda")
    ]
    record = run_suites(list(dict.fromkeys(suites)), device, args.rounds, partial(print, flush=True))
    path = args.out / f"{device}.json"
    path.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    print(f"Wrote {path}")
