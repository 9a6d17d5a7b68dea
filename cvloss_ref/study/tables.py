"""A study's results as the table of a paper."""

import re

import pandas as pd

from cvloss_ref.data import DATASETS
from cvloss_ref.loss.checks import check_choice
from cvloss_ref.study.results import CELL
from cvloss_ref.study.stats import paired_gains

#: Each format, by the endings of its files.
FORMATS = {".md": "markdown", ".csv": "csv", ".tex": "latex"}
_NUMBERS = ["error", "gain", "low", "high", "periods", "seeds"]
_NOTE = "This interval rests on one test period taken whole, or on one seed, so it is too narrow."
_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a line break they would be read as its argument
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def _one_line(name: object) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in str(name))


def spreadsheet_text(name: object) -> str:
    """A spreadsheet would run a cell that starts with one of these signs as a formula."""
    return re.sub(r"^(?=\s*[=+\-@])", "'", _one_line(name))


def _markdown_text(name: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~{}:!#])", r"\\\1", _one_line(name))


def _latex_text(name: object) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in _one_line(name))


def _error(value: float) -> str:
    return "--" if pd.isna(value) else f"{value:#.4g}"


def _gain(row: pd.Series, minus: str, dagger: str) -> str:
    """A gain with its interval, which has a dagger if it cannot allow for both periods and seeds."""
    if pd.isna(row["gain"]):
        return "--"
    gain, low, high = (f"{round(row[name], 2) + 0:.2f}".replace("-", minus) for name in _NUMBERS[1:4])
    return (
        gain
        if pd.isna(row["low"])
        else f"{gain} ({low} to {high}){dagger if 1 in (row['periods'], row['seeds']) else ''}"
    )


def results_table(
    results: pd.DataFrame, format: str = "markdown", *, baseline: str = "mse", metric: str = "test_mse"
) -> str:
    """The table of data sets and horizons by arms, as "markdown", "csv" or "latex".

    Each arm has its mean error, and its gain over the baseline in per cent with the 95% interval of
    `paired_gains`. Cells that are not complete are left out. An arm that lacks a score where the baseline has one,
    as when a run diverged, is left blank, since its mean would be over other runs.

    In CSV each number has a column. LaTeX needs the package booktabs.
    """
    check_choice("format", format, FORMATS.values())
    results = results[results["complete"]] if "complete" in results else results
    gains = paired_gains(results, baseline, metric)
    if gains.empty:
        raise ValueError(
            f"there are no gains to show: they need a complete cell with the arm {baseline!r} and another"
        )
    text = {"markdown": _markdown_text, "csv": spreadsheet_text, "latex": _latex_text}[format]
    place = ["dataset", "backbone", *["lookback"] * (gains["lookback"].nunique() > 1), "horizon"]
    order = {name: number for number, name in enumerate(gains["dataset"].unique())}
    cells = sorted(gains.groupby(CELL), key=lambda cell: (order[cell[0][0]], *cell[0][1:]))
    arms, rows = list(gains["objective"].unique()), []
    own = results[results["final"] & (results["objective"] == baseline)].groupby(CELL)[metric]
    errors, runs = own.mean(), own.count()
    for name, cell in cells:
        first, by_arm = (
            cell.iloc[0],
            cell[cell["seeds"] * cell["folds"] == runs[name]].set_index("objective").reindex(arms),
        )
        label = DATASETS[first["dataset"]].label if first["dataset"] in DATASETS else first["dataset"]
        row = [text(label), *(text(first[key]) for key in place[1:])]
        if format == "csv":
            rows.append([*row, errors[name], *by_arm[_NUMBERS].to_numpy().ravel()])
            continue
        row.append(_error(errors[name]))
        for _, arm in by_arm.iterrows():
            row += [
                _error(arm["error"]),
                _gain(arm, *(("$-$", r"$^\dagger$") if format == "latex" else ("−", "†"))),
            ]
        rows.append(row)
    columns = [f" {name}" for name in _NUMBERS] if format == "csv" else ["", " gain (%)"]
    header = [
        text(name) for name in (*place, baseline, *(arm + column for arm in arms for column in columns))
    ]
    if format == "csv":
        return pd.DataFrame(rows, columns=header).to_csv(
            index=False, float_format="%.6g", lineterminator="\n"
        )
    sides = "ll" + "r" * (len(header) - 2)
    daggers = (gains[["periods", "seeds"]].eq(1).any(axis=1) & gains["low"].notna()).any()
    if format == "markdown":
        rule = ["---" if side == "l" else "---:" for side in sides]
        return (
            "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))
            + int(daggers) * f"\n† {_NOTE}\n"
        )
    top, *body = (" & ".join(row) + r" \\" for row in (header, *rows))
    lines = [
        rf"\begin{{tabular}}{{{sides}}}",
        r"\toprule",
        top,
        r"\midrule",
        *body,
        r"\bottomrule",
        *[rf"\multicolumn{{{len(header)}}}{{l}}{{$^\dagger$ {_NOTE}}}"] * int(daggers),
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
