"""The names of stored fields."""

SCHEMA_VERSION = 3

#: scanpy's name for the `var` column of selected features, so that `sc.pp.pca` follows our selection and we its own.
SELECTED = "highly_variable"

STAMP_SUFFIX = "_stamp"
#: What follows a result's key in the names of its further `obs` columns.
FINE, CONFIDENCE, LINEAGE = "_fine", "_confidence", "_lineage"


def colors_key(column: str) -> str:
    """Name the `uns` entry in which scanpy keeps a column's colours."""
    return f"{column}_colors"


def stamp_key(key: str) -> str:
    """Name the `obsm` entry that ties each row to the result under `key`."""
    return key + STAMP_SUFFIX
