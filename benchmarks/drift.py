"""Each precision's drift and bias on real reads: python -m benchmarks.drift MODEL READS.fastq.gz ..."""

import argparse
from pathlib import Path

from benchmarks import markdown
from readvec.common.settings import with_defaults
from readvec.inference.accuracy import error_of
from readvec.inference.arithmetic import REFERENCE, Arithmetic
from readvec.inference.devices import choose_device
from readvec.inference.network_embedder import NetworkEmbedder
from readvec.models.fetch import fetch_model
from readvec.reads.records import first_sequences

_WAYS = {
    "cpu": [Arithmetic("int8", "fused"), Arithmetic("bf16", "plain"), Arithmetic("fp16", "plain")],
    "cuda": [Arithmetic("bf16", "triton"), Arithmetic("fp16", "triton")],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("reads", type=Path, nargs="+")
    parser.add_argument("--count", type=int, default=100, help="distinct reads, from each file's first 4 MiB")
    parser.add_argument("--precisions", nargs="+", default=["int8", "bf16", "fp16"])
    parser.add_argument("--device", choices=_WAYS, default="cpu")
    options = parser.parse_args()
    settings = with_defaults(model=options.model, device=options.device)
    embedder = NetworkEmbedder(fetch_model(settings), settings, choose_device(options.device))
    columns = ["reads", "count", "precision", "drift", "bias"]
    print(markdown.header(columns))
    for path in options.reads:
        distinct = list(dict.fromkeys(first_sequences(path, 4 << 20)[:-1]))  # the last may be cut
        plan = embedder.plan_for(distinct[:: max(1, len(distinct) // options.count)][: options.count])
        reference = embedder.forward_in(REFERENCE)(plan).on_host()[0]
        for way in (way for way in _WAYS[options.device] if way.precision in options.precisions):
            error = error_of(embedder.forward_in(way)(plan).on_host()[0], reference)
            row = {"reads": path.name, "count": len(reference), "precision": way.precision}
            print(markdown.line(row | error._asdict(), columns), flush=True)


if __name__ == "__main__":
    main()
