"""Deliveries written from a few words, and `readvec init` and `readvec add` run on them in this process."""

import random
import shlex

from helpers import write_fastq
from project import output_of
from readvec.samples.sheet import read_sheet

RUN_ID = "0123456789abcdef0123456789abcdef01234567"
MOVIE = "m84000_240101_120000_s1"
NANOPORE = "{library}-{n} runid=" + RUN_ID


def bases(seed, length=60):
    return "".join(random.Random(seed).choices("ACGT", k=length))


def write(path, library, mate=1, numbers=range(4), length=60, header="{library}:{n} {mate}:N:0:1"):
    """A molecule has the same name and bases in every file that holds it. `mate` 12 is both, in turn."""
    reads = [(n, int(own)) for n in numbers for own in str(mate)]
    sequences = [bases(f"{library} {n} {own}", 200)[:length] for n, own in reads]
    return write_fastq(path, sequences, [header.format(library=library, n=n, mate=own) for n, own in reads])


def deliver(folder, files, **how):
    """`files` are words. Each is a file of its own reads, or with {1,2} a pair of mates.

    After "=" comes the name of reads that another file has too. A name without an extension gets .fq.gz.
    """
    for word in files.split():
        name, _, library = word.partition("=")
        parts = name.replace("}", "{").split("{")
        for mate in range(1 + ("{" in name)):
            own = "".join(part.split(",")[mate] if at % 2 else part for at, part in enumerate(parts))
            path = folder / (own if own.endswith((".gz", ".fastq")) else f"{own}.fq.gz")
            write(path, library or f"x{random.Random(name).getrandbits(40):x}", mate + 1, **how)
    return folder


def command(folder, line):
    """What `readvec LINE` prints."""
    return output_of(*shlex.split(line), cwd=folder)


def start(folder, options=""):
    """A project folder/run, for folder/reads."""
    return command(folder, f"init run --reads reads {options}")


def lanes_in(sheet):
    """Sample -> its lanes, as 2 for a pair, 1 for single reads and i for interleaved ones."""
    return {
        sample.name: "".join("i" if lane.interleaved else str(len(lane.files)) for lane in sample.lanes)
        for sample in read_sheet(sheet)
    }


def found(folder, options=""):
    start(folder, options)
    return lanes_in(folder / "run/config/samples.tsv")
