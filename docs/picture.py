"""Draw the manual's pictures, from the bundled cells (Levine et al. 2015) and the study in SCQUORUM_DATA."""

import os
import re
from pathlib import Path

import matplotlib.pyplot as plt

import scquorum as scq

adata = scq.datasets.levine32_h2()
scq.tl.ensemble(adata)
scq.tl.geowave(adata)
scq.tl.evaluate(adata, "population", "geowave")

figure, (left, right) = plt.subplots(1, 2, figsize=(10.5, 5.2), width_ratios=[3, 2], layout="constrained")
scq.pl.embedding(adata, "geowave", method="tsne", max_cells=8000, ax=left).set(title="Consensus populations")
scq.pl.confusion(adata, ax=right).set(title="Against manual gates")
figure.savefig(Path(__file__).parent / "_static" / "consensus.png", dpi=130)


def draw_example(page, picture, replacements):
    example = re.search(r"```python\n(.*?)```", (Path(__file__).parent / page).read_text("utf-8"), re.DOTALL)[1]
    for name, path in replacements.items():
        example = example.replace(f'"{name}"', repr(str(path)))
    exec(example, {})
    plt.gcf().savefig(Path(__file__).parent / "_static" / picture, dpi=100)


draw_example("naming.md", "gates.png", {})
if "SCQUORUM_DATA" in os.environ:
    studies = Path(os.environ["SCQUORUM_DATA"], "studies")
    files = {"fcs": studies / "bodenmiller_fcs", "samples.csv": studies / "bodenmiller_samples.csv"}
    draw_example("differences.md", "state.png", files)
