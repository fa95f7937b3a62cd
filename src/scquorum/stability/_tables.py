"""Tables that h5ad, Zarr and h5mu all store."""

from collections.abc import Sequence
from typing import Any

import pandas as pd


def typed_table(rows: Sequence[Any], **types: Any) -> pd.DataFrame:
    """Return a table of tuples or dicts with the given columns and types, which it has even without rows."""
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """Make text categorical, the one form of it that every version of anndata writes. Changes `table`."""
    for name in table.select_dtypes(exclude=["number", "bool"]):
        text = table[name].astype(object).fillna("").astype(str)
        codes, values = pd.factorize(text)
        categories = list(values)
        if not categories:
            categories = [""]  # without any, nothing would say that the column is text
        table[name] = pd.Categorical.from_codes(codes, categories)
    return table
