"""The demo, and the manual's commands and snippets, which work on its results."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from browser import chromium, opened
from helpers import REPO, call
from readvec import __version__
from readvec.common.settings import schema

PAGES = [*REPO.glob("*.md"), *REPO.glob("docs/*.md"), *REPO.glob("config/**/*.md")]
ON_PATH = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory, esm2):
    folder = tmp_path_factory.mktemp("demo")
    shutil.copytree(REPO / "config", folder / "config")
    make = [
        "make",
        "--file",
        REPO / "Makefile",
        "--assume-old",
        "install",
        f"BIN={Path(sys.executable).parent}",
    ]
    assert "Open results/demo/report.html" in call(*make, "demo", cwd=folder)
    return folder


def assert_groups_separate(results):
    """And by the planted organism, in the cluster that comes first."""
    community, clusters = (
        pd.read_csv(results / f"cohort/{name}.tsv", sep="\t") for name in ("permanova", "differential")
    )
    assert community.query("p < 0.05")["term"].tolist() == ["site"]
    best = clusters.iloc[0]
    assert (best["term"], best["level"], best["q"] < 0.05, best["log2_fold_change"] > 1) == (
        "site",
        "skin",
        True,
        True,
    )
    is_in_it = pd.read_parquet(results / "assignments/skin_1.parquet")["cluster"] == best["cluster"]
    names = pd.read_parquet(results / "embeddings/skin_1.parquet", columns=["read_id"])["read_id"]
    assert names[is_in_it].str.endswith("saureus").mean() > 0.5


@pytest.mark.hub
@pytest.mark.browser
def test_the_demos_groups_separate_in_its_report(demo):
    assert_groups_separate(demo / "results/demo")
    with chromium() as browser, opened(browser, demo / "results/demo/report.html") as page:
        assert page.locator("#ordination .entry").all_text_contents() == ["gut (n = 4)", "skin (n = 4)"]
        assert "The samples differ by site." in page.inner_text("#findings")
        assert "esm2_t6_8M_UR50D (revision" in page.inner_text("#methods")


@pytest.mark.hub
@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:sh|python)")], ids=lambda page: page.name
)
def test_commands_and_snippets_run(demo, page):
    call("bash", "-euc", "\n".join(blocks(page, "sh")), cwd=demo, env=ON_PATH)
    output = call(sys.executable, "-c", "\n".join(blocks(page, "python")), cwd=demo)
    if page.name == "results.md":
        assert_groups_separate(demo / "results/demo-kmer")
        assert output.count("100% of samples") == 2


def without_times(output):
    """Nor the lines of progress, whose number depends on the time."""
    lines = (line for line in output.splitlines() if not re.match(r"\d\d:\d\d:\d\d ", line))
    return [re.sub(r"\d{4}-\d\d-\d\d-\d{6}| +[\d.]+ (s|min)\b", " TIME", line).rstrip() for line in lines]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """The walk-through's folder, with what it shows and what a shell prints for the same commands."""
    folder = tmp_path_factory.mktemp("walk")
    shutil.copytree(REPO / "config", folder / "config")
    shown = "".join(blocks(REPO / "docs/walk-through.md", "console"))
    commands = re.findall(r"^\$ (.*)", shown, re.MULTILINE)
    script = "\n".join(f"echo {shlex.quote(f'$ {command}')}\n{command}" for command in commands)
    return folder, shown, call("bash", "-euc", f"exec 2>&1\n{script}", cwd=folder, env=ON_PATH)


def test_the_walk_through_shows_what_its_commands_print(walk):
    _, shown, printed = walk
    assert without_times(printed) == without_times(shown)


@pytest.mark.browser
def test_the_walk_throughs_report_says_the_same(walk):
    folder, shown, _ = walk
    finding = re.search(r"^The samples differ by site\..*", shown, re.MULTILINE)[0]
    with chromium() as browser, opened(browser, folder / "study/results/report.html") as page:
        assert finding in page.inner_text("#findings")
        assert re.search(r"readvec extract --cluster \w+", shown)[0] + " " in page.inner_text("#cluster")


def test_the_settings_reference_is_the_schema():
    rows = re.findall(
        r"^\| `(\w+)` \| `(.*?)` \| (.*) \|$", (REPO / "config/README.md").read_text(), re.MULTILINE
    )
    documented = [(name, yaml.safe_load(default), meaning) for name, default, meaning in rows]
    assert documented == [(name, rule["default"], rule["description"]) for name, rule in schema().items()]


def test_the_config_file_describes_each_setting_as_the_schema_does():
    comments = " ".join((REPO / "config/config.yaml").read_text().replace("\n# ", " ").split())
    assert [name for name, rule in schema().items() if rule["description"] not in comments] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_version_is_the_same_everywhere():
    assert yaml.safe_load((REPO / "CITATION.cff").read_text())["version"] == __version__
    assert f"## {__version__}\n" in (REPO / "CHANGELOG.md").read_text()
