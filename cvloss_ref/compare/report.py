"""The HTML report: one file that loads nothing else, and explains itself to someone who did not run it."""

import base64
import inspect
import io
from collections.abc import Callable
from importlib.resources import files

import jinja2
import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from cvloss_ref import __version__
from cvloss_ref.compare import plots, wording
from cvloss_ref.compare.choice import validation_so_far
from cvloss_ref.compare.comparison import Comparison
from cvloss_ref.compare.units import shown_columns
from cvloss_ref.compare.verdict import FEWEST_PERIODS, SMALLEST_GAIN
from cvloss_ref.objectives import OBJECTIVES
from cvloss_ref.style import RC, arm_label

_LISTED = 60  # names of columns
_IN_PLAIN_WORDS = {
    "mse": "The mean squared error. It is the usual loss, and the others are measured against it.",
    "cvloss": (
        "MSE, plus a penalty on the differences between the errors of different variables. It comes from the "
        "paper “Multivariate Time Series Forecasting needs Cross Variable Loss”, and cuts each forecast into "
        "three stretches, called patches."
    ),
    "mse+mae": (
        "MSE, plus the mean absolute error. It is the control: like CvLoss it is less swayed by large errors, "
        "but it ignores how variables relate."
    ),
    "mae": "The mean absolute error, which is less swayed by large errors than MSE.",
}


def render(result: Comparison) -> str:
    """The page. Every value is escaped, so users' names stay text."""

    def picture(plot: Callable[..., None], *arguments: int) -> str:
        with mpl.rc_context(RC):  # type: ignore[arg-type]
            figure = Figure(figsize=(4.8, 2.7))
            plot(figure.subplots(), result, *arguments)
            figure.savefig(file := io.BytesIO(), format="png", dpi=200, metadata={"Software": None})
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()

    series = result.series
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined, finalize=_shown)
    return page.render(
        result=result,
        run=result.runs.iloc[0],
        advice=wording.advice(result),
        recommended=arm_label(result.recommended),
        losses={arm_label(arm): _IN_PLAIN_WORDS.get(arm) or _first_paragraph(arm) for arm in result.arms},
        table=result.written_table(),
        periods=wording.period_table(result),
        units=wording.unit_table(result, _LISTED),
        roles=wording.roles(series, most=_LISTED),
        splits=wording.splits(result.folds),
        trials=_trials(result),
        criterion=_criterion(result),
        naive=wording.unbeaten_naive(result),
        gains=picture(plots.gains),
        forecasts=[
            (series.columns[x], picture(plots.forecast, i)) for i, x in enumerate(shown_columns(series))
        ],
        smallest_gain=SMALLEST_GAIN,
        fewest_periods=FEWEST_PERIODS,
        version=__version__,
    )


def _shown(value: object) -> object:
    """Markup from the template's own macro passes. In all else, control characters are written out."""
    return value if hasattr(value, "__html__") else wording.printable(value)


def _first_paragraph(arm: str) -> str:
    return " ".join((inspect.getdoc(OBJECTIVES[arm]) or "").partition("\n\n")[0].replace("`", "").split())


def _criterion(result: Comparison) -> list[str]:
    """The lines of Python that make the recommended loss."""
    arm, run = result.recommended, result.runs.iloc[0]
    options = wording.keywords(result.options(arm))
    if arm == "cvloss":
        return ["from cvloss_ref import CvLoss", f"criterion = CvLoss({options})"]
    lines = ["from cvloss_ref.objectives import OBJECTIVES", f'criterion = OBJECTIVES["{arm}"]({options})']
    fitting = f"criterion.fit(training_rows, lookback={run['lookback']}, horizon={run['horizon']})"
    return [*lines, fitting] if OBJECTIVES[arm].fitted_buffers else lines


def _trials(result: Comparison) -> pd.DataFrame:
    """Each setting's gain over plain MSE on the validation periods, by α and arm."""
    runs = result.runs.groupby("objective")
    latest = {arm_label(arm): validation_so_far(runs.get_group(arm)).loc[0] for arm in result.arms[1:]}
    gains = 100 * (1 - pd.DataFrame(latest).drop(index=0.0))
    written = gains.map(
        lambda x: "" if pd.isna(x) else "diverged" if x == -float("inf") else wording.percent(x)
    )
    return written.rename(index="{:g}".format)
