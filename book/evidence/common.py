"""What the chapters that read run records share."""

import base64
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from IPython.display import HTML
from matplotlib.axes import Axes
from myst_nb import glue

from cvloss_ref.backbones import BACKBONES
from cvloss_ref.data import DATASETS
from cvloss_ref.study import (
    CELL,
    load_results,
    mean_interval,
    median_interval,
    paired_gains,
)
from cvloss_ref.style import BLACK, arm_color

BOOK = Path(__file__).parents[1]
BACKBONE = {
    name: model.__name__.replace("ITr", "iTr")
    for name, model in BACKBONES.items()
}
#: These played no part in the design of any loss.
FRESH = ["air-quality", "bikes", "pedestrians", "smard", "solar-tail"]


def study(name: str) -> pd.DataFrame:
    """The records of a study's complete cells. The chapters count on none having diverged or failed."""
    results = load_results(BOOK / "studies" / f"{name}.toml", BOOK / "results")
    assert (results["status"] == "ok").all()
    return results[results["complete"]]


def by_cell(paired: pd.DataFrame) -> pd.DataFrame:
    """The gains from `paired_gains`, with a row for each cell and a column for each arm."""
    return paired.pivot_table("gain", CELL, "objective", sort=False)


def gains(
    results: pd.DataFrame, baseline: str = "mse", metric: str = "test_mse"
) -> pd.DataFrame:
    """The table of `by_cell`, from a study's records."""
    return by_cell(paired_gains(results, baseline, metric))


def leads_over(
    results: pd.DataFrame, controls: Iterable[str], arm: str = "cvloss"
) -> pd.DataFrame:
    """An arm's gain and its interval, by the control that it is compared with and by cell."""
    return pd.concat(
        {
            control: paired_gains(
                results[results["objective"].isin([arm, control])], control
            ).set_index(CELL)
            for control in controls
        }
    )


def source_name(dataset: str) -> str:
    """Where a data set comes from, with its number of variables. The four ETT sets are one source."""
    about = DATASETS[dataset]
    return f"{'ETT' if dataset.startswith('ett') else about.label} ({about.variables})"


def by_source(cells: pd.DataFrame) -> pd.DataFrame:
    """The mean over each source's cells of a table from `gains`, the narrowest source first."""
    datasets = cells.index.get_level_values("dataset")
    order = sorted(
        set(datasets), key=lambda name: (DATASETS[name].variables, name)
    )
    means = cells.groupby(datasets.map(source_name)).mean()
    return means.loc[list(dict.fromkeys(map(source_name, order)))]


def with_backbone(cells: pd.DataFrame, backbone: str) -> pd.DataFrame:
    """One backbone's rows of a table from `gains`."""
    return cells.xs(backbone, level="backbone", drop_level=False)


def step_costs() -> pd.DataFrame:
    """How much longer a training step is than with MSE, in per cent, by device, task and objective."""
    rows = {}
    for device in ("cpu", "cuda"):
        record = json.loads(
            (BOOK / "results" / "steps" / f"{device}.json").read_text()
        )
        for task in record["tasks"]:
            rows[record["hardware"], task["backbone"], task["variables"]] = (
                task["ms"]
            )
    times = pd.DataFrame(rows).T.rename_axis(
        ["hardware", "backbone", "variables"]
    )
    return 100 * (times.div(times["mse"], axis=0) - 1)


def number(value: float, digits: int = 2) -> str:
    return f"{round(value, digits) + 0:.{digits}f}".replace("-", "−")


def interval(values: pd.Series) -> str:
    """The 95% interval of the median."""
    return " to ".join(map(number, median_interval(values)))


def mean_and_interval(values: pd.Series) -> str:
    """The mean, with its 95% t interval in brackets."""
    found = mean_interval(values)
    return f"{number(values.mean())} ({number(found['low'])} to {number(found['high'])})"


def gain_and_interval(row: pd.Series) -> str:
    """A row of `paired_gains`: its gain, with the 95% interval in brackets."""
    return (
        f"{number(row['gain'])} ({number(row['low'])} to {number(row['high'])})"
    )


def say(prefix: str, digits: int = 2, **values: object) -> None:
    """Hand numbers to the prose."""
    for name, value in values.items():
        glue(
            f"{prefix}_{name}",
            number(value, digits) if isinstance(value, float) else str(value),
            display=False,
        )


def show(table: pd.DataFrame, digits: int = 2) -> HTML:
    text = table.rename_axis(columns=None).map(
        lambda x: (
            "–"
            if pd.isna(x)
            else number(x, digits)
            if isinstance(x, float)
            else x
        )
    )
    return HTML(
        text.to_html(index=False, border=0, justify="left", classes="table")
    )


def download(table: pd.DataFrame, name: str) -> HTML:
    """A link that saves a table as CSV."""
    text = base64.b64encode(
        table.to_csv(index=False, float_format="%.6g").encode()
    ).decode()
    return HTML(
        f'<p><a download="{name}" href="data:text/csv;base64,{text}">Download {name}</a></p>'
    )


def folded(title: str, content: HTML, after: HTML | None = None) -> HTML:
    """Content that opens from its title, with more below it that is always shown."""
    rest = after.data if after else ""
    return HTML(
        f"<details><summary>{title}</summary>{content.data}</details>{rest}"
    )


def strips(
    axes: Axes, rows: Mapping[str, tuple[str, pd.Series]], label: str
) -> None:
    """For each name, a dot for each cell in its arm's colour, and a bar at the median."""
    for place, (arm, values) in enumerate(rows.values()):
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        axes.scatter(
            values,
            place + jitter,
            s=18,
            color=arm_color(arm),
            alpha=0.6,
            linewidths=0,
        )
        axes.vlines(
            values.median(),
            place - 0.35,
            place + 0.35,
            color=BLACK,
            linewidth=2,
        )
    axes.axvline(0, color=BLACK, linewidth=0.6)
    axes.set(
        xlabel=label,
        yticks=range(len(rows)),
        yticklabels=list(rows),
        ylim=(len(rows) - 0.5, -0.5),
    )
