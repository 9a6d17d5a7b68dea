"""The one plot style of the book and of reports: colour-blind safe, and the same colour for an arm everywhere."""

import matplotlib as mpl
from cycler import cycler

# Okabe and Ito's palette, without its pale yellow.
BLUE, ORANGE, GREEN, PINK, SKY, RED = "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"
GREY, BLACK = "#6E6E6E", "#000000"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, GREY, BLACK)
DIVERGING, SEQUENTIAL = "RdBu_r", "viridis"

_ARMS = {
    "mse": ("MSE", GREY),
    "cvloss": ("CvLoss", BLUE),
    "mse+mae": ("MSE+MAE", ORANGE),
    "mae": ("MAE", ORANGE),
    "cvloss-shuffled": ("CvLoss, shuffled", GREEN),
    "axes": ("Residual axes", RED),
    "crps": ("CRPS alone", GREY),
    "cvscore": ("CvScore", BLUE),
    "no-total": ("CvScore, no total term", SKY),
    "cvscore-shuffled": ("CvScore, shuffled", GREEN),
    "energy": ("Energy score", ORANGE),
    "variogram": ("Variogram score", PINK),
    "gaussian": ("Gaussian likelihood", BLACK),
    "crps-copula": ("CRPS, then a copula", RED),
    "cvloss-squared": ("CvLoss, squared", SKY),
    "cvloss-flipped": ("CvLoss, flipped", SKY),
    "efficient": ("Efficient", PINK),
    "dbloss": ("DBLoss", BLACK),
    "fredf": ("FreDF", BLACK),
}


def arm_label(arm: str) -> str:
    """The name of an arm as a reader sees it."""
    return _ARMS.get(arm, (arm, BLACK))[0]


def arm_color(arm: str) -> str:
    """The colour of an arm; black for one that has none of its own."""
    return _ARMS.get(arm, (arm, BLACK))[1]


RC = {
    # An opaque white ground keeps a figure legible in the dark theme.
    "figure.facecolor": "white",
    "savefig.facecolor": "white",
    "figure.figsize": (6.0, 3.6),
    "figure.dpi": 130,
    "figure.constrained_layout.use": True,
    "font.size": 11,
    "axes.titlesize": 11,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 10,
    "image.cmap": SEQUENTIAL,
}


def use_style() -> None:
    """Apply the style to every later figure."""
    mpl.rcParams.update(RC)  # type: ignore[arg-type]
