"""The branches of the tree of populations.

Many of its heights are tied, which would hide the order of the splits. So each node is drawn one step to the left of
its furthest child, whatever its height.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb

from ._labels import text_inches
from ._style import FONT_SIZE

#: A step has room for a node's name, until the tree is this wide.
_STEP_INCHES = 0.25
_MAX_INCHES = 6.0
_NAME_FONT_SIZE = FONT_SIZE - 2.5
_ABOVE_CUT_COLOR = "0.25"
#: Branches have this share of their population's brightness, since thin lines in a pale colour are hard to see.
_BRIGHTNESS = 0.75


def lay_out(nodes: pd.DataFrame, *, stop_at_populations: bool) -> pd.DataFrame:
    """Return the rows of `get.tree` that are drawn, from the top down, with their places.

    The tips have `steps` 0 and lie at `y` = 0, 1 and so on. A node spans the `n_rows` tips from `first_row` to
    `last_row`, around its `middle_row`, and lies `within` a population unless it is above the cut.
    """
    children: dict[str, list[str]] = {name: [] for name in nodes.index}
    largest_first = nodes.iloc[1:].sort_values("size", ascending=False, kind="stable")
    for name, parent in largest_first["parent"].items():
        children[parent].append(str(name))

    # From the root down: the order of the nodes, and the population of each.
    within = nodes["population"].dropna().to_dict()
    order = []
    waiting = [nodes.index[0]]
    while waiting:
        name = waiting.pop()
        order.append(name)
        if name in within and stop_at_populations:
            children[name] = []
        for child in reversed(children[name]):
            waiting.append(child)
            if name in within:
                within[child] = within[name]

    # From the tips up: their places.
    tips = [name for name in order if not children[name]]
    places = {name: {"steps": 0, "y": float(row), "first_row": row, "last_row": row} for row, name in enumerate(tips)}
    for name in reversed(order):
        if children[name]:
            upper, lower = (places[child] for child in children[name])
            places[name] = {
                "steps": 1 + max(upper["steps"], lower["steps"]),
                "y": (upper["y"] + lower["y"]) / 2,
                "first_row": upper["first_row"],
                "last_row": lower["last_row"],
            }
    layout = nodes.loc[order].join(pd.DataFrame.from_dict(places, orient="index"))
    layout["n_rows"] = layout["last_row"] - layout["first_row"] + 1
    layout["middle_row"] = (layout["first_row"] + layout["last_row"]) / 2
    layout["within"] = pd.Series(within, dtype=object)
    return layout


def branches_inches(layout: pd.DataFrame) -> float:
    """Return the width that the branches need. The root has a stem of one step."""
    return min(_STEP_INCHES * (layout["steps"].max() + 1), _MAX_INCHES)


def draw_branches(ax: Axes, layout: pd.DataFrame, colors: pd.Series, width: float, *, with_names: bool) -> None:
    """Draw the root at the left and each population in its colour. Name the inner nodes whose stems have room."""
    n_steps = layout["steps"].max() + 1
    step_inches = width / n_steps
    lines = []
    line_colors = []
    for name, node in layout.iterrows():
        if pd.isna(node["parent"]):
            start = (n_steps, node["y"])
        else:
            start = (layout.loc[node["parent"], "steps"], layout.loc[node["parent"], "y"])
        corner = (start[0], node["y"])
        end = (node["steps"], node["y"])
        lines.append([start, corner, end])
        is_below_cut = pd.notna(node["within"]) and pd.isna(node["population"])
        color: Any = _ABOVE_CUT_COLOR
        if is_below_cut:
            color = _BRIGHTNESS * np.array(to_rgb(colors[node["within"]]))
        line_colors.append(color)

        stem_inches = step_inches * (start[0] - node["steps"])
        name_inches = text_inches([str(name)]) * _NAME_FONT_SIZE / FONT_SIZE
        if with_names and node["steps"] > 0 and stem_inches > name_inches + 0.04:
            style: dict[str, Any] = {"ha": "right", "va": "bottom", "fontsize": _NAME_FONT_SIZE, "in_layout": False}
            ax.annotate(str(name), end, (-2.5, 0.9), textcoords="offset points", **style)

    ax.add_collection(LineCollection(lines, colors=line_colors, linewidths=0.9), autolim=False)
    cut = layout.dropna(subset="population")
    dots = ax.scatter(cut["steps"], cut["y"], s=16, c=colors[cut["population"]].tolist(), zorder=3)
    dots.set(edgecolor="black", linewidth=0.5, clip_on=False, in_layout=False)
    ax.set_xlim(n_steps, 0)
    ax.set_xticks([])
    ax.spines[:].set_visible(False)
