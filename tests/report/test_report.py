"""report.html, in a real browser."""

import io
import json
import re
import shlex
import struct
import zlib
from contextlib import chdir
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from Bio import SeqIO

from browser import chromium, opened
from helpers import NT_V2, READVEC, call, kraken_database, some_reads
from labelled import LABELS, gc_head, invaded
from mock_study import MockStudy, genome
from project import Project
from readvec.cohort import learning
from readvec.cohort.cohort import Cohort
from readvec.cohort.findings import Tables
from readvec.cohort.ordination import ordination
from readvec.cohort.statistics.changes import no_changes
from readvec.cohort.study import Study
from readvec.cohort.tsv import write_tsv
from readvec.planning.run import Run
from readvec.report.content import Content
from readvec.report.methods import arithmetic_oddities
from readvec.report.page import write_report

pytestmark = pytest.mark.browser

MARKUP = "</script><!--<img src=x onerror=alert(1)>"
FORMULA = '=HYPERLINK("x")'
FIGURES = ["fates", "ordination", "cluster-volcano", "cluster-shares", "read-map"]
NAMES = [f"S{number}" for number in range(1, 37)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """36 samples with a batch effect, of which S2 failed. The sheet has S10 before S2."""
    samples = MockStudy(per_group=18, reads=300)
    for sample in samples.where(batch="B"):
        sample.add("reagent", 0.15)
        sample.dimers = 0.05
    named = dict(zip(NAMES, samples.values(), strict=True))
    for at, sample in enumerate(named.values()):
        sample.metadata["subject"] = f"P{at // 2}"
    named["S2"].reads, named["S5"].metadata["age"] = 10, "NA"
    samples.clear()
    samples.update(sorted(named.items()))
    project = Project(tmp_path_factory.mktemp("study"), clusters=32, subject="subject")
    samples.write(project.folder)
    project.run_here()
    return project


@pytest.fixture(scope="module")
def shown(browser, study):
    with opened(browser, study.results / "report.html") as page:
        yield page


@pytest.fixture
def page(shown):
    shown.set_viewport_size({"width": 1280, "height": 900})
    shown.reload()
    return shown


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def first_cells(page, table):
    return texts(page, f"{table} .scroll tbody th")


def words(page, selector):
    return " ".join(page.text_content(selector).split())


def downloaded(page, place, kind):
    with page.expect_download() as download:
        page.locator(f"{place} button", has_text=f"Download {kind}").dispatch_event("click")
    return download.value.path().read_bytes()


def table_at(page, place):
    return pd.read_csv(io.BytesIO(downloaded(page, place, "TSV")), sep="\t", dtype=str, keep_default_na=False)


def result(project, name):
    return pd.read_csv(project.results / "cohort" / name, sep="\t", index_col=0)


def assert_fits(page, width):
    """Nothing sticks out of the page, and no text out of its figure."""
    page.set_viewport_size({"width": width, "height": 900})
    page.evaluate("async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame); }")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    outside = """texts => texts.filter(text => {
        const [own, all] = [text, text.ownerSVGElement].map(element => element.getBoundingClientRect());
        return own.left < all.left - 1 || own.right > all.right + 1;
    }).map(text => text.textContent)"""
    assert page.locator("svg text").evaluate_all(outside) == []


def assert_fits_on_paper(page):
    page.pdf(format="A4")
    page.emulate_media(media="print")
    assert_fits(page, 680)
    assert page.locator("figure").first.evaluate("own => getComputedStyle(own).breakInside") == "avoid"
    page.emulate_media(media="null")


def test_the_findings_come_first_on_the_page_and_last_on_the_terminal(page, study):
    assert texts(page, "h2")[0] == "What did we find?"
    batch, found = result(study, "permanova.tsv").loc["batch"], words(page, "#findings")
    assert f"differ by batch. It explains {batch['r2']:.0%} of the variation" in found
    assert re.search(r"no evidence of a difference by .*sex \(p = 0\.\d+\)", found)
    assert "Left out for too few reads: S2." in found
    with chdir(study.folder):
        plan = study.plan()
        assert (
            words(page, ".finding:first-of-type p:has-text('by group.') >> nth=0")
            in Run(plan.settings, "", plan).closing_message()
        )


def test_the_samples_can_be_searched_sorted_and_saved(page, study):
    assert first_cells(page, "#sample-table") == NAMES
    saved, quality = table_at(page, "#sample-table").set_index("sample"), study.quality().loc[NAMES]
    assert set(saved) == {*quality, "group", "batch", "sex", "age", "subject"}
    assert saved["nearest_sample"].equals(quality["nearest_sample"].astype(saved["nearest_sample"].dtype))
    assert re.search(r"adapter dimer: \d+", page.inner_text("#sample-table"))

    page.get_by_role("region", name="the samples").get_by_role("button", name="reads", exact=True).click()
    assert quality["reads"][first_cells(page, "#sample-table")].is_monotonic_increasing
    page.locator("#sample-table thead button").first.dblclick()
    assert first_cells(page, "#sample-table") == NAMES[::-1]
    page.get_by_label("Search the samples").fill("CASE shallow")
    assert first_cells(page, "#sample-table") == ["S2"]


def test_the_ordination_has_its_columns_statistics_also_after_going_back(page, study):
    columns = ["group", "batch", "sex", "age", "subject", "read_depth", "read_length", "sample"]
    assert texts(page, "#ordination-column option") == columns == texts(page, "#read-map-column option")[:-1]
    page.select_option("#ordination-column", "batch")
    assert texts(page, "#ordination .entry") == ["A (n = 17)", "B (n = 18)"]
    samples, r2, _, p, _ = map(float, texts(page, "#statistics dd"))
    expected = result(study, "permanova.tsv").loc["batch", ["samples", "r2", "p"]].tolist()
    assert [samples, r2, p] == pytest.approx(expected, abs=5e-4)
    saved = table_at(page, "#ordination").set_index("sample")[["PC1", "PC2"]].astype(float)
    np.testing.assert_allclose(
        saved, result(study, "ordination.tsv").loc[saved.index, ["PC1", "PC2"]], atol=1e-5
    )

    page.goto("about:blank")
    page.go_back()
    assert page.input_value("#ordination-column") == page.text_content("#ordination .legend text")
    assert page.input_value("#ordination-column") == page.text_content("#statistics h3")


def test_a_cluster_is_chosen_by_keyboard_and_its_command_gives_its_reads(page, study):
    ranked = result(study, "differential.tsv").loc["group"]
    saved = table_at(page, "#cluster-table")
    assert saved["cluster"].tolist() == ranked["cluster"].tolist()
    assert saved["q"].astype(float).tolist() == pytest.approx(ranked["q"].tolist())
    assert page.locator("#cluster-volcano .mark").count() == len(ranked)

    page.locator("#cluster-table tbody button").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    second, counts = saved["cluster"][1], result(study, "cluster_counts.tsv").loc[NAMES]
    assert [page.text_content("#cluster h3")] == [second] == texts(page, "#cluster-volcano .name")
    assert texts(page, "#cluster-shares .tick") == ["control", "case"]
    shares = table_at(page, "#cluster-shares")["share"].astype(float)
    np.testing.assert_allclose(shares, counts[second] / counts.sum(axis=1))

    _, *arguments = shlex.split(page.text_content("#cluster code"))
    call(*READVEC, *arguments, cwd=study.folder)
    reads = [str(read.seq) for read in SeqIO.parse(study.folder / f"{second}.fasta", "fasta")]
    assert len(reads) == counts[second].sum()
    assert not re.search("[ACGT]{20}", page.content())

    page.locator("#cluster-volcano .mark").first.dispatch_event("click")
    assert texts(page, "#cluster-table [aria-pressed=true]") == [saved["cluster"].iloc[-1]]


def test_the_keyboard_reaches_a_table_for_every_figure(page):
    for figure in set(FIGURES) - {"cluster-volcano"}:
        page.focus(f"#{figure} summary")
        for key in ("Enter", "Tab", "Tab", "Tab"):
            page.keyboard.press(key)
        assert page.locator(f"#{figure} :focus > table").is_visible()


@pytest.mark.parametrize("figure", FIGURES)
def test_a_figure_is_saved_with_its_axes_and_legend(shown, figure):
    drawing = ElementTree.fromstring(downloaded(shown, f"#{figure}", "SVG"))
    classes = [element.get("class") for element in drawing.iter()]
    assert (classes.count("axis-title"), "title" in classes, "entry" in classes) == (2, True, True)
    png = downloaded(shown, f"#{figure}", "PNG")
    (width,), (chunk, dots_a_metre, checksum) = (
        struct.unpack(">I", png[16:20]),
        struct.unpack(">4sI5xI", png[37:54]),
    )
    assert (chunk, checksum) == (b"pHYs", zlib.crc32(png[37:50]))
    assert (round(dots_a_metre * 0.0254), round(1000 * width / dots_a_metre)) == (300, 180)


def test_the_methods_are_those_of_this_run(page, study):
    methods, rows = words(page, "#methods"), study.quality()["reads"].drop("S2")
    assert f"all {rows.sum():,} vectors of 35 samples" in methods
    assert "left out 1 sample with too few reads (S2)" in methods
    assert f"rarefaction to {rows.min()} reads" in methods
    assert not re.search("drawn|Kraken|subsampled|PyTorch", methods)
    cited = set(re.findall(r"(?:\(|; )([A-Z][^();]*, \d{4})\)", methods))
    assert cited == {re.match(r".*?\d{4}", work)[0] for work in texts(page, "#references li")}
    assert "GPU" not in page.inner_text("main")
    assert (
        list(table_at(page, "#speed"))[:2]
        == list(table_at(page, "#fates"))[:2]
        == ["sample", "reads_embedded"]
    )


def test_narrow_screens_keep_the_samples_names(page):
    page.select_option("#ordination-names", "all samples")
    for width in (640, 400):
        assert_fits(page, width)
        assert set(texts(page, "#fates .tick")) == {"S2", *texts(page, "#ordination .name")} == set(NAMES)


def test_paper_has_every_row_and_column(page):
    headings = texts(page, "#sample-table thead th")
    assert_fits_on_paper(page)
    pieces = page.locator("#sample-table .on-paper table").all()
    assert [texts(piece, "tbody th") for piece in pieces] == [NAMES] * len(pieces)
    assert [title for piece in pieces for title in texts(piece, "thead th")[1:]] == headings[1:]


def test_the_pages_policy_forbids_the_network(shown):
    policy = shown.get_attribute("meta[http-equiv=Content-Security-Policy]", "content")
    assert re.match(r"default-src 'none'; script-src 'sha256-[^ ]*'; ", policy)
    assert shown.locator("[href]:not([href^='#'], [href^='data:']), [src], form").count() == 0


def test_long_missing_and_hostile_values_stay_text(browser, tmp_path):
    names = ["007", "NA", "a<B>é&amp;", "L" * 150 + "1", "L" * 150 + "2", "constructor", "x y", "empty"]
    reads = {name: some_reads(80, seed) for seed, name in enumerate(names[:-1])} | {"empty": []}
    project = Project(tmp_path, clusters=4).add_samples(**reads)
    rows = [
        (name, f"{name}.fq.gz", MARKUP + "ab"[at % 2], ("@x", "-1+1")[at % 2], "", "wide " * 200 + name, "-2")
        for at, name in enumerate(names)
    ]
    project.write_sheet(*rows, header=("sample", "fastq_1", MARKUP, FORMULA, "none", "W" * 300, "reads"))
    with opened(browser, tmp_path / project.run_here().layout.report) as page:
        assert set(first_cells(page, "#sample-table")) == set(names)
        page.select_option("#ordination-column", FORMULA)
        assert f"by {FORMULA}" in page.inner_text("#statistics")
        saved = table_at(page, "#sample-table").set_index("sample")
        assert saved.loc[["007", "NA"], [f"'{FORMULA}", "sheet_reads", "reads"]].to_numpy().tolist() == [
            ["'@x", "-2", "80"],
            ["'-1+1", "-2", "80"],
        ]
        page.select_option("#ordination-column", MARKUP)
        assert f"{MARKUP}a" in "".join(
            ElementTree.fromstring(downloaded(page, "#ordination", "SVG")).itertext()
        )
        for at in range(page.locator("#ordination-column option").count()):
            for menu in ("ordination", "cluster", "read-map"):
                page.select_option(f"#{menu}-column", index=at)
            assert_fits(page, 400)
        assert page.locator("img").count() == 0
        assert page.locator("#sample-table tbody tr").first.bounding_box()["height"] < 200
        assert "no reads were embedded" in page.inner_text(".flags")
        assert_fits_on_paper(page)


@pytest.mark.parametrize(
    ("reads", "figures", "finding"),
    [
        ([0], ["fates"], "0 of 1 sample can be compared"),
        ([50], ["fates", "cluster-shares", "read-map"], "The run has one sample"),
        ([50, 60], ["fates", "ordination", "cluster-shares", "read-map"], "There is no metadata column"),
    ],
)
def test_few_samples_without_metadata(browser, tmp_path, reads, figures, finding):
    project = Project(tmp_path).add_samples(**{f"s{count}": some_reads(count, count) for count in reads})
    with opened(browser, tmp_path / project.run_here().layout.report) as page:
        assert [figure for figure in FIGURES if page.locator(f"#{figure} svg").count()] == figures
        assert finding in page.inner_text("#findings")
        assert not re.search(r"NaN|undefined|null|\bnan\b|None|PERMANOVA", page.inner_text("main"))


def test_the_methods_follow_the_model_and_the_settings(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_LEARNING_ROWS", 4)
    project = Project(tmp_path, model=str(NT_V2), precision="fp32", unit="joined", max_tokens=32)
    layout = project.add_samples(a=some_reads(40)).run_here(max_reads=30, trim=False, crop=90).layout
    with opened(browser, tmp_path / layout.report) as page:
        methods = words(page, "#methods")
        for phrase in (
            "more than 30 reads",
            "not trimmed",
            "at most 90 bases",
            "concatenated",
            "Dalla-Torre",
        ):
            assert phrase in methods
        assert re.search(r"in fp32\. Hidden state .* 4 vectors drawn from 1 sample", methods)
        assert "cannot be extracted" in page.inner_text("#cluster")
        assert "drift" in texts(page, "#speed thead th")


def test_a_run_of_blanks_with_a_database_and_reused_centroids(browser, study, tmp_path):
    database = kraken_database(tmp_path / "db", "Invader rarus", genome("reagent")[:2000])
    project = Project(tmp_path, centroids=str(study.results / "cohort/centroids.parquet"))
    project.add_samples(a=some_reads(40))
    project.write_sheet(("a", "a.fq.gz", "yes", "7"), header=("sample", "fastq_1", "negative_control", "age"))
    with opened(browser, tmp_path / project.run_here(taxonomy=database, host=database).layout.report) as page:
        methods = words(page, "#methods")
        assert len(re.findall(r"Kraken2 \d", methods)) == 2
        assert re.search(r"left out 1 negative control \(a\).* in an earlier run", methods)
        assert "Left out as blanks: a." in page.inner_text("#findings")


def test_labels_are_drawn_and_their_commands_give_their_reads(browser, tmp_path):
    project = invaded(tmp_path)
    counts = result(project, "label_counts.tsv").set_axis(LABELS, axis=1)
    with opened(browser, project.results / "report.html") as page:
        assert 'most clearly "=1+1"' in words(page, "#findings")
        assert re.search("scored each read for 4 labels.* its log odds", words(page, "#methods"))
        assert (first_cells(page, "#label-table")[0], page.locator("#labels b").count()) == ("=1+1", 0)
        assert set(texts(page, "#label-mix .entry")) == set(LABELS)
        assert texts(page, "#label-shares .tick") == ["control", "case"]
        saved = table_at(page, "#label-mix").set_index("sample")["'=1+1"].drop("empty").astype(float)
        np.testing.assert_allclose(saved, (counts["=1+1"] / counts.sum(axis=1))[saved.index])

        page.select_option("#label-comparison", "size")
        for label in LABELS:
            page.locator("#label-table tbody button").nth(
                first_cells(page, "#label-table").index(label)
            ).click()
            _, *arguments = shlex.split(page.inner_text("#label code"))
            project.output_of(*arguments)
            written = (tmp_path / arguments[arguments.index("-o") + 1]).read_text()
            assert counts[label].sum() <= written.count(">") <= 2 * counts[label].sum()
        assert_fits(page, 400)


def test_a_label_that_nearly_all_reads_have_is_left_undrawn(browser, tmp_path):
    project = Project(tmp_path, clusters=2).add_samples(a=["ATTAC" * 9] * 49 + ["GGCAC" * 9])
    with (
        gc_head(["other", "virus"], [0.5]),
        opened(browser, tmp_path / project.run_here().layout.report) as page,
    ):
        assert texts(page, "#label-mix .entry") == ["virus"]
        assert "the rest is other" in words(page, "#label-mix .title")
        assert table_at(page, "#label-mix").to_numpy().tolist() == [["a", "0.98", "0.02"]]


def test_a_thousand_labels_and_a_sample_without_any(browser, tmp_path):
    labels = [f"{'long ' * 40 * (at == 500)}label {at}" for at in range(1000)]
    project = invaded(tmp_path, labels, np.linspace(0, 1, 999), until="merge", reads=100)
    project.table("case_1").unlink()
    with opened(browser, tmp_path / project.run_here().layout.report) as page:
        page.select_option("#label-comparison", "size")
        assert len(table_at(page, "#label-table")) == 1000
        assert texts(page, "#label-mix .entry")[-1] == "992 other labels"
        assert page.locator("#label-shares .mark").count() == 7
        assert "case_1" not in texts(page, "#label-mix .tick")
        assert "not done for 1 sample (case_1)" in words(page, "#methods")
        page.get_by_label("Search the labels").fill("long")
        page.click("#label-table tbody button")
        assert_fits(page, 400)
        assert not re.search(r"NaN|undefined|null|\bnan\b", page.inner_text("main"))


def test_odd_arithmetic_is_named():
    stats = pd.DataFrame({"precision": ["bf16", "bf16", "fp32", None], "stepped_down": [["why"], [], [], []]})
    assert list(arithmetic_oddities(stats).values()) == [[2], [0]]


def thousand_samples(study, folder):
    """Made-up results of a GPU run: deep counts of 1,024 named clusters, and 10 columns of 5 groups."""
    rng, names = np.random.default_rng(0), [f"sample_{number}" for number in range(1000)]
    with chdir(study.folder):
        layout = study.plan().layout
        files = ([path_of("S1")] * 36 for path_of in (layout.summary, layout.stats, layout.draw))
        cohort = Cohort(layout.cohort_description, layout.centroids, *files)
        run = layout.run_description.absolute()
    clusters = cohort.centroids.names = [f"cluster_{number}" for number in range(1024)]
    cohort.counts, cohort.label_counts = rng.integers(10_000, 200_000, (1000, 1024)), None
    cohort.names, cohort.rows, cohort.is_blank = names, cohort.counts.sum(axis=1), np.zeros(1000, bool)
    cohort.is_compared, cohort.stats = ~cohort.is_blank, [cohort.stats[0] | {"gpu_seconds": 36.0}] * 1000
    drawn = next(iter(pq.read_table(study.results / "sequences/draws/S1.parquet").to_batches(3)))
    cohort.draw = lambda rows: ((name, drawn) for name in names)

    columns, levels = [f"column_{number}" for number in range(10)], list("abcde")
    metadata = pd.DataFrame(rng.choice(levels, (1000, 10)), names, columns)
    (folder / "study").write_text(json.dumps({"metadata": metadata.to_dict("index"), "adjust": []}))
    titles = no_changes("cluster").columns
    changes = pd.MultiIndex.from_product([columns, levels[1:], ["a"], clusters], names=titles[:4])
    tables = {
        "quality": study.quality().loc[["S1"] * 1000].set_axis(pd.Index(names, name="sample")),
        "permanova": result(study, "permanova.tsv")
        .loc[["group"] * 10]
        .set_axis(pd.Index(columns, name="term")),
        "differential": pd.DataFrame(np.sort(rng.random((len(changes), 3)), axis=1), changes, titles[4:]),
        "clusters": result(study, "clusters.tsv")
        .iloc[[0] * 1024]
        .set_axis(pd.Index(clusters, name="cluster"))
        .assign(taxon="Escherichia coli", taxon_share=0.9, flags="in_blanks"),
    }
    for name, table in tables.items():
        write_tsv(table, folder / name, digits=6)
    places = rng.random(1000)
    distances = pd.DataFrame(np.abs(places[:, None] - places), names, names)
    ours = Study(cohort, folder / "study", distances, ordination(distances), metadata, columns, [], None)
    write_report(
        Content.load(ours, Tables(*(folder / name for name in Tables._fields)), run), folder / "report.html"
    )
    return folder / "report.html"


def test_a_thousand_samples(browser, study, tmp_path):
    path = thousand_samples(study, tmp_path)
    assert path.stat().st_size < 15e6
    with opened(browser, path) as page:
        assert page.locator("#ordination .mark").count() == len(table_at(page, "#sample-table")) == 1000
        page.get_by_label("Search the samples").fill("sample_999")
        assert first_cells(page, "#sample-table") == ["sample_999"]
        assert re.search(r"Escherichia coli \(90.0% .*in_blanks", words(page, "#cluster"))
        assert "GPU seconds" in texts(page, "#speed thead th")
        assert "10.00 GPU hours" in page.inner_text("#making")
