"""A delivery beside a project's samples: which of its lanes are new, and whose they are."""

from collections import defaultdict
from collections.abc import Sequence

from readvec.common.errors import some_of
from readvec.common.files import is_readable
from readvec.samples.conventions import FileName, parse_in_place
from readvec.samples.copies import copies_among, stage_of
from readvec.samples.doubts import Doubt
from readvec.samples.heads import Head
from readvec.samples.names import stem_of
from readvec.samples.pairing import FoundLane, grouped
from readvec.samples.remedies import pooling_pattern
from readvec.samples.sample import Lane, Sample
from readvec.samples.survey import Findings, HeadReader, ReadFile, read_heads

_GONE = Head("empty")


def new_lanes(
    lanes: list[FoundLane], listed: Sequence[Sample], read_head: HeadReader, found: Findings
) -> list[FoundLane]:
    """Each gets the name that the sheet has for its sample."""
    old = _as_found(listed, read_head)
    lanes = _without_copies(lanes, old, found)
    by_sheet = {own[0].sample: own for own in grouped(old, lambda lane: lane.sample)}
    by_file = defaultdict(set)  # the user may have renamed a sample in the sheet
    for lane in old:
        if not lane.name.is_machines:
            by_file[lane.name.sample].add(lane.sample)

    for own in grouped(lanes, lambda lane: lane.sample):
        name = own[0].sample
        if own[0].is_named_by_user or not (meant := [name] if name in by_sheet else sorted(by_file[name])):
            continue
        if problem := _why_not_joined(own, meant, by_sheet[meant[0]]):
            places = [place for lane in own for place in lane.places]
            pattern = pooling_pattern(own, lanes)
            patterns = {f"add them under the name {name}": pattern} if pattern else {}
            found.doubts.append(Doubt(problem, [places], patterns=patterns))
        for lane in own:
            lane.sample = meant[0]
    return lanes


def _as_found(listed: Sequence[Sample], read_head: HeadReader) -> list[FoundLane]:
    heads = read_heads((file for sample in listed for file in sample.files if is_readable(file)), read_head)

    def found(lane: Lane, sample: str) -> FoundLane:
        name = _name_of(lane)
        return FoundLane([ReadFile(f, str(f), heads.get(f, _GONE), name) for f in lane.files], name, sample)

    return [found(lane, sample.name) for sample in listed for lane in sample.lanes]


def _name_of(lane: Lane) -> FileName:
    return parse_in_place(lane.fastq_1.parent, stem_of(lane.fastq_1), guess_mate=bool(lane.fastq_2))


def _without_copies(lanes: list[FoundLane], old: list[FoundLane], found: Findings) -> list[FoundLane]:
    known = set(old)
    copied = {new: before for before, new in copies_among(old + lanes, by_name=False) if before in known}
    for lane in lanes:
        if before := copied.get(lane):
            what = f"the same reads as {before.files[0].path}, which the sheet lists for {before.sample}"
            if _content(lane) == _content(before):
                found.left_out |= {file.path: what for file in lane.files}
            else:
                found.doubts.append(Doubt(f"another copy of {what}", [lane.places]))
    return [lane for lane in lanes if lane not in copied]


def _content(lane: FoundLane) -> list[tuple[Head, int]]:
    return [(file.head, file.path.stat().st_size) for file in lane.files]


def _why_not_joined(own: list[FoundLane], meant: list[str], old: list[FoundLane]) -> str | None:
    name = own[0].sample
    if len(meant) > 1:
        return f"the sheet lists files of {name} under several names: {some_of(meant)}"
    if own[0].name.is_machines and {x.files[0].path.parent for x in own} - {
        x.files[0].path.parent for x in old
    }:
        return (
            f"the sheet has a {name} already, but each run may use that name for another sample; "
            "if this one did, rename the earlier sample in the sheet first"
        )
    if {lane.name.stem for lane in own} & {lane.name.stem for lane in old if lane.head is _GONE}:
        return (
            f"the sheet lists files of these names for {meant[0]}, which are gone; "
            "if they have moved here, correct their paths in the sheet"
        )
    stages = [{stage_of(x) for x in lanes if not x.name.leftover} for lanes in (own, old)]
    if all(stages) and not stages[0] <= stages[1]:
        return (
            f"they have been processed in another way than the files of {meant[0]}, and may be a copy of them"
        )
    return None
