"""A tree of named populations, each defined by its markers."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scquorum._utils import InputError, suggest

from ._terms import DIM, HIGH, LOW, NEGATIVE, POSITIVE, Terms, phenotype_text

UNASSIGNED = "Unassigned"
#: The parent of a population at the top.
TOP = -1
_MAX_POPULATIONS = 500
_MAX_DEPTH = 20

#: Which of negative (0), dim (1) and bright (2) each level allows, on a marker that has all three.
_GRADES = {NEGATIVE: {0}, LOW: {0, 1}, DIM: {1}, POSITIVE: {1, 2}, HIGH: {2}}

Path = tuple[str, ...]


@dataclass(frozen=True)
class Definitions:
    """Populations in the order of a gating scheme, each followed by those within it.

    One with no terms is a mere group: its children are judged as if they stood in its place.
    """

    names: list[str]
    parents: list[int]
    terms: list[Terms]

    @classmethod
    def of(cls, terms_by_path: Mapping[Path, Terms]) -> "Definitions":
        """Arrange and name the populations, and refuse definitions that can't all be met."""
        _check_paths(terms_by_path)
        rank = {path: number for number, path in enumerate(terms_by_path)}
        paths = sorted(terms_by_path, key=lambda path: [rank[path[: depth + 1]] for depth in range(len(path))])
        position = {path: number for number, path in enumerate(paths)}
        parents = [position.get(path[:-1], TOP) for path in paths]
        definitions = cls(_names(paths, parents), parents, [terms_by_path[path] for path in paths])
        definitions._check_terms()
        return definitions

    @classmethod
    def from_tables(cls, populations: pd.DataFrame, terms: pd.DataFrame) -> "Definitions":
        """Return the definitions that gave these tables."""
        names = list(populations.index)
        parents = [names.index(parent) if parent else TOP for parent in populations["parent"]]
        terms_of: dict[str, dict[str, str]] = {name: {} for name in names}
        for name, marker, level in zip(terms["population"], terms["marker"], terms["level"], strict=True):
            terms_of[name][marker] = level
        return cls(names, parents, list(terms_of.values()))

    def populations_table(self) -> pd.DataFrame:
        """Return each population's parent, which is "" at the top, and its phenotype."""
        parents = ["" if parent == TOP else self.names[parent] for parent in self.parents]
        columns = {"parent": parents, "phenotype": [phenotype_text(terms) for terms in self.terms]}
        return pd.DataFrame(columns, pd.Index(self.names, name="population", dtype=object), dtype=object)

    def terms_table(self) -> pd.DataFrame:
        """Return a row for each term."""
        rows = []
        for name, terms in zip(self.names, self.terms, strict=True):
            rows += [(name, marker, level) for marker, level in terms.items()]
        return pd.DataFrame(rows, columns=["population", "marker", "level"], dtype=object).rename(index=str)

    def wide_table(self) -> pd.DataFrame:
        """Return populations x markers, indexed by path, as a person would write the definitions."""
        paths = []
        for population in range(len(self.names)):
            steps = [self.names[step] for step in [*reversed(self.ancestors(population)), population]]
            paths.append("/".join(steps))
        table = pd.DataFrame([dict(terms) for terms in self.terms], pd.Index(paths, name="population"), self.markers)
        return table.fillna("")

    def labels(self, populations: np.ndarray) -> pd.Categorical:
        """Return the name of each cell's population, where -1 is none. A population without cells is a category too."""
        codes = np.where(populations < 0, len(self.names), populations)
        return pd.Categorical.from_codes(codes, [*self.names, UNASSIGNED])

    @property
    def markers(self) -> list[str]:
        """Every marker that a definition names."""
        return list(dict.fromkeys(marker for terms in self.terms for marker in terms))

    def ancestors(self, population: int) -> list[int]:
        """Return a population's parent, then that one's, and so on."""
        parent = self.parents[population]
        return [] if parent == TOP else [parent, *self.ancestors(parent)]

    def children(self, parent: int) -> list[int]:
        """Return the populations among which the cells of a parent are shared out."""
        found = []
        for child, own_parent in enumerate(self.parents):
            if own_parent == parent:
                found += [child] if self.terms[child] else self.children(child)
        return found

    def inherited(self, population: int) -> set[tuple[str, str]]:
        """Return the terms that a population's ancestors have settled."""
        return {term for ancestor in self.ancestors(population) for term in self.terms[ancestor].items()}

    def own_terms(self, population: int) -> Terms:
        """Return a population's terms, less those that it repeats from its ancestors."""
        inherited = self.inherited(population)
        return dict(term for term in self.terms[population].items() if term not in inherited)

    def _check_terms(self) -> None:
        first_with: dict[frozenset[tuple[str, str]], int] = {}
        for population, terms in enumerate(self.terms):
            name = self.names[population]
            if not terms:
                if population not in self.parents:
                    raise InputError(
                        f"{name!r} has no marker in its definition. Give it one, or drop it: cells that fit no "
                        "definition keep their parent's name."
                    )
                continue
            self._check_against_ancestors(population)
            whole = frozenset({*terms.items(), *self.inherited(population)})
            first = first_with.setdefault(whole, population)
            if first != population:
                raise InputError(
                    f"{self.names[first]!r} and {name!r} have the same definition, {phenotype_text(terms)}. Add a "
                    "marker that tells them apart, or drop one."
                )

    def _check_against_ancestors(self, population: int) -> None:
        for ancestor in self.ancestors(population):
            for marker, level in self.terms[population].items():
                above = self.terms[ancestor].get(marker)
                if above is None:
                    continue
                if _GRADES[level].isdisjoint(_GRADES[above]) or (above, level) == (LOW, POSITIVE):
                    raise InputError(
                        f"{self.names[population]!r} is {marker}{level}, which contradicts {self.names[ancestor]!r} "
                        f"above it, which is {marker}{above}. Change one, or move the population."
                    )


def _check_paths(terms_by_path: Mapping[Path, Terms]) -> None:
    if not 0 < len(terms_by_path) <= _MAX_POPULATIONS:
        raise InputError(f"`definitions` must hold 1 to {_MAX_POPULATIONS} populations, not {len(terms_by_path):,}.")
    for path in terms_by_path:
        written = "/".join(path)
        if not all(path) or len(path) > _MAX_DEPTH:
            raise InputError(f"{written!r} must be 1 to {_MAX_DEPTH} names with '/' between them, none of them empty.")
        if path[-1].casefold() == UNASSIGNED.casefold():
            raise InputError(f"{UNASSIGNED!r} is kept for the cells that fit no definition. Rename {written!r}.")
        if len(path) > 1 and path[:-1] not in terms_by_path:
            parent = "/".join(path[:-1])
            others = ["/".join(other) for other in terms_by_path if other != path]
            hint = f"{suggest(parent, others)} " if others else ""
            raise InputError(
                f"{written!r} is nested in {parent!r}, which isn't defined. {hint}A parent that "
                "only groups its children may have an empty definition. If the '/' is part of a name, replace it."
            )


def _names(paths: list[Path], parents: list[int]) -> list[str]:
    """Name each population by the end of its path, with its parent's name before that if it occurs twice."""
    n_uses = Counter(path[-1] for path in paths)
    names: list[str] = []
    for path, parent in zip(paths, parents, strict=True):
        name = path[-1]
        if n_uses[name] > 1 and parent != TOP:
            name = f"{names[parent]} {name}"
        if name in names:
            other = paths[names.index(name)]
            raise InputError(f"Both {'/'.join(other)!r} and {'/'.join(path)!r} would be called {name!r}. Rename one.")
        names.append(name)
    return names
