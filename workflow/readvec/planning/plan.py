"""Comparing the sheet and settings with what the outdir holds, to find what is left to do."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from readvec.common.errors import ReadvecError, some_of
from readvec.common.files import recorded
from readvec.common.kraken import check_database
from readvec.common.settings import Settings
from readvec.jobs.job import Job
from readvec.models.info import ModelInfo
from readvec.models.provenance import differences, shared_part
from readvec.models.source import (
    KMER,
    base_of,
    checkpoint_stamp,
    checksum_on_base,
    local_folder,
    weights_checksum,
)
from readvec.planning.changes import Changes
from readvec.planning.checksums import Checksums
from readvec.planning.cohort_plan import CohortPlan
from readvec.planning.filing import file_results, sweep
from readvec.planning.holdings import Holdings, Parts, names_matching
from readvec.planning.layout import Layout
from readvec.planning.origins import Method, Origin, OtherVectors, files_of, refuse_placeholders
from readvec.reads.manifest import are_chunks_of
from readvec.samples.sheet import Sheet


class Plan:
    """Making one changes nothing. It refuses a run that would lose or mix vectors."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.layout = settings, Layout(settings.outdir)
        self.changes = Changes()
        self.notices: list[str] = []
        # Outputs whose own record shows other sources, whatever the files' times say.
        self.stale: set[Path] = set()

        sheet = Sheet(Path(settings.samples))
        self.samples = {sample.name: sample for sample in sheet.samples}
        self._checksums, self._holdings = Checksums(), Holdings(self.layout)
        self.finished = self._holdings.finished(sheet.samples, settings.keep_embeddings, self._checksums)
        self.to_embed = [name for name in self.samples if name not in self.finished]
        self.without_table = [name for name, result in self.finished.items() if not result.has_table]
        self.with_table = sorted(self.samples.keys() - set(self.without_table))  # now, or once embedded
        self.to_draw = [name for name, result in self.finished.items() if not result.find("draw")]

        self._fetched = (saved := recorded(self.layout.model)) and ModelInfo(**saved)
        self._method = Method(settings, self._local_weights(), recorded(self.layout.pinned_revisions) or {})
        if settings.host and self.to_embed:
            check_database("host", settings.host)
        self._refuse_other_vectors()
        sheet.check(may_be_gone=self.finished.keys())
        self._refuse_unknown_tables()

        self.notices += file_results(self.layout, self._holdings, self.samples, self.finished, self.changes)
        sweep(self.layout, set(self.to_embed), self.changes)
        earlier_work = self._plan_samples()
        cohort = CohortPlan(settings, self.samples, self.finished, self._holdings.results, self.changes)
        self.keeps_centroids = cohort.keeps_centroids
        self.notices += cohort.notices
        self.stale |= cohort.stale
        if self.changes.steps or self.stale or not self.layout.run_description.exists():
            self.changes.write(self.layout.run_description, self._description() | earlier_work)

    def _local_weights(self) -> str | None:
        """A model's folder counts by its content, whatever it is called."""
        folder = Path(self.settings.model)
        if self.settings.model == KMER or not folder.is_dir():
            return None
        base, fetched = base_of(folder, self.settings), self._fetched
        base_folder = Path(base) if base and Path(base).is_dir() else None
        if fetched and fetched.stamp == checkpoint_stamp(folder, base_folder):
            return fetched.weights_sha256
        if not (origins := [*self._holdings.results, *self._holdings.parts]):
            return None
        checksum = weights_checksum(folder, self._checksums.of)
        if base_folder:
            return checksum_on_base(checksum, weights_checksum(base_folder, self._checksums.of))
        # A base on the hub counts by its name, since the run keeps it at one commit.
        bases = filter(None, (origin.provenance["model"].get("base") for origin in origins))
        known = {own["name"]: own["weights_sha256"] for own in bases}
        return checksum_on_base(checksum, known.get(base, base)) if base else checksum

    @cached_property
    def _binding(self) -> list[Origin]:
        """The vectors that new ones must go with. Format 1 could leave others, of samples that had left."""
        holdings = self._holdings
        in_use = [own for name, own in holdings.in_place.items() if name in self.samples]
        in_use += [result for result in self.finished.values() if result not in in_use]
        alike = [
            result for result in holdings.results if not self._method.differences(result.provenance, True)
        ]
        return [*in_use, *holdings.parts] or list(alike or holdings.results)

    def _refuse_other_vectors(self) -> None:
        origins, root = self._binding, self.layout.root
        ways_on = "Restore the setting, or name another outdir. Nothing has been changed."
        self._method.refuse_others(origins, bool(self.to_embed), root, ways_on)
        for origin in origins[1:]:
            if found := differences(origin.provenance, origins[0].provenance):
                raise OtherVectors(
                    f"in {root}, the vectors of {origin.label} and {origins[0].label} cannot be combined: "
                    + "; ".join(found)
                )
        if self.to_embed:
            local_folder(self.settings.model)  # refuses a path that is not there

    def _refuse_unknown_tables(self) -> None:
        """Embedding such a sample again would overwrite a table, and might take days."""
        merging = {parts.label for parts in self._holdings.parts}  # its merge may have been killed midway
        for name in self.to_embed:
            table, result = self.layout.table(name), self._holdings.in_place.get(name)
            if table.exists() and not (result and result.has_table) and name not in merging:
                raise ReadvecError(
                    f"{table} is damaged, or is not the table that {self.layout.stats(name)} describes, "
                    "or that file is missing.\n"
                    "Put both back as they were, or move the table away to embed the sample again."
                )

    def _plan_samples(self) -> dict[str, Any]:
        """Returns what chunk_reads must know of each sample's earlier vectors."""
        layout, changes = self.layout, self.changes
        for name, sample in self.samples.items():
            changes.freeze(layout.description(name), sample.description())
        for name, result in self.finished.items():
            if name not in self.to_draw:
                changes.freeze(layout.receipt("merge", name), result.id)
        self.stale.update(layout.receipt("merge", name) for name in self.to_embed + self.to_draw)

        resumed, replaced = self._assign_parts(), {}
        is_same_model = self._fetched and not self._method.model_difference(self._fetched)
        claimed = set(self.finished.values())
        unclaimed = [own for own in (*self._holdings.results, *self._holdings.parts) if own not in claimed]
        for name in self.to_embed:
            sample = self.samples[name]
            if earlier := [origin for origin in unclaimed if origin.label == name]:
                replaced[name] = [entry for origin in earlier for entry in origin.inputs]
                refuse_placeholders(sample, replaced[name], lambda file: not file.stat().st_size)
            if not (is_same_model and are_chunks_of(layout.chunks(name), sample, self.settings)):
                self.stale.add(layout.chunks(name))
            elif layout.job(name).exists() and not self._job(name).is_done:
                self.stale.add(layout.job(name))

        again = [name for name in self.to_embed if name in self._holdings.in_place and name in replaced]
        changed = [name for name in again if self._holdings.in_place[name].has_table]
        self._notice("Embedding again, since the reads have changed", changed)
        self._notice("Embedding again, since no table of these reads is there", set(again) - set(changed))
        self.stale.update([layout.model] * bool(self.to_embed))
        chunk_bases = {name: parts.record["chunk_bases"] for name, parts in resumed.items()}
        return {"replaced_inputs": replaced, "chunk_bases": chunk_bases}

    def _job(self, name: str) -> Job:
        """By the paths of this outdir, which may be a copy."""
        layout = self.layout
        return replace(Job.load(layout.job(name)), chunks=layout.chunks(name), work=layout.work(name))

    def _assign_parts(self) -> dict[str, Parts]:
        """Unfinished samples get their parts, also after a rename, and finished ones are rid of theirs."""
        layout, free, resumed = self.layout, list(self._holdings.parts), {}
        files = {name: files_of(self.samples[name]) for name in self.to_embed} if free else {}
        for own_only in (True, False):
            for name in (name for name in files if name not in resumed):
                candidates = (parts for parts in free if parts.label == name or not own_only)
                if parts := next((p for p in candidates if p.came_from(files[name], self._checksums)), None):
                    resumed[name] = parts
                    free.remove(parts)
                    if parts.label != name:
                        self.changes.move(parts.folder, layout.work(name) / parts.folder.name)

        def is_merged(parts: Parts) -> bool:
            result = self.finished.get(parts.label)
            return result is not None and result.provenance["inputs"] == parts.provenance["inputs"]

        unclaimed = {parts.label for parts in free if not is_merged(parts)}
        for name in set(names_matching(layout.work("*"))) - set(self.to_embed):
            if name in unclaimed or any(layout.work(name).glob("chunks/*")):  # the second is of format 1
                self.notices.append(
                    f"{layout.work(name)} holds unfinished work that no sample needs now. "
                    "Delete it if you do not either."
                )
            else:
                self.changes.remove(layout.work(name))
        return resumed

    def _description(self) -> dict[str, Any]:
        """`made_with` is what new vectors must go with."""
        made_with = shared_part(self._binding[0].provenance) if self._binding else None
        return {"settings": asdict(self.settings), "made_with": made_with}

    def _notice(self, text: str, names: Iterable[str]) -> None:
        if listed := some_of(sorted(names)):
            self.notices.append(f"{text}: {listed}.")
