"""Fair comparisons of training objectives: the trainer, grids of runs, their records and paired statistics."""

from cvloss_ref.study.engine import run_study, work_left
from cvloss_ref.study.outcome import Outcome
from cvloss_ref.study.record_files import read_records
from cvloss_ref.study.results import CELL, load_results
from cvloss_ref.study.scoring import score
from cvloss_ref.study.single import fit
from cvloss_ref.study.spec import read_spec
from cvloss_ref.study.stats import mean_interval, median_interval, paired_gain, paired_gains, summarise
from cvloss_ref.study.tables import results_table

__all__ = [
    "CELL",
    "Outcome",
    "fit",
    "load_results",
    "mean_interval",
    "median_interval",
    "paired_gain",
    "paired_gains",
    "read_records",
    "read_spec",
    "results_table",
    "run_study",
    "score",
    "summarise",
    "work_left",
]
