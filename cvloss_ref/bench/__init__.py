"""What the loss costs: `cvloss bench` measures it, and `read_records` reads what that wrote."""

import json
from pathlib import Path
from typing import Any


def read_records(folder: str | Path) -> list[dict[str, Any]]:
    """The records in a folder, by file name. `pandas.DataFrame(record["rows"])` makes a table of one.

    A record has `format`, `version`, `torch`, `device`, `hardware`, `threads`, `rounds`, `first_call_seconds`
    and `rows`. A row has `suite`, `shape`, `batch`, `horizon`, `variables`, `patches`, `method`, `ms` (the
    median time of a forward and backward pass, in the best round), `spread` (how much slower the worst round
    was, as a fraction) and `memory` (the peak of new tensors, gradient included, over the forecast's size).
    On a GPU, `ms` is the time on the host's clock, and `device_ms` the part of it in which the GPU works, or None
    for a method that waits for the GPU or is slow. In the suite `score` the forecast is so many `samples`.
    """
    return [json.loads(path.read_text(encoding="utf-8")) for path in sorted(Path(folder).glob("*.json"))]
