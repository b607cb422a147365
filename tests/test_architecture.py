"""Which module may import which."""

import ast
import graphlib
import sys

from helpers import REPO, call

PACKAGE = REPO / "workflow/readvec"
LAYERS = "common samples reads models inference jobs tables cohort report planning cli".split()  # noqa: SIM905
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for layer in LAYERS
    for path in (PACKAGE / layer).rglob("*.py")
}


def imports_of(module):
    """Wherever they stand, in functions too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            named = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in named)


def test_every_module_has_a_layer():
    assert {path.name for path in PACKAGE.glob("*.py")} == {"__init__.py", "__main__.py"}
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


def test_the_tests_folders_are_the_layers_and_shadow_no_package():
    """Without an __init__.py, a folder such as `tables` yields to any installed package of its name."""
    folders = {path.parent.name for path in (REPO / "tests").glob("*/test_*.py")}
    assert folders == {*LAYERS, "workflow"}
    assert not list((REPO / "tests").rglob("__init__.py"))


def test_imports_point_up_the_layers_without_circles():
    graph = {module: set(imports_of(module)) & MODULES.keys() for module in MODULES}
    depth = {module: LAYERS.index(module.split(".")[1]) for module in MODULES}
    assert [(ours, theirs) for ours in graph for theirs in graph[ours] if depth[theirs] > depth[ours]] == []
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)
    assert not [module for module in MODULES if depth[module] == 0 and "readvec" in imports_of(module)]


def test_only_rule_files_know_snakemake():
    assert not [module for module in MODULES if any(n.startswith("snakemake") for n in imports_of(module))]


def imported(*statements):
    return set(
        call(sys.executable, "-c", "\n".join(["import sys", *statements, "print(*sys.modules)"])).split()
    )


def test_each_way_in_imports_only_what_it_may():
    # With --sdm conda, the Snakefile has nothing but Snakemake's own dependencies.
    rules = (REPO / "workflow/rules/common.smk").read_text().splitlines()
    by_rules = imported(*(line for line in rules if line.startswith("from readvec")))
    assert not {"numpy", "pyarrow", "tqdm", "filelock", "openpyxl"} & by_rules
    assert not {"numpy", "pyarrow"} & imported("import readvec.cli.main, readvec.cli.step")
    assert not {"torch", "snakemake"} & imported("import readvec.cli.step, readvec.reads.chunking")
    on_a_gpu = imported("import readvec.jobs.rank, benchmarks.speed")
    assert not {"snakemake", "dnaio", "Bio", "xopen", "jsonschema"} & on_a_gpu
