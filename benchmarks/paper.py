"""Tables 3, 4 and 5 of Xiang and Jiang, ours beside theirs: python -m benchmarks.paper

The paper does not say how it drew its random tables. Here each variable has 2, 3 or 4 states with
equal chances, and each row is independent uniform numbers divided by their sum. Space reduction
(SR) counts a table's free parameters; "SR*" counts its cells less one, as the paper does. The
paper's seconds are from a 2.2 GHz laptop.
"""

import argparse

import numpy as np

import leanbn
from benchmarks.paper_tables import GROUPS, real_tables

METHODS = ("plc-comp", "nplc-comp", "nmax")
# The paper's means of ED, KL, seconds and SR
TABLE_3 = {"plc-opt": (0.142, 2.791, 59.1, 5.47), "plc-comp": (0.145, 2.919, 13.8, 5.47)}
TABLE_4 = {
    "plc-comp": (0.234, 96.181, 56.32, 33.59),
    "nplc-comp": (0.256, 126.470, 21.97, 36.73),
    "nmax": (0.381, 305.586, 1.74, 36.73),
}
# Its means of ED, seconds and SR, for each of METHODS
TABLE_5 = {
    "small": ((0.137, 12.81, 9.58), (0.185, 4.49, 10.80), (0.205, 0.85, 10.80)),
    "medium": ((0.183, 21.69, 9.38), (0.210, 14.49, 10.44), (0.246, 1.56, 10.44)),
    "large": ((0.217, 86.07, 17.14), (0.226, 61.53, 18.23), (0.244, 8.47, 18.23)),
    "very large": ((0.167, 367.83, 18.78), (0.175, 368.70, 19.72), (0.185, 45.12, 19.72)),
    "massive": ((0.187, 4089.62, 117.12), (0.190, 1577.83, 121.15), (0.255, 120.58, 121.15)),
}
HEADER = "| tables | method | ED | paper | KL | paper | seconds | paper | SR | SR* | paper |"


def random_tables(count, causes):
    rng = np.random.default_rng(0)
    cells = [rng.random(rng.integers(2, 5, causes + 1)) for _ in range(count)]
    return [each / each.sum(axis=-1, keepdims=True) for each in cells]


def report(title, tables, method, paper=(None,) * 4, loss="kl"):
    """Fit the tables, print a row of means, and return the fits."""
    fits = [leanbn.fit_table(table, method, loss) for table in tables]
    ed, kl, seconds, reduction = (
        [getattr(fit, name) for fit in fits] for name in ("ed", "kl", "seconds", "space_reduction")
    )
    as_published = np.mean([(fit.model.cells - 1) / fit.model.parameter_count for fit in fits])
    theirs = ["" if value is None else f"{value:g}" for value in paper]
    cells = [
        *(f"{len(tables)} {title}", method if loss == "kl" else f"{method}, {loss} loss"),
        *(f"{np.mean(ed):.3f} ± {np.std(ed, ddof=1):.3f}", theirs[0]),
        *(f"{np.mean(kl):.2f}", theirs[1], f"{np.mean(seconds):.4f}", theirs[2]),
        *(f"{np.mean(reduction):.2f}", f"{as_published:.2f}", theirs[3]),
    ]
    print("| " + " | ".join(cells) + " |", flush=True)
    return fits


def heading(text):
    print(f"\n{text}\n\n{HEADER}\n" + "|---" * (HEADER.count("|") - 1) + "|")


def table_3():
    heading("Table 3: against the optimum, with 3 causes")
    tables = random_tables(30, 3)
    best, found = (report("random", tables, method, paper) for method, paper in TABLE_3.items())
    same = sum(
        ours.kl <= optimum.kl * (1 + 1e-4) for optimum, ours in zip(best, found, strict=True)
    )
    print(f"\nplc-comp matched the optimum on {same} of the 30 tables; in the paper, on 14.")


def table_4():
    heading("Table 4: with 5 causes")
    for method, paper in TABLE_4.items():
        report("random", random_tables(50, 5), method, paper)


def table_5(groups):
    """Returns each method's ED on each table, by group."""
    heading("Table 5: real tables")
    errors = {method: [] for method in (*METHODS, "nat")}
    for group, tables in groups.items():
        for method, (ed, seconds, reduction) in zip(METHODS, TABLE_5[group], strict=True):
            fits = report(group, tables, method, (ed, None, seconds, reduction))
            errors[method].append([fit.ed for fit in fits])
        errors["nat"].append([fit.ed for fit in report(group, tables, "nat", loss="squared")])
    means = (f"{method} {np.concatenate(each).mean():.4f}" for method, each in errors.items())
    print("\nMean ED over all of them:", ", ".join(means))
    return errors


def plot(errors, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(GROUPS))
    for i, (method, by_group) in enumerate(errors.items()):
        label = "nat, squared loss" if method == "nat" else method
        axes.bar(places + 0.2 * i, list(map(np.mean, by_group)), 0.18, label=label)
    for i in range(len(METHODS)):
        theirs = [TABLE_5[group][i][0] for group in GROUPS]
        label = None if i else "the paper, on its own tables"
        axes.plot(places + 0.2 * i, theirs, "k_", markersize=14, markeredgewidth=2, label=label)
    axes.set_xticks(places + 0.3, GROUPS)
    axes.set(xlabel="size of table", ylabel="mean ED (lower is better)")
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", default="docs/images/paper.png", help="where to save it")
    path, groups = parser.parse_args().plot, real_tables()
    leanbn.fit_table(groups["massive"][0], "nmax")  # loads the kernels
    table_3()
    table_4()
    plot(table_5(groups), path)


if __name__ == "__main__":
    main()
