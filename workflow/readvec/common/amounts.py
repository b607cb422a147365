"""Counts, times and sizes, in the few digits that a person wants."""


def short_count(count: float) -> str:
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if (rounded := float(f"{count / size:.3g}")) >= 1:
            return f"{rounded:g}{unit}"
    return f"{count:.3g}" if count < 1 else f"{count:.0f}"


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{round(seconds, 1 if seconds < 10 else 0):g} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.1f} h"


def space(megabytes: float) -> str:
    for unit, size in (("TB", 1e6), ("GB", 1e3), ("MB", 1)):
        if megabytes >= size:
            return f"{megabytes / size:,.1f} {unit}"
    return f"{1000 * megabytes:.0f} kB"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
