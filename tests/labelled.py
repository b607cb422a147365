"""Runs whose labels depend on the reads in a known way: `kmer`, given a head that goes by the share of GC."""

from contextlib import contextmanager
from dataclasses import replace
from itertools import product
from unittest.mock import patch

import numpy as np

from mock_study import MockStudy, genome
from project import Project
from readvec.inference.embedder import KmerEmbedder
from readvec.models import fetch
from readvec.models.kmer_frequencies import kmer_frequencies
from readvec.reads.bases import normalise

# From the least GC to the most. No read has the first, and only the invader's have the last.
LABELS = ["sample", "-a  'b\" $(c)", "<b>NA</b>", "=1+1"]
EDGES = [-1, 0.5, 0.8]


@contextmanager
def gc_head(labels, edges, scoring="softmax"):
    """A read gets the label of the interval between `edges` that its share of GC lies in."""
    words = list(map("".join, product("ACGT", repeat=4)))
    gc = np.zeros(fetch.KMER_INFO.width)
    gc[kmer_frequencies(normalise(words)).argmax(axis=1)] = [sum(map(word.count, "GC")) / 4 for word in words]
    start = KmerEmbedder._start

    def with_scores(self, prepared, advance):
        result, best = (
            start(self, prepared, advance),
            np.digitize(prepared @ gc / prepared.sum(axis=1), edges),
        )
        return lambda: replace(result(), scores=(best[:, None] == np.arange(len(labels))).astype(np.float32))

    with (
        patch.object(fetch, "KMER_INFO", replace(fetch.KMER_INFO, labels=labels, scoring=scoring)),
        patch.object(KmerEmbedder, "_start", with_scores),
    ):
        yield


def invaded(folder, labels=LABELS, edges=EDGES, until=None, reads=300):
    """Cases have more of an invader that is rich in GC. There is a blank, and a sample without reads."""
    study = MockStudy(per_group=4, reads=reads, effect=1, depth_variation=0, paired=True)
    for sample in study.values():
        sample.add("invader", 0.08 if sample.metadata["group"] == "case" else 0.01)
    study.add_blank(reads=40).species = {"invader": 1}
    study.add_blank("empty", reads=0).metadata = {"group": "case"}
    study.write(folder, lambda name: genome(name, 0.93 if name == "invader" else None))
    project = Project(folder, clusters=8)
    with gc_head(labels, edges):
        project.run_here(until)
    return project
