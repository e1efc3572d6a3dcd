import ast
import csv
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import unicodedata
from itertools import product
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from fixtures.study import PROFILE_DIRECTORY, pytest_claims_render
from tokclaims.report.render import render_report
from tokclaims.report.tables import apply_view, encode_csv
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts import read_report
from tokclaims.verdicts.summaries import count_outcomes

STUDY_DIRECTORIES = sorted(path.parent for path in SUITE_DIRECTORY.glob("reports/*/verdicts.json"))
for_each_study = pytest.mark.parametrize(
    "directory", STUDY_DIRECTORIES, ids=lambda directory: directory.name
)
QUICK_REPORT = SUITE_DIRECTORY / "reports/quick/verdicts.json"


@pytest.fixture(scope="module")
def quick_files():
    return pytest_claims_render(read_report(QUICK_REPORT))


MARKUP_TEXT = "=1+1 <script>alert(1)</script> a|b $x^$ [c](d) `e` *f*"


def test_the_committed_page_is_what_its_report_gives(quick_files):
    assert sorted(quick_files) == read_report(QUICK_REPORT)["files"]
    for name in quick_files:
        if not name.endswith((".svg", ".html")):  # figures depend on the machine's fonts
            assert quick_files[name] == (QUICK_REPORT.parent / name).read_bytes(), name


@for_each_study
def test_markdown_link_targets_exist(directory):
    page = (directory / "README.md").read_text("utf-8")
    headings = {*re.findall(r"^#+ (.*)", page, re.MULTILINE), *re.findall('<a id="(.*?)"', page)}
    targets = re.findall(r"(?<!\\)\]\((?!https:)(.*?)\)", page)
    assert len(targets) > 50
    assert [
        target
        for target in targets
        if not (target[1:] in headings or (directory / target).is_file())
    ] == []


def test_user_text_is_escaped_in_pages_tables_and_figures():
    text = (
        QUICK_REPORT.read_text("utf-8")
        .replace("State of the Union speeches", MARKUP_TEXT)
        .replace('" that"', json.dumps(MARKUP_TEXT))
    )
    files = pytest_claims_render(json.loads(text))
    for page in (
        files["index.html"].decode(),
        MarkdownIt("commonmark").enable("table").render(files["README.md"].decode()),
    ):
        assert "<script" not in page
        assert "=1+1 &lt;script&gt;alert(1)&lt;/script&gt; a|b $x^$ [c](d) `e` *f*" in page
        assert not re.search(r'href="d"|<em>f|<code>e<', page)
    cells = [
        cell
        for name, data in files.items()
        if name.endswith(".csv")
        for row in csv.reader(io.StringIO(data.decode("utf-8-sig")))
        for cell in row
    ]
    assert f"'{MARKUP_TEXT}" in cells
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "@"))]
    labels = [
        node.text
        for node in ElementTree.fromstring(files["figures/seed-vocabulary.svg"]).iter()
        if node.text
    ]
    assert any("<script>alert(1)</script> a|b $x^$" in label for label in labels)


def test_summary_is_computed_from_the_report(quick_files):
    report = read_report(QUICK_REPORT)
    report["claims"] = report["claims"][:1]
    report["claims"][0]["verdict"] = "Partly confirmed"
    for check in report["claims"][0]["checks"][:2]:
        check |= {"outcome": "held", "interval": [0.1, 0.2]}
    sentence = "objective? Partly confirmed: 2 of 2 tested checks held, but 1 could not be tested."
    assert sentence in pytest_claims_render(report)["README.md"].decode()
    assert sentence not in quick_files["README.md"].decode()


def test_claim_under_another_id_keeps_its_tables_and_figure(quick_files):
    report = read_report(QUICK_REPORT)
    report["claims"] = [
        claim | {"id": "renamed"} for claim in report["claims"] if claim["id"] == "seed-vocabulary"
    ]
    report["provenance"] = {}
    files = render_report(report)
    assert files["tables/renamed-gaps.csv"] == quick_files["tables/seed-vocabulary-gaps.csv"]
    assert "figures/seed-vocabulary.svg" in files
    assert report["claims"][0]["highlights"][0]["text"] in files["README.md"].decode()


def test_view_selects_hides_and_pivots():
    rows = [
        {"kind": kind, "name": name, "column": column, "value": value, "note": value}
        for value, (kind, name, column) in enumerate(product("ab", "yx", "qp"))
    ]
    view = {
        "where": {"kind": "b"},
        "hide": ["kind", "note"],
        "across": "column",
        "values": ["value"],
    }
    pivoted = apply_view(rows, view)
    assert [list(row.items()) for row in pivoted] == [
        [("name", "y"), ("q", 4), ("p", 5)],
        [("name", "x"), ("q", 6), ("p", 7)],
    ]


def test_table1_csv_has_all_96_checks(quick_files):
    rows = list(csv.DictReader(io.StringIO(quick_files["tables/table1-checks.csv"].decode())))
    assert len(rows) == 96
    assert (rows[4]["expected"], rows[4]["accepted"]) == ("3.844", "3.80556 to 3.88244")


def test_csv_escapes_every_control_character():
    controls = [chr(n) for n in range(0x100) if unicodedata.category(chr(n)) == "Cc"]
    texts = [f"a{control}é" for control in [*controls, "\u2028", "\u202e", "\u2066"]]
    lines = encode_csv([{"\x1b[2J": text} for text in texts]).decode("utf-8-sig").split("\n")[:-1]
    assert all(map(str.isprintable, lines))
    assert [ast.literal_eval(f"'{line}'") for line in lines] == ["\x1b[2J", *texts]


def test_only_non_ascii_csv_files_have_a_bom(quick_files):
    tables = [data for name, data in quick_files.items() if name.endswith(".csv")]
    assert {(data.isascii(), data.startswith(b"\xef\xbb\xbf")) for data in tables} == {
        (True, False),
        (False, True),
    }


def find_claim_with_every_outcome(claims):
    return next(claim for claim in claims if all(count_outcomes(claim)))


def test_misses_are_listed_together_and_first_in_their_claim(quick_files):
    claims = read_report(QUICK_REPORT)["claims"]
    page = quick_files["README.md"].decode()
    checks = pd.read_csv(io.BytesIO(quick_files["tables/checks.csv"]))
    assert len(checks) == sum(len(claim["checks"]) for claim in claims)
    misses_section = page.partition("## Misses")[2].partition("one by one")[0]
    assert misses_section.count("✗ missed") == (checks["outcome"] == "missed").sum() > 10
    claim = find_claim_with_every_outcome(claims)
    section = page.partition(f"evidence for {claim['id']}<")[2].partition(".csv")[0]
    outcomes = re.findall(r"\| (✗ missed|held|untested)", section)
    assert outcomes == sorted(outcomes, key=["✗ missed", "held", "untested"].index)
    assert len(set(outcomes)) == 3


@pytest.fixture(scope="module")
def pytest_options():
    command = [sys.executable, "-m", "pytest", "--help"]
    output = subprocess.check_output(command, cwd=SUITE_DIRECTORY, text=True)
    return set(re.findall(r"--[a-z-]+", output))


@for_each_study
def test_each_command_on_a_page_has_real_options_and_profiles(
    directory, pytest_options, monkeypatch
):
    monkeypatch.setattr("tokclaims.report.page.draw_plot", lambda *_: b"")  # drawing is slow
    report = read_report(directory / "verdicts.json")
    page = render_report(report, SUITE_DIRECTORY / "claims/findings.jinja")["README.md"].decode()
    commands = {
        *re.findall(r"`((?:pytest|tokclaims) .*?)`", page),
        *re.findall(r"(?m)^    (tokclaims .*)", page),
    }
    assert len(commands) >= 2
    for arguments in map(shlex.split, commands):
        assert arguments[:2] in (["pytest", "claims/"], ["tokclaims", "run"])
        assert {argument for argument in arguments if argument.startswith("-")} <= pytest_options
        if "--profile" in arguments:
            profile = arguments[arguments.index("--profile") + 1]
            assert (PROFILE_DIRECTORY / f"{profile}.toml").is_file()
    assert set(re.findall(r"(?<= )--[a-z-]+", page)) <= pytest_options


@pytest.mark.browser
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_navigation_and_the_misses_table_work_in_a_browser(width, scheme):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.goto(QUICK_REPORT.with_name("index.html").as_uri())
        background_colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (background_colour == "rgb(255, 255, 255)") == (scheme == "light")
        for link in page.locator("nav a[href^='#'], .verdicts a").all():
            link.click()
            assert (
                -1
                <= page.locator(f"[id='{link.get_attribute('href')[1:]}']").bounding_box()["y"]
                < 800
            )
        page.get_by_text(re.compile(r"The \d+ checks that missed")).click()
        misses = page.get_by_role("region", name="checks that missed")
        checks = pd.read_csv(QUICK_REPORT.with_name("tables") / "checks.csv")
        assert misses.locator("tr.missed").count() == (checks["outcome"] == "missed").sum()
        misses.evaluate("table => table.scrollLeft = 9999")
        assert 0 <= misses.get_by_role("rowheader").first.bounding_box()["x"] < 100
        with page.expect_download() as download:
            page.get_by_role("link", name="Download checks.csv").click()
        assert pd.read_csv(download.value.path()).equals(checks)
        page.get_by_role("link", name="Top", exact=False).last.click()
        assert page.evaluate("scrollY") < 50


@pytest.mark.browser
@for_each_study
@pytest.mark.parametrize("width", [1280, 390])
def test_page_is_self_contained_in_a_browser(directory, width, tmp_path):
    from playwright.sync_api import sync_playwright

    copied_page = shutil.copy(directory / "index.html", tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": width, "height": 800})
        requests = []
        errors = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(f"file://{copied_page}")
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert (requests, errors) == ([f"file://{copied_page}"], [])
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(
            "document.images.length > 4 && [...document.images].every(i => i.naturalWidth)"
        )
        links = page.evaluate("[...document.links].map(a => [a.getAttribute('href'), a.download])")
        for url, _ in links:
            assert (
                url.startswith(("data:", "https:"))
                or page.locator(f"[id='{url[1:]}']").count() == 1
            )
        assert {name for _, name in links if name} == {
            path.name for path in directory.glob("tables/*")
        }
        for name in ("verdicts.csv", "table1-checks.csv", "seed-vocabulary-gaps.csv"):
            with page.expect_download() as download:
                page.locator(f"a[download='{name}']").click()
            assert download.value.path().read_bytes() == (directory / "tables" / name).read_bytes()
        page.get_by_role("link", name="Provenance").click()
        assert 0 <= page.locator("#provenance").bounding_box()["y"] + 1 < 800


def test_only_missed_checks_are_styled_as_misses():
    report = read_report(QUICK_REPORT)
    claim = find_claim_with_every_outcome(report["claims"])
    claim["tables"] = [{"name": "side", "title": "Side", "rows": [{"outcome": "✗ user text"}]}]
    page = render_report(report | {"claims": [claim]})["index.html"].decode()
    styled_rows = re.findall('<tr class="missed">.*', page)
    miss_count = sum(check["outcome"] == "missed" for check in claim["checks"])
    assert len(styled_rows) == 2 * miss_count > 0  # under "Misses", and in the claim's section
    assert all("✗ missed" in row for row in styled_rows)
