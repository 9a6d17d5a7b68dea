"""Find out whether CvLoss helps on a file or a named data set, and get a model trained with the best loss."""

import argparse
import io
import sys

from cvloss_ref.data.reading import HELP

_LISTS = ("time", "keys", "targets", "inputs", "missing")
_VALUES = {"missing": "VALUE", "time_format": "FORMAT", "decimal": "MARK", "skip": "N", "sheet": "NAME"}
_NETWORKS = "compact, dlinear, itransformer, tqnet, patchtst, timefilter, cfpt, pdf, crossformer or sampler"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a CSV, TSV, Parquet, xlsx or NumPy file, or a name such as appliances")
    add("--horizon", type=int, default=96, metavar="H", help="rows to forecast (%(default)s)")
    add("--lookback", type=int, default=96, metavar="N", help="rows that the model sees (%(default)s)")
    add("--backbone", default="linear", metavar="NAME", help=f"linear (default), {_NETWORKS}")
    add(
        "--losses",
        nargs="+",
        default=["mse+mae"],
        metavar="NAME",
        help="objectives to try beside mse and cvloss, such as mae, axes or fredf (mse+mae)",
    )
    add("--folds", type=int, metavar="K", help="test periods (5, or as many as the data allows)")
    add("--seeds", type=int, default=1, metavar="N", help="runs of each setting in each period (%(default)s)")
    add("--out", default="cvloss-out", metavar="DIR", help="the folder for all that is written (%(default)s)")
    add("--device", default="auto", help="cpu, cuda or cuda:N (a GPU if there is one)")
    reading = parser.add_argument_group("how the file is read")
    for name, text in HELP.items():
        reading.add_argument(
            f"--{name.replace('_', '-')}",
            nargs="+" if name in _LISTS else None,
            type=int if name == "skip" else str,
            metavar=_VALUES.get(name, "COLUMN"),
            help=text.replace("%", "%%"),
        )


def run(args: argparse.Namespace) -> None:
    from cvloss_ref.compare import compare

    if isinstance(sys.stdout, io.TextIOWrapper):  # a column's name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    print(compare(**{name: value for name, value in vars(args).items() if name != "run"}).summary())
