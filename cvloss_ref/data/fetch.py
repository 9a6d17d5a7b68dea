"""Find the file of a named data set: in the package, in `CVLOSS_DATA`, or by download."""

import gzip
import os
import zlib
from itertools import product
from pathlib import Path

from cvloss_ref.data.catalogue import Dataset

_EMBEDDED = Path(__file__).parent / "embedded"


def fetch(dataset: Dataset) -> Path:
    """The path of the data set's file. `OSError` says which file to put where."""
    setting = os.environ.get("CVLOSS_DATA")
    roots = [_EMBEDDED, Path(setting).expanduser()] if setting else [_EMBEDDED]
    names = (dataset.file, dataset.file.removesuffix(".gz"), dataset.other_file or dataset.file)
    for root, folder, name, packed in product(roots, ("", dataset.folder), names, ("", ".xz", ".gz")):
        if (path := root / folder / (name + packed)).is_file():
            return path
    where = f"{roots[-1]} (CVLOSS_DATA)" if setting else "a folder, and set CVLOSS_DATA to that folder"
    if dataset.url is None:
        raise FileNotFoundError(
            f"{dataset.label} has no download. It is {dataset.about}. Put it, with a header and "
            f"{dataset.rows} rows of {dataset.variables} variables, as {dataset.file} in {where}."
        )
    try:
        return _download(dataset.url, dataset.file, dataset.sha256)
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise OSError(
            f"could not download {dataset.label}. Get {dataset.url} another way, and put "
            f"{dataset.url.rpartition('/')[2]} in {where}.\nThe cause: {error}"
        ) from error


def _download(url: str, file: str, sha256: str | None) -> Path:
    """Download once into the user's cache. pooch keeps the file only if its checksum is right."""
    import pooch

    def downloader(address: str, output: str, owner: None) -> None:
        pooch.HTTPDownloader(progressbar=True)(address, output, owner)
        if address.endswith(f"{file}.gz"):
            Path(output).write_bytes(gzip.decompress(Path(output).read_bytes()))

    return Path(pooch.retrieve(url, sha256, file, pooch.os_cache("cvloss-ref"), downloader=downloader))
