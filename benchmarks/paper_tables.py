"""The real tables that stand in for the paper's, which it does not list."""

import csv

import leanbn
from benchmarks.harness import NETWORKS, network_path

GROUPS = ("small", "medium", "large", "very large", "massive")


def real_tables():
    """For each size group, its tables."""
    listed = NETWORKS / "paper-tables.tsv"
    if not listed.exists():
        raise SystemExit(f"{listed} is missing. Set LEANBN_NETWORKS to the folder that holds it.")
    rows = list(csv.DictReader(listed.read_text(encoding="utf-8").splitlines(), delimiter="\t"))
    nets = {name: leanbn.load(network_path(name)) for name in {row["network"] for row in rows}}
    return {
        group: [
            nets[row["network"]].table(row["variable"]) for row in rows if row["group"] == group
        ]
        for group in GROUPS
    }
