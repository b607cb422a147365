import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

from fine_tuned import EXACT, configure
from helpers import GOLDEN, some_reads
from readvec import ReadvecError, load_model
from readvec.inference.accuracy import drift
from readvec.models.provenance import vector_provenance

SIZE = {
    "vocab_size": 4096,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "max_position_embeddings": 300,
    "pad_token_id": 3,
    "initializer_range": 0.2,
}
MODERN = {"bos_token_id": 1, "eos_token_id": 2, "cls_token_id": 1, "sep_token_id": 2, "local_attention": 8}
POOLINGS = {
    "mean": lambda x: x.mean(0),
    "max": lambda x: x.amax(0),
    "cls": lambda x: x[0],
    "last": lambda x: x[-1],
}
READS = [*some_reads(12), "ACGTNACGT"]


def save(folder, kind):
    torch.manual_seed(0)
    backend = tokenizers.Tokenizer.from_file(str(GOLDEN / "dnabert-2/model/tokenizer.json"))
    backend.enable_truncation(5)
    if kind == "llama":
        scaled = {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}  # which leaves it to transformers
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZE, rope_parameters=scaled))
        backend.post_processor = tokenizers.processors.TemplateProcessing(
            "[CLS] $A", special_tokens=[("[CLS]", 1)]
        )
    elif kind == "modernbert":
        model = transformers.ModernBertForMaskedLM(transformers.ModernBertConfig(**SIZE, **MODERN))
    else:
        model = transformers.BertForMaskedLM(transformers.BertConfig(**SIZE))
    side = "left" if kind == "llama" else "right"
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="[PAD]", unk_token="[UNK]", padding_side=side
    )
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model.eval(), tokenizer


@pytest.mark.parametrize(("kind", "own_pooling"), [("bert", "cls"), ("modernbert", "cls"), ("llama", "last")])
@pytest.mark.parametrize("layer", [0, 2, -1])
def test_agrees_with_transformers_read_by_read(tmp_path, kind, own_pooling, layer):
    model, tokenizer = save(tmp_path, kind)
    with torch.no_grad():
        inputs = [tokenizer(read, return_tensors="pt")["input_ids"] for read in READS]
        states = [model.base_model(ids, output_hidden_states=True).hidden_states[layer][0] for ids in inputs]
    for pooling in ("mean", "max", own_pooling):
        ours = load_model(tmp_path, layer=layer, pooling=pooling, **EXACT).embed(READS)
        first = int(kind == "llama" and layer != -1)
        expected = [POOLINGS[pooling](state[first:]).numpy() for state in states]
        np.testing.assert_allclose(ours, expected, atol=1e-4)
    with pytest.raises(ReadvecError, match="'pooling' is"):
        load_model(tmp_path, pooling="cls" if own_pooling == "last" else "last")


def test_layers_above_the_chosen_one_are_not_computed(tmp_path, monkeypatch):
    save(tmp_path, "bert")
    calls, layer = [], transformers.models.bert.modeling_bert.BertLayer
    forward = layer.forward
    monkeypatch.setattr(
        layer, "forward", lambda *arguments, **named: calls.append(1) or forward(*arguments, **named)
    )
    load_model(tmp_path, layer=1, **EXACT).embed(["ACGT"])
    assert len(calls) == 1


@pytest.mark.parametrize("kind", ["bert", "modernbert", "llama"])
def test_sixteen_bits(tmp_path, kind):
    save(tmp_path, kind)
    half = load_model(tmp_path, precision="fp16", device="cpu")
    assert 0 < drift(half.embed(READS), load_model(tmp_path, **EXACT).embed(READS)) < 0.03
    assert half.method.precision == "fp16"


def test_the_saved_tokenizer_counts_and_not_the_class_that_its_config_names(tmp_path):
    save(tmp_path, "bert")
    expected = load_model(tmp_path, **EXACT).embed(READS)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    assert np.array_equal(load_model(tmp_path, **EXACT).embed(READS), expected)


def test_context(tmp_path):
    save(tmp_path, "llama")
    assert load_model(tmp_path).info.context == 300
    short = load_model(tmp_path, max_tokens=16, **EXACT)
    assert short.info.context == 16
    assert np.abs(short.embed(["ACGGT" * 200]) - short.embed(["ACGGT" * 199 + "TTTTT"])).max() > 1e-4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda t: t.pop("bert.encoder.layer.1.output.dense.bias"),
            "lacks the tensor encoder.layer.1.output.dense.bias",
        ),
        (
            lambda t: t.update({"bert.encoder.layer.0.pre_ln.weight": torch.ones(2)}),
            "no use for the tensor .*pre_ln",
        ),
        (lambda t: t.update({"bert.encoder.layer.1.output.dense.bias": torch.ones(2)}), "wrong shape"),
    ],
)
def test_weights_out_of_place_are_fatal(tmp_path, change, message):
    save(tmp_path, "bert")
    change(
        tensors := {
            name: tensor.clone() for name, tensor in load_file(tmp_path / "model.safetensors").items()
        }
    )
    save_file(tensors, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(ReadvecError, match=message):
        load_model(tmp_path)


def test_a_tokenizer_that_cannot_read_dna_is_refused(tmp_path):
    save(tmp_path, "bert")
    words = json.loads((tmp_path / "tokenizer.json").read_text())
    words["model"] = {
        "type": "WordLevel",
        "unk_token": "[UNK]",
        "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "[PAD]": 3},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(words))
    with pytest.raises(ReadvecError, match="unknown tokens"):
        load_model(tmp_path)


@pytest.mark.parametrize("task", ["SequenceClassification", "QuestionAnswering"])
def test_a_head_is_refused_and_not_dropped(tmp_path, task):
    save(tmp_path, "bert")
    getattr(transformers, f"BertFor{task}")(transformers.BertConfig(**SIZE)).save_pretrained(tmp_path)
    with pytest.raises(
        ReadvecError, match=r"head that readvec does not know, with the tensor (classifier|qa_outputs)"
    ):
        load_model(tmp_path)


def test_an_adapter_is_refused_and_not_ignored(tmp_path):
    save(tmp_path, "bert")
    configure(tmp_path, "adapter_config.json", peft_type="IA3")
    save_file({"bert.pooler.dense.ia3_l": torch.ones(32, 1)}, tmp_path / "adapter_model.safetensors")
    with pytest.raises(ReadvecError, match="merges only into the models that it runs natively"):
        load_model(tmp_path, base_model=tmp_path)


def test_a_protein_model_is_fed_the_translation(tmp_path):
    torch.manual_seed(0)
    size = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.AutoModelForMaskedLM.from_config(
        transformers.AutoConfig.for_model("esmc", **size)
    ).eval()
    model.save_pretrained(tmp_path)
    (tokenizer := transformers.EsmcTokenizer()).save_pretrained(tmp_path)
    ours = load_model(tmp_path, **EXACT)
    with torch.no_grad():
        inputs = (tokenizer(protein, return_tensors="pt") for protein in ("MAKW", "AXWAMK"))
        expected = [model.base_model(**own).last_hidden_state[0].mean(0) for own in inputs]
    np.testing.assert_allclose(ours.embed(["ATGGCCAAATGG", "GCCANATGGGCCATGAAA"]), expected, atol=1e-4)
    assert (ours.info.tokenizer, ours.info.fewest_bases) == ("protein", 3)
    assert vector_provenance(ours.info, ours.settings)["vector_version"] == 2


@pytest.mark.parametrize(("letters", "is_refused"), [("ACDEFGHIKLMNPQRSTVWY", True), ("ACGT", False)])
def test_a_protein_model_with_longer_tokens_is_refused_but_dna_with_stray_letters_is_not(
    tmp_path, letters, is_refused
):
    save(tmp_path, "bert")
    pairs = [a + b for a in letters for b in letters]
    words = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", *"ACDEFGHIKLMNPQRSTVWXY", *pairs]
    pieces = tokenizers.models.BPE({word: at for at, word in enumerate(words)}, list(map(tuple, pairs)))
    tokenizers.Tokenizer(pieces).save(str(tmp_path / "tokenizer.json"))
    if is_refused:
        with pytest.raises(ReadvecError, match="is a protein model whose tokens join several amino acids"):
            load_model(tmp_path)
    else:
        assert load_model(tmp_path).info.tokenizer == "subword"
