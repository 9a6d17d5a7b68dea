"""What records of format 1 leave unsaid. These values describe a release, so they never change."""

from typing import Any

#: The fields of `Settings` in that release.
SETTINGS = ("batch_size", "learning_rate", "schedule", "epochs", "patience", "model", "source")

_CVLOSS = {"alpha": 0.5, "patches": None, "patch_len": None, "graph": "full", "norm": "l1", "edges": 1000}

#: The defaults of its backbones and objectives.
DEFAULTS: dict[str, dict[str, dict[str, Any]]] = {
    "backbone": {
        "dlinear": {"moving_average": 25},
        "itransformer": {
            "layers": 2,
            "width": 128,
            "hidden": 128,
            "heads": 8,
            "dropout": 0.1,
            "normalise": True,
        },
        "tqnet": {"width": 512, "heads": 4, "dropout": 0.5, "attention_dropout": 0.5, "normalise": True},
        "patchtst": {"layers": 1, "width": 512, "hidden": 2048, "heads": 8, "dropout": 0.1}
        | {"patch_len": 16, "stride": 8},
        "timefilter": {"layers": 2, "width": 128, "hidden": 256, "heads": 4, "dropout": 0.3, "patch_len": 48}
        | {"top_p": 0.5, "prune": 0.1, "positions": True, "routing_weight": 0.05},
    },
    "loss": {
        "mse": {},
        "mse+mae": {"alpha": 0.5},
        "cvloss": _CVLOSS,
        "cvloss-shuffled": _CVLOSS,
        "cvloss-learned": {"patches": None, "patch_len": None},
        "fredf": {"alpha": 0.8, "axes": "time"},
        "time-o1": {"alpha": 0.8, "ratio": 1.0},
        "qdf": {"alpha": 1.0, "rate": 0.1, "updates": 60, "splits": 3, "second_order": False},
        "dbloss": {"alpha": 0.5, "smoothing": 0.2},
        "patchwise": {"alpha": 3.0, "max_patch_len": 24},
        "soft-dtw": {"alpha": 0.5, "gamma": 0.1},
        "candidate": {"alpha": 0.5, "variables": "axes", "time": "cosine", "source": "residuals"}
        | {"whiten": 0.0, "whiten_time": 0.0, "norm": "l1", "also": "none"},
    },
}


def is_outdated(record: dict[str, Any]) -> bool:
    """Whether that release computed something else than a record says: `candidate` misapplied `whiten`."""
    options = record["options"]
    wrong = options.get("whiten") and options.get("variables") in ("none", "signs", "random")
    return record["format"] == 1 and record["loss"] == "candidate" and bool(wrong)
