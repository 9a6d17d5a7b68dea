"""Named data sets: the catalogue, `CVLOSS_DATA`, and downloads from a server on loopback."""

import gzip
import hashlib
import io
import lzma
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pooch
import pytest

from cvloss_ref.data import DATASETS, as_series, load

VALUES = np.random.default_rng(0).normal(size=(50, 3)).round(3)
TEXT = "".join(",".join(map(str, row)) + "\n" for row in VALUES).encode()


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test here can reach a real address or the user's cache."""
    monkeypatch.delenv("CVLOSS_DATA", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    for name, dataset in DATASETS.items():
        monkeypatch.setitem(DATASETS, name, replace(dataset, url=None))


@pytest.fixture
def shrink(monkeypatch):
    def shrink(name, **changes):
        monkeypatch.setitem(
            DATASETS, name, replace(DATASETS[name], rows=50, variables=3, ends=None, **changes)
        )

    return shrink


@pytest.fixture
def server(tmp_path):
    (tmp_path / "site").mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    ) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}/"
        httpd.shutdown()


def raw(series):
    return series.values.numpy() * series.std + series.mean


def test_the_embedded_set_needs_no_file_and_keeps_its_fingerprint():
    series = load("Appliances")
    assert (series.name, series.values.shape, series.cycle) == ("appliances", (19735, 26), 144)
    assert series.ends == (13814, 15788, 19735)
    assert raw(series)[0, :3] == pytest.approx([60, 30, 19.89], abs=1e-4)
    assert series.fingerprint == "9e3cf8476601abbd"  # run records depend on it


def test_splits_and_horizons_are_the_benchmarks():
    assert DATASETS["etth1"].ends == (8640, 11520, 14400)
    assert DATASETS["ettm2"].ends == (34560, 46080, 57600)
    assert DATASETS["pems04"].ends == (10195, 13593, 16992)
    assert DATASETS["pemsd7m"].horizons == DATASETS["pems08"].horizons == (12, 24, 48)
    assert (DATASETS["ecl"].ends, DATASETS["ecl"].horizons) == (None, (96, 192, 336, 720))


@pytest.mark.parametrize(
    ("file", "pack"),
    [
        ("exchange_rate.txt.gz", gzip.compress),
        ("exchange_rate.txt", bytes),
        ("exchange_rate/exchange_rate.txt.xz", lzma.compress),
        ("exchange_rate.txt.gz.xz", lambda text: lzma.compress(gzip.compress(text))),
    ],
)
def test_cvloss_data_is_searched_before_any_download(file, pack, shrink, server, tmp_path, monkeypatch):
    shrink("exchange", url=server + "absent")
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_bytes(pack(TEXT))
    monkeypatch.setenv("CVLOSS_DATA", str(tmp_path))
    assert raw(load("EXCHANGE")) == pytest.approx(VALUES, abs=1e-6)


def test_the_benchmarks_own_exchange_file_gives_the_same_series(shrink, write, tmp_path, monkeypatch):
    shrink("exchange")
    monkeypatch.setenv("CVLOSS_DATA", str(tmp_path))
    original = write(TEXT, "exchange_rate.txt")
    expected = load("exchange").fingerprint
    original.unlink()
    (tmp_path / "exchange_rate").mkdir()
    rows = [f"{1990 + i}/1/1 0:00,{a},{c},{b}\n" for i, (a, b, c) in enumerate(VALUES)]
    write("date,0,1,OT\n" + "".join(rows), "exchange_rate/exchange_rate.csv")
    assert load("exchange").fingerprint == expected


@pytest.mark.parametrize(("suffix", "pack"), [("", bytes), (".xz", lzma.compress)])
def test_pems_is_channel_zero(suffix, pack, shrink, write, tmp_path, monkeypatch):
    shrink("pems04")
    np.savez(file := io.BytesIO(), data=np.stack([VALUES, VALUES**2], axis=2))
    write(pack(file.getvalue()), "PEMS04.npz" + suffix)
    monkeypatch.setenv("CVLOSS_DATA", str(tmp_path))
    assert raw(load("pems04")) == pytest.approx(VALUES, abs=1e-6)


def test_weather_keeps_its_faults_and_says_so(shrink, table, write, tmp_path, monkeypatch):
    shrink("weather")
    table = table.iloc[[0, *range(49)]].rename_axis("date").copy()
    table.iloc[9, 1] = -9999
    write(table.to_csv(), "weather.csv")
    monkeypatch.setenv("CVLOSS_DATA", str(tmp_path))
    series, notes = as_series("weather")
    assert raw(series) == pytest.approx(table.to_numpy(), abs=1e-2)
    assert series.calendar.shape == (50, 4)
    assert "-9999" in notes[0]


@pytest.mark.parametrize("content", [TEXT[:200], b"", b"<html>Not found</html>"])
def test_a_wrong_file_is_refused(content, shrink, write, tmp_path, monkeypatch):
    shrink("solar")
    write(content, "solar_AL.txt")
    monkeypatch.setenv("CVLOSS_DATA", str(tmp_path))
    with pytest.raises(ValueError, match="is not Solar, which has 50 rows of 3 variables"):
        load("solar")


@pytest.mark.parametrize(
    ("name", "file"), [("exchange", "exchange_rate.txt.gz"), ("solar", "solar_AL.txt.gz")]
)
def test_a_download_is_checked_shown_and_made_once(name, file, shrink, server, tmp_path, capsys):
    (tmp_path / "site" / file).write_bytes(packed := gzip.compress(TEXT))
    shrink(name, url=server + file, sha256=hashlib.sha256(TEXT if name == "solar" else packed).hexdigest())
    assert raw(load(name)) == pytest.approx(VALUES, abs=1e-6)
    assert "100%" in capsys.readouterr().err
    (tmp_path / "site" / file).unlink()
    assert raw(load(name)) == pytest.approx(VALUES, abs=1e-6)


@pytest.mark.parametrize(
    "content",
    [None, gzip.compress(TEXT), gzip.compress(TEXT)[:40], b"<html>"],
    ids=lambda content: type(content).__name__,
)
def test_a_failed_download_says_which_file_to_put_where(content, shrink, server, tmp_path):
    if content:
        (tmp_path / "site" / "solar_AL.txt.gz").write_bytes(content)
    shrink("solar", url=server + "solar_AL.txt.gz")
    with pytest.raises(OSError, match=r"put solar_AL\.txt\.gz in a folder, and set CVLOSS_DATA"):
        load("solar")
    assert not list((tmp_path / "cache").iterdir())


def test_a_stand_in_says_what_it_is_and_where_it_comes_from():
    with pytest.raises(FileNotFoundError, match=r"stand-in for ECL.*zenodo.*eia_demand\.csv"):
        load("eia")
    with pytest.raises(FileNotFoundError, match=r"not PEMS07.*pemsd7m\.csv"):
        load("pemsd7m")


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match="choose from etth1"):
        load("etth3")
    with pytest.raises(FileNotFoundError, match="neither a file nor one of etth1"):
        as_series("etth3")


def test_loading_needs_no_download_or_file_format_library():
    hide = "import sys; sys.modules.update(pooch=None, openpyxl=None, pyarrow=None)"
    subprocess.run(
        [sys.executable, "-c", f"{hide}; import cvloss_ref.data as d; d.load('appliances')"], check=True
    )
