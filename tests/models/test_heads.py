import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from benchmarks.baselines import stock_model
from benchmarks.checkpoints import SHAPES, write_checkpoint
from Bio.Seq import reverse_complement
from safetensors.torch import save_file

from fine_tuned import EXACT, configure, ids_by, logits_of, save_decoder, tensors_of, with_head, with_tensors
from helpers import GOLDEN, NT_V2, chunked_job, embed_here, golden, some_reads
from readvec import ReadvecError, load_model
from readvec.inference import arithmetic
from readvec.inference.arithmetic import Arithmetic
from readvec.models.head import Head
from readvec.reads.bases import random_sequences
from readvec.tables.merge import merge_parts

READS = [*some_reads(14), "ACGTNACGTACGT"]
LABELS = ["phage", "host", "plasmid"]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return with_head(NT_V2, tmp_path_factory.mktemp("head") / "model", LABELS)


@pytest.mark.parametrize("family", ["nt-v1", "nt-v2", "esm2"])
def test_the_esm_head_agrees_with_transformers(tmp_path, family):
    base = (
        write_checkpoint(tmp_path / "base", SHAPES["esm2-tiny"])
        if family == "esm2"
        else GOLDEN / family / "model"
    )
    folder = with_head(base, tmp_path / "model", LABELS)
    encoder = stock_model(folder, "eager").esm
    theirs = transformers.EsmForSequenceClassification(encoder.config).eval()
    theirs.load_state_dict({k: v for k, v in tensors_of(folder).items() if "classifier" in k}, strict=False)
    theirs.esm = encoder
    ours = load_model(folder, **EXACT)
    expected = logits_of(theirs, ids_by(ours, READS)).softmax(1).numpy()
    labels, scores, vectors = ours.classify(READS)
    assert expected.std(axis=0).max() > 0.01
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert (ours.labels, labels) == (LABELS, [LABELS[at] for at in expected.argmax(1)])
    np.testing.assert_allclose(vectors, load_model(base, **EXACT).embed(READS), atol=1e-6)


def test_the_dnabert_head_is_berts_on_the_states_of_the_authors_code(tmp_path):
    folder, (reads, expected) = (
        with_head(GOLDEN / "dnabert-2/model", tmp_path / "m", LABELS),
        golden("dnabert-2"),
    )
    first_states = torch.from_numpy(expected["cls"][:, -1:]).float()
    size = {"hidden_size": first_states.shape[2], "num_attention_heads": 1, "num_hidden_layers": 0}
    theirs = transformers.BertForSequenceClassification(transformers.BertConfig(num_labels=3, **size))
    head = {name: own for name, own in tensors_of(folder).items() if "pooler" in name or "classifier" in name}
    assert not theirs.load_state_dict(head, strict=False).unexpected_keys
    scores = theirs.classifier(theirs.bert.pooler(first_states)).softmax(1).detach().numpy()
    np.testing.assert_allclose(load_model(folder, **EXACT).classify(reads).scores, scores, atol=1e-4)


@pytest.mark.parametrize(("kind", "padding"), [("Llama", 3), ("Mistral", 3), ("Llama", 2), ("Llama", None)])
def test_a_decoders_head_agrees_with_transformers_also_where_the_end_token_pads(tmp_path, kind, padding):
    theirs, ids_of = save_decoder(tmp_path, kind, "SequenceClassification", pad_token_id=padding)
    ours, reads = load_model(tmp_path, **EXACT), [*READS, ""]
    assert ours.labels == ["LABEL_0", "LABEL_1"]
    expected = logits_of(theirs, map(ids_of, reads)).softmax(1)
    np.testing.assert_allclose(ours.classify(reads).scores, expected, atol=1e-5)


@pytest.mark.parametrize("family", ["nt-v2", "dnabert-2"])
@pytest.mark.parametrize(("layer", "pooling"), [(0, "mean"), (1, "cls"), (-2, "max"), (-1, "cls")])
def test_layer_and_pooling_shape_the_vector_and_never_the_scores(tmp_path, family, layer, pooling):
    folder, (reads, expected) = with_head(GOLDEN / family / "model", tmp_path / "m"), golden(family)
    _, scores, vectors = load_model(folder, layer=layer, pooling=pooling, **EXACT).classify(reads[:12])
    np.testing.assert_allclose(vectors, expected[pooling][:12, layer], atol=1e-4)
    np.testing.assert_allclose(scores, load_model(folder, **EXACT).classify(reads[:12]).scores, atol=1e-6)


@pytest.mark.parametrize("pooling", ["mean", "max"])
def test_windows_count_by_their_tokens_and_strands_alike(classifier, pooling):
    short = load_model(classifier, max_tokens=11, pooling=pooling, **EXACT)
    (read,) = random_sequences([78])
    by_strand = [
        np.average(short.classify([bases[:60], bases[60:]]).scores, axis=0, weights=[11, 4])
        for bases in (read, reverse_complement(read))
    ]
    np.testing.assert_allclose(short.classify([read]).scores[0], by_strand[0], atol=1e-6)
    both = load_model(classifier, max_tokens=11, pooling=pooling, strand="both", **EXACT)
    np.testing.assert_allclose(both.classify([read]).scores[0], np.mean(by_strand, axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("problem", "count"),
    [("regression", 1), ("multi_label_classification", 2), ("single_label_classification", 1)],
)
def test_other_kinds_of_scores(tmp_path, problem, count):
    theirs, ids_of = save_decoder(tmp_path, task="SequenceClassification", num_labels=count)
    configure(tmp_path, problem_type=problem)
    logits = logits_of(theirs, map(ids_of, READS))
    labels, scores, _ = load_model(tmp_path, **EXACT).classify(READS)
    if problem == "regression":
        np.testing.assert_allclose(scores, logits, atol=1e-4)
        assert set(labels) == {None}
    else:
        np.testing.assert_allclose(scores, logits.sigmoid(), atol=1e-5)
        assert labels == [f"LABEL_{row.argmax()}" if row.max() > 0 else "no_label" for row in logits]
        assert len(set(labels)) > 1


def test_the_table_holds_each_rows_label_and_exact_scores_also_for_repeats(classifier, tmp_path):
    reads = READS * 3
    job = embed_here(
        chunked_job(tmp_path, reads, classifier, chunk_bases=500, precision="fp32", min_length=1)
    )
    assert merge_parts(job, tmp_path / "t.parquet")["sequences_computed"] == len(READS)
    table, expected = pq.read_table(tmp_path / "t.parquet"), load_model(classifier, **EXACT).classify(reads)
    assert table["label"].to_pylist() == expected.labels
    np.testing.assert_allclose(table["scores"].to_pylist(), expected.scores, atol=1e-6)


def test_the_self_check_covers_the_scores(classifier, monkeypatch):
    ways = [Arithmetic("fp16", "plain"), arithmetic.REFERENCE]
    monkeypatch.setattr(arithmetic, "candidates", lambda *_: ways)
    healthy = load_model(classifier, device="cpu")
    healthy.classify(READS)
    assert healthy.method.precision == "fp16"

    build = arithmetic.build

    def with_other_scores(network, way, *options):
        running = build(network, way, *options)
        if way.precision == "fp16":
            running.head.forward = lambda *inputs: Head.forward(running.head, *inputs) ** 1.1
        return running

    monkeypatch.setattr(arithmetic, "build", with_other_scores)
    faulty = load_model(classifier, device="cpu")
    faulty.classify(READS)
    assert faulty.method.precision == "fp32"
    assert "in the scores of fixed reads, its drift is" in faulty.method.stepped_down[0]


def test_a_classifier_in_int8(classifier):
    quick, reads = (
        load_model(classifier, device="cpu", precision="int8"),
        random_sequences([150] * 60, seed=9),
    )
    errors = quick.classify(reads).scores - load_model(classifier, **EXACT).classify(reads).scores
    assert 1e-5 < np.abs(errors).max() < 0.03


def test_a_config_that_names_a_classifier_does_not_make_one(tmp_path):
    configure(with_tensors(NT_V2, tmp_path / "m", {}), architectures=["EsmForSequenceClassification"])
    model = load_model(tmp_path / "m")
    assert model.labels == []
    with pytest.raises(ReadvecError, match="has no classification head"):
        model.classify(READS)


@pytest.mark.parametrize(
    ("family", "names", "message"),
    [
        ("nt-v2", ["classifier.weight", "classifier.bias"], "head that readvec does not know.* classifier"),
        ("nt-v2", ["mlp_fc1.weight"], "head that readvec does not know, with the tensor mlp_fc1.weight"),
        ("dnabert-2", ["classifier.weight"], "without the pooler"),
    ],
)
def test_an_unknown_head_is_refused(tmp_path, family, names, message):
    source = GOLDEN / family / "model"
    tensors = {name: own for name, own in tensors_of(source).items() if "pooler" not in name}
    with_tensors(source, tmp_path / "m", {})
    save_file(tensors | {name: torch.ones(2, 32) for name in names}, tmp_path / "m/model.safetensors")
    with pytest.raises(ReadvecError, match=message):
        load_model(tmp_path / "m")


def test_a_head_for_single_tokens_is_refused(tmp_path):
    save_decoder(tmp_path, task="TokenClassification")
    with pytest.raises(ReadvecError, match=r"does not know, with the tensor score\.bias"):
        load_model(tmp_path)


@pytest.mark.parametrize(
    ("labels", "config", "message"),
    [
        (["x"], {}, 'probabilities or predicts a number.* set "problem_type"'),
        (["x", "y"], {"problem_type": "ranking"}, 'set "problem_type"'),
        (["x", "x"], {}, "a name of its own"),
        (["x", "y"], {"id2label": {"0": "x", "1": "y", "2": "z"}}, "has 2 outputs"),
    ],
)
def test_a_head_whose_meaning_is_unclear_is_refused(tmp_path, labels, config, message):
    configure(with_head(NT_V2, tmp_path / "m", labels), **config)
    with pytest.raises(ReadvecError, match=message):
        load_model(tmp_path / "m")
