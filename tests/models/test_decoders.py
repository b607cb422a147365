import gc
import json
import re
import weakref
from itertools import product

import numpy as np
import pytest
import torch
import transformers
from hypothesis import example, given
from hypothesis import strategies as st
from safetensors.torch import save_file

from fine_tuned import EXACT, configure, ids_by, logits_of, save_decoder, states_of, tensors_of
from helpers import some_reads, unavailable
from readvec import ReadvecError, load_model
from readvec.cli.check_model import difference_from
from readvec.inference.accuracy import drift, error_of, limits_of, varied_sequences
from readvec.models import info
from readvec.models.provenance import differences, vector_provenance
from readvec.models.published import PUBLISHED, Published
from readvec.models.tokenizers.hexamer import HexamerTokenizer
from readvec.models.transformer import Transformer
from readvec.reads.bases import normalise, random_sequences

READS = [*some_reads(12), "ACGTNACGT"]
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
OWN_CODE = {"auto_map": {"AutoModel": "modeling_own.OwnModel"}}


@pytest.mark.parametrize(
    ("kind", "config"),
    [
        ("Llama", {}),
        ("Llama", {"num_key_value_heads": 4, "attention_bias": True, "mlp_bias": True, "rms_norm_eps": 0.01}),
        ("Llama", {"head_dim": 12, "rope_parameters": {"rope_type": "default", "rope_theta": 5e5}}),
        ("Mistral", {"sliding_window": None, "num_key_value_heads": 1}),
        ("Mistral", {"sliding_window": 5}),
    ],
)
def test_agrees_with_transformers_read_by_read(tmp_path, kind, config):
    theirs, ids_of = save_decoder(tmp_path, kind, **config)
    for layer, first in ((0, 1), (2, 1), (-1, 0)):
        states = states_of(theirs, map(ids_of, READS), layer)
        for pooling, pool in {"mean": np.mean, "max": np.max, "last": lambda x, axis: x[-1]}.items():
            ours = load_model(tmp_path, layer=layer, pooling=pooling, **EXACT)
            assert ours.info.family == kind
            np.testing.assert_allclose(
                ours.embed(READS), [pool(own[first:], axis=0) for own in states], atol=1e-4
            )


def test_a_config_as_older_transformers_saved_it(tmp_path):
    rope = {"rope_type": "default", "rope_theta": 1e6}
    save_decoder(tmp_path, "Mistral", rope_parameters=rope, max_position_embeddings=9000)
    expected, config = (
        load_model(tmp_path, **EXACT).embed(READS),
        json.loads((tmp_path / "config.json").read_text()),
    )
    for name in ("rope_parameters", "sliding_window", "head_dim"):
        del config[name]
    (tmp_path / "config.json").write_text(json.dumps(config | {"rope_theta": 1e6, "rope_scaling": None}))
    older = load_model(tmp_path, **EXACT)
    assert np.array_equal(older.embed(READS), expected)
    assert older.network.architecture.reach == 4096


def test_a_middle_layers_mean_is_over_all_tokens_but_the_first_of_each_window(tmp_path):
    theirs, _ = save_decoder(tmp_path, template="$A")
    ours, (read,) = load_model(tmp_path, layer=1, max_tokens=8, **EXACT), random_sequences([100])
    plan = ours.plan_for([read])
    windows = states_of(theirs, [own.tolist() for own in np.split(plan.ids, plan.offsets[1:-1])], layer=1)
    assert len({len(own) for own in windows}) == 2
    np.testing.assert_allclose(
        ours.embed([read])[0], np.vstack([own[1:] for own in windows]).mean(0), atol=1e-5
    )
    (only,) = states_of(theirs, ids_by(ours, ["A"]), layer=1)
    for reads in (["A"], ["A", read]):
        np.testing.assert_allclose(ours.embed(reads)[0], only[0], atol=1e-5)


@pytest.mark.parametrize(("layer", "pooling", "version"), [(-1, "mean", 1), (1, "last", 1), (1, "mean", 2)])
def test_only_vectors_that_leave_the_first_token_out_differ_from_those_of_format_1(
    tmp_path, layer, pooling, version
):
    save_decoder(tmp_path)
    model = load_model(tmp_path, layer=layer, pooling=pooling)
    now = vector_provenance(model.info, model.settings)
    before = {"model": now["model"], "settings": now["settings"]}
    assert differences(now, before) == ["vector_version is 2 against 1"] * (version == 2)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_reduced_precision(tmp_path, precision):
    save_decoder(tmp_path, initializer_range=0.05)
    reads, quick = (
        varied_sequences([150] * 40, seed=5),
        load_model(tmp_path, device="cpu", precision=precision),
    )
    error = error_of(quick.embed(reads), load_model(tmp_path, **EXACT).embed(reads))
    assert error.drift > 1e-4
    assert not error.excess_over(limits_of(precision))


def test_genome_ocean_runs_despite_its_own_code_and_with_its_trained_context(tmp_path):
    theirs, ids_of = save_decoder(tmp_path, "Mistral", max_position_embeddings=32_768, sliding_window=None)
    configure(tmp_path, is_causal=True, **OWN_CODE)
    ours = load_model(tmp_path, **EXACT)
    assert (ours.info.family, ours.info.context) == ("GenomeOcean", 1024)
    np.testing.assert_allclose(
        ours.embed(READS), [own.mean(0) for own in states_of(theirs, map(ids_of, READS))], atol=1e-4
    )
    configure(tmp_path, is_causal=False)
    with pytest.raises(ReadvecError, match="sets is_causal to false"):
        load_model(tmp_path)


def test_another_decoder_with_its_own_code_is_refused(tmp_path):
    save_decoder(tmp_path)
    configure(tmp_path, **OWN_CODE)
    with pytest.raises(ReadvecError, match="needs its own code"):
        load_model(tmp_path)


def test_metagene_has_its_underscore_and_end_token_but_no_start_token(tmp_path):
    theirs, _ = save_decoder(tmp_path, vocab_size=1024, max_position_embeddings=512, max_sequence_length=2048)
    words = ["[PAD]", "[UNK]", "[SEP]", "[BOS]", "[EOS]", "_", *"ACGTN", "_A", "CG"]
    backend = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(tmp_path / "tokenizer.json")
    ).backend_tokenizer
    saved = json.loads(backend.to_str()) | {
        "added_tokens": [],
        "normalizer": {"type": "Prepend", "prepend": "_"},
    }
    saved["model"] |= {
        "vocab": {word: at for at, word in enumerate(words)},
        "merges": [["_", "A"], ["C", "G"]],
    }
    saved["post_processor"]["single"].pop(0)
    saved["post_processor"]["special_tokens"]["[SEP]"]["ids"] = [4]
    (tmp_path / "tokenizer.json").write_text(json.dumps(saved))
    ours, expected = load_model(tmp_path, **EXACT), [[11, 12, 9, 10, 4], [5, 9, 6, 4]]
    assert (ours.info.family, ours.info.context, ids_by(ours, ["ACGTN", "TA"])) == (
        "METAGENE-1",
        512,
        expected,
    )
    np.testing.assert_allclose(
        ours.embed(["ACGTN", "TA"]), [own.mean(0) for own in states_of(theirs, expected)], atol=1e-4
    )


HEXAMERS = {"".join(bases): 32 + rank for rank, bases in enumerate(product("ATCG", repeat=6))}


@given(st.lists(st.text("ACGTACGTACGTN", max_size=40), max_size=6), st.booleans())
@example(["", "ACG", "", "ACGTACG"], True)
def test_hexamers_keep_their_frame(reads, classifies):
    tokens = HexamerTokenizer(classifies)(normalise(["ACN", *reads])[1:])
    for at, read in enumerate(reads):
        pieces = re.findall(".{1,6}", read if classifies else read[len(read) % 6 :])
        assert tokens.ids[tokens.offsets[at] : tokens.offsets[at + 1]].tolist() == [
            HEXAMERS.get(own, 0) for own in pieces
        ]


def generator(folder, task):
    theirs, _ = save_decoder(folder, task=task, vocab_size=4128)
    (folder / "tokenizer.json").unlink()
    configure(folder, **OWN_CODE)
    configure(
        folder, "tokenizer_config.json", auto_map={"AutoTokenizer": ["tokenizer.DNAKmerTokenizer", None]}
    )
    return theirs, load_model(folder, **EXACT)


def test_generator_has_the_published_tokens(tmp_path):
    theirs, ours = generator(tmp_path, "CausalLM")
    for published in (entry for entry in PUBLISHED if "GENERator" in entry.name):
        assert difference_from(published, ours.info, "cpu").startswith("the vector differs")
        (mean,) = (own.mean(0) for own in states_of(theirs, [published.ids]))
        ours_published = Published(
            "", (), tuple(mean[:4]), np.linalg.norm(mean), published.sequence, published.ids, 2
        )
        assert difference_from(ours_published, ours.info, "cpu") is None
    assert difference_from(PUBLISHED[-1], ours.info, "cpu").startswith("the tokens are")
    assert (ours.info.family, ours.info.fewest_bases, ours.info.window_bases) == ("GENERator", 6, 299 * 6)


def test_generators_classifier_reads_a_second_start_token(tmp_path):
    theirs, ours = generator(tmp_path, "SequenceClassification")
    expected = logits_of(theirs, [[1, 32, 1397, 0, 1]]).softmax(1)
    np.testing.assert_allclose(ours.classify(["AAAAAATTTTTTG"]).scores, expected, atol=1e-5)


@pytest.mark.parametrize("stored", [torch.float32, torch.bfloat16])
def test_a_large_model_is_never_whole_in_float32(tmp_path, monkeypatch, stored):
    save_decoder(tmp_path, num_hidden_layers=8, initializer_range=0.05)
    save_file(
        {name: own.to(stored) for name, own in tensors_of(tmp_path).items()}, tmp_path / "model.safetensors"
    )
    expected = load_model(tmp_path, device="cpu", precision="fp16").embed(READS)

    monkeypatch.setattr(info, "_LARGE_WEIGHTS", 0)
    read, alive, counts = Transformer.block, [], []

    def watched(*arguments):
        block = read(*arguments)
        alive.append(weakref.ref(block.up.weight.untyped_storage()))
        gc.collect(0)
        counts.append(sum(own() is not None for own in alive))
        return block

    monkeypatch.setattr(Transformer, "block", watched)
    model = load_model(tmp_path, device="cpu", precision="fp16")
    assert np.array_equal(model.embed(READS), expected)
    assert 0 < model.method.drift < 0.03
    assert max(counts) == 2  # the layer that has just run, and the next


@pytest.mark.parametrize(
    ("config", "tensor", "message"),
    [
        ({"model_type": "ntv3_posttrained"}, "x", "is Nucleotide Transformer v3, which readvec does not run"),
        ({"model_type": "prokbert", **OWN_CODE}, "x", "is ProkBERT, which readvec does not run"),
        (
            {"model_type": "megatron-bert"},
            "encoder.layer.0.attention.self.distance_embedding.weight",
            "is ProkBERT",
        ),
    ],
)
def test_models_that_need_another_engine_are_refused_by_name(tmp_path, config, tensor, message):
    configure(tmp_path, **config)
    save_file({tensor: torch.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(ReadvecError, match=message):
        load_model(tmp_path)


@pytest.mark.hub
@pytest.mark.release
def test_the_real_weights_of_a_llama():
    try:
        last, middle = (load_model(SMOL, layer=layer, **EXACT) for layer in (-1, 15))
    except ReadvecError as error:
        unavailable("hub", str(error).splitlines()[0])
    theirs = transformers.AutoModel.from_pretrained(last.info.folder, dtype=torch.float32)
    tokenizer, reads = (
        transformers.AutoTokenizer.from_pretrained(last.info.folder),
        random_sequences([30, 45, 60]),
    )
    with torch.no_grad():
        states = [
            theirs(**tokenizer(read, return_tensors="pt"), output_hidden_states=True).hidden_states
            for read in reads
        ]
    assert drift(last.embed(reads), np.array([own[-1][0].mean(0) for own in states])) < 1e-4
    assert drift(middle.embed(reads), np.array([own[15][0, 1:].mean(0) for own in states])) < 1e-4
    norms = states[0][15][0].norm(dim=1)
    assert norms[0] > 50 * norms[1:].median()
