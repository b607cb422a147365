"""What is left to do after the tables: centroids, each sample's counts, the cohort's files and the report."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from readvec import __version__
from readvec.common.errors import ReadvecError, some_of
from readvec.common.files import checksum, digest, recorded
from readvec.common.kraken import check_database, database_id
from readvec.common.settings import Settings
from readvec.planning.blanks import blanks_among
from readvec.planning.changes import Changes
from readvec.planning.columns import chosen_columns
from readvec.planning.holdings import Result
from readvec.planning.layout import Layout
from readvec.samples.sample import Sample


def receipt_for(sources: Iterable[Path]) -> str:
    """Names the content of the small files that a job's results were made from."""
    return digest([checksum(path) if path.exists() else None for path in sources])


class CohortPlan:
    """`results` is all that the outdir holds, and `finished` those of the sheet's samples."""

    def __init__(
        self,
        settings: Settings,
        samples: Mapping[str, Sample],
        finished: Mapping[str, Result],
        results: list[Result],
        changes: Changes,
    ) -> None:
        self._settings, self._layout, self._changes = settings, Layout(settings.outdir), changes
        self._samples, self._finished, self._results = samples, finished, results
        self._blanks = sorted(blanks_among(samples.values()))
        self.notices: list[str] = []
        self.stale: set[Path] = set()
        self.keeps_centroids = self._plan_centroids()
        self._plan_cohort()

    def _plan_centroids(self) -> bool:
        """Returns whether those in the outdir stay as they are."""
        settings, layout = self._settings, self._layout
        if settings.centroids and not Path(settings.centroids).is_file():
            raise ReadvecError(f"setting 'centroids' is {settings.centroids}, which does not exist")
        own = checksum(layout.centroids) if layout.centroids.exists() else None
        given = checksum(Path(settings.centroids)) if settings.centroids else None
        self._refuse_recounts(given or own)
        for name, result in self._finished.items():
            lacks_assignments = result.has_table and not result.find("assignments")
            if lacks_assignments or not result.summary or result.summary["centroids"] != (given or own):
                self.stale.add(layout.summary(name))
        if given and given == own:
            return True
        if not given and self._summaries_need(own):
            self.notices.append(
                f"Keeping the centroids in {layout.centroids}, since new ones could not be counted "
                f"for the samples whose tables keep_embeddings: false has deleted."
            )
            return True

        learned = {"clusters": settings.clusters, "seed": settings.seed, "samples": sorted(self._samples)}
        learned["blanks"] = self._blanks
        self._changes.freeze(layout.clusters_description, {"given": given} if given else learned)
        tables = [] if given else [layout.receipt("merge", name) for name in sorted(self._samples)]
        self._check_receipt("centroids", [layout.clusters_description, *tables, layout.centroids])
        return False

    def _summaries_need(self, centroids: str | None) -> bool:
        """Samples that are set aside count too, since they may return."""
        summaries = [result.summary for result in self._results if not result.has_table]
        return not self._settings.keep_embeddings and any(
            summary["centroids"] == centroids and self._is_as_wanted(summary)
            for summary in summaries
            if summary
        )

    def _is_as_wanted(self, summary: dict[str, Any]) -> bool:
        """Any number of clusters will do for `auto`."""
        settings, learned = self._settings, summary.get("learned_with")
        return not learned or (
            learned["seed"] == settings.seed and settings.clusters in ("auto", learned["clusters"])
        )

    def _refuse_recounts(self, centroids: str | None) -> None:
        """A sample without a table can be compared only by the centroids that it was counted with."""
        settings, outdated = self._settings, {}
        summaries = {name: own.summary or {} for name, own in self._finished.items() if not own.has_table}
        for name, summary in summaries.items():
            if summary["centroids"] != centroids:
                outdated[name] = f"other centroids than {settings.centroids or self._layout.centroids}"
            elif not settings.centroids and not self._is_as_wanted(summary):
                outdated[name] = "clusters: {clusters} and seed: {seed}".format(**summary["learned_with"])
        for name, counted_with in outdated.items():
            raise ReadvecError(
                f"{some_of(outdated)} cannot be counted again, since keep_embeddings: false has deleted the "
                f"tables. {name} was counted with {counted_with}.\n"
                "Restore that, or set keep_embeddings: true to embed such samples again."
            )

    def _plan_cohort(self) -> None:
        """The metadata is frozen apart, so that a change to it leaves the counts and the clusters alone."""
        settings, layout = self._settings, self._layout
        if settings.taxonomy:
            check_database("taxonomy", settings.taxonomy)
        shown = {name: getattr(settings, name) for name in ("clusters", "seed", "centroids", "taxonomy")}
        description = {
            "samples": list(self._samples),
            "blanks": self._blanks,
            "settings": settings.shaping_a_table() | shown,
            "taxonomy_id": database_id(settings.taxonomy),
            "readvec": __version__,
        }
        self._changes.freeze(layout.cohort_description, description)
        metadata = {name: sample.metadata for name, sample in self._samples.items()}
        columns = chosen_columns(settings, self._samples.values())
        self._changes.freeze(layout.study_description, {"metadata": metadata} | columns)
        sources = [layout.cohort_description, layout.centroids, *map(layout.summary, self._samples)]
        # No job declares the files of labels, so these receipts also tell whether they are as they were left.
        self._check_receipt("cohort", [*sources, layout.label_counts])
        self._check_receipt(
            "compare", [layout.study_description, layout.receipt("cohort"), layout.label_differential]
        )
        self._check_receipt("report", [layout.receipt("compare")])

    def _check_receipt(self, rule: str, sources: list[Path]) -> None:
        if recorded(self._layout.receipt(rule)) != receipt_for(sources):
            self.stale.add(self._layout.receipt(rule))
