"""Names that lie within other names, as "naive" within "CD8 T"."""

import pandas as pd

from scquorum._utils import relabel

from ._modalities import Data
from ._result import Result, whole_results, writer_of

#: The table of a result that says how its names nest. It has a row for each, after its parent's, with `parent` ("" at
#: the top) and `phenotype`.
POPULATIONS = "populations"


def naming_result(data: Data, column: str) -> Result | None:
    """Return the result that wrote a column of nested names, if one did."""
    result = writer_of(data, column)
    if result is None or result.key != column or POPULATIONS not in result.entry:
        return None
    return result


def present_names(result: Result) -> dict[str, str]:
    """Return what each of a result's populations is called now, by the name that it was given."""
    given = [str(name) for name in result[POPULATIONS].index]
    names = {name: name for name in given} | result.names(result.key)
    # A population without cells of its own can be followed only by its place among the categories.
    column = result.data.obs.get(result.key)
    if column is not None and isinstance(column.dtype, pd.CategoricalDtype):
        by_place = dict(zip(given, column.cat.categories.astype(str), strict=False))
        followed = {old: new for old, new in result.names(result.key).items() if old in given}
        if len(by_place) == len(given) and followed.items() <= by_place.items():
            is_free = {old: new not in names.values() for old, new in by_place.items()}
            names |= {old: new for old, new in by_place.items() if is_free[old] and old not in column.cat.categories}
    return names


def nesting(data: Data, column: str) -> pd.DataFrame | None:
    """Return the table of a column's nested names, as they are called now, or `None` if it has none."""
    result = naming_result(data, column) or copied_result(data, column)
    if result is None:
        return None
    names = present_names(result)
    table = result[POPULATIONS].astype(object).rename(index=names)
    table["parent"] = pd.Series([names.get(parent, "") for parent in table["parent"]], table.index, dtype=object)
    return table


def copied_result(data: Data, column: str) -> Result | None:
    """Return the result of whose nested names a column is a copy, as made for corrections by hand."""
    if writer_of(data, column) is not None or not isinstance(data.obs[column].dtype, pd.CategoricalDtype):
        return None
    categories = list(data.obs[column].cat.categories)
    for result in whole_results(data):
        if POPULATIONS in result.entry and result.key in data.obs:
            original = list(pd.Categorical(data.obs[result.key]).categories)
            if categories[: len(original)] == original:
                return result
    return None


def paths_of(populations: pd.DataFrame) -> dict[str, list[str]]:
    """Return the names from the top down to each population, itself included."""
    paths: dict[str, list[str]] = {"": []}
    for name, parent in populations["parent"].items():
        paths[name] = [*paths[parent], name]
    del paths[""]
    return paths


def lineages(labels: pd.Categorical, populations: pd.DataFrame) -> pd.Categorical:
    """Return the topmost name above each label. A label that is no population stays as it is."""
    paths = paths_of(populations)
    codes, tops = pd.factorize(pd.Index([paths.get(name, [name])[0] for name in labels.categories], dtype=object))
    return pd.Categorical.from_codes(relabel(labels.codes, codes), list(tops))
