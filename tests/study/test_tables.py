"""The table for a paper has the study's numbers, and names in it stay text."""

import io

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from cvloss_ref.cli import main
from cvloss_ref.study import results_table


def results(dataset="etth1", arm="cvloss"):
    rows = [
        (dataset, "dlinear", 96, horizon, name, seed, error, True)
        for horizon in (192, 96)
        for name, errors in (("mse", (0.9, 1.0, 1.1)), (arm, (0.89, 0.98, 1.04)))
        for seed, error in enumerate(errors)
    ]
    columns = ["dataset", "backbone", "lookback", "horizon", "objective", "seed", "test_mse", "final"]
    return pd.DataFrame(rows, columns=columns)


def test_each_format_has_the_errors_the_gain_and_its_interval():
    assert results_table(results()).splitlines()[::2] == [
        "| dataset | backbone | horizon | mse | cvloss | cvloss gain (%) |",
        "| ETTh1 | dlinear | 96 | 1.000 | 0.9700 | 3.00 (−3.57 to 9.57)† |",
        "",
    ]
    assert r"ETTh1 & dlinear & 192 & 1.000 & 0.9700 & 3.00 ($-$3.57 to 9.57)$^\dagger$ \\" in results_table(
        results(), "latex"
    )
    row = pd.read_csv(io.StringIO(results_table(results(), "csv"))).iloc[0]
    assert row.iloc[2:].tolist() == pytest.approx([96, 1, 0.97, 3, -3.5724, 9.5724, 1, 3], abs=1e-3)


def test_no_mean_is_shown_beside_a_mean_over_other_runs():
    table = pd.concat([results(), results(arm="mae").query("objective == 'mae'")], ignore_index=True)
    table.loc[table.query("objective == 'mae' and seed == 0").index, "test_mse"] = None
    rows = results_table(table.assign(complete=table.horizon == 96)).splitlines()[2:4]
    assert rows == ["| ETTh1 | dlinear | 96 | 1.000 | 0.9700 | 3.00 (−3.57 to 9.57)† | -- | -- |", ""]


def test_names_stay_text():
    name = "=a|b_\\input{x}%<i>*$\n[y](z)"
    table = results(name, "@arm")
    assert pd.read_csv(io.StringIO(results_table(table, "csv"))).pipe(
        lambda x: (x.dataset[0][:3], x.columns[4])
    ) == (
        "'=a",
        "'@arm error",
    )
    page = MarkdownIt().enable("table").render(results_table(table))
    assert "<td>=a|b_\\input{x}%&lt;i&gt;*$ [y](z)</td>" in page
    assert (
        r"=a\textbar{}b\_\textbackslash{}input\{x\}\%\textless{}i\textgreater{}{*}\$ {[}y{]}(z) &"
        in results_table(table, "latex")
    )


def test_the_command_writes_a_table_from_records_alone(request, tmp_path, capsys):
    book = request.config.rootpath / "book"
    arguments = [
        "study",
        str(book / "studies/soft-dtw.toml"),
        "--out",
        str(book / "results"),
        "--dry-run",
        "--table",
    ]
    assert main([*arguments, str(tmp_path / "table.CSV")]) == 0
    assert "soft-dtw gain" in pd.read_csv(tmp_path / "table.CSV")
    assert (
        main([*arguments, str(tmp_path / "table.pdf")]) == 2 and ".md, .csv, .tex" in capsys.readouterr().err
    )
