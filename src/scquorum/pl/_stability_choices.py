"""Plots of what the runs of a stability assessment chose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from scquorum import get
from scquorum._utils import InputError, check_choice, check_count
from scquorum.stability import REFIT

from ._labels import label_inches, short_name, short_names, text_inches
from ._layout import label_axes, legend, name_rows, one_axes, panels
from ._stability_strips import draw_strips
from ._style import ROW_INCHES, color_of

#: More features than this are drawn as curves, not as named bars.
_MAX_NAMED_FEATURES = 60
#: Numbers with more distinct values than this are drawn as points, not as bars.
_MAX_BARS = 12
#: The share of the space between two values that the arms' bars fill.
_BARS_WIDTH = 0.8
#: The names of bars are turned upright if, side by side, they need more room than this.
_BAR_NAMES_INCHES = 3.5


def stability_features(
    data: Any, *, n_top: int | None = None, arm: str = REFIT, key: str = "stability", ax: Axes | None = None
) -> Axes:
    """Plot the share of runs that selected each feature, most often selected first.

    The numbers are `features` and `selection` of :func:`scquorum.get.stability`. Up to 60 features are named bars.
    More are a curve for each modality, which drops in one step if all runs select the same ones.

    Parameters
    ----------
    data
        The data.
    n_top
        Show only this many of each modality.
    arm
        "refit" or "frozen:<step>".
    key
        The `key_added` of :func:`scquorum.tl.stability`.
    ax
        Axes to draw in.

    Returns
    -------
    The axes.

    Examples
    --------
    >>> import functools, scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(60, n_markers=30)
    >>> steps = [("select", functools.partial(scq.pp.select_features, n_top=8)), ("cluster", KMeans(5))]
    >>> scq.tl.stability(adata, steps, n_resamples=10)
    >>> ax = scq.pl.stability_features(adata)
    """
    result = get.stability(data, key=key)
    check_choice("arm", arm, result.arms)
    features = result.features[result.features["arm"] == arm]
    selection = result.selection[result.selection["arm"] == arm]
    if features.empty:
        raise InputError("No run selected features. Use `pp.select_features`, or call `scq.record(features=names)`.")
    if n_top is not None:
        features = features.groupby("modality").head(check_count("n_top", n_top))
    if len(features) <= _MAX_NAMED_FEATURES:
        return _feature_bars(ax, features, selection)
    return _feature_curves(ax, features, selection)


def _feature_bars(ax: Axes | None, features: pd.DataFrame, selection: pd.DataFrame) -> Axes:
    width = 5.5 + label_inches(features["feature"])
    height = 1 + ROW_INCHES * len(features)
    ax = one_axes(ax, (width, height))
    names: list[str] = []
    for i, row in enumerate(selection.itertuples()):
        in_modality = features[features["modality"] == row.modality]
        y = len(names) + np.arange(len(in_modality))
        ax.barh(y, in_modality["frequency"], color=color_of(i), label=_modality_label(row.modality, row.nogueira))
        names += short_names(in_modality["feature"])
    legend(ax)
    name_rows(ax, names)
    ax.set_xlim(0, 1)
    label_axes(ax, "Share of runs that selected it")
    return ax


def _feature_curves(ax: Axes | None, features: pd.DataFrame, selection: pd.DataFrame) -> Axes:
    ax = one_axes(ax, (6.8, 3.4))
    for i, row in enumerate(selection.itertuples()):
        in_modality = features[features["modality"] == row.modality]
        label = _modality_label(row.modality, row.nogueira)
        ax.stairs(in_modality["frequency"], linewidth=1.5, color=color_of(i), label=label)
    legend(ax)
    ax.set_ylim(0, 1.03)
    label_axes(ax, "Features, most often selected first", "Share of runs that selected it")
    return ax


def _modality_label(modality: str, nogueira: float) -> str:
    name = short_name(modality)
    if not np.isfinite(nogueira):
        return f"{name} all kept"
    return f"{name}\nNogueira's index {nogueira:.2f}".strip()  # an AnnData's one modality has no name


def stability_tuning(
    data: Any, parameters: str | Sequence[str] | None = None, *, key: str = "stability", ax: Axes | None = None
) -> dict[str, Axes]:
    """Plot the spread over runs of the number of clusters and of each tuned or recorded value, by arm.

    The numbers are `tuning` of :func:`scquorum.get.stability`.

    Parameters
    ----------
    data
        The data.
    parameters
        The values to show. By default all, except text that takes over 12 different values.
    key
        The `key_added` of :func:`scquorum.tl.stability`.
    ax
        Axes to replace with the panels.

    Returns
    -------
    The axes of each parameter, by its name.

    Examples
    --------
    >>> import scquorum as scq
    >>> from sklearn.cluster import KMeans
    >>> adata = scq.datasets.simulate(100, spread=1.2)
    >>> scq.tl.stability(adata, [("kmeans", scq.cluster.SelectK(KMeans(), range(2, 7)))], n_resamples=10)
    >>> list(scq.pl.stability_tuning(adata))
    ['n_clusters', 'kmeans.n_clusters']
    """
    result = get.stability(data, key=key)
    arms = result.arms
    tables = _drawable_parameters(result.tuning)
    if parameters is None or len(parameters) == 0:
        names = list(tables)
    elif isinstance(parameters, str):
        names = [parameters]
    else:
        names = list(dict.fromkeys(parameters))
    for name in names:
        check_choice("parameters", name, tables)

    bar_names = {}
    for name in names:
        values = tables[name]["value"]
        if values.nunique() <= _MAX_BARS:
            bar_names[name] = _bar_names(values)
    upright_inches = sum(text_inches(texts) for texts in bar_names.values() if _are_crowded(texts))
    panel_height = max(1.9, 0.9 + 0.25 * len(arms))
    height = panel_height * len(names) + upright_inches
    width = 5 + 2 * label_inches(arms)
    axes = panels(ax, names, n_columns=1, size=(width, height))

    for name, panel in axes.items():
        if name in bar_names:
            _parameter_bars(panel, tables[name], arms, bar_names[name])
            label_axes(panel, short_name(name), "Share of runs")
        else:
            _parameter_points(panel, tables[name], arms)
            label_axes(panel, short_name(name))
    return axes


def _drawable_parameters(tuning: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows of each parameter that is a number or takes few values."""
    tables = {}
    for name, table in tuning.groupby("parameter", sort=False):
        values = table["value"]
        if values.nunique() <= _MAX_BARS or pd.api.types.is_numeric_dtype(values.infer_objects()):
            tables[name] = table
    return tables


def _bar_names(values: pd.Series) -> list[str]:
    """Name the distinct values of a parameter, in the order of `crosstab`."""
    distinct = values.groupby(values).size().index
    names = []
    for value in distinct:
        if isinstance(value, float):
            names.append(f"{value:.5g}")
        else:
            names.append(value)
    return short_names(names)


def _are_crowded(bar_names: list[str]) -> bool:
    return (len(bar_names) + 1) * text_inches(bar_names) > _BAR_NAMES_INCHES


def _parameter_bars(ax: Axes, table: pd.DataFrame, arms: Sequence[str], bar_names: list[str]) -> None:
    """Draw, for each value, a bar for each arm: the share of its runs that chose the value."""
    shares = pd.crosstab(table["value"], table["arm"], normalize="columns")
    shares = shares.reindex(columns=arms)
    n_values = len(shares)
    arm_names = short_names(arms)
    bar_width = _BARS_WIDTH / len(arms)
    left_edges = np.arange(n_values) - _BARS_WIDTH / 2
    for i, arm in enumerate(arms):
        x = left_edges + (i + 0.5) * bar_width
        ax.bar(x, shares[arm], bar_width, color=color_of(i), label=arm_names[i])
    rotation = 90 if _are_crowded(bar_names) else 0
    ax.set_xticks(range(n_values), bar_names, rotation=rotation)
    ax.set_xlim(-0.8, n_values - 0.2)
    ax.set_ylim(0, 1.03)
    legend(ax)


def _parameter_points(ax: Axes, table: pd.DataFrame, arms: Sequence[str]) -> None:
    rows = {}
    for arm, label in zip(arms, short_names(arms), strict=True):
        rows[label] = table.loc[table["arm"] == arm, "value"]
    colors = [color_of(i) for i in range(len(arms))]
    draw_strips(ax, rows, colors)
