"""Train PDF or Crossformer with MSE in the authors' own program, as rule 1 of its spec asks.

This runs their script's command for ETTh1 once, at horizon 96 and with its own seed. PDF has a script only with
CvLoss, so the added loss is turned off. The printed baseline is off if this run is more than 3% from it and
within 3% of our mean. Ours is off if the reverse holds.

    pip install einops scikit-learn
    python book/studies/authors_program.py pdf CLONE
    python book/studies/authors_program.py crossformer CLONE

CLONE is a clone of github.com/Day333/CvLoss at 346a705.
"""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path
from string import Template

import torch

from cvloss_ref.data import DATASETS
from cvloss_ref.data.fetch import fetch

RECORDS = Path(__file__).parents[1] / "results" / "authors"
#: Each model's folder, program and shell script.
PROGRAMS = {
    "pdf": ("PDF", "run_longExp.py", "scripts_cv/etth1.sh"),
    "crossformer": (
        "Time-Series-Library",
        "run.py",
        "scripts/long_term_forecast/ETT_script/Crossformer_ETTh1.sh",
    ),
}
# The programs use a name that NumPy 2 has removed, and import packages that only other models and tasks need.
LAUNCH = """
import numpy, runpy, sys, unittest.mock
numpy.Inf = numpy.inf
for name in "datasets huggingface_hub patoolib reformer_pytorch sktime.datasets".split():
    sys.modules[name] = unittest.mock.Mock(__spec__=None)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def arguments(script: str, program: str) -> list[str]:
    """The arguments of the program's first call in a shell script, for horizon 96 and plain MSE."""
    command = (
        script.partition(program)[2]
        .replace("\\\n", "")
        .partition("\n")[0]
        .partition("--add_loss")[0]
    )
    # The last value given to a name counts, which for PDF's dropout is that of the short horizons.
    values = dict(re.findall(r"^\s*(\w+)=([\w.]+)$", script, re.MULTILINE))
    return [
        *shlex.split(Template(command).substitute(values, pred_len=96)),
        "--add_loss",
        "None",
    ]


def scores(output: str) -> dict[str, float]:
    """What the program printed: the number of epochs, and its test errors."""
    ((mse, mae),) = re.findall(r"^mse:(\S+), mae:(\S+),", output, re.MULTILINE)
    epochs = output.count("Vali Loss")
    return {"epochs": epochs, "test_mse": float(mse), "test_mae": float(mae)}


if __name__ == "__main__":
    model, clone = sys.argv[1:]
    name, program, script = PROGRAMS[model]
    folder = Path(clone, name)
    given = arguments((folder / script).read_text("utf-8"), program)
    data = fetch(DATASETS["etth1"]).resolve()
    place = ["--root_path", str(data.parent), "--data_path", data.name]
    # Without a GPU it fails after it has printed its scores, as it goes on to measure the GPU's memory.
    output = subprocess.run(
        [sys.executable, "-c", LAUNCH, program, *given, *place],
        cwd=folder,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    ).stdout
    record = {
        "arguments": shlex.join(given),
        "device": "cuda" if torch.cuda.is_available() else "cpu",
        "torch": torch.__version__,
        **scores(output),
    }
    RECORDS.mkdir(exist_ok=True)
    (RECORDS / f"{model}.json").write_text(json.dumps(record, indent=1) + "\n")
