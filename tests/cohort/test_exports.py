"""The files for other tools."""

import anndata
import biom
import pandas as pd
import pytest

from planted import table
from readvec.cohort.tsv import write_tsv


def test_biom_and_anndata_load_the_counts_with_their_annotations(planted):
    counts, groups = table(planted, "cluster_counts"), table(planted, "metadata")["group"].fillna("")
    loaded = biom.load_table(planted.results / "cohort/cluster_counts.biom")
    assert loaded.to_dataframe(dense=True).T.to_dict() == counts.to_dict()
    assert [own["group"] for own in loaded.metadata()] == groups.tolist()
    assert loaded.metadata("007")["dose/kg"] == "NA"
    assert loaded.metadata("cluster_0", "observation")["reads"] == counts["cluster_0"].sum()

    data = anndata.read_h5ad(planted.results / "cohort/cohort.h5ad")
    assert data.to_df().to_dict() == counts.to_dict()
    assert (data.obs["group"].tolist(), data.obs["compared"]["blank"]) == (groups.tolist(), "no")
    assert data[:-1].obsm["X_pcoa"] == pytest.approx(table(planted, "ordination").to_numpy(), abs=1e-6)
    assert data.uns["differential"]["cluster"].iloc[0] == table(planted, "differential")["cluster"].iloc[0]


def test_the_metadata_suits_qiime_and_spreadsheets(planted, tmp_path):
    header, first = (planted.results / "cohort/metadata.tsv").read_text().splitlines()[:2]
    cells = dict(zip(header.split("\t"), first.split("\t"), strict=True))
    assert (cells["sample-id"], cells["sheet_id"], cells["dose/kg"]) == ("case_1", "'=1+1", "")
    texts = ["+", "-/-", "-1.5e-3", "a=b", "-cmd|x", "+SUM(A1)", "@x"]
    write_tsv(pd.DataFrame({"=title": texts}), tmp_path / "t.tsv")
    written = [line.split("\t")[1] for line in (tmp_path / "t.tsv").read_text().splitlines()]
    assert written == ["'=title", *texts[:4], *(f"'{text}" for text in texts[4:])]
    write_tsv(pd.DataFrame({"x": 1}, texts), tmp_path / "t.tsv")
    assert [line.split("\t")[0] for line in (tmp_path / "t.tsv").read_text().splitlines()[1:]] == written[1:]
