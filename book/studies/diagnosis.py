"""The statistics of `diagnose` on the training rows of every fold of two studies.

Two predictions, made before any of these was computed or any study had run:
  1. Over the design sets, `graph_trial` has a positive rank correlation with the
     graph's part of CvLoss's gain in mechanism.py, and that part is negative on
     both road networks.
  2. Over the five fresh data sets of broad.toml, `graph_trial` has a positive rank
     correlation with CvLoss's lead over its shuffled control at the default α.
"""

import json
from pathlib import Path

from cvloss_ref import __version__
from cvloss_ref.data import as_folds
from cvloss_ref.study.spec import read_spec
from cvloss_ref.theory.diagnosis import diagnose

HERE = Path(__file__).parent

if __name__ == "__main__":
    tasks = {
        (cell.source, cell.lookback, cell.horizon): spec.folds
        for spec in map(read_spec, [HERE / "design.toml", HERE / "broad.toml"])
        for cell in spec.cells
    }
    rows = []
    for (dataset, lookback, horizon), folds in tasks.items():
        sizes = {"lookback": lookback, "horizon": horizon}
        for series in as_folds(dataset, folds, **sizes)[0]:
            training = series.training_rows()
            values = training.values
            if training.observed is not None:
                values = values.where(training.observed, float("nan"))
            found = diagnose(values, **sizes)._asdict()
            rows.append(
                {"dataset": dataset, **sizes, "fold": series.fold, **found}
            )
    path = HERE.parent / "results" / "mechanism" / "diagnosis.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"version": __version__, "rows": rows}) + "\n")
