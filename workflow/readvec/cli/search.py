"""`readvec search`: the reads nearest to some sequences, over all samples."""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from readvec.cli.finished import Finished
from readvec.cohort.centroids import open_derived
from readvec.cohort.lengths import median_length
from readvec.cohort.search import Search, pieces_of
from readvec.cohort.tsv import write_tsv
from readvec.common.errors import ReadvecError, some_of
from readvec.inference.embedder import Embedder
from readvec.inference.loading import make_embedder
from readvec.models.fetch import fetch_model
from readvec.models.provenance import Provenance, differences, table_id, vector_provenance
from readvec.reads.records import ReadsFile

MOST_PIECES, MOST_HITS = 100_000, 1_000
_COLUMNS = ["query", "sample", "read_index", "read_id", "mate", "distance"]

log = logging.getLogger(__name__)


def main(arguments: argparse.Namespace) -> None:
    run, output = Finished(arguments), arguments.output
    if not 1 <= arguments.top <= MOST_HITS:
        raise ReadvecError(f"--top must be from 1 to {MOST_HITS:,}")
    if output.exists() and output.suffix != ".tsv":
        raise ReadvecError(f"{output} exists and is not a .tsv file, so it will not be overwritten")
    run.check_output(output, arguments.queries)
    stats = run.stats(run.samples)
    if gone := [name for name in stats if not run.layout.table(name).exists()]:
        raise ReadvecError(
            f"a search needs the tables, and those of {some_of(gone)} are gone; see keep_embeddings"
        )

    embedder = _embedder(run, next(iter(stats.values()))["provenance"])
    queries = _queries(
        arguments.queries, _row_length(list(stats.values()), embedder), embedder.info.fewest_bases
    )
    vectors = embedder.embed(piece for pieces in queries.values() for piece in pieces)
    search = Search(vectors, list(map(len, queries.values())), arguments.top)
    # One at a time, since a study may have more tables than a process may open.
    search.offer(
        (name, open_derived(run.layout.table(name), table_id(own["provenance"])))
        for name, own in stats.items()
    )

    rows = [
        {"query": query} | hit._asdict()
        for query, hits in zip(queries, search.hits, strict=True)
        for hit in hits
    ]
    searched = sum(own["rows"] for own in stats.values())
    write_tsv(pd.DataFrame(rows, columns=_COLUMNS).set_index("query"), output, digits=6)
    log.info(f"wrote {output}: the nearest of {searched:,} rows to {len(queries):,} queries")


def _embedder(run: Finished, provenance: Provenance) -> Embedder:
    """float32 embeds a few queries before a faster way is set up, but a large model may not fit in it."""
    settings = replace(run.settings, precision="fp32", kernels="auto", device="auto")
    earlier = provenance["model"]
    model = fetch_model(settings, commit=earlier["revision"], base=earlier.get("base"))
    if found := differences(vector_provenance(model, settings), provenance):
        raise ReadvecError(
            f"the settings are not those of {run.layout.root}: {'; '.join(found)}\n"
            "Give the --configfile and --config that the run had."
        )
    return make_embedder(model, replace(settings, precision="auto") if model.is_large else settings)


def _row_length(stats: list[dict[str, Any]], embedder: Embedder) -> int:
    """The median."""
    if (usual := median_length(stats)) is None:
        raise ReadvecError("no sample has any reads to search")
    window = embedder.info.window_bases
    return {"read": usual, "window": min(usual, window), "joined": window}[embedder.settings.unit]


def _queries(path: Path, length: int, fewest_bases: int) -> dict[str, list[str]]:
    """Each one's pieces, by its name."""
    queries: dict[str, list[str]] = {}
    pieces, short = 0.0, []
    for batch in ReadsFile(path).batches():
        for name, sequence in zip(batch["read_id"].to_pylist(), batch["sequence"].to_pylist(), strict=True):
            if (pieces := pieces + 2 + 16 * max(0, len(sequence) / length - 1)) > MOST_PIECES:
                raise ReadvecError(
                    f"{path} makes more than {MOST_PIECES:,} pieces of {length} bases; search a part of it"
                )
            if name in queries:
                raise ReadvecError(f"{path} has two queries called {name}; a name ends at its first space")
            queries[name] = pieces_of(sequence, length, fewest_bases)
            if not queries[name]:
                raise ReadvecError(f"query {name} in {path} has too few known bases to embed")
            short += [name] * (len(sequence) < 0.7 * length)
    if not queries:
        raise ReadvecError(f"{path} holds no sequences")
    if short:
        log.warning(
            f"Expect poor hits for queries much shorter than the reads' {length} bases: {some_of(short)}"
        )
    return queries
