"""Train PDF with MSE in the authors' own program, as rule 1 of pdf.toml asks.

Their repository has a script for PDF with CvLoss on ETTh1, and none for its baseline. This runs that script's
command once, at horizon 96 and with its own seed, with the added loss turned off. The printed baseline is off
if this run is more than 3% from it and within 3% of our mean. Ours is off if the reverse holds.

    pip install einops scikit-learn
    python book/studies/authors_pdf.py CLONE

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

RECORD = Path(__file__).parents[1] / "results" / "authors" / "pdf.json"
# The program uses a name that NumPy 2 has removed.
LAUNCH = (
    "import numpy, runpy; numpy.Inf = numpy.inf; "
    "runpy.run_path('run_longExp.py', run_name='__main__')"
)


def arguments(script: str) -> list[str]:
    """The arguments in the authors' shell script, for horizon 96 and plain MSE."""
    command = script.partition("run_longExp.py")[2].partition("--add_loss")[0]
    # The last value given to a name counts, which for dropout is that of the short horizons.
    values = dict(re.findall(r"^\s*(\w+)=([\w.]+)$", script, re.MULTILINE))
    filled = Template(command).substitute(values, pred_len=96)
    return [*shlex.split(filled.replace("\\\n", "")), "--add_loss", "None"]


def scores(output: str) -> dict[str, float]:
    """What the program printed: the number of epochs, and its test errors."""
    ((mse, mae),) = re.findall(r"^mse:(\S+), mae:(\S+),", output, re.MULTILINE)
    epochs = output.count("Vali Loss")
    return {"epochs": epochs, "test_mse": float(mse), "test_mae": float(mae)}


if __name__ == "__main__":
    folder = Path(sys.argv[1], "PDF")
    given = arguments((folder / "scripts_cv/etth1.sh").read_text("utf-8"))
    data = fetch(DATASETS["etth1"]).resolve()
    place = ["--root_path", str(data.parent), "--data_path", data.name]
    # Without a GPU it fails after it has printed its scores, as it goes on to measure the GPU's memory.
    output = subprocess.run(
        [sys.executable, "-c", LAUNCH, *given, *place],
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
    RECORD.parent.mkdir(exist_ok=True)
    RECORD.write_text(json.dumps(record, indent=1) + "\n")
