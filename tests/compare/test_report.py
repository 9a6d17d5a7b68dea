"""The report stands alone, and is whole on a phone and on paper."""

import os
import re
import shutil

import pytest
from markupsafe import Markup

from cvloss_ref.compare import wording

#: What is cut off, broken inside a number, or beyond the page.
FAULTS = """() => {
    const width = document.documentElement.clientWidth, faults = [];
    if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
    for (const cell of document.querySelectorAll("td, th, pre")) {
        const range = document.createRange();
        range.selectNodeContents(cell);
        const box = cell.getBoundingClientRect(), text = range.getBoundingClientRect();
        if (text.width && (box.right > width || text.right > box.right + 1)) faults.push(`cut: ${cell.innerText}`);
    }
    return faults;
}"""


@pytest.fixture(scope="module")
def html(result):
    return result.report.read_text(encoding="utf-8")


def test_it_loads_nothing_and_keeps_names_as_text(html):
    assert [source[:22] for source in re.findall(r'(?:src|href)="([^"]*)', html)] == [
        "data:image/png;base64,"
    ] * 3
    assert not re.search("<script|<i>|\u202e", html)
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $\\frac{ 温度\\u202e" in html
    assert "<title>Which loss for My Plant\\u202e.csv?</title>" in html


def test_it_says_what_was_compared_on_what_and_what_to_do(html, result):
    wanted = [wording.advice(result), *result.sentences, "placeholder -9999", "'when'", "1 hour", "'b'"]
    wanted += [
        "2024-01-14 08:00",
        "What to do next",
        "--horizon 5 --lookback 24",
        "a penalty on the differences",
    ]
    wanted += [*result.periods.map(wording.percent).to_numpy().flat, wording.number(result.errors.iloc[0, 0])]
    shown = Markup(html).striptags()
    assert [text for text in wanted if text not in shown] == []
    assert "beside" not in html


def test_the_printed_result_holds_no_control_character(result):
    assert all(sign.isprintable() or sign == "\n" for sign in str(result))


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the path")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(offline=True)


# A4 is 210 mm wide, and the report leaves 18 mm at each side.
@pytest.mark.parametrize(
    ("media", "width"), [("screen", 320), ("screen", 390), ("print", round(174 * 96 / 25.4))]
)
def test_every_table_is_whole(page, result, media, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto(result.report.as_uri())
    assert page.evaluate(FAULTS) == []
    shown = " ".join(page.inner_text("#main").split())
    cells = result.written_table().drop(columns="val. MSE").to_numpy().flat
    assert [cell for cell in cells if cell != "none" and cell not in shown] == []
    page.add_style_tag(content="#main td { padding-left: 10rem; white-space: nowrap }")
    assert page.evaluate(FAULTS)
