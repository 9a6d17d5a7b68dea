"""The HTML report: one file that loads nothing else."""

import base64
import io
from collections.abc import Callable
from importlib.resources import files

import jinja2
import matplotlib as mpl
from matplotlib.figure import Figure

from cvloss_ref import __version__
from cvloss_ref.compare import plots
from cvloss_ref.compare.comparison import Comparison
from cvloss_ref.compare.verdict import setting
from cvloss_ref.study.arms import RATE_ARM
from cvloss_ref.style import RC, arm_label


def render(result: Comparison) -> str:
    """The page. Every value is escaped, so users' names stay text."""

    def picture(plot: Callable[..., None], height: float, *arguments: int) -> str:
        with mpl.rc_context(RC):  # type: ignore[arg-type]
            figure = Figure(figsize=(6.0, height))
            plot(figure.subplots(), result, *arguments)
            figure.savefig(file := io.BytesIO(), format="png", dpi=180, metadata={"Software": None})
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()

    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        result=result,
        table=result.written_table(),
        gains=picture(plots.gains, 2.0),
        curves=picture(plots.curves, 3.0),
        forecasts=[(name, picture(plots.forecast, 2.8, i)) for i, name in enumerate(result.close_up.columns)],
        trials=_trials(result),
        settings=result.finals("mse")["settings"].iloc[0],
        version=__version__,
    )


def _trials(result: Comparison) -> list[tuple[str, str, str, bool]]:
    """Each setting tried: its arm, its text, its validation MSE, and whether it won."""
    rate = result.finals("mse")["settings"].iloc[0]["learning_rate"]
    rows = []
    for run in result.runs[result.runs["trial"]].itertuples():
        error = f"{run.val_mse:#.4g}" if run.status == "ok" else "diverged"
        if run.objective == RATE_ARM:
            tried = run.settings["learning_rate"]
            rows.append((arm_label("mse"), f"learning rate {tried:g}", error, tried == rate))
        else:
            rows.append((arm_label(run.objective), setting(run.options), error, run.final))
    return rows
