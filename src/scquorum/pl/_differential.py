"""What differs between groups: a forest plot for abundance, and populations by markers for state."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from scquorum import get
from scquorum._utils import InputError, listing, suggest
from scquorum.differential import FALSE_DISCOVERY_RATE, ROBUST

from ._heatmap import heatmap, heatmap_size, text_color_on
from ._labels import label_inches, names_over_parents, q_text, short_name, short_names
from ._layout import label_axes, legend, name_rows, panel_grid, write_column
from ._style import BLUE, FONT_SIZE, GREY, RED

_ROW_INCHES = 0.22
_FOREST_INCHES = 3.0
_COLUMN_INCHES = 0.6
#: The axis reaches no further beyond the largest effect than this, in log2 units. Longer intervals run off it.
_MOST_MARGIN = 3
_TITLE_LETTERS = 64


def differential(
    adata: Any, *, key: str | None = None, groups: str | Sequence[str] | None = None, ax: Axes | None = None
) -> Axes | dict[str, Axes]:
    """Plot the effects of a differential test, and which of them are findings.

    For abundance, each population has its log2 fold change and 95% interval, in colour if q < 0.05. For state, a tile
    is a marker's change within a population, with a dot if q < 0.05. A finding that under 80% of the reruns gave is
    hollow in the first, and a cross in the second. The numbers are those of :func:`scquorum.get.differential`.

    Parameters
    ----------
    adata
        The data.
    key
        The `key_added` of the test. By default "abundance", or "state" if there is only that.
    groups
        The groups to show against the reference. By default all.
    ax
        Axes to draw in.

    Returns
    -------
    The axes or, for several groups, those of each.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate_study(fold_changes={"pop3": 3})
    >>> scq.tl.differential_abundance(adata, "condition", pair_key="donor", key="population")
    >>> scq.pl.differential(adata).get_title()
    'treated against control'
    """
    if key is None:
        key = "state" if "state" in adata.uns and "abundance" not in adata.uns else "abundance"
    table = get.differential(adata, key=key)
    names = _chosen(list(table["group"].unique()), groups)
    is_state = "marker" in table
    if not is_state:
        table[["whole", "without"]] = get.denominators(adata, key)
    first = table[table["group"] == names[0]]

    if is_state:
        width, height = heatmap_size(_tiles(first, "effect"), _ROW_INCHES)
        size = (width, height + 0.7)
    else:
        width = label_inches(_row_names(first)) + _FOREST_INCHES + 2 * _COLUMN_INCHES + 0.3
        size = (width, _ROW_INCHES * len(first) + 1.2)
    if len(names) == 1 and ax is not None:
        axes = {names[0]: ax}
    else:
        axes = panel_grid(ax, names, 3, size)

    shown = table[table["group"].isin(names)]
    for name, panel in axes.items():
        draw = _draw_states if is_state else _draw_forest
        draw(panel, table[table["group"] == name], shown)
        title = short_name(table.attrs["titles"][name], _TITLE_LETTERS)
        title = title.replace(") x (", ") x\n(")
        if table.attrs["conditions"]:
            title += "\n" + short_name(f"at {' and '.join(table.attrs['conditions'])}", _TITLE_LETTERS)
        panel.set_title(title, fontsize=FONT_SIZE + 2, pad=20 if is_state else 6)
    return axes if len(names) > 1 else axes[names[0]]


def _chosen(names: list[str], groups: str | Sequence[str] | None) -> list[str]:
    if groups is None:
        return names
    chosen = list(dict.fromkeys(str(name) for name in np.atleast_1d(groups)))
    unknown = [name for name in chosen if name not in names] if chosen else [""]
    if unknown:
        raise InputError(f"`groups`: {listing(unknown)} wasn't set against the reference. {suggest(unknown[0], names)}")
    return chosen


def _row_names(rows: pd.DataFrame) -> list[str]:
    if rows.attrs["of"] == "parent":
        return names_over_parents(rows["population"], rows["whole"])
    return short_names(rows["population"])


def _draw_forest(ax: Axes, rows: pd.DataFrame, shown: pd.DataFrame) -> None:
    y = np.arange(len(rows))
    is_found = (rows["q"] < FALSE_DISCOVERY_RATE).to_numpy()
    colors = np.where(is_found, np.where(rows["effect"] > 0, RED, BLUE), "0.55")
    faces = np.where(is_found & (rows["robustness"] < ROBUST), "white", colors)
    ax.axvline(0, color="black", linewidth=0.6, zorder=1)
    reach = np.fmin(shown[["ci_low", "ci_high"]].abs().max().max(), shown["effect"].abs().max() + _MOST_MARGIN)
    if rows.attrs["is_joint"]:
        reach = shown["effect"].max()
    reach = 1.05 * (np.nan_to_num(reach) or 1)
    ends = rows[["ci_low", "ci_high"]].clip(-2 * reach, 2 * reach)
    ax.hlines(y, ends["ci_low"], ends["ci_high"], colors=list(colors), linewidth=1.3, zorder=2)
    ax.scatter(rows["effect"], y, s=26, c=list(faces), edgecolors=list(colors), plotnonfinite=True, zorder=3)

    ax.set_xlim(0 if rows.attrs["is_joint"] else -reach, reach)
    ax.locator_params(axis="x", nbins=6)
    name_rows(ax, _row_names(rows), striped=True)
    x_label = "Largest log2 fold change" if rows.attrs["is_joint"] else "log2 fold change, with 95% interval"
    if rows["without"].map(bool).any():
        x_label += "\n(relative to the steady populations)"
    label_axes(ax, x_label)

    write_column(ax, "q", y, [q_text(q) for q in rows["q"]], is_found)
    if shown["robustness"].notna().any():
        texts = np.where(is_found, rows["robustness"].map("{:.0%}".format), "")
        write_column(ax, "Robustness", y, texts, is_found, inches_away=_COLUMN_INCHES)


def _tiles(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Return populations x markers, in the order of the rows."""
    populations, markers = rows["population"].unique(), rows["marker"].unique()
    return pd.DataFrame(rows[column].to_numpy().reshape(len(populations), len(markers)), populations, markers)


def _draw_states(ax: Axes, rows: pd.DataFrame, shown: pd.DataFrame) -> None:
    effects = _tiles(rows, "effect")
    reach = np.nan_to_num(shown["effect"].abs().max()) or 1
    if rows.attrs["is_joint"]:
        heatmap(ax, effects, "Largest difference of medians", cmap="Reds", vmin=0, vmax=reach)
    else:
        heatmap(ax, effects, "Difference of medians", cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.set_facecolor(GREY)

    y, x = np.nonzero(_tiles(rows, "q").to_numpy() < FALSE_DISCOVERY_RATE)
    is_fragile = _tiles(rows, "robustness").to_numpy()[y, x] < ROBUST
    tile_colors = ax.images[-1].to_rgba(effects.to_numpy()[y, x])
    colors = np.array([text_color_on(color) for color in tile_colors], dtype=str)
    for is_drawn, marker in [(~is_fragile, "o"), (is_fragile, "x")]:
        ax.scatter(x[is_drawn], y[is_drawn], s=12, c=list(colors[is_drawn]), marker=marker, linewidths=0.8)

    mark: dict[str, Any] = {"color": "black", "markersize": 3.6, "linestyle": ""}
    handles: list[Any] = [Line2D([], [], label=f"q < {FALSE_DISCOVERY_RATE}", marker="o", **mark)]
    if is_fragile.any():
        handles.append(Line2D([], [], label=f"in < {ROBUST:.0%} of reruns", marker="x", **mark))
    if effects.isna().any(axis=None):
        handles.append(Patch(color=GREY, label="no test"))
    spacing = {"handlelength": 0.8, "handletextpad": 0.4, "columnspacing": 1, "borderaxespad": 0}
    legend(ax, handles=handles, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, **spacing)
