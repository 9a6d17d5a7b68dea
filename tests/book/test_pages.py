"""Every built page, opened in Chromium with no network at a phone's width."""

import ast
import shlex
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
import yaml

from cvloss_ref.cli import build_parser

ROOT = Path(__file__).parents[2]
TOC = yaml.safe_load((ROOT / "_toc.yml").read_text())
PAGES = [TOC["root"], *(chapter["file"] for part in TOC["parts"] for chapter in part["chapters"])]

FAULTS = r"""() => {
    const all = (selector) => [...document.querySelectorAll(selector)], faults = [];
    const note = (kind, elements) => elements.forEach(e => faults.push(`${kind}: ${e.outerHTML.slice(0, 200)}`));
    note("unrendered maths", all("article .math").filter(e => !e.querySelector("mjx-container")));
    note("red maths", all("mjx-merror, mjx-mtext[style*='red']"));
    note("broken image", all("article img").filter(e => !e.naturalWidth));
    note("no alt text", all("article img").filter(e => !e.alt || e.alt.endsWith(".png")));
    note("no caption", all("article img").filter(e => !e.closest("figure")?.querySelector("figcaption")));
    note("stderr", all(".output.stderr, .output.traceback"));
    const prose = document.querySelector("article").cloneNode(true);
    prose.querySelectorAll("pre, code, mjx-container").forEach(e => e.remove());
    const markup = prose.textContent.match(/.{0,30}(\$|\\[(\[]|\\[a-z]{3}|\{glue|``|\bnan\b).{0,30}/);
    if (markup) faults.push(`raw markup: ${markup[0]}`);
    if (/Alias for field number/.test(prose.textContent)) faults.push("stock text: a named tuple's field");
    const page = document.documentElement;
    if (page.scrollWidth > page.clientWidth) faults.push(`scrolls sideways: ${page.scrollWidth}px`);
    return faults;
}"""


# Clicks the title of each solution, and any link in it. Then it opens every fold, for the checks that follow.
SOLUTIONS = """() => {
    const solutions = [...document.querySelectorAll("article .solution")], faults = [];
    const open = () => solutions.filter(e => !e.matches(".toggle-hidden"));
    for (const solution of solutions) {
        const title = solution.querySelector(".admonition-title");
        for (const target of [title, ...title.querySelectorAll("a")]) {
            const address = location.href;
            target.click();
            if (open().length !== 1 || open()[0] !== solution || location.href !== address)
                faults.push(`solution does not open: ${solution.id}`);
            if (open().includes(solution)) title.click();
        }
    }
    document.querySelectorAll("article .toggle-hidden > .admonition-title").forEach(e => e.click());
    document.querySelectorAll("article details").forEach(e => e.open = true);
    return faults;
}"""

# Something is cut if it sticks out of a box that clips it. That box must scroll, with a cue just above it.
CUT = """async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    const faults = [];
    for (const e of document.querySelectorAll("article table, article mjx-math")) {
        const own = e.getBoundingClientRect();
        for (let box = e; box; box = box.parentElement) {
            const overflow = getComputedStyle(box).overflowX, edges = box.getBoundingClientRect();
            const width = box === e ? e.scrollWidth : own.width;
            if (overflow === "visible" || (width <= edges.width + 3 && own.right <= edges.right + 3)) continue;
            const cue = (box.closest(".math") ?? box).previousElementSibling;
            if (!/auto|scroll/.test(overflow) || !cue?.matches(".scroll-cue") || !cue.offsetHeight)
                faults.push(`cut with no cue: ${e.closest("section")?.id}, ${e.textContent.slice(0, 60)}`);
            break;
        }
    }
    return faults;
}"""

ENLARGE = """() => [...document.querySelectorAll("article figure img")].flatMap(image => {
    image.click();
    const large = document.querySelector("dialog[open] img");
    const works = large?.src === image.src && large.width >= image.naturalWidth;
    large?.click();
    return works && !document.querySelector("dialog[open]") ? [] : [`does not enlarge: ${image.alt}`];
})"""

# What each copy button would put on the clipboard, with the language of its block.
COPIED = """() => {
    const copied = [];
    for (const button of document.querySelectorAll("article button.copybtn")) {
        const language = button.closest("[class*=highlight-]").className.match(/highlight-([a-z0-9]+)/)[1];
        document.execCommand = () => copied.push([language, [...document.querySelectorAll("textarea")].at(-1).value]);
        button.click();
    }
    return copied;
}"""


def runs(language, text):
    """Whether copied Python parses, and each copied line of shell is a command that the reader has."""
    try:
        if language in ("python", "ipython3"):
            ast.parse(text)
        elif language in ("console", "bash", "shell", "sh"):
            for program, *arguments in filter(
                None, (shlex.split(x, True) for x in text.replace("\\\n", "").split("\n"))
            ):
                if program == "cvloss":
                    build_parser().parse_args(arguments)
                elif not (shutil.which(program) or program in ("cd", "export") or (ROOT / program).is_file()):
                    return False
    except (SyntaxError, SystemExit):
        return False
    return True


@pytest.fixture(scope="module")
def browser(needs):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    needs(chromium, "the pages were not checked: Chromium is not on the path")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@contextmanager
def opened(browser, path, faults):
    def fetch(route):
        if route.request.url.startswith("file:"):
            route.continue_()
        else:
            faults.append(f"remote file: {route.request.url}")
            route.abort()

    with browser.new_context(viewport={"width": 390, "height": 800}, offline=True) as context:
        page = context.new_page()
        page.route("**/*", fetch)
        page.on("requestfailed", lambda request: faults.append(f"not loaded: {request.url}"))
        page.goto(path.as_uri())
        page.evaluate("async () => { await window.MathJax?.startup?.promise; await document.fonts.ready; }")
        yield page


def faults_of(browser, path):
    faults = []
    with opened(browser, path, faults) as page:
        page.add_style_tag(content="* { transition: none !important; animation: none !important }")
        links = page.evaluate("[...document.querySelectorAll('a[href]')].map(a => a.href)")
        for check in (SOLUTIONS, CUT, ENLARGE):
            faults += page.evaluate(check)
        copied = page.evaluate(COPIED)
        if len(copied) < page.locator("article div.highlight pre").count():
            faults.append("copy does not run: a block copies nothing")
        faults += [f"copy does not run: {text}" for language, text in copied if not runs(language, text)]
        page.set_viewport_size({"width": 375, "height": 800})
        faults += page.evaluate(FAULTS)
    for link in map(urlsplit, set(links)):
        target = Path(url2pathname(link.path))
        anchor = f'id="{unquote(link.fragment)}"' if link.fragment else ""
        if link.scheme == "file" and not (target.exists() and anchor.encode() in target.read_bytes()):
            faults.append(f"broken link: {link.geturl()}")
    return faults


@pytest.mark.parametrize("name", PAGES)
def test_a_page(browser, site, name):
    assert faults_of(browser, site / f"{name}.html") == []


def test_search_results_quote_the_prose(browser, site):
    """A browser will not fetch from files, so the test hands each page to the code that quotes it."""
    with opened(browser, site / "search.html", []) as page:
        for name in PAGES:
            text = page.evaluate(
                "html => Search.htmlToText(html)", (site / f"{name}.html").read_text("utf-8")
            )
            assert len(text) > 200
            assert [
                x for x in ("Contents", "import matplotlib", "Show code", "\\(", "\\[") if x in text
            ] == []


def test_planted_faults_are_found(browser, tmp_path):
    (tmp_path / "bad.html").write_text(
        '<article style="width: 900px"><span class="math">\\(x\\)</span><mjx-mtext style="color: red"></mjx-mtext>'
        '<img src="http://127.0.0.1:9/x.png"><a href="#gone">x</a><div class="output stderr"></div>'
        '<div style="width: 50px; overflow: auto"><table width="200"><tr><td>Alias for field number 0</table></div>'
        '<div class="solution toggle-hidden"><p class="admonition-title"><a href="#other">Solution</a></p></div>'
        '<figure><img src="small.png"></figure>'
        '<div class="highlight-console"><div class="highlight"><pre></pre><textarea>$ cvloss bench</textarea>'
        '<button class="copybtn" onclick="document.execCommand()"></button></div></div></article>'
    )
    kinds = {fault.partition(":")[0] for fault in faults_of(browser, tmp_path / "bad.html")}
    assert kinds >= {"unrendered maths", "red maths", "remote file", "broken image", "broken link", "stderr"}
    assert kinds >= {"scrolls sideways", "raw markup", "no alt text", "no caption", "stock text"}
    assert kinds >= {"cut with no cue", "solution does not open", "does not enlarge", "copy does not run"}
    assert runs("console", "cvloss bench  # a remark") and not runs(
        "console", "cvloss bench --no-such-option"
    )
