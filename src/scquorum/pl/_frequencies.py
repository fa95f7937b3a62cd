"""Frequencies of populations by condition.

Each population is a row of the plot. Each condition has a lane in every row, over which its samples are spread evenly.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import ScaledTranslation

from scquorum import get
from scquorum._utils import InputError, check_choice, listing
from scquorum.differential import FALSE_DISCOVERY_RATE

from ._conditions import condition_colors, conditions_of
from ._labels import label_inches, names_over_parents, q_text, short_name, short_names, text_inches
from ._layout import label_axes, legend, name_rows, one_axes, write_column
from ._stacked import stacked_bars
from ._style import FONT_SIZE, symbol_of

_Q_INCHES, _Q_LETTERS = 0.55, 60
#: The share of a row's height that its lanes fill.
_LANES_HEIGHT = 0.84
_TICKS = [0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1]
_TICKS_FOR_SMALL_SHARES = [0, 0.001, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2]


def frequencies(
    adata: Any,
    by: str | None = None,
    *,
    split_by: str | None = None,
    key: str = "geowave",
    sample_key: str = "sample",
    of: str = "all",
    pair_key: str | None = None,
    stability_key: str | None = None,
    differential_key: str | None = "auto",
    kind: Literal["points", "stacked"] = "points",
    ax: Axes | None = None,
) -> Axes:
    """Plot each population's share of each sample, by condition.

    Each point is a sample and each bar a condition's median, on a square-root axis that shows rare populations and
    zeros. A dagger marks a population that one sample dominates. The numbers are those of
    :func:`scquorum.get.frequencies`, :func:`scquorum.get.frequency_range` and :func:`scquorum.get.composition`.

    Parameters
    ----------
    adata
        The data.
    by
        An `obs` column with one value for each sample, such as the condition.
    split_by
        A second such column, such as the genotype. Each of its values gets lanes of its own, and a symbol.
    key
        An `obs` column of labels.
    sample_key
        An `obs` column of samples.
    of
        What each population is a share of: "all" cells, its "parent", or a population that is named here.
    pair_key
        An `obs` column, such as the patient, whose samples are joined by lines.
    stability_key
        The `key_added` of :func:`scquorum.tl.stability`, to draw each point's range across its runs.
    differential_key
        The `key_added` of :func:`scquorum.tl.differential_abundance`, whose q-values are written beside the rows.
        "auto" takes a current test of the same shares, groups and pairs, if there is one.
    kind
        "stacked" draws a bar for each sample instead, in which each cell counts once. It has no pairs, ranges or q.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate_study(fold_changes={"pop3": 3})
    >>> ax = scq.pl.frequencies(adata, "condition", key="population", pair_key="donor")
    """
    check_choice("kind", kind, ("points", "stacked"))
    if kind == "stacked":
        return _stacked(adata, by, split_by, key, sample_key, of, ax)

    obs_keys = [name for name in dict.fromkeys([by, split_by, pair_key]) if name is not None]
    table = get.frequencies(adata, key=key, sample_key=sample_key, of=of, obs_keys=obs_keys)
    shares = table.drop(columns=obs_keys)
    populations = shares.columns
    conditions = conditions_of(table, by, split_by)
    factors = [name for name in dict.fromkeys([split_by, by]) if name is not None]
    title = ", ".join(factors)
    ranges = None
    if stability_key is not None:
        ranges = get.frequency_range(adata, key=key, sample_key=sample_key, of=of, stability_key=stability_key)
    composition = get.composition(adata, key=key, by=sample_key)
    is_dominated = composition["dominated"].reindex(populations, fill_value=False)

    names = short_names(populations)
    if of == "parent":
        parents = get.populations(adata, key=key).loc[populations, "parent"]
        names = names_over_parents(populations, parents.fillna(""))
    shown = {"key": key, "sample_key": sample_key, "of": of}
    if pair_key is not None:
        shown["pair_key"] = pair_key
    tests = _tests(adata, differential_key, factors, **shown)
    width, height = _figure_size(names, conditions.categories, title, has_ranges=ranges is not None)
    q_inches = 0 if tests is None else _Q_INCHES
    ax = one_axes(ax, (width + q_inches, height))
    # Both are samples x populations.
    x = shares.to_numpy()
    y = _y_positions(conditions, len(populations))
    handles = _draw_conditions(ax, x, y, conditions, _styles(table, conditions, by, split_by), ranges)
    if pair_key is not None:
        order = np.argsort(conditions.codes, kind="stable")
        _join_pairs(ax, x[order], y[order], table[pair_key].iloc[order])

    largest = np.nanmax(x, initial=1e-4)
    if ranges is not None:
        largest = max(largest, ranges["max"].max())
    _set_square_root_axis(ax, float(largest))
    for row in np.flatnonzero(is_dominated):
        names[row] += " †"
    name_rows(ax, names, striped=True)
    for row in np.flatnonzero(shares.isna().all()):
        ax.text(
            0.02,
            int(row),
            "not known",
            transform=ax.get_yaxis_transform(),
            va="center",
            fontsize=FONT_SIZE,
            color="0.4",
        )
    if factors:
        beside_q = ax.transAxes + ScaledTranslation(q_inches, 0, ax.figure.dpi_scale_trans)
        legend(ax, handles, short_names(conditions.categories), title=short_name(title), bbox_transform=beside_q)
    x_label = _share_label(of)
    if is_dominated.any():
        x_label += "; † mostly from one sample"
    if tests is not None:
        _write_q(ax, tests, populations, conditions.categories)
        if tests.attrs["design"] is not None or split_by is not None:
            x_label += f"\nq is of {short_name(', '.join(tests.attrs['titles'].values()), _Q_LETTERS)}"
            x_label += "".join(f", at {short_name(own)}" for own in tests.attrs["conditions"])
        if tests["without"].map(bool).any():
            x_label += "\nq is of the change relative to the steady populations"
    label_axes(ax, x_label)
    return ax


def _tests(adata: Any, differential_key: str | None, factors: list[str], **shown: Any) -> pd.DataFrame | None:
    """Return the tests of the shares that are shown."""
    if differential_key == "auto":
        differential_key = get.abundance_key(adata, factors, **shown)
    if differential_key is None:
        return None
    tests = get.differential(adata, key=differential_key)
    if not set(tests.attrs["tested"]) <= set(factors):
        raise InputError(
            f"The test {differential_key!r} was of {listing(tests.attrs['tested'])}, and the plot is by {factors}, so "
            "its q-values answer another question. Give the test and the plot the same columns."
        )
    for name, value in shown.items():
        if tests.attrs[name] != value and not (name == "pair_key" and tests.attrs["subject_key"] == value):
            raise InputError(
                f"The test {differential_key!r} had `{name}={tests.attrs[name]!r}`, and the plot has {value!r}, so its "
                "q-values answer another question. Give the test and the plot the same arguments."
            )
    tests[["whole", "without"]] = get.denominators(adata, differential_key)
    return tests


def _stacked(
    adata: Any, by: str | None, split_by: str | None, key: str, sample_key: str, of: str, ax: Axes | None
) -> Axes:
    if of == "parent":
        raise InputError("Stacked bars divide one whole, so `of` must be 'all' or a population's name.")
    obs_keys = [name for name in dict.fromkeys([by, split_by]) if name]
    table = get.frequencies(adata, key=key, sample_key=sample_key, of=of, nested=False, obs_keys=obs_keys)
    shares = table.drop(columns=obs_keys).dropna(axis=1, how="all")
    return stacked_bars(ax, shares, conditions_of(table, by, split_by), get.colors(adata, key), _share_label(of))


def _share_label(of: str) -> str:
    return {"all": "Share of the sample's cells", "parent": "Share of the parent"}.get(of, f"Share of {short_name(of)}")


def _write_q(ax: Axes, tests: pd.DataFrame, populations: pd.Index, conditions: pd.Index) -> None:
    """Write each q-value beside its population, in its condition's lane if several were set against the reference."""
    y = populations.get_indexer(tests["population"]).astype(float)
    if tests["group"].nunique() > 1:
        lanes = conditions.astype(str).get_indexer(tests["group"])
        if (lanes < 0).any():  # the lanes are split, so the groups only keep their order
            lanes = pd.factorize(tests["group"])[0] * (len(conditions) // tests["group"].nunique())
        y += _LANES_HEIGHT * ((lanes + 0.5) / len(conditions) - 0.5)
    write_column(ax, "q", y, map(q_text, tests["q"]), tests["q"] < FALSE_DISCOVERY_RATE)


def _figure_size(names: list[str], conditions: pd.Index, by: str | None, *, has_ranges: bool) -> tuple[float, float]:
    width = 4.7 + text_inches(names)
    if by:
        width += label_inches([by, *conditions]) + 0.4  # the legend
    lane_inches = 0.25 if has_ranges else 0.12
    row_inches = lane_inches * len(conditions) + 0.1
    legend_inches = 0.2 * len(conditions) + 0.6
    height = max(len(names) * row_inches, legend_inches) + 0.7
    return width, height


def _row_tops(n_populations: int) -> np.ndarray:
    """Return the y at which the first lane of each row starts."""
    return np.arange(n_populations) - _LANES_HEIGHT / 2


def _y_positions(conditions: pd.Categorical, n_populations: int) -> np.ndarray:
    """Return the y of each sample's point in each population's row."""
    lane_height = _LANES_HEIGHT / len(conditions.categories)
    by_condition = pd.Series(conditions.codes).groupby(conditions.codes)
    rank = by_condition.cumcount().to_numpy() + 1
    n_samples = by_condition.transform("size").to_numpy()
    lanes_from_top = conditions.codes + rank / (n_samples + 1)
    return _row_tops(n_populations) + lane_height * lanes_from_top[:, None]


def _styles(
    table: pd.DataFrame, conditions: pd.Categorical, by: str | None, split_by: str | None
) -> list[tuple[Any, str]]:
    """Return each condition's colour, by the first factor, and its symbol, by the second if there is one."""
    first, second = conditions_of(table, by), conditions_of(table, split_by or by)
    colors = condition_colors(len(first.categories))
    samples = np.unique(conditions.codes, return_index=True)[1]
    return [(colors[first.codes[sample]], symbol_of(second.codes[sample])) for sample in samples]


def _draw_conditions(
    ax: Axes,
    x: np.ndarray,
    y: np.ndarray,
    conditions: pd.Categorical,
    styles: list[tuple[Any, str]],
    ranges: pd.DataFrame | None,
) -> list[Any]:
    """Draw each condition's points, medians and ranges, and return a legend handle for each condition."""
    n_conditions = len(conditions.categories)
    lane_height = _LANES_HEIGHT / n_conditions

    handles = []
    for code, (color, symbol) in enumerate(styles):
        samples = conditions.codes == code
        points = ax.scatter(
            x[samples], y[samples], s=12, color=color, marker=symbol, linewidths=0, zorder=3, clip_on=False
        )
        handles.append(points)

        medians = pd.DataFrame(x[samples]).median()  # a sample that lacks a parent has NaN
        lane_tops = _row_tops(x.shape[1]) + lane_height * code
        ax.vlines(medians, lane_tops, lane_tops + lane_height, color="black", linewidth=1.2, zorder=4)
        if ranges is not None:
            low = ranges["min"].to_numpy().reshape(x.shape)
            high = ranges["max"].to_numpy().reshape(x.shape)
            ax.hlines(y[samples].ravel(), low[samples].ravel(), high[samples].ravel(), color=color, linewidth=0.6)
    return handles


def _join_pairs(ax: Axes, x: np.ndarray, y: np.ndarray, pairs: pd.Series) -> None:
    """In each population's row, draw a line through the samples of each patient, in the order given."""
    for samples in pairs.groupby(pairs, observed=True).indices.values():
        lines = np.stack([x[samples].T, y[samples].T], axis=-1)  # populations x samples x 2
        ax.add_collection(LineCollection(list(lines), colors="grey", linewidths=0.4))


def _set_square_root_axis(ax: Axes, largest: float) -> None:
    ax.set_xscale("function", functions=(_signed_square_root, _signed_square))
    if largest > _TICKS_FOR_SMALL_SHARES[-1]:
        ax.set_xticks(_TICKS)
    else:
        ax.set_xticks(_TICKS_FOR_SMALL_SHARES)
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.set_xlim(0, min(1, 1.08 * largest))


# matplotlib also transforms places left of 0, such as those of the labels.
def _signed_square_root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))


def _signed_square(values: np.ndarray) -> np.ndarray:
    return values * np.abs(values)
