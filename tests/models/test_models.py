import json
import shutil

import numpy as np
import pytest
import torch
from benchmarks.baselines import Plain
from benchmarks.checkpoints import SHAPES, Shape, write_checkpoint
from Bio.Seq import reverse_complement
from safetensors.torch import load_file, save_file

from fine_tuned import EXACT
from helpers import GOLDEN, NT_V2, golden, some_reads
from readvec import ReadvecError, load_model
from readvec.reads.bases import random_sequences

FAMILIES = ["nt-v2", "nt-v1", "dnabert-2"]
QUERY = "esm.encoder.layer.1.attention.self.query.weight"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("pooling", ["mean", "cls", "max"])
@pytest.mark.parametrize("layer", [0, 1, -2, -1])
def test_golden_vectors(family, pooling, layer):
    reads, expected = golden(family)
    model = load_model(GOLDEN / family / "model", pooling=pooling, layer=layer, **EXACT)
    assert np.abs(model.embed(reads) - expected[pooling][:, layer]).max() < 1e-4
    assert len(model.network.held) == layer % 4


@pytest.mark.parametrize("family", FAMILIES)
def test_a_vector_does_not_depend_on_its_batch(family):
    model, reads = load_model(GOLDEN / family / "model", **EXACT), [*some_reads(30), "", "N"]
    np.testing.assert_allclose(model.embed(reads), [model.embed([read])[0] for read in reads], atol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_both_strands_are_averaged(family):
    forward, reads = load_model(GOLDEN / family / "model", **EXACT), [*some_reads(9), "ACGT"]
    expected = (forward.embed(reads) + forward.embed(map(reverse_complement, reads))) / 2
    np.testing.assert_allclose(
        load_model(GOLDEN / family / "model", strand="both", **EXACT).embed(reads), expected, atol=1e-5
    )


@pytest.mark.parametrize("pooling", ["mean", "cls", "max"])
def test_a_long_read_is_pooled_over_all_of_its_windows(pooling):
    model, (read,) = load_model(NT_V2, pooling=pooling, **EXACT), random_sequences([2 * 12_282 + 601])
    windows = model.embed([read[:12_282], read[12_282:24_564], read[24_564:]])
    expected = windows.max(0) if pooling == "max" else np.average(windows, 0, weights=[2048, 2048, 102])
    np.testing.assert_allclose(model.embed(["ACGT", read, "TT"])[1], expected, atol=1e-5)


def test_bases_that_n_pushes_past_the_context_still_count():
    model, (read,) = load_model(NT_V2, max_tokens=11, **EXACT), random_sequences([58])
    first, second = model.embed([f"N{read}A", f"N{read}C"])
    assert np.abs(first - second).max() > 1e-2


# The last two have heads that readvec widens.
@pytest.mark.parametrize(
    "shape", [SHAPES["nt-v2-tiny"], SHAPES["esm2-tiny"], Shape("nt-v1", 150, 2, 2), Shape("nt-v2", 40, 2, 2)]
)
def test_the_benchmarks_baseline_is_the_same_model(tmp_path, shape):
    folder = write_checkpoint(tmp_path, shape)
    reads = ["GCCATGAAA" * 3, "GCCATGAAA" * 7]
    texts = reads if shape.family.startswith("nt") else ["AMK" * 3, "AMK" * 7]
    expected, _ = Plain(folder, torch.device("cpu")).embed(texts)
    np.testing.assert_allclose(load_model(folder, **EXACT).embed(reads), expected, atol=1e-5)


@pytest.fixture
def rewritten(tmp_path):
    """The golden checkpoint without its weights, and those weights."""
    shutil.copytree(NT_V2, tmp_path / "model", ignore=shutil.ignore_patterns("*.safetensors"))
    return tmp_path / "model", load_file(NT_V2 / "model.safetensors")


@pytest.mark.parametrize("prefix", ["module.esm.", "", "module."])
@pytest.mark.parametrize("form", ["bin", "shards"])
def test_other_ways_to_save_the_same_weights(rewritten, prefix, form):
    folder, tensors = rewritten
    items = [(prefix + name.removeprefix("esm."), tensor) for name, tensor in tensors.items()]
    if form == "bin":
        torch.save(dict(items), folder / "pytorch_model.bin")
    else:
        for shard in (1, 2):
            save_file(dict(items[shard - 1 :: 2]), folder / f"model-0000{shard}-of-00002.safetensors")
    reads, expected = golden("nt-v2")
    assert np.abs(load_model(folder, **EXACT).embed(reads[:8]) - expected["mean"][:8, -1]).max() < 1e-4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop(QUERY), "lacks the tensor encoder.layer.1.attention.self.query.weight"),
        (
            lambda tensors: tensors.update({QUERY: torch.zeros(3, 3)}),
            r"query.weight with shape \(3, 3\).*\(32, 32\)",
        ),
        (
            lambda tensors: tensors.update({QUERY.replace("1", "3"): torch.zeros(1)}),
            "does not explain: encoder.layer.3",
        ),
        (lambda tensors: tensors[QUERY].fill_(torch.nan), "NaN or infinity in the tensor .*query.weight"),
    ],
)
def test_a_wrong_tensor_is_fatal_and_named(rewritten, change, message):
    folder, tensors = rewritten
    change(tensors)
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(ReadvecError, match=message):
        load_model(folder).embed(["ACGT"])


def test_no_code_in_a_checkpoint_is_run(rewritten, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    folder, tensors = rewritten
    torch.save(tensors | {"trap": Trap()}, folder / "pytorch_model.bin")
    with pytest.raises(ReadvecError, match="holds more than tensors"):
        load_model(folder)
    assert not (tmp_path / "ran").exists()


def test_a_checkpoint_that_needs_its_own_code_is_refused_by_name(rewritten):
    folder, _ = rewritten
    save_file({"backbone.x": torch.zeros(1)}, folder / "model.safetensors")
    (folder / "config.json").write_text(
        json.dumps({"model_type": "bert", "auto_map": {"AutoModel": "hyena.HyenaDNAModel"}})
    )
    with pytest.raises(ReadvecError, match=r"needs its own code \(hyena.HyenaDNAModel\)"):
        load_model(folder)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (NT_V2, {"layer": 4}, "hidden states are 0 to 3"),
        (NT_V2, {"layer": -5}, "hidden states are 0 to 3"),
        (NT_V2, {"pooling": "last"}, "takes mean, max, cls"),
        (NT_V2, {"unit": "window"}, "no setting 'unit'"),
        (GOLDEN / "nt-v1/model", {"max_tokens": 1001}, "has 1000 positions"),
        ("kmer", {"pooling": "cls"}, "'pooling' is cls"),
        ("kmer", {"layer": 2}, "'layer' is 2"),
        ("kmer", {"strand": "both"}, "reads both strands already"),
        ("/no/such/folder", {}, "not a folder, a hub id or kmer"),
        (GOLDEN, {}, "config.json"),
    ],
)
def test_settings_that_make_no_sense_are_refused(model, settings, message):
    with pytest.raises(ReadvecError, match=message):
        load_model(model, **settings)


def test_users_are_told_of_the_licence(caplog):
    load_model(NT_V2)
    assert "non-commercial use only (CC BY-NC-SA 4.0)" in caplog.text
