import gzip
import os
import shutil
import socket
from fnmatch import fnmatch
from pathlib import Path
from unittest.mock import MagicMock, Mock

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from Bio import SeqIO
from huggingface_hub.errors import GatedRepoError
from safetensors.torch import save_file

from fine_tuned import configure, with_tensors
from helpers import ESM2, GOLDEN, NT_V2, READVEC, REPO, call, some_reads
from project import Project
from readvec import ReadvecError, load_model
from readvec.cli.check_model import difference_from
from readvec.common.settings import with_defaults
from readvec.inference.accuracy import Error, drift, error_of
from readvec.models.fetch import fetch_model
from readvec.models.published import PUBLISHED
from readvec.reads.bases import normalise


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub: commit -> folder, and "main" -> commit."""
    commits = {"aaa": NT_V2, "bbb": GOLDEN / "nt-v1/model", "main": "aaa"}

    def download(name, revision, allow_patterns):
        commit = revision or commits["main"]
        (snapshot := tmp_path / commit).mkdir(exist_ok=True)
        for file in commits[commit].iterdir():
            if any(fnmatch(file.name, pattern) for pattern in allow_patterns):
                shutil.copy2(file, snapshot)
        return snapshot

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    return commits


def test_a_new_commit_on_main_changes_nothing(hub, tmp_path):
    first = fetch_model(with_defaults(), tmp_path / "pins.json")
    hub["main"] = "bbb"
    assert fetch_model(with_defaults(pooling="cls"), tmp_path / "pins.json") == first
    assert (first.revision, fetch_model(with_defaults(revision="bbb"), tmp_path / "pins.json").revision) == (
        "aaa",
        "bbb",
    )


def test_a_timeout_of_years_is_cut_to_what_a_socket_can_wait(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    fetch_model(with_defaults())
    assert 3600 < huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT < 2**31 / 1000


def test_without_its_pins_an_outdir_keeps_the_commit_of_its_tables(hub, tmp_path):
    project = Project(tmp_path, model="org/model").add_samples(a=some_reads(5))
    project.run_here(until="merge")
    hub["main"] = "bbb"
    shutil.rmtree(project.results / "model")
    project.add_samples(b=some_reads(5, seed=1)).run_here(until="merge")
    assert project.stats("b")["provenance"]["model"]["revision"] == "aaa"


def test_other_weights_under_the_recorded_commit_join_no_outdir(hub, tmp_path):
    """Only the job that fetches them can tell."""
    project = Project(tmp_path, model="org/model").add_samples(a=some_reads(5))
    project.run_here(until="merge")
    hub["aaa"] = with_tensors(
        NT_V2, tmp_path / "other", {"esm.encoder.emb_layer_norm_after.bias": torch.ones(32)}
    )
    with pytest.raises(ReadvecError, match="new vectors would not go with those in results"):
        project.add_samples(b=some_reads(5, seed=1)).run_here(until="merge")
    assert not project.table("b").exists()


def adapter_on_the_hubs_base(adapter, **config):
    adapter.mkdir()
    name = "base_model.model.esm.encoder.layer.0.attention.self.query.lora_{}.weight"
    tensors = {name.format("A"): torch.ones(1, 32), name.format("B"): torch.ones(32, 1)}
    save_file(tensors, adapter / "adapter_model.safetensors")
    configure(
        adapter,
        "adapter_config.json",
        peft_type="LORA",
        lora_alpha=1,
        base_model_name_or_path="org/base",
        **config,
    )
    return adapter


def test_an_adapter_gets_the_revision_of_the_base_that_it_names(hub, tmp_path):
    hub["main"] = "bbb"
    adapter = adapter_on_the_hubs_base(tmp_path / "adapter", revision="aaa")
    assert fetch_model(with_defaults(model=str(adapter))).base["revision"] == "aaa"


@pytest.mark.parametrize("is_local", [True, False])
def test_an_adapters_base_is_fetched_and_stays_at_its_commit(hub, tmp_path, is_local):
    hub["ccc"] = adapter = adapter_on_the_hubs_base(tmp_path / "adapter")
    model = {"model": str(adapter)} if is_local else {"model": "org/adapter", "revision": "ccc"}
    project = Project(tmp_path, **model).add_samples(a=some_reads(5))
    project.run_here(until="merge")
    hub["main"] = "bbb"
    shutil.rmtree(project.results / "model")
    assert project.add_samples(b=some_reads(5, seed=1)).run_here(until="merge").to_embed == ["b"]
    first, second = (project.stats(sample)["provenance"]["model"] for sample in "ab")
    assert first == second
    assert (first["base"]["name"], first["base"]["revision"]) == ("org/base", "aaa")
    with pytest.raises(ReadvecError, match="made another way"):
        project.plan(base_model="org/other")


def test_only_the_needed_files_are_downloaded(hub, tmp_path):
    hub["aaa"] = shutil.copytree(NT_V2, tmp_path / "repository")
    for name in ("pytorch_model.bin", "tf_model.h5", "modeling_esm.py"):
        (hub["aaa"] / name).touch()
    assert sorted(os.listdir(fetch_model(with_defaults()).folder)) == sorted(os.listdir(NT_V2))  # noqa: PTH208


def test_a_cache_without_the_models_card_works_offline(hub, monkeypatch):
    download = huggingface_hub.snapshot_download

    def offline(name, revision, allow_patterns):
        if "README.md" in allow_patterns:
            raise FileNotFoundError("the cached snapshot is incomplete")
        return download(name, revision, allow_patterns)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    assert fetch_model(with_defaults()).licence == "cc-by-nc-sa-4.0"


def test_a_gated_model_says_how_to_get_in(monkeypatch):
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", Mock(side_effect=GatedRepoError("403", response=MagicMock()))
    )
    with pytest.raises(
        ReadvecError, match=r"Accept its terms at https://huggingface\.co/org/m, and run hf auth"
    ):
        fetch_model(with_defaults(model="org/m"))


def test_a_failed_download_says_why_and_what_to_do(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path)}
        first, second = call(*READVEC, "check-model", "some/model", env=env, succeeds=False).splitlines()
    assert first.startswith("error: cannot download the model some/model: ")
    assert "model=FOLDER" in second


@pytest.mark.hub
def test_real_esm2_against_stock_transformers(esm2):
    with gzip.open(REPO / "config/demo/gut_2_R1.fastq.gz", "rt") as fastq:
        reads = [str(record.seq) for record in SeqIO.parse(fastq, "fastq")][:100]
    exact = load_model(ESM2, precision="fp32", output_dtype="float32")
    tokens, stock = (
        exact.tokenizer(normalise(reads)),
        transformers.EsmModel.from_pretrained(esm2.folder).eval(),
    )
    with torch.no_grad():
        inputs = [torch.tensor([[0, *ids, 2]]) for ids in np.split(tokens.ids, tokens.offsets[1:-1])]
        reference = np.concatenate(
            [stock(ids, torch.ones_like(ids)).last_hidden_state.mean(1).numpy() for ids in inputs]
        )
    assert drift(exact.embed(reads), reference) < 1e-4
    default = load_model(ESM2)
    assert not error_of(default.embed(reads), reference).excess_over(Error(drift=0.03, bias=0.01))
    assert default.method.stepped_down == ()


@pytest.mark.hub
def test_a_fetched_model_needs_no_network(esm2):
    assert Path(esm2.folder).name == esm2.revision
    assert "ESM-2" in call(*READVEC, "check-model", ESM2, "--layer", "0", env={"HF_HUB_OFFLINE": "1"})


@pytest.mark.hub
@pytest.mark.parametrize("published", PUBLISHED, ids=lambda entry: entry.name)
def test_published_outputs_of_the_real_weights(published):
    if "50m-" not in published.name.replace("250m", "") and not os.environ.get("READVEC_LARGE_MODELS"):
        pytest.skip("a large download; set READVEC_LARGE_MODELS=1")
    try:
        model = fetch_model(with_defaults(model=published.name))
    except ReadvecError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(str(error).splitlines()[0])
    assert difference_from(published, model, "auto") is None
