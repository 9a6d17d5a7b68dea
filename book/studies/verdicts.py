"""How far can the verdict of `cvloss compare` be trusted? Run it many times where the answer can be checked.

    python book/studies/verdicts.py --workers 6

Every case uses the defaults of `compare`, except that the stretches leave out the control, on which the verdict
does not depend.

1. Noise. On independent Gaussian noise no loss can help. A verdict is decisive if it is "helps" or "hurts", and at
   most one in twenty may be. Half of the draws have 1,500 rows of 5 variables, with lookback 24 and horizon 12.
   The others have sizes drawn at random.
2. Stretches. Each is cut at random from a data set, with at most 12 of its variables. After the comparison,
   the models of CvLoss and of MSE are trained on all the stretch's rows, as the model that a user keeps is.
   "Helps" is borne out if CvLoss then has the lower MSE on the rows that follow, a quarter as many again. That
   must be so at least four times in five.

It stops after the numbers of cases in `CASES`, and a stopped call resumes. Stretches of one part overlap one another.

- `pilot` and `reported` tested a first rule, by which an interval above zero was enough for "helps". Their column
  `verdict` follows that rule. The pilot keeps to the first third of ten data sets, and was cut from 200 stretches to
  30 for its cost. The reported stretches keep to the rest.
- That rule failed question 2. Some forty others were tried on the reported stretches, and today's was chosen there:
  the whole interval must lie beyond 0.5%. It is decisive only where the first one was, so the noise is not run again.
- `fresh` tests today's rule once, on rows that played no part in that choice: the first third of the ten data sets,
  and the whole of five others. The rule was fixed before it ran.
"""

import argparse
import csv
import math
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from cvloss_ref.compare import Comparison, compare
from cvloss_ref.data import Series, load
from cvloss_ref.study import score

CASES = {
    "pilot": {"noise": 20, "stretch": 30},
    "reported": {"noise": 80, "stretch": 300},
    "fresh": {"stretch": 300},
}
DATASETS = [
    "etth1",
    "etth2",
    "ettm1",
    "ettm2",
    "weather",
    "exchange",
    "appliances",
    "eia",
    "pemsd7m",
    "pems08",
]
FRESH = ["air-quality", "bikes", "pedestrians", "smard", "solar-tail"]
STREAMS = {"reported": 0, "pilot": 1, "fresh": 2}  # of random numbers
LOOKBACK, HORIZONS, LENGTHS, MOST_VARIABLES = (
    96,
    [12, 24, 48, 96],
    [2000, 4000, 8000, 16000],
    12,
)
FIELDS = [
    "kind",
    "case",
    "dataset",
    "first_row",
    "rows",
    "variables",
    "lookback",
    "horizon",
    "periods",
]
FIELDS += [
    "verdict",
    "recommended",
    "gain",
    "low",
    "high",
    "wins",
    "alpha",
    "later_gain",
]


@cache
def rows_of(name: str) -> pd.DataFrame:
    return load(name).frame().reset_index(drop=True)


def judged(
    frame: pd.DataFrame, lookback: int, horizon: int, **options: list
) -> tuple[Comparison, dict]:
    quietly = {
        "out": None,
        "device": "cpu",
        "processes": False,
        "progress": False,
    }
    result = compare(frame, horizon, lookback=lookback, **quietly, **options)
    gain = result.gain()
    return result, {
        "rows": len(frame),
        "variables": result.series.variables,
        "lookback": lookback,
        "horizon": horizon,
        "verdict": result.verdict,
        "recommended": result.recommended,
        "alpha": result.options()["alpha"],
        **{
            name: round(gain[name], 4)
            for name in ("periods", "gain", "low", "high", "wins")
        },
    }


def noise(case: int, part: str) -> dict:
    rng = np.random.default_rng([0, STREAMS[part], case])
    sizes = [[1000, 2000, 4000], [2, 5, 12], [24, 96], [1, 12, 24]]
    rows, variables, lookback, horizon = (
        (int(rng.choice(each)) for each in sizes)
        if case % 2
        else (1500, 5, 24, 12)
    )
    return judged(
        pd.DataFrame(rng.normal(size=(rows, variables))), lookback, horizon
    )[1]


def later_mse(result: Comparison, arm: str, frame: pd.DataFrame) -> float:
    """The MSE of an arm's model on the rows of `frame` after those that it was trained on."""
    model, seen = result.train(arm), len(result.series.values)
    series = Series.from_frame(frame, "later", ends=(seen, seen, len(frame)))
    windows = series.windows(
        "test", model.about["lookback"], model.about["horizon"]
    )
    return score(lambda batch: model.module.backbone(*batch[:3]), windows)[
        0
    ].item()


def stretch(case: int, part: str) -> dict:
    rng = np.random.default_rng([1, STREAMS[part], case])
    names = DATASETS + FRESH if part == "fresh" else DATASETS
    name = names[case % len(names)]
    whole = rows_of(name)
    start = len(whole) // 3 if part == "reported" else 0
    end = len(whole) if start or name in FRESH else len(whole) // 3
    rows = int(
        rng.choice([each for each in LENGTHS if each * 5 // 4 <= end - start])
    )
    first = int(rng.integers(start, end - rows * 5 // 4 + 1))
    columns = np.sort(rng.permutation(whole.shape[1])[:MOST_VARIABLES])
    frame = (
        whole.iloc[first : first + rows * 5 // 4, columns]
        .rename(columns="x{}".format)
        .reset_index(drop=True)
    )
    frame = frame.mask(frame == -9999)  # Weather's placeholders
    result, row = judged(
        frame[:rows], LOOKBACK, int(rng.choice(HORIZONS)), losses=[]
    )
    frame = frame[list(result.series.columns)]
    later = 100 * (
        1 - later_mse(result, "cvloss", frame) / later_mse(result, "mse", frame)
    )
    return row | {
        "dataset": name,
        "first_row": first,
        "later_gain": round(later, 4),
    }


def run_case(kind: str, case: int, part: str) -> dict:
    """A case's row. A comparison that is refused is recorded as such."""
    torch.set_num_threads(1)
    try:
        row = {"noise": noise, "stretch": stretch}[kind](case, part)
    except ValueError as error:
        row = {"verdict": f"refused: {error}", "gain": math.nan}
    return {"kind": kind, "case": case, **row}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--part", choices=CASES, default="fresh")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path(__file__).parents[1] / "results" / "verdicts",
    )
    args = parser.parse_args()
    path = args.out / f"{args.part}.csv"
    if not path.exists():
        args.out.mkdir(parents=True, exist_ok=True)
        path.write_text(",".join(FIELDS) + "\n")
    done = set(
        pd.read_csv(path)[["kind", "case"]].itertuples(index=False, name=None)
    )
    cases = [
        (kind, case)
        for kind, count in CASES[args.part].items()
        for case in range(count)
    ]
    left = [(*case, args.part) for case in cases if case not in done]
    with (
        path.open("a", newline="", buffering=1) as file,
        ProcessPoolExecutor(args.workers, get_context("spawn")) as pool,
    ):
        writer = csv.DictWriter(file, FIELDS, lineterminator="\n")
        for future in as_completed(
            [pool.submit(run_case, *case) for case in left]
        ):
            writer.writerow(future.result())


if __name__ == "__main__":
    main()
