"""Finding lanes that hold the same molecules, as a raw and a cleaned copy do."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from itertools import combinations

from readvec.common.errors import some_of
from readvec.samples.doubts import Doubt
from readvec.samples.heads import share_names, share_reads
from readvec.samples.pairing import FoundLane, grouped

_COMPARED = 8  # lanes for each read's name, so that names which recur in all files cost no more than others
Copy = tuple[FoundLane, FoundLane]


def copies_among(lanes: list[FoundLane], by_name: bool = True) -> Iterator[Copy]:
    """Each earlier lane before its later copy.

    With `by_name`, two files that are named for one lane need only share the names of their reads.
    """
    holders: dict[Hashable, list[FoundLane]] = defaultdict(list)
    for lane in lanes:
        head = lane.head
        earlier: dict[FoundLane, None] = {}
        for key in head.molecules.items() if head.is_numbered else head.molecules:
            if known := holders[key]:
                earlier |= dict.fromkeys(known)
            if len(known) < _COMPARED:
                known.append(lane)
        yield from ((other, lane) for other in earlier if _are_copies(other, lane, by_name))


def doubts_about(copies: list[Copy], lanes: list[FoundLane]) -> Iterator[Doubt]:
    """One for each set of samples that are copies of each other."""
    by_sample = {own[0].sample: own for own in grouped(lanes, lambda lane: lane.sample)}
    leader: dict[str, str] = {}

    def led_by(sample: str) -> str:
        while sample in leader:
            sample = leader[sample]
        return sample

    for one, two in copies:
        if (first := led_by(one.sample)) != (second := led_by(two.sample)):
            leader[second] = first
    for related in grouped(copies, lambda copy: led_by(copy[0].sample)):
        names = list(dict.fromkeys(lane.sample for copy in related for lane in copy))
        version = next(key for key in _VERSIONS if all(key(one) != key(two) for one, two in related))
        sides = grouped((lane for name in names for lane in by_sample[name]), version)
        subject = (
            f"{some_of(names)} hold the same reads" if names[1:] else f"{names[0]} is here in several copies"
        )
        yield Doubt(
            f"{subject}, such as a raw and a cleaned one, and no molecule may count twice:",
            [[place for lane in side for place in lane.places] for side in sides],
            names[0],
        )


def stage_of(lane: FoundLane) -> str:
    return lane.name.maybe_stage + lane.name.stage


def _version(lane: FoundLane) -> Hashable:
    return lane.sample, lane.folder, stage_of(lane), bool(lane.name.part or lane.name.leftover)


# Ways to tell copies apart. The first that parts them all is used, so that a tool's outputs stay together.
_VERSIONS: list[Callable[[FoundLane], Hashable]] = [
    lambda lane: (lane.sample, lane.folder, stage_of(lane)),
    _version,
    lambda lane: (_version(lane), len(lane.files), bool(lane.name.lane), lane.files[0].path.suffix),
    lambda lane: lane,
]


def _are_copies(one: FoundLane, two: FoundLane, by_name: bool) -> bool:
    lanes = {one.name.lane + one.name.maybe_lane, two.name.lane + two.name.maybe_lane} - {""}
    if by_name and one.name.sample == two.name.sample and len(lanes) < 2 and share_names(one.head, two.head):
        return True
    if (one.name.leftover or two.name.leftover) and share_names(one.head, two.head):
        return True  # so these reads have not lost their mates
    return any(share_reads(first.head, second.head) for first in one.files for second in two.files)


def named_as_copies(lanes: list[FoundLane]) -> Iterator[Copy]:
    """Cleaning can remove all of a file's first reads, so names count where the reads show nothing."""
    mains = (lane for lane in lanes if not lane.is_by_product)
    for own in grouped(mains, lambda lane: lane.sample):
        yield from combinations((same[0] for same in grouped(own, stage_of)), 2)
