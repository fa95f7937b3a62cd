"""Finding the populations, their groups and their markers in a table of definitions."""

import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from scquorum._channels import MarkerFinder
from scquorum._tables import Grid, check_spelling, grid_width, plain, read_grids, tidy, without_totals
from scquorum._utils import InputError, listing, suggest
from scquorum.phenotypes import level_of

#: The heading of a cell that holds a whole phenotype.
PHENOTYPE = "phenotype"

_NAME_TITLES = ("population", "populations", "celltype", "celltypes", "name", "path")
_PHENOTYPE_TITLES = (PHENOTYPE, "phenotypes", "definition", "definitions", "markers")
#: Scyan's tables have a column "level" for each rank of groups.
_GROUP_TITLES = ("level", "group")
_NO_PARENT = ("", "na", "nan", "none", "root", "all", "allcells")
_REMARK_TITLES = ("note", "remark", "comment", "description", "reference", "source", "color", "colour")
_MAX_HEADER_ROWS = 50


class Row(NamedTuple):
    """A population, and what is written of it under each heading."""

    path: tuple[str, ...]
    cells: list[tuple[str, Any]]


def rows_of_table(source: pd.DataFrame | str | PathLike[str], find: MarkerFinder) -> list[Row]:
    """Return a row for each population, and for each group that is named only in a column of groups."""
    if isinstance(source, pd.DataFrame):
        header, *body = _from_header_on([_as_grid(source)], find, "The table")
        n_in_index = source.index.nlevels
    else:
        header, *body = _from_header_on(read_grids(source), find, repr(Path(source).name))
        n_in_index = 0
    body = without_totals(body)
    columns = [list(column) for column in zip(*body, strict=True)]
    names_at = _names_column(header, columns, find)

    parents, groups, asked = None, [], []
    for position, (heading, column) in enumerate(zip(header, columns, strict=True)):
        title = plain(heading)
        if position == names_at or not any(column) or _numbers_the_rows(heading, column):
            continue
        if title.startswith("parent"):
            parents = _names_in(column)
        elif title.startswith(_GROUP_TITLES) or position < n_in_index:
            groups.append(_groups_in(heading, column))
        elif title in _PHENOTYPE_TITLES:
            asked.append((PHENOTYPE, column))
        elif not title.startswith(_REMARK_TITLES):
            asked.append((heading, column))
    _check_zeros([cell for heading, column in asked if heading != PHENOTYPE for cell in column])

    names = columns[names_at]
    if "" in names:
        raise InputError(f"Row {names.index('') + 1} of the definitions has no name under {header[names_at]!r}.")
    if parents is not None:
        paths = _paths_from_parents(names, parents)
    elif groups:
        paths = _paths_in_groups(names, groups)
    else:
        paths = [tuple(map(tidy, name.split("/"))) for name in names]

    rows: list[Row] = []
    known = set(paths)
    for number, path in enumerate(paths):
        for group in [path[:depth] for depth in range(1, len(path))]:
            if groups and group not in known:
                known.add(group)
                rows.append(Row(group, []))
        rows.append(Row(path, [(heading, column[number]) for heading, column in asked]))
    return rows


def _names_in(column: Sequence[str]) -> list[str]:
    """Return a column of parents or groups, with "" for none."""
    return ["" if plain(cell) in _NO_PARENT else cell for cell in column]


def _groups_in(heading: str, column: Sequence[str]) -> list[str]:
    groups = _names_in(column)
    if all(re.fullmatch(r"[\d.]*", group) for group in groups) and any(groups):
        raise InputError(
            f"The column {heading!r} must name each population's group, and has numbers. To nest populations, write "
            "their paths, as in 'T cells/CD4 T', or add a column 'parent'."
        )
    return groups


def _as_grid(table: pd.DataFrame) -> Grid:
    index_names = [name or "" for name in table.index.names]
    grid = [[tidy(heading) for heading in [*index_names, *table.columns]]]
    for row in table.reset_index(allow_duplicates=True).itertuples(index=False):
        cells = ["" if pd.isna(cell) else tidy(cell) for cell in row]
        is_empty = not any(cells[1:]) and (not cells[0] or cells[0].isdigit())
        if not is_empty:
            grid.append(cells)
    return grid


def _from_header_on(grids: Sequence[Grid], find: MarkerFinder, name: str) -> Grid:
    """Return the header and the rows below it, from the reading whose header names the most markers."""
    candidates: list[tuple[tuple[int, int], Grid]] = []
    for grid in grids:
        width = grid_width(grid)
        if len(grid) > 1 and {len(row) for row in grid[1:]} == {len(grid[0]) + 1}:
            grid[0].insert(0, "")  # R writes no heading above the row names
        rows = [row + [""] * (width - len(row)) for row in grid]
        merits = [_merit_as_header(row, find) for row in rows[:_MAX_HEADER_ROWS]]
        if merits:
            header, *below = rows[merits.index(max(merits)) :]
            candidates.append((max(merits), [header, *(row for row in below if row != header)]))
    if not candidates:
        raise InputError(f"{name} is empty.")
    merit, best = max(candidates, key=lambda candidate: candidate[0])
    has_marker_column = any(sum(find(row[0]) is not None for row in grid if row[0]) > 1 for grid in grids)
    if has_marker_column and not any(find(cell) or plain(cell) in _PHENOTYPE_TITLES for cell in best[0][1:]):
        raise InputError(f"{name} has markers in rows. Transpose it, so that each row is a population.")
    if len(best) < 2 or len(best[0]) < 2:
        raise InputError(f"{name} needs a header row of markers, and below it a row for each population.")
    if any(other_merit == merit and other != best for other_merit, other in candidates):
        raise InputError(f"Several sheets of {name} hold definitions. Pass `pandas.read_excel(path, sheet_name=...)`.")
    return best


def _merit_as_header(row: Sequence[str], find: MarkerFinder) -> tuple[int, int]:
    """Count a row's known headings and, should it have none, the cells that could be headings."""
    words = [cell for cell in row if level_of(cell) is None]
    n_known = sum(plain(cell) in (*_NAME_TITLES, *_PHENOTYPE_TITLES) or find(cell) is not None for cell in words)
    return n_known, len(words)


def _numbers_the_rows(heading: str, column: Sequence[str]) -> bool:
    """Tell an index that pandas or R saved with the table."""
    is_untitled = not heading or heading.startswith("Unnamed")
    return is_untitled and all(cell.isdigit() for cell in column) and len(set(column)) == len(column)


def _names_column(header: Sequence[str], columns: Sequence[Sequence[str]], find: MarkerFinder) -> int:
    """Return the position of the populations' names: under a title that says so, or else before the markers."""
    titled, others = [], []
    for position, (heading, column) in enumerate(zip(header, columns, strict=True)):
        if find(heading) is not None or not any(column) or _numbers_the_rows(heading, column):
            continue
        if plain(heading) in _NAME_TITLES:
            titled.append(position)
        elif any(level_of(cell) is None for cell in column):
            others.append(position)
    if not titled and not others:
        raise InputError(f"The definitions need a column 'population' with the names. They have {listing(header)}.")
    return (titled or others)[0]


def _check_zeros(cells: Sequence[str]) -> None:
    """Refuse a 0 unless it plainly means dim, as it does for Scyan. Other tools write it for negative or either."""
    n_zeros = sum(bool(cell) and not cell.strip("0.,") for cell in cells)
    levels = [level_of(cell) for cell in cells]
    if n_zeros > min(levels.count(""), levels.count("-")):
        raise InputError(
            "A 0 in these definitions could mean negative, dim or either. Write -1 for negative, 'dim' for dim, and "
            "leave a cell blank for either."
        )


def _paths_from_parents(names: Sequence[str], parents: Sequence[str]) -> list[tuple[str, ...]]:
    """Return each population's path. A parent is the nearest row above with that name, or else the first below."""
    paths = []
    for row, name in enumerate(names):
        path = [name]
        while parents[row]:
            if parents[row] not in names:
                raise InputError(
                    f"The parent of {path[0]!r}, {parents[row]!r}, has no row. {suggest(parents[row], names)}"
                )
            if len(path) > len(names):
                raise InputError(f"{name!r} is nested within itself. Correct the column of parents.")
            candidates = [other for other, other_name in enumerate(names) if other_name == parents[row]]
            row = max((other for other in candidates if other < row), default=candidates[0])
            path.insert(0, names[row])
        paths.append(tuple(path))
    return paths


def _paths_in_groups(names: Sequence[str], groups: Sequence[Sequence[str]]) -> list[tuple[str, ...]]:
    """Return each population's path, from columns of groups. A group with the name of a row at the top is that row."""
    every_name = pd.Series([*names, *(group for column in groups for group in column if group)])
    check_spelling(every_name, "The table of definitions")
    widest_first = sorted(groups, key=lambda column: len(set(column)))
    above = [list(dict.fromkeys(filter(None, own))) for own in zip(*widest_first, strict=True)]

    # A population may be in a group of its own name, which is needless if it is alone there.
    for name, own in zip(names, above, strict=True):
        if name in own:
            members = [steps for steps in above if name in steps]
            for steps in members:
                place = steps.index(name)
                steps[place : place + 1] = [f"{name} (all)"] if len(members) > 1 else []
    return [(*steps, name) for name, steps in zip(names, above, strict=True)]
