"""A folder of records: one JSON line a finished run, in files that several studies may share."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from cvloss_ref.study.records import FORMAT, Record, fault_of

_OPENINGS = [f'{{"format":{number},"key":"'.encode() for number in range(1, FORMAT + 1)]


def _is_cut_short(line: bytes) -> bool:
    """Whether a file's unfinished last line is the start of a record. A crash may also leave zero bytes."""
    line = line.rstrip(b"\0")
    return any(line.startswith(opening) or opening.startswith(line) for opening in _OPENINGS)


class RecordReader:
    """Reads a folder's `*.jsonl` files, and remembers how far it has read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[Path, tuple[int, int]] = {}  # bytes and line ends

    def new_records(self) -> Iterator[Record]:
        """The records that were added since the last call."""
        for path in sorted(self.folder.glob("*.jsonl")):
            yield from self.new_records_of(path)

    def new_records_of(self, path: Path) -> list[Record]:
        """Those of one file. A last line that was cut short is passed over."""
        offset, before = self._read.get(path, (0, 0))
        with path.open("rb") as file:
            file.seek(offset)
            text = file.read()
        records, lines, taken = [], text.split(b"\n"), len(text)
        for number, line in enumerate(lines, 1):
            try:
                record = json.loads(line)
            except ValueError:
                if number == len(lines) and _is_cut_short(line):
                    taken -= len(line)
                    continue
                if not line.strip():
                    continue
                record = None
            if fault := fault_of(record):
                raise ValueError(f"line {before + number} of {path} {fault}")
            records.append(record)
        self._read[path] = offset + taken, before + len(lines) - 1
        return records


def read_records(folder: str | os.PathLike[str]) -> list[Record]:
    """Every record in a folder's `*.jsonl` files, as it was written. A line that is not one is refused."""
    return list(RecordReader(Path(folder)).new_records())


def append(path: Path, records: Iterable[Record]) -> None:
    """Add records and wait until they are on the disk."""
    with path.open("a", encoding="utf-8") as file:
        file.write("".join(json.dumps(x, allow_nan=False, separators=(",", ":")) + "\n" for x in records))
        file.flush()
        os.fsync(file.fileno())


def try_lock(folder: Path, name: str) -> filelock.BaseFileLock | None:
    """Take the lock of that name in a folder of records, unless another study holds it."""
    lock = filelock.FileLock(folder / ".locks" / name, thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        return None
    return lock


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Be the only writer of a records file, and end it at its last whole record."""
    if not (lock := try_lock(path.parent, path.stem)):
        raise ValueError(f"another study is writing {path}; wait for it, or choose another --out")
    try:
        with path.open("ab+") as file:
            file.seek(0)
            if tail := file.read().rpartition(b"\n")[2]:
                RecordReader(path.parent).new_records_of(path)  # another kind of file is refused untouched
                try:
                    json.loads(tail)
                    file.write(b"\n")
                except ValueError:
                    file.truncate(file.tell() - len(tail))
        yield
    finally:
        lock.release()
