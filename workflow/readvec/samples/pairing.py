"""Files into lanes: which are mates, which hold both mates, and which have lost theirs."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from readvec.samples.conventions import FileName, parse_in_place, run_folder
from readvec.samples.doubts import Doubt
from readvec.samples.heads import Head, is_interleaved, share_names, share_reads, why_not_mates
from readvec.samples.names import stem_of
from readvec.samples.sample import Lane
from readvec.samples.survey import Findings, ReadFile

INDEX_READS = "index or UMI reads"
_INDEX_BASES = 24  # no index or UMI is longer


@dataclass(eq=False)
class FoundLane:
    files: list[ReadFile]
    name: FileName
    sample: str

    @property
    def head(self) -> Head:
        return self.files[0].head

    @property
    def places(self) -> list[str]:
        return [file.place for file in self.files]

    @property
    def folder(self) -> str:
        return _folder(self.files[0])

    @property
    def is_named_by_user(self) -> bool:
        return bool(self.files[0].given_name)

    @property
    def is_by_product(self) -> bool:
        """Such as the merged or the unpaired reads that a tool writes beside the pairs."""
        return len(self.files) == 1 and bool(self.name.part or self.name.leftover)

    def as_lane(self) -> Lane:
        if len(self.files) == 2:
            return Lane(self.files[0].path, self.files[1].path)
        return Lane(self.files[0].path, interleaved=is_interleaved(self.head))


def grouped[T](items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def pair_up(files: list[ReadFile], found: Findings) -> list[FoundLane]:
    """In the order of the files."""
    order = {file.path: at for at, file in enumerate(files)}
    pairs, singles = [], []
    for alike in grouped(_without_index_reads(_with_content(files, found), found), _all_but_the_mate):
        for group in _one_of_each_mate(alike):
            singles += [file for file in group if not file.name.read]
            mates = sorted((file for file in group if file.name.read), key=lambda file: file.name.read or 0)
            if len(mates) == 2 and not why_not_mates(mates[0].head, mates[1].head):
                pairs.append(_lane(mates))
            elif len(mates) > 1 and _should_be_mates(mates):
                found.doubts.append(_not_a_pair(mates))
            else:
                singles += mates
    pairs += _pairs_by_their_reads(singles)
    paired = {file for lane in pairs for file in lane.files}
    marks = {_mate_mark(file.name) for file in paired}
    lone = [_single(file, marks, found) for file in singles if file not in paired]
    return sorted([*pairs, *filter(None, lone)], key=lambda lane: order[lane.files[0].path])


def _lane(files: list[ReadFile], name: FileName | None = None) -> FoundLane:
    name = name or files[0].name
    return FoundLane(files, name, files[0].given_name or name.sample)


def _folder(file: ReadFile) -> str:
    return run_folder(file.place.rpartition("/")[0])


def _all_but_the_mate(file: ReadFile) -> Hashable:
    return _folder(file), replace(file.name, stem="", read=None, certain=False)


def _with_content(files: list[ReadFile], found: Findings) -> list[ReadFile]:
    kept = []
    for group in grouped(files, _all_but_the_mate):
        empty = [file for file in group if file.head.form == "empty" and not file.is_wanted]
        if group[0].name.leftover:
            found.left_out |= {file.path: "empty, since no read lost its mate" for file in empty}
            kept += [file for file in group if file not in empty]
        elif failed := [file for file in empty if not file.path.stat().st_size]:
            names = " and ".join(file.path.name for file in failed)
            problem = f"{names} {'have' if failed[1:] else 'has'} 0 bytes, which is often a failed copy"
            places = [file.place for file in (group if group[0].name.certain else failed)]
            found.doubts.append(Doubt(problem, [places], may_be_used=len(places) == len(failed)))
        else:
            kept += group
    return kept


def _without_index_reads(files: list[ReadFile], found: Findings) -> list[ReadFile]:
    """They have the names of a lane's reads, but are far shorter."""
    for group in grouped(files, lambda f: _all_but_the_mate(f) if f.head.is_numbered else _first_molecule(f)):
        short = {file for file in group if 0 < max(map(len, file.head.sequences), default=0) <= _INDEX_BASES}
        long = [file for file in group if file not in short]
        is_a_pair = sorted(file.name.read or 0 for file in group) == [1, 2]
        if (
            short
            and long
            and not is_a_pair
            and all(file.name.certain or not file.head.is_numbered for file in group)
        ):
            mates = " and ".join(f"R{file.name.read}" for file in long if file.name.read)
            reason = INDEX_READS + f", beside the reads in {mates}" * bool(mates)
            found.left_out |= {file.path: reason for file in short if not file.is_wanted}
    return [file for file in files if file.path not in found.left_out]


def _first_molecule(file: ReadFile) -> str:
    return next(iter(file.head.molecules))


def _one_of_each_mate(files: list[ReadFile]) -> list[list[ReadFile]]:
    """Files that differ only in their extension or their folder are told apart by that."""
    keys: list[Callable[[ReadFile], Hashable]] = [
        lambda file: None,
        lambda file: (file.name.certain, file.path.parent, file.path.name.removeprefix(stem_of(file.path))),
    ]
    for key in keys:
        groups = grouped(files, key)
        if all(len({file.name.read for file in group}) == len(group) for group in groups):
            return groups
    return [[file] for file in files]


def _should_be_mates(files: list[ReadFile]) -> bool:
    """Or else they are samples that are numbered, or what was left over of each mate."""
    first, second = files[0].head, files[1].head
    if files[0].name.leftover:
        return False
    are_alike = first.is_numbered and len(files) > 2 and not why_not_mates(first, second)
    return files[0].name.certain or second.mate == 2 or share_names(first, second) or are_alike


def _not_a_pair(files: list[ReadFile]) -> Doubt:
    heads = [file.head for file in files]
    why = why_not_mates(*heads) if len(files) == 2 else "there are more than two"
    sides = [[file.place for file in files]]
    if share_names(heads[0], heads[1]):
        repair = "; put them in step with a tool such as seqkit pair" if "out of step" in str(why) else ""
        return Doubt(f"they are named like mates, but {why}{repair}", sides)
    stems = "|".join(re.escape(file.name.stem) for file in files)
    return Doubt(
        f"they are named like mates, but {why}", sides, patterns={"make each a sample": rf"^({stems})\."}
    )


def _pairs_by_their_reads(singles: list[ReadFile]) -> list[FoundLane]:
    """Mates that are named in a way of their own hold the same molecules, in step, with other bases."""
    pairs = []
    telling = (file for file in singles if not file.head.is_numbered)
    for group in grouped(telling, _first_molecule):
        for files in [group] if len(group) == 2 else grouped(group, _folder):
            if len(files) == 2:
                first, second = sorted(files, key=lambda file: file.head.mate or file.name.read or 0)
                if _are_unnamed_mates(first, second):
                    pairs.append(_lane([first, second], _common_name(first, second)))
    return pairs


def _are_unnamed_mates(first: ReadFile, second: ReadFile) -> bool:
    if not _shared_start(first.name.sample, second.name.sample):
        return False
    if why_not_mates(first.head, second.head) or share_reads(first.head, second.head):
        return False
    if first.head.mate or second.head.mate:
        return first.head.mate != second.head.mate
    kinds = {
        (_folder(f), f.head.form, f.name.stage, f.name.maybe_stage, f.name.lane) for f in (first, second)
    }
    return len(kinds) == 1


def _common_name(first: ReadFile, second: ReadFile) -> FileName:
    if first.name.sample == second.name.sample:
        return first.name
    start = _shared_start(first.name.sample, second.name.sample)
    if first.name.read:
        return replace(first.name, sample=start)
    return replace(parse_in_place(first.path.parent, start, guess_mate=False), stem=first.name.stem)


def _shared_start(one: str, two: str) -> str:
    """Up to a separator, if there is one in it."""
    start = os.path.commonprefix([one, two])  # noqa: RUF071 - these are not paths
    return re.sub(r"[_.-]+[^_.-]*$", "", start) or start


def _single(file: ReadFile, marks: set[str], found: Findings) -> FoundLane | None:
    """`marks` are those by which other files are paired."""
    name = file.name
    if name.leftover and (marks or name.read):  # or else the word is part of a sample's name
        return _lane([file])
    if not (file.is_wanted or is_interleaved(file.head)) and (problem := _why_not_alone(file, marks)):
        found.doubts.append(Doubt(problem, [[file.place]], may_be_used=True))
        return None
    return _lane([file.without_guessed_mate() if name.read and not name.certain else file])


def _why_not_alone(file: ReadFile, marks: set[str]) -> str | None:
    name = file.name
    if (name.certain and name.read != 1) or file.head.mate == 2:
        return "it holds second mates, and their first mates are missing"
    if marks and (name.certain or (name.read in (1, 2) and _mate_mark(name) in marks)):
        return "it may have lost its mate file, since other files are paired"
    return None


def _mate_mark(name: FileName) -> str:
    """A lone day_1 is odd among SRR1_1 and SRR1_2, but not among a_R1 and a_R2, or aF and aR."""
    return "R" if name.certain else name.stem.removeprefix(name.sample)[:2]
