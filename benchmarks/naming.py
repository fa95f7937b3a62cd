"""What `tl.identify` does with incomplete tables and with "human_blood". It prints the tables of docs/naming.md.

    python benchmarks/naming.py --data DIR

DIR holds gated/, definitions/ and studies/. accuracy.py has the named F1 beside Scyan's.
"""

import argparse
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scores import definition_tables, print_table
from sklearn.metrics import roc_auc_score

import scquorum as scq

#: For each file, patterns that each match the gates of one lineage.
LINEAGES = {
    "adt_kotliarov_pbmc": ["^B", "NK", "mono", "CD|Treg"],
    "flowsom_example": ["^B", "^NK cells", "T cells"],
    "hipc_dc_mono_nk": ["mono", "NK", "Lineage"],
    "levine32_h2": ["_T_", "NK", "_B_", "Mono", "HS"],
    "mem_pbmc_cytof": [" T", " B", "NK", "mono"],
    "multicenter_s01": ["Mono", "T c", "B c"],
    "spectre_mouse_cns": [" T ", "NK", "Neut", "Micro"],
}
BLOOD = [
    "gated/adt_kotliarov_pbmc",
    "gated/hipc_dc_mono_nk",
    "gated/hipc_miami",
    "gated/mem_pbmc_cytof",
    "gated/multicenter_s01",
    "gated/sahaf_pbmc_cytof",
    "studies/hipc_yale",
    "studies/multicenter_batches",
]
#: The first pattern that matches a gate gives its lineage. Gates such as "Lineage+" and "NonNK-nonDC" have none.
LINEAGE_OF_GATE = {
    "^Non": None,
    "DC": "Dendritic cells",
    "NKT|^CD[48]|Treg|Tcells| CD[48]$": "T cells",
    "NK": "NK cells",
    "[Mm]ono": "Monocytes",
    r"^B\b| B$": "B cells",
    "Basophil": "Basophils",
}


def clustered(adata):
    adata = adata.copy()
    scq.tl.ensemble(adata)
    scq.tl.geowave(adata)
    return adata


def named(adata, definitions):
    return scq.tl.identify(adata, definitions, copy=True).obs


def incomplete_tables(data):
    rows = []
    for name, table in definition_tables(data / "definitions").items():
        adata = clustered(anndata.read_h5ad(data / "gated" / f"{name}.h5ad"))
        gates = adata.obs["population"]
        obs = named(adata, table)[gates.notna()]
        is_right = obs["cell_type"].astype(str) == obs["population"].astype(str)
        row = {"file": name, "auroc": roc_auc_score(is_right, obs["cell_type_confidence"])}
        row["unassigned"] = (obs["cell_type"] == "Unassigned").mean()

        left_out, absent = [], []
        for pattern in LINEAGES.get(name, []):
            lineage = table.index[table.index.str.contains(pattern)]
            is_member = gates.isin(lineage)
            left_out.append((named(adata, table.drop(lineage))["cell_type"][is_member] == "Unassigned").mean())
            without = clustered(adata[gates.notna() & ~is_member])
            absent.append(named(without, table)["cell_type"].isin(lineage).mean())
        rows.append(row | {"left_out": left_out, "absent": absent})

    def spread(values, worst):
        return f"{np.mean(values):.1%} ({worst(values):.1%})" if len(values) else ""

    frame = pd.DataFrame(rows).set_index("file")
    frame.loc["All"] = [
        frame["auroc"].mean(),
        frame["unassigned"].mean(),
        frame["left_out"].sum(),
        frame["absent"].sum(),
    ]
    lines = [
        [row.Index, f"{row.unassigned:.1%}", f"{row.auroc:.2f}", spread(row.left_out, min), spread(row.absent, max)]
        for row in frame.itertuples()
    ]
    print_table(["File", "Unassigned", "AUROC", "Left out: unassigned", "Absent: named"], lines)


def lineages_of(gates):
    lineages = pd.Series(None, gates.cat.categories, dtype=object)
    for pattern, lineage in reversed(LINEAGE_OF_GATE.items()):
        lineages[lineages.index.str.contains(pattern)] = lineage
    return gates.astype(object).map(lineages)


def naive_share_errors(adata):
    """Return, for each sample, the naive share of CD8 T cells less that of the manual gates."""
    manual = pd.crosstab(adata.obs["sample"], adata.obs["population"]).filter(like="CD8")
    ours = scq.get.frequencies(adata, key="cell_type", of="parent")["CD8 T naive"]
    return ours - manual["CD8 Naive"] / manual.sum(axis=1)


def human_blood(data):
    rows = []
    for name in BLOOD:
        adata = clustered(anndata.read_h5ad(data / f"{name}.h5ad"))
        scq.tl.identify(adata, "human_blood")
        expected = lineages_of(adata.obs["population"])
        is_right = adata.obs["cell_type_lineage"].astype(str) == expected
        rows.append([Path(name).name, f"{is_right[expected.notna()].mean():.1%}"])
        if name.endswith("hipc_yale"):
            errors = naive_share_errors(adata)
    print_table(["File", "Right lineage"], rows)
    print(f"hipc_yale: the naive share of CD8 T cells is off by {errors.min():.3f} to {errors.max():.3f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    scq.settings.progress = False
    warnings.simplefilter("ignore", scq.ScquorumWarning)
    incomplete_tables(data)
    human_blood(data)


if __name__ == "__main__":
    main()
