"""The report's figures. Users' text stays out of them: names stand in the captions, where any script renders."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cvloss_ref.compare.comparison import Comparison
from cvloss_ref.compare.units import shown_columns
from cvloss_ref.compare.verdict import SMALLEST_GAIN
from cvloss_ref.style import BLACK, GREY, PALETTE, arm_color, arm_label

_MARKERS = "osD^v<>PX*"


def _legend(axes: Axes) -> None:
    axes.legend(ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=1.2, handlelength=1.6)


def gains(axes: Axes, result: Comparison) -> None:
    """Each arm's gain over MSE in each test period, side by side so that none hides another."""
    table = result.periods
    periods, offsets = np.arange(len(table)) + 1, np.linspace(-0.3, 0.3, table.shape[1] + 2)[1:-1]
    colours = [arm_color(arm) for arm in table]
    if len(set(colours)) < len(colours):
        colours = [PALETTE[number % len(PALETTE)] for number in range(len(colours))]
    axes.axhspan(-SMALLEST_GAIN, SMALLEST_GAIN, color=GREY, alpha=0.15, linewidth=0)
    axes.axhline(0, color=GREY, linewidth=1)
    for number, (arm, each) in enumerate(table.items()):
        places, marker = periods + offsets[number], _MARKERS[number % len(_MARKERS)]
        axes.vlines(places, 0, each, color=colours[number], linewidth=1.5)
        axes.plot(places, each, marker, color=colours[number], label=arm_label(arm))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Test period, oldest first", ylabel="Gain over MSE (%)", xlim=(0.5, len(table) + 0.5))
    _legend(axes)


def forecast(axes: Axes, result: Comparison, number: int) -> None:
    """One of the shown variables over the last test window, with the forecasts of MSE and of another arm."""
    series, run = result.series, result.runs.iloc[0]
    column = shown_columns(series)[number]
    truth = series.frame().iloc[-run["lookback"] - run["horizon"] :, column]
    steps = np.arange(len(truth)) + 1 - run["lookback"]
    axes.plot(steps, truth, color=BLACK, linewidth=0.8, marker=".", markersize=2.5, label="Measured")
    # The two forecasts are often nearly equal, so a thin dashed line lies on a wide pale one.
    other = "cvloss" if result.recommended == "mse" else result.recommended
    for arm, width, style, opacity in (("mse", 5, "-", 0.4), (other, 1.6, "--", 1)):
        if (final := result.finals(arm).iloc[0])["status"] == "ok":
            values = (
                np.array(final["inspected"]["last"])[:, number] * series.std[column] + series.mean[column]
            )
            dots = {"marker": "o", "markersize": 2 * width + 1} if len(values) < 4 else {}
            line = {"linewidth": width, "linestyle": style, "alpha": opacity, "color": arm_color(arm)}
            axes.plot(steps[steps > 0], values, label=arm_label(arm), **line, **dots)  # type: ignore[arg-type]
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    axes.set(xlabel="Steps ahead", ylabel="In the data's units")
    _legend(axes)
