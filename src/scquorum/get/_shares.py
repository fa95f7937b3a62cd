"""Which labels count towards a population, and towards the whole of which it is a share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scquorum._adata import Data, keys, nesting, paths_of
from scquorum._utils import InputError, suggest, warn

ALL, PARENT = "all", "parent"


@dataclass(frozen=True)
class Shares:
    """A table of shares, as sums of the counts of labels. Both matrices are labels x populations."""

    populations: pd.Index
    parts: np.ndarray
    wholes: np.ndarray
    is_of_all: np.ndarray

    @classmethod
    def of(cls, data: Data, key: str, labels: pd.Index, of: str, *, nested: bool = True) -> "Shares":
        """Lay out each population as a share of all cells, of its parent or of a named population."""
        table = nesting(data, key)
        if table is None:
            _check_flat(data, key, of, nested)
        paths = {} if table is None else paths_of(table)
        paths |= {label: [label] for label in labels if label not in paths}
        if of not in (ALL, PARENT):
            _check_has_children(of, paths)
            paths_shown = {name: path for name, path in paths.items() if of in path[:-1] or name == of}
        else:
            paths_shown = paths

        def within(population: str) -> list[bool]:
            return [population in paths[label] for label in labels]

        parts, wholes, is_of_all = [], [], []
        for name, path in paths_shown.items():
            parts.append(within(name) if nested else list(labels == name))
            is_of_all.append(of == ALL or (of == PARENT and len(path) == 1))
            if is_of_all[-1]:
                wholes.append([True] * len(labels))
            else:
                wholes.append(within(path[-2] if of == PARENT else of))
        populations = pd.Index(list(paths_shown), name=key)
        return cls(populations, np.array(parts, int).T, np.array(wholes, int).T, np.array(is_of_all))

    def with_unlabelled(self) -> "Shares":
        """Add a last label, whose cells count only where the whole is all cells."""
        parts = np.vstack([self.parts, np.zeros_like(self.parts[0])])
        return Shares(self.populations, parts, np.vstack([self.wholes, self.is_of_all]), self.is_of_all)

    def counts(self, by_label: np.ndarray) -> np.ndarray:
        """Return samples x populations, from the counts of samples x labels."""
        return by_label @ self.parts

    def __call__(self, by_label: np.ndarray) -> np.ndarray:
        """Return the shares, which are NaN where a sample has no cell in the whole."""
        wholes = (by_label @ self.wholes).astype(float)
        wholes[wholes == 0] = np.nan
        return self.counts(by_label) / wholes


def _check_flat(data: Data, key: str, of: str, nested: bool) -> None:
    lineage = data.obs.get(keys.lineage_column(key))
    was_nested = lineage is not None and not set(data.obs[key].dropna().unique()) <= set(lineage.unique())
    if was_nested:
        problem = f"`uns[{key!r}]`, which says how the names in `obs[{key!r}]` nest, is gone, as after joining objects"
    else:
        problem = f"The labels in `obs[{key!r}]` aren't nested"
    if of != ALL:
        raise InputError(f"{problem}, so `of` must be 'all'. Name them with `scq.tl.identify` or `scq.tl.annotate`.")
    if was_nested and nested:
        warn(f"{problem}. A parent now counts only the cells in none of its children. Run `scq.tl.identify` again.")


def _check_has_children(of: str, paths: dict[str, list[str]]) -> None:
    parents = dict.fromkeys(path[-2] for path in paths.values() if len(path) > 1)
    if not isinstance(of, str) or of not in parents:
        raise InputError(
            f"`of` must be 'all', 'parent' or a population that has others within it, not {of!r}. "
            f"{suggest(of, parents)}"
        )
