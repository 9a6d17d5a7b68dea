"""What each named data set is, where it comes from, and how the benchmark splits it."""

from dataclasses import dataclass
from typing import Any

_ETT = "https://raw.githubusercontent.com/zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/"
_HF = "https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/2b66e59ee19dac8f6f19fb5d4997f289fdfea357/"
_LSTNET = (
    "https://raw.githubusercontent.com/laiguokun/multivariate-time-series-data/"
    "7f402f185cc2435b5e66aed13a3b560ed142e023/"
)
_ASTGNN = "https://raw.githubusercontent.com/guoshnBJTU/ASTGNN/9c2e19b98c4cedf1f35214d8789685b6381b3aad/data/"


@dataclass(frozen=True)
class Dataset:
    """The description of a named data set. None of it needs the file."""

    label: str  # the name as the literature prints it
    about: str
    rows: int
    variables: int
    cycle: int  # rows in the main period
    file: str
    folder: str = ""  # its subfolder in the benchmark's usual download
    url: str | None = None
    sha256: str | None = None  # of `file`, so after unpacking if `url` ends in a further ".gz"
    horizons: tuple[int, ...] = (96, 192, 336, 720)
    ends: tuple[int, int, int] | None = None  # the row at which each split ends; None for 70/10/20
    other_file: str = ""  # a copy in another form, from the benchmark's usual download
    notes: tuple[str, ...] = ()  # faults of the file that the benchmark keeps


def _ett(label: str, per_hour: int, sha256: str) -> Dataset:
    month = 30 * 24 * per_hour
    return Dataset(
        label,
        f"load and oil temperature of a transformer, every {60 // per_hour} minutes",
        rows=17420 * per_hour,
        variables=7,
        cycle=24 * per_hour,
        file=f"{label}.csv",
        folder="ETT-small",
        url=f"{_ETT}ETT-small/{label}.csv",
        sha256=sha256,
        ends=(12 * month, 16 * month, 20 * month),
    )


def _road(label: str, about: str, rows: int, variables: int, file: str, **source: Any) -> Dataset:
    ends = (int(rows * 0.6), int(rows * 0.8), rows)
    return Dataset(label, about, rows, variables, 288, file, horizons=(12, 24, 48), ends=ends, **source)


def _pems(label: str, rows: int, variables: int, sha256: str) -> Dataset:
    about, url = "traffic flow in California, every 5 minutes", f"{_ASTGNN}{label}/{label}.npz"
    return _road(label, about, rows, variables, f"{label}.npz", folder="PEMS", url=url, sha256=sha256)


DATASETS: dict[str, Dataset] = {
    "etth1": _ett("ETTh1", 1, "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066"),
    "etth2": _ett("ETTh2", 1, "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b"),
    "ettm1": _ett("ETTm1", 4, "6ce1759b1a18e3328421d5d75fadcb316c449fcd7cec32820c8dafda71986c9e"),
    "ettm2": _ett("ETTm2", 4, "db973ca252c6410a30d0469b13d696cf919648d0f3fd588c60f03fdbdbadd1fd"),
    "weather": Dataset(
        "Weather",
        "one weather station in 2020, every 10 minutes",
        rows=52696,
        variables=21,
        cycle=144,
        file="weather.csv",
        folder="weather",
        url=f"{_HF}weather/weather.csv",
        sha256="34ee981d07313e51da2a50bb600072c8ae4a69cb4b0651f4cb93a069d7a2ba63",
        notes=(
            "As in the benchmark, Weather keeps its 81 placeholders of -9999, its gap and its repeated "
            "time. Give the path of its file to have them mended.",
        ),
    ),
    "exchange": Dataset(
        "Exchange",
        "exchange rates of eight currencies, daily",
        rows=7588,
        variables=8,
        cycle=7,
        file="exchange_rate.txt.gz",
        folder="exchange_rate",
        other_file="exchange_rate.csv",
        url=f"{_LSTNET}exchange_rate/exchange_rate.txt.gz",
        sha256="6a4fbb561dcdee43f071a83badbeec9223a335552278348656738b556f1c2e9d",
    ),
    "ecl": Dataset(
        "ECL",
        "electricity use of 321 clients, hourly",
        rows=26304,
        variables=321,
        cycle=168,
        file="electricity.csv",
        folder="electricity",
        url=f"{_HF}electricity/electricity.csv",
        sha256="7e45845d54c5219bad0ae6bc1b5316cf8ff9cead5d33fa998a5a51c2e4a497ad",
    ),
    "traffic": Dataset(
        "Traffic",
        "road occupancy at 862 sensors, hourly",
        rows=17544,
        variables=862,
        cycle=168,
        file="traffic.csv",
        folder="traffic",
        url=f"{_HF}traffic/traffic.csv",
        sha256="cb06463d56fa17d87f47027cd9389ceae82a69eddee51cdb61480e120dab0b16",
    ),
    "solar": Dataset(
        "Solar",
        "output of 137 solar plants, every 10 minutes",
        rows=52560,
        variables=137,
        cycle=144,
        file="solar_AL.txt",
        folder="Solar",
        url=f"{_LSTNET}solar-energy/solar_AL.txt.gz",
        sha256="230327ef72d2abb387939d4a35d6fd34f1066071bc7c40ce7ecf5531a0122ac2",
    ),
    "pems03": _pems("PEMS03", 26208, 358, "34859517425eded66a0014db63de54b95d0428c38890741a1710ed4d3b043de8"),
    "pems04": _pems("PEMS04", 16992, 307, "95a3c9b720fffdb85f0330d09bfab41b0b3cad0ca86c0d7d5f3accacb4ac999a"),
    "pems07": _pems("PEMS07", 28224, 883, "a07887e610aa986276209bc9384d14ed7858fdcad1ded67f53dca19eb828600b"),
    "pems08": _pems("PEMS08", 17856, 170, "e1d03ce74e9fb79149e6e7c37c680214822c4a285baa2f42278cacabcd25c075"),
    "appliances": Dataset(
        "Appliances",
        "energy use and climate of one house, every 10 minutes (L. Candanedo, 2017, CC BY 4.0)",
        rows=19735,
        variables=26,
        cycle=144,
        file="appliances.csv",
    ),
    "eia": Dataset(
        "EIA",
        "a stand-in for ECL: the hourly electricity demand of 117 US regions in 2020–2024, joined from the "
        "column 'cleaned demand (MW)' of each region but AEC and PSEI in the data of Ruggles et al., "
        "doi 10.5281/zenodo.3517196, CC BY 4.0",
        rows=43848,
        variables=117,
        cycle=168,
        file="eia_demand.csv",
    ),
    "pemsd7m": _road(
        "PeMSD7(M)",
        "a stand-in for PEMS, and not PEMS07: 5-minute road speeds of PeMSD7(M) on 34 weekdays, joined in "
        "order from data/train/ of github.com/GaomingOrion/TrafficPrediction at commit 27d5ca1",
        rows=9792,
        variables=228,
        file="pemsd7m.csv",
    ),
    "solar-tail": Dataset(
        "Solar (tail)",
        "the last fifth of Solar, so no error on it compares with a published one: 137 plants, every 10 "
        "minutes, from data/raw/Solar/test_solar.parquet of github.com/cmcuza/EvalImpLSTS at commit 6139242, "
        "rounded to two decimals and with the year set to 2006",
        rows=10608,
        variables=137,
        cycle=144,
        file="solar_tail.csv",
        horizons=(24,),
    ),
    "pedestrians": Dataset(
        "Pedestrians",
        "hourly counts of pedestrians in 2021–2022 (City of Melbourne, CC BY 4.0), from "
        "Pedestrian_Melbourne.zip of github.com/uctb/Urban-Dataset at commit 87e33c9, with −1 as empty",
        rows=16056,
        variables=55,
        cycle=168,
        file="melbourne_pedestrians.csv",
        horizons=(24,),
    ),
    "bikes": Dataset(
        "Bikes",
        "hourly counts of cyclists in 2020–2021 (Paris Open Data, ODbL), from data/train.parquet of "
        "github.com/Vincent-Maladiere/bike_counters at commit f782032, pivoted, less four counters with gaps",
        rows=8231,
        variables=52,
        cycle=168,
        file="paris_bikes.csv",
        horizons=(24,),
    ),
    "smard": Dataset(
        "SMARD",
        "German power generation by source in 2024, every 15 minutes (Bundesnetzagentur, SMARD, CC BY 4.0), "
        "from github.com/DieMieze/Energiespeicher at commit 2314dba, in UTC, less nuclear",
        rows=35136,
        variables=11,
        cycle=96,
        file="smard_generation.csv",
        horizons=(96,),
    ),
    "air-quality": Dataset(
        "Air quality",
        "hourly readings of gas sensors and weather (S. De Vito, 2008, UCI Air Quality, CC BY 4.0), from "
        "github.com/Abishek1997/Air-Quality-Prediction-over-UCI-dataset at commit 39bd426, with −200 as empty, "
        "less NMHC(GT)",
        rows=9357,
        variables=12,
        cycle=24,
        file="air_quality.csv",
        horizons=(24,),
    ),
}
