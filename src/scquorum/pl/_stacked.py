"""Each sample's cells as one bar, divided among the populations."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ._heatmap import name_ticks
from ._labels import label_inches, short_names
from ._layout import label_axes, legend, one_axes
from ._style import FONT_SIZE, GREY, LEGEND_ROWS, ROW_INCHES

_BARS_INCHES = 3.2
_MOST_NAMED = 80


def stacked_bars(
    ax: Axes | None, shares: pd.DataFrame, conditions: pd.Categorical, colors: pd.Series, y_label: str
) -> Axes:
    """Draw samples x populations whose rows sum to 1, with a gap between conditions."""
    order = np.argsort(conditions.codes, kind="stable")
    shares, codes = shares.iloc[order].fillna(0), conditions.codes[order]
    shares = shares.loc[:, shares.sum() > 0]
    x = np.arange(len(shares)) + codes

    n_columns = math.ceil(shares.shape[1] / LEGEND_ROWS)
    bars_inches = max(2, ROW_INCHES * min(x[-1] + 1, _MOST_NAMED))
    width = bars_inches + 0.9 + n_columns * (label_inches(shares.columns) + 0.35)
    ax = one_axes(ax, (width, _BARS_INCHES + label_inches(shares.index) + 0.4))

    bottoms = shares.cumsum(axis=1) - shares
    handles = []
    for name in shares:
        handles.append(ax.bar(x, shares[name], 0.9, bottoms[name], color=colors.get(name, GREY), linewidth=0))
    legend(ax, handles[::-1], short_names(shares.columns)[::-1], ncols=n_columns, labelspacing=0.3)

    for code, name in enumerate(short_names(conditions.categories)):
        ax.text(x[codes == code].mean(), 1.01, name, ha="center", va="bottom", fontsize=FONT_SIZE + 1)
    names = pd.Series(list(shares.index), x).reindex(range(x[-1] + 1), fill_value="")
    name_ticks(ax.xaxis, pd.Index(names), _MOST_NAMED)
    ax.tick_params(axis="x", labelrotation=90, length=0)
    ax.set(xlim=(-0.7, x[-1] + 0.7), ylim=(0, 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.spines[["top", "right"]].set_visible(False)
    label_axes(ax, y=y_label)
    return ax
