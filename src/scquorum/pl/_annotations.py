"""Bars of `obs` columns above a heatmap of subjects."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.patches import Patch

from scquorum import get
from scquorum._utils import InputError, suggest

from ._labels import label_inches, short_name, short_names
from ._layout import label_axes, legend, panels
from ._points import color_codes
from ._style import PALETTE

_BAR_INCHES = 0.17
_MOST_CLASSES = 20
_ENTRY_INCHES = 0.15
_RAMPS = ("Purples", "Greens", "Oranges", "Greys")


class Annotations:
    """Each column's colour for each subject, and the entries of their legend. A missing value is white."""

    def __init__(self, data: Any, key: str, others: str | Sequence[str]) -> None:
        self.names = list(dict.fromkeys([key, *([others] if isinstance(others, str) else others)]))
        self._colors: list[np.ndarray] = []
        self._entries: list[Patch] = []
        self._n_ramps = self._n_classes = 0
        for name in self.names:
            if name not in data.obs:
                raise InputError(f"`annotations`: there is no column {name!r} in `obs`. {suggest(name, data.obs)}")
            column = data.obs[name]
            self._entries.append(Patch(visible=False, label=short_name(name)))
            if pd.api.types.is_float_dtype(column) or (column.dtype.kind in "iu" and column.nunique() > 8):
                self._add_numbers(column.to_numpy(dtype=float, na_value=np.nan))
            else:
                self._add_classes(data, name)

    def _add_numbers(self, values: np.ndarray) -> None:
        ramp = colormaps[_RAMPS[self._n_ramps % len(_RAMPS)]]
        self._n_ramps += 1
        known = np.ma.masked_invalid(values)
        self._colors.append(ramp(0.15 + 0.85 * Normalize()(known)))
        if known.count():
            self._entries += [Patch(color=ramp(0.15), label=f"{known.min():.3g}")]
            self._entries += [Patch(color=ramp(1.0), label=f"{known.max():.3g}")]

    def _add_classes(self, data: Any, name: str) -> None:
        colors = get.colors(data, name)
        is_first = name == self.names[0]
        if len(colors) > _MOST_CLASSES and not is_first:
            raise InputError(f"`obs[{name!r}]` has {len(colors)} values, and a bar can tell {_MOST_CLASSES} apart.")
        if not is_first and f"{name}_colors" not in data.uns:  # or every bar would start with the same blue
            palette = [*PALETTE[::-1], *colormaps["tab20b"](range(20))]
            colors = pd.Series(
                [palette[(self._n_classes + i) % len(palette)] for i in range(len(colors))], colors.index
            )
            self._n_classes += len(colors)
        codes = color_codes(colors, data.obs[name])
        self._colors.append(to_rgba_array([*colors, "white"])[codes])
        for label, color in list(zip(short_names(colors.index), colors, strict=True))[:_MOST_CLASSES]:
            self._entries.append(Patch(color=color, label=label))

    def draw_around(
        self, ax: Axes | None, widths: dict[str | None, float], height: float, margin: float, order: np.ndarray
    ) -> dict[str, Axes]:
        """Make a row of panels, with the bars above the first, for subjects in this order, and the legend beside all.

        The sizes are in inches. `margin` is the width that the panels' labels need.
        """
        legend_width = label_inches(entry.get_label() for entry in self._entries) + 0.3
        legend_height = _ENTRY_INCHES * len(self._entries) + 0.3
        all_widths = [*widths.values(), legend_width]
        heights = [_BAR_INCHES * len(self.names), max(height, legend_height)]
        size = (sum(all_widths) + margin, sum(heights) + 0.7)
        blanks = [None] * (len(widths) - 1)
        names = ["annotations", *blanks, "legend", *widths, "legend"]
        axes = panels(ax, names, len(all_widths), size, width_ratios=all_widths, height_ratios=heights)

        bars, key = axes["annotations"], axes["legend"]
        bars.imshow(np.array(self._colors)[:, order], aspect="auto", interpolation="nearest")
        bars.set_yticks(range(len(self.names)), short_names(self.names))
        bars.set_xticks([])
        label_axes(bars)
        key.set_axis_off()
        legend(key, handles=self._entries, bbox_to_anchor=(0, 1), labelspacing=0.2, handlelength=1, borderaxespad=0)
        for entry, text in zip(self._entries, key.get_legend().get_texts(), strict=True):  # type: ignore[union-attr]
            text.set_fontweight("normal" if entry.get_visible() else "bold")
        return axes
