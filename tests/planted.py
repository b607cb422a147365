"""A finished study with a planted organism, and ways to read its results."""

import pandas as pd

from mock_study import MockStudy, genome
from project import Project
from readvec import open_table


def simple(name):
    return b"AC" * 500 if name == "simple" else genome(name, 0.85 if name == "invader" else None)


def planted_study(folder):
    """Only the cases have the invader. One sample has a name that looks like a number, and one is a blank."""
    study = MockStudy(per_group=5, reads=500, effect=1, depth_variation=0, paired=True, read_through=0.1)
    for sample in study.values():
        sample.add("simple", 0.02)
        sample.add("reagent_1", 0.04)
        sample.metadata |= {"id": "=1+1", "dose/kg": "NA"}
    for sample in study.where(group="case"):
        sample.add("invader", 0.08)
    study["007"] = study.pop("control_5")
    study.add_blank().species = {"reagent_1": 1}
    study.write(folder, simple)
    Project(folder).run_here(until="compare")
    return Project(folder)


def table(project, name):
    return pd.read_csv(project.results / f"cohort/{name}.tsv", sep="\t", index_col=0, dtype={0: str})


def rows_of(project):
    """Every row of every sample, with its cluster and its species."""

    def own(name):
        ids = open_table(project.table(name)).read()[0]
        assigned = pd.read_parquet(project.results / f"assignments/{name}.parquet")
        assert assigned[["read_index", "mate"]].equals(ids[["read_index", "mate"]])
        return ids.join(assigned[["cluster", "distance"]]).assign(sample=name)

    rows = pd.concat(map(own, project.counts()), ignore_index=True)
    return rows.assign(species=rows["read_id"].str.split(".").str[-1])


def top_cluster(project):
    return table(project, "differential").loc["group"].iloc[0]
