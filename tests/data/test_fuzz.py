"""Any bytes give a table or a `ValueError`."""

import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

from cvloss_ref.data import as_series

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "12"))  # for each of the four kinds of damage
SAMPLES = [path.read_bytes().splitlines() for path in sorted((Path(__file__).parent / "cases").iterdir())]
SCRAPS = [b"", b" ", b"\xff", b"9" * 400, b"2031-03-01 00:00+99:99", b"Q1 2031", b"12:00 PM", b"5 kW"]
SCRAPS += b'" , ; \t | \n \r \0 # - : . / 0 1e400 -9999 1e19 nan inf True 1,234 (3)'.split(b" ")
SCRAPS += b"unique_id ds y year month hour date 24:00 0001-01-01 9999-12-31 13:00-14:00 Jan-31".split()
SCRAPS += [text.encode() for text in ("٣", "²", "２０３１", "\u202e")]


def random_bytes(rng, lines):
    return rng.randbytes(rng.randrange(200)).replace(b"\0", b"\n")


def random_scraps(rng, lines):
    columns = [rng.sample(SCRAPS, rng.randint(1, 3)) for _ in range(rng.randint(1, 4))]
    return b"\n".join(b",".join(map(rng.choice, columns)) for _ in range(rng.randrange(30)))


def changed_cells(rng, lines):
    parts = re.split(rb"([,;\n ])", b"\n".join(lines))
    for _ in range(rng.randint(1, 3)):
        parts[rng.randrange(rng.choice([min(12, len(parts)), len(parts)]))] = rng.choice(SCRAPS)
    return b"".join(parts)


def changed_columns(rng, lines):
    rows = [line.split(b",") for line in lines]
    place, scraps = rng.randrange(len(rows[0])), rng.sample(SCRAPS, 2)
    for row in rows[rng.randrange(3) :]:
        row[place : place + rng.choice([1, 1, len(scraps[0]) % 2])] = [rng.choice(scraps)]
    return b"\n".join(map(b",".join, rows[:: rng.choice([1, 1, -1])]))


AWKWARD = {
    "a long label": lambda: "date,a,b\n" + "x" * 100_000 + ",1,2\n" + "2024-01-01,1,2\n" * 5,
    "a long name": lambda: "a" + " " * 100_000 + "z,b\n" + "1,2\n" * 5,
    "a long number": lambda: "a,b\n" + "1,2\n" * 5 + "1" * 100_000 + "x,2\n1,2\n",
    "one name many times": lambda: "a," * 300 + "a\n" + ("1," * 300 + "1\n") * 3,
    "many repeating counts": lambda: "".join(f"{row // 3}," * 120 + "1\n" for row in range(200)),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", AWKWARD)
def test_files_that_would_take_quadratic_time_are_refused(form, write):
    with pytest.raises(ValueError):
        as_series(write(AWKWARD[form]()))


@pytest.mark.parametrize("damage", [random_bytes, random_scraps, changed_cells, changed_columns])
@pytest.mark.filterwarnings("error")
def test_any_bytes_give_a_series_or_a_message_of_ours(damage, write):
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        lines = rng.choice(SAMPLES)
        path = write(damage(rng, lines[:30] + lines[301:330] * rng.randrange(2)))
        try:
            series = as_series(path)[0]
        except ValueError as error:
            raised = error.__cause__ or error
            while raised.__traceback__.tb_next:
                raised.__traceback__ = raised.__traceback__.tb_next
            origin = raised.__traceback__.tb_frame.f_globals["__name__"]
            assert origin.startswith("cvloss_ref"), f"seed {seed}: {origin} said {error}"
        else:
            assert (
                np.isfinite(series.values.numpy()).all()
                and series.describe()
                and len(series.next_times(3)) == 3
            )
