from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import tokenizers
from benchmarks.checkpoints import SHAPES, Shape, write_checkpoint
from Bio.Seq import reverse_complement, translate
from hypothesis import example, given
from hypothesis import strategies as st
from transformers import EsmTokenizer

from helpers import GOLDEN, NT_V2, golden
from readvec.inference.plan import make_plan
from readvec.models import kmer_frequencies
from readvec.models.families import load_checkpoint
from readvec.models.tokenizers import kmer, subword
from readvec.models.tokenizers.base import Vocabulary
from readvec.models.tokenizers.protein import ProteinTokenizer
from readvec.reads import bases
from readvec.reads.bases import normalise

UNTOUCHED = tokenizers.Tokenizer.from_file(str(GOLDEN / "dnabert-2/model/tokenizer.json"))
SUBWORD = subword.SubwordTokenizer(tokenizers.Tokenizer.from_str(UNTOUCHED.to_str()))

reads_lists = st.lists(
    st.text("ACGT", max_size=80) | st.text("ACGTTAAN", max_size=80), min_size=1, max_size=8
)


def split(tokens):
    return [tokens.ids[start:stop].tolist() for start, stop in pairwise(tokens.offsets)]


@pytest.mark.parametrize("family", ["nt-v2", "nt-v1", "dnabert-2"])
def test_golden_token_ids(family):
    reads, expected = golden(family)
    model = load_checkpoint(GOLDEN / family / "model")
    plan = make_plan(normalise(reads), model.tokenizer, model.context, both_strands=False)
    windows = [plan.ids[plan.offsets[at] : plan.offsets[at + 1]] for at in plan.places[plan.rows[0]]]
    assert list(map(len, windows)) == expected["token_counts"].tolist()
    assert np.concatenate(windows).tolist() == expected["token_ids"].tolist()


@pytest.fixture(scope="module", params=[3, 6])
def kmer_tokenizers(request, tmp_path_factory):
    folder = (
        NT_V2
        if request.param == 6
        else write_checkpoint(tmp_path_factory.mktemp("3mer"), Shape("nt-v2", 8, 1, 1, k=3))
    )
    return kmer.KmerTokenizer(Vocabulary.read(folder / "vocab.txt")), EsmTokenizer.from_pretrained(folder)


@given(reads_lists)
@example(["", "N", "NN", "", "ACGTACN", "NACGTAC", ""])
def test_kmers_agree_with_transformers(kmer_tokenizers, monkeypatch, reads):
    monkeypatch.setattr(kmer, "_SLAB", 7)
    ours, theirs = kmer_tokenizers
    assert split(ours(normalise(["ACN", *reads])[1:])) == theirs(reads, add_special_tokens=False)["input_ids"]


def longest_stretch(read):
    stretches = []
    for strand in (read, reverse_complement(read)):
        for frame in range(3):
            codons = [strand[at : at + 3] for at in range(frame, len(strand) - 2, 3)]
            stretches += "".join(
                "X" if "N" in codon else translate(codon, table=11) for codon in codons
            ).split("*")
    return max(stretches, key=len)


@pytest.fixture(scope="module")
def amino_acids(tmp_path_factory):
    return Vocabulary.read(
        write_checkpoint(tmp_path_factory.mktemp("esm"), SHAPES["esm2-tiny"]) / "vocab.txt"
    )


@given(reads_lists)
@example([a + b + c + "CC" for a in "ACGTN" for b in "ACGTN" for c in "ACGTN"])
@example(["", "TA", "TAA", "TTAATTAATTAA"])
def test_translation_agrees_with_biopython(amino_acids, reads):
    expected = [amino_acids.ids_of(longest_stretch(read)) for read in reads]
    assert split(ProteinTokenizer(amino_acids, [], [])(normalise(reads))) == expected


def test_a_long_sequence_loses_no_base_between_pieces(monkeypatch):
    monkeypatch.setattr(subword, "_PIECE_BASES", 100)
    monkeypatch.setattr(subword, "_CALL_BASES", 250)
    tokenizer = load_checkpoint(GOLDEN / "dnabert-2/model").tokenizer
    reads = bases.random_sequences([1234, 0, 50, 100, 0])
    assert [
        "".join(map(tokenizer._backend.id_to_token, ids)) for ids in split(tokenizer(normalise(reads)))
    ] == reads


@given(reads_lists)
def test_reverse_complement_agrees_with_biopython(reads):
    assert bases.reverse_complement(normalise(reads)).to_pylist() == list(map(reverse_complement, reads))


@given(reads_lists)
def test_kmer_frequencies_agree_with_counting(monkeypatch, reads):
    monkeypatch.setattr(kmer_frequencies, "_SLAB", 37)
    for read, vector in zip(reads, kmer_frequencies.kmer_frequencies(normalise(reads)), strict=True):
        words = [read[at : at + 4] for at in range(len(read) - 3) if "N" not in read[at : at + 4]]
        counts = Counter(min(word, reverse_complement(word)) for word in words)
        assert vector == pytest.approx(
            [counts[word] / max(1, len(words)) for word in kmer_frequencies.COLUMNS]
        )


@given(reads_lists)
def test_subword_ids_are_those_of_the_untouched_library(monkeypatch, reads):
    monkeypatch.setattr(subword, "_CALL_BASES", 100)
    expected = UNTOUCHED.encode_batch(reads, add_special_tokens=False)
    assert split(SUBWORD(normalise(reads))) == [encoding.ids for encoding in expected]
