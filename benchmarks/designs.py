"""Level and power of the differential tests by design, beside diffcyt's methods. For docs/calibration.md.

    python benchmarks/designs.py [--studies 100] [--only TEXT] [--no-peer]

The peer needs R with edgeR, limma and statmod. A study has 25 populations and about 5,000 cells a sample, and 4 markers
in each population. Samples stray by about 0.25 in log abundance and 0.15 in a median, which differs between populations
and markers, and subjects by as much again. In unequal designs, some groups stray three times as far as the others.
Power is that at p < 0.05 for a change in three populations, of about 2.5 standard errors.
"""

import argparse
import itertools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scores import print_table

from scquorum.differential import Question, compare_abundance, compare_states, steady_bases

N_POPULATIONS, N_MARKERS, N_CHANGED = 25, 4, 3


@dataclass
class Case:
    table: pd.DataFrame
    formula: str
    test: object = None
    #: A query for the samples that vary more.
    noisy: str = ""
    are_pairs: bool = False

    def __post_init__(self):
        self.model = Question.of(list(self.table), design=self.formula, test=self.test).model(self.table)
        self.subjects = self.table.get("subject")
        self.design, _ = self.model.design(self.subjects, are_pairs=self.are_pairs)
        self.spreads = np.where(self.table.eval(self.noisy), 2, 2 / 3) if self.noisy else np.ones(len(self.table))


def crossed(sizes, **factors):
    """Return a table with so many samples of each combination of levels."""
    cells = pd.DataFrame(itertools.product(*factors.values()), columns=list(factors))
    return cells.loc[cells.index.repeat(sizes)].reset_index(drop=True)


def visits(sizes, missing=0):
    table = crossed(sizes, arm=["control", "drug"]).rename_axis("subject").reset_index()
    table = table.merge(pd.DataFrame({"visit": ["V1", "V2", "V3"]}), how="cross")
    return table[np.arange(len(table)) % 7 != 5] if missing else table


def cases():
    two, four = {"arm": ["control", "drug"]}, {"arm": ["control", "a", "b", "c"]}
    square = {"genotype": ["WT", "KO"], "arm": ["control", "drug"]}
    kinds = {}
    for sizes in [(3, 3), (6, 6), (20, 20), (10, 3), (20, 5)]:
        kinds[f"Two groups, {sizes[0]} and {sizes[1]}"] = (crossed(sizes, **two), "~ arm", None, "arm == 'drug'")
    for n in (3, 8):
        table = crossed(n, **two).assign(subject=np.tile(range(n), 2))
        kinds[f"Pairs, {n}"] = (table, "~ arm", None, "arm == 'drug'", True)
    for sizes in [(3, 3, 3, 3), (10, 8, 6, 4)]:
        text = "3 each" if sizes[0] == 3 else "4 to 10"
        noisy = "arm == 'drug' and genotype == 'KO'"
        kinds[f"Interaction, {text}"] = (crossed(sizes, **square), "~ genotype * arm", "genotype:arm", noisy)
        kinds[f"Four levels at once, {text}"] = (crossed(sizes, **four), "~ arm", None, "arm == 'c'")
        kinds[f"Two of four levels, {text}"] = (crossed(sizes, **four), "~ arm", ("arm", "c", "b"), "arm in ['b', 'c']")
    for n in (3, 10):
        kinds[f"Four doses, {n} each"] = (crossed(n, dose=[0, 1, 3, 10]), "~ dose", None, "dose == 10")
    for sizes, missing in [((3, 3), 0), ((12, 6), 1)]:
        text = f"{sizes[0]} and {sizes[1]}" + ", some missing" * missing
        table = visits(sizes, missing).reset_index(drop=True)
        kinds[f"Three visits: the arm, {text}"] = (table, "~ arm + visit", "arm", "arm == 'drug'")
        kinds[f"Three visits: arm x visit, {text}"] = (table, "~ arm * visit", "arm:visit", "arm == 'drug'")
    for name, (table, formula, test, noisy, *are_pairs) in kinds.items():
        yield name, [Case(table, formula, test, own, *are_pairs) for own in ("", noisy)]


def simulate(case, rng, size):
    """Return counts, populations x samples, and medians, populations x samples x markers."""
    n_samples = len(case.table)
    shape = (N_POPULATIONS, n_samples, 1 + N_MARKERS)
    noise = rng.normal(size=shape)
    if case.subjects is not None:
        of_subjects = (
            rng.normal(size=shape)[:, pd.factorize(case.subjects)[0]] * rng.lognormal(0, 0.3, shape[::2])[:, None]
        )
        noise = noise * case.spreads[:, None] + of_subjects * (1 if case.are_pairs else case.spreads[:, None])
    else:
        noise *= case.spreads[:, None]

    # A change along the last tested coefficient, in units of its standard error.
    row = case.model.rows[0][-1]
    influence = row @ np.linalg.pinv(case.model.matrix.values)
    error = np.sqrt(np.mean((influence @ noise) ** 2))
    noise[:N_CHANGED] += size * error * (case.model.matrix.values @ row / (row @ row))[:, None]
    noise *= rng.lognormal(0, 0.3, shape[::2])[:, None]

    shares = np.append(np.full(N_CHANGED, 0.02), rng.dirichlet(np.full(N_POPULATIONS - N_CHANGED, 1.0)))
    weights = shares[:, None] * np.exp(0.25 * noise[..., 0])
    counts = rng.multinomial(
        rng.lognormal(np.log(5000), 0.5, n_samples).astype(int), (weights / weights.sum(axis=0)).T
    ).T
    by_drawing = rng.normal(0, 0.6, noise[..., 1:].shape) / np.sqrt(np.maximum(counts, 1))[..., None]
    return counts, rng.uniform(0, 4, (N_POPULATIONS, 1, N_MARKERS)) + 0.15 * noise[..., 1:] + by_drawing


def ours(case, studies):
    """Return the p-values of abundance and of state, each as studies x tests."""
    parts = np.eye(N_POPULATIONS, dtype=bool)
    abundance, state = [], []
    for counts, medians in studies:
        bases = steady_bases(case.design, counts.T, parts, np.ones_like(parts))
        abundance.append(compare_abundance(case.design, counts.T, parts, bases, intervals=False).p.ravel())
        state.append(compare_states(case.design, medians, counts, 10).p.ravel())
    return np.array(abundance), np.array(state)


def diffcyt(case, studies):
    tables = {"design": case.model.matrix.values, "contrast": case.model.rows[0]}
    if case.subjects is not None:
        tables["subjects"] = case.subjects.to_numpy()
    tables["counts"] = [counts.ravel() for counts, _ in studies]
    tables["medians"] = [medians.swapaxes(1, 2).ravel() for _, medians in studies]
    tables["cells"] = [np.repeat(counts, N_MARKERS, axis=0).ravel() for counts, _ in studies]
    with tempfile.TemporaryDirectory() as folder:
        for name, values in tables.items():
            np.savetxt(Path(folder, f"{name}.csv"), values, "%.7g", ",")
        subprocess.run(["Rscript", Path(__file__).with_name("diffcyt.R"), folder], check=True)
        return [pd.read_csv(Path(folder, f"{name}.csv"), header=None).to_numpy() for name in ("abundance", "state")]


def level_and_power(case, method, n_studies):
    """Return abundance and state x level and power."""
    rng = np.random.default_rng(0)
    size = 2.5 * len(case.model.rows[0]) ** 0.25
    studies = [simulate(case, rng, own) for own in (0, size) for _ in range(n_studies)]
    rates = []
    for p in method(case, studies):
        null, changed = p[:n_studies], p[n_studies:, : N_CHANGED * p.shape[1] // N_POPULATIONS]
        rates.append([np.mean(null[np.isfinite(null)] < 0.05), np.mean(changed < 0.05)])
    return rates


def row_of(name, variants, methods, n_studies):
    rates = np.array([[level_and_power(case, method, n_studies) for method in methods] for case in variants])
    cells = []
    for kind, variant in itertools.product(range(2), range(2)):
        texts = [f"{100 * level:.1f}, {100 * power:.0f}" for level, power in rates[variant, :, kind]]
        cells.append(texts[0] + "".join(f" ({text})" for text in texts[1:]))
    return [name, *cells]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--only", default="")
    parser.add_argument("--no-peer", action="store_true")
    args = parser.parse_args()
    methods = [ours] if args.no_peer else [ours, diffcyt]
    chosen = [(name, variants) for name, variants in cases() if args.only in name]
    rows = Parallel(-1)(delayed(row_of)(name, variants, methods, args.studies) for name, variants in chosen)
    print_table(["Level, power in % (diffcyt)", "Abundance", "Unequal", "State", "Unequal"], rows)


if __name__ == "__main__":
    main()
