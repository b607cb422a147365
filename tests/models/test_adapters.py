import shutil

import numpy as np
import peft
import pytest
import torch
import transformers
from benchmarks.baselines import stock_model
from safetensors.torch import load_file, save_file
from torch import nn

from fine_tuned import (
    EXACT,
    configure,
    ids_by,
    logits_of,
    save_decoder,
    states_of,
    tensors_of,
    with_head,
    with_tensors,
)
from helpers import GOLDEN, NT_V2, some_reads
from project import Project
from readvec import ReadvecError, load_model
from readvec.common.settings import with_defaults
from readvec.models.fetch import fetch_model

READS = some_reads(6)
NT_V1 = GOLDEN / "nt-v1/model"
ATTENTION = ["query", "value"]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # peft's, about how these adapters are set up


def trained(model, config, folder, base):
    """With random values in place of training, saved as peft saves it."""
    torch.manual_seed(1)
    model = peft.get_peft_model(model, config)
    for tensor in model.parameters():
        if tensor.requires_grad:
            tensor.data += torch.randn_like(tensor) / 10
    model.save_pretrained(folder, save_embedding_layers=False)
    configure(folder, "adapter_config.json", base_model_name_or_path=str(base))
    return model.eval()


def esm_classifier(base):
    encoder = stock_model(base, "eager").esm
    encoder.config.num_labels = 3
    model = transformers.EsmForSequenceClassification(encoder.config)
    model.esm = encoder
    return model


def lora(targets=ATTENTION, **options):
    return peft.LoraConfig(
        **{"task_type": "SEQ_CLS", "r": 4, "lora_alpha": 6, "target_modules": targets} | options
    )


@pytest.fixture
def adapter(tmp_path):
    trained(esm_classifier(NT_V2), lora(), tmp_path / "adapter", NT_V2)
    return tmp_path / "adapter"


@pytest.mark.parametrize(
    ("base", "config"),
    [
        (NT_V1, lora()),
        (NT_V2, lora(["key", "dense"], use_rslora=True)),
        (
            NT_V1,
            lora(rank_pattern={"value": 2}, alpha_pattern={"layer.1.attention.self.query": 20, "ery": 99}),
        ),
        (NT_V1, lora(["query", "dense"], use_dora=True)),
        (NT_V1, lora(bias="lora_only")),
        (NT_V1, lora(bias="all")),
        (NT_V1, lora(lora_bias=True)),
        (NT_V1, lora(["word_embeddings"], modules_to_save=["emb_layer_norm_after"])),
        (NT_V2, lora(layers_to_transform=[1], layers_pattern="layer", init_lora_weights="gaussian")),
        (
            NT_V1,
            peft.IA3Config(
                task_type="SEQ_CLS",
                target_modules=["key", "output.dense"],
                feedforward_modules=["output.dense"],
            ),
        ),
        (
            NT_V2,
            peft.IA3Config(
                task_type="SEQ_CLS", target_modules=["value", "intermediate.dense"], feedforward_modules=[]
            ),
        ),
    ],
)
def test_agrees_with_peft_which_runs_the_adapter_unmerged(tmp_path, base, config):
    theirs, ours = trained(esm_classifier(base), config, tmp_path, base), load_model(tmp_path, **EXACT)
    _, scores, vectors = ours.classify(READS)
    np.testing.assert_allclose(scores, logits_of(theirs, ids_by(ours, READS)).softmax(1), atol=1e-5)
    with torch.no_grad():
        inputs = [torch.tensor([ids]) for ids in ids_by(ours, READS)]
        means = [theirs.base_model.model.esm(ids, torch.ones_like(ids))[0][0].mean(0) for ids in inputs]
    np.testing.assert_allclose(vectors, means, atol=1e-4)
    assert np.abs(vectors - load_model(base, **EXACT).embed(READS)).max() > 1e-2


@pytest.mark.parametrize(
    "config",
    [
        peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj", "k_proj", "up_proj", "lm_head"]),
        peft.IA3Config(task_type="CAUSAL_LM"),
    ],
)
def test_on_a_decoder(tmp_path, config):
    model, ids_of = save_decoder(tmp_path / "base", "Mistral")
    theirs = trained(model, config, tmp_path / "adapter", tmp_path / "base")
    expected = [own.mean(0) for own in states_of(theirs, map(ids_of, READS))]
    np.testing.assert_allclose(load_model(tmp_path / "adapter", **EXACT).embed(READS), expected, atol=1e-4)


def test_on_dnabert_whose_matrices_are_fused(tmp_path):
    """peft needs a live model, and gets one that has nothing but the checkpoint's matrices."""
    base, skeleton = GOLDEN / "dnabert-2/model", nn.Module()
    for name, weight in tensors_of(base).items():
        if name.endswith(("Wqkv.weight", "gated_layers.weight")):
            *path, last, _ = name.split(".")
            parent = skeleton
            for step in path:
                if not hasattr(parent, step):
                    parent.add_module(step, nn.Module())
                parent = getattr(parent, step)
            parent.add_module(last, nn.Linear(*weight.T.shape, bias=False))
            getattr(parent, last).weight.data = weight
    config = lora(["Wqkv", "gated_layers"], task_type=None)
    merged = trained(skeleton, config, tmp_path / "adapter", base).merge_and_unload().state_dict()
    expected = load_model(with_tensors(base, tmp_path / "merged", merged), **EXACT).embed(READS)
    np.testing.assert_allclose(load_model(tmp_path / "adapter", **EXACT).embed(READS), expected, atol=1e-5)
    assert np.abs(expected - load_model(base, **EXACT).embed(READS)).max() > 1e-2


def test_an_adapter_beside_a_checkpoint_counts_and_is_part_of_its_hash(adapter, tmp_path):
    both = shutil.copytree(NT_V2, tmp_path / "both")
    alone = load_model(both).info.weights_sha256
    shutil.copytree(adapter, both, dirs_exist_ok=True)
    configure(both, "adapter_config.json", base_model_name_or_path="/on/the/trainers/machine")
    model = load_model(both, **EXACT)
    assert np.array_equal(model.embed(READS), load_model(adapter, **EXACT).embed(READS))
    assert model.info.weights_sha256 != alone


def test_an_adapter_is_never_applied_twice(tmp_path):
    model, _ = save_decoder(tmp_path)
    trained(model, lora("all-linear", task_type="CAUSAL_LM"), tmp_path, tmp_path).merge_and_unload()
    assert load_model(tmp_path).info.family == "Llama"
    model.save_pretrained(tmp_path)
    with pytest.raises(ReadvecError, match=r"has been merged into the weights in .* already"):
        load_model(tmp_path)


def test_ia3_beside_weights_is_applied_only_when_they_are_named_as_its_base(tmp_path):
    model, _ = save_decoder(tmp_path / "both")
    trained(model, peft.IA3Config(task_type="CAUSAL_LM"), tmp_path / "alone", tmp_path / "both")
    expected = load_model(tmp_path / "alone", **EXACT).embed(READS)
    both = shutil.copytree(tmp_path / "alone", tmp_path / "both", dirs_exist_ok=True)
    with pytest.raises(ReadvecError, match="IA3 adapter, which may have been merged"):
        load_model(both)
    assert np.array_equal(load_model(both, base_model=both, **EXACT).embed(READS), expected)


def test_the_hash_covers_the_adapter_and_its_base_and_not_their_places(adapter, tmp_path):
    def hashed(model, base=None):
        return fetch_model(with_defaults(model=str(model), base_model=base and str(base))).weights_sha256

    first, other = hashed(adapter), {"esm.encoder.emb_layer_norm_after.bias": torch.ones(32)}
    assert hashed(shutil.copytree(adapter, tmp_path / "a"), shutil.copytree(NT_V2, tmp_path / "b")) == first
    assert hashed(adapter, with_tensors(NT_V2, tmp_path / "other", other)) != first
    configure(adapter, "adapter_config.json", lora_alpha=7)
    assert hashed(adapter) != first


def test_a_base_that_is_not_here_is_named_by_base_model(adapter):
    expected = load_model(adapter, **EXACT).embed(READS)
    configure(adapter, "adapter_config.json", base_model_name_or_path="/home/trainer/nt")
    with pytest.raises(
        ReadvecError, match="trained on /home/trainer/nt, which is not on this machine; set base_model"
    ):
        load_model(adapter)
    assert np.array_equal(load_model(adapter, base_model=NT_V2, **EXACT).embed(READS), expected)
    with pytest.raises(ReadvecError, match=r"has the tensor classifier.* Is base_model right"):
        load_model(adapter, base_model=NT_V1)
    with pytest.raises(ReadvecError, match=r"adapts the tensor .* lacks\. Is base_model right"):
        load_model(adapter, base_model=GOLDEN / "dnabert-2/model")
    with pytest.raises(ReadvecError, match="has an adapter of its own"):
        load_model(shutil.copytree(adapter, adapter.with_name("second")), base_model=adapter)
    for model in (NT_V2, "kmer"):
        with pytest.raises(ReadvecError, match=r"'base_model' .* adapter"):
            load_model(model, base_model=NT_V2)


def test_labels_come_from_a_config_beside_the_adapter_and_never_from_the_head_that_it_replaces(
    adapter, tmp_path
):
    base = with_head(NT_V2, tmp_path / "base", ["a", "b", "c"], problem_type="regression")
    model = load_model(adapter, base_model=base)
    assert (model.labels, model.info.scoring) == (["LABEL_0", "LABEL_1", "LABEL_2"], "softmax")
    configure(adapter, id2label={0: "x", 1: "y", 2: "z"})
    assert load_model(adapter, base_model=base).labels == ["x", "y", "z"]


def test_the_older_file_format(adapter):
    expected = load_model(adapter, **EXACT).embed(READS)
    torch.save(load_file(adapter / "adapter_model.safetensors"), adapter / "adapter_model.bin")
    (adapter / "adapter_model.safetensors").unlink()
    assert np.array_equal(load_model(adapter, **EXACT).embed(READS), expected)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"peft_type": "PREFIX_TUNING"}, "of type PREFIX_TUNING"),
        ({"init_lora_weights": "pissa_niter_4"}, "changed the base"),
        ({"init_lora_weights": "loftq"}, "changed the base"),
        ({"fan_in_fan_out": True}, "sets fan_in_fan_out"),
        ({"layer_replication": [[0, 2], [1, 3]]}, "sets layer_replication"),
        ({"target_parameters": ["w"]}, "sets target_parameters"),
        ({"alora_invocation_tokens": [5]}, "sets alora_invocation_tokens"),
        ({"use_next_years_variant": True}, "sets use_next_years_variant"),
        ({"use_dora": True}, "lora_magnitude_vector"),
    ],
)
def test_what_cannot_be_merged_exactly_is_refused(adapter, config, message):
    configure(adapter, "adapter_config.json", **config)
    with pytest.raises(ReadvecError, match=f"cannot merge the adapter .* exactly: .*{message}"):
        load_model(adapter)


QUERY = "base_model.model.esm.encoder.layer.0.attention.self.query"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: {}, "holds no LoRA or IA3 tensors"),
        (
            lambda tensors: {k: v for k, v in tensors.items() if "classifier" not in k},
            "head, which was not saved",
        ),
        (
            lambda tensors: {k: v for k, v in tensors.items() if k != f"{QUERY}.lora_B.weight"},
            "lora_B.weight",
        ),
        (lambda tensors: tensors | {f"{QUERY}.lora_E": torch.ones(4)}, "does not explain.*lora_E"),
        (lambda tensors: tensors | {f"{QUERY}.lora_magnitude_vector": torch.ones(32)}, "does not understand"),
        (lambda tensors: tensors | {f"{QUERY}.lora_A.weight": torch.ones(4, 30)}, "do not fit the base"),
        (lambda tensors: tensors | {f"{QUERY}.lora_A.weight": torch.full((4, 32), torch.nan)}, "NaN"),
    ],
)
def test_an_adapter_with_tensors_missing_or_left_over_is_refused(adapter, change, message):
    path = adapter / "adapter_model.safetensors"
    save_file(change({name: own.clone() for name, own in load_file(path).items()}), path)
    with pytest.raises(ReadvecError, match=message):
        load_model(adapter)


def test_an_outdir_belongs_to_one_adapter_on_one_base_wherever_they_lie(adapter, tmp_path):
    base = shutil.copytree(NT_V2, tmp_path / "base")
    project = Project(tmp_path, model=str(adapter), base_model=str(base)).add_samples(a=READS)
    project.run_here(until="merge")
    assert not project.plan(
        model=str(shutil.copytree(adapter, tmp_path / "copy")), base_model=str(NT_V2)
    ).to_embed
    other = with_tensors(NT_V2, tmp_path / "other", {"esm.encoder.emb_layer_norm_after.bias": torch.ones(32)})
    with pytest.raises(ReadvecError, match="made another way:\n  model is"):
        project.plan(base_model=str(other))
    shutil.rmtree(base)
    assert not project.plan().to_embed
    configure(adapter, "adapter_config.json", lora_alpha=7)
    with pytest.raises(ReadvecError, match="made another way:\n  model is"):
        project.plan()


@pytest.mark.parametrize(("own", "recorded"), [("mit", "apache-2.0"), ("cc-by-nc-4.0", "cc-by-nc-4.0")])
def test_the_licence_is_the_bases_unless_the_adapters_is_stricter(adapter, tmp_path, own, recorded):
    base = shutil.copytree(NT_V2, tmp_path / "base")
    for folder, licence in ((base, "apache-2.0"), (adapter, own)):
        (folder / "README.md").write_text(f"---\nlicense: {licence}\n---\n")
    assert load_model(adapter, base_model=base).info.licence == recorded
