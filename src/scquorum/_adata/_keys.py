"""The names of stored fields."""

SCHEMA_VERSION = 2

#: scanpy's name for the `var` column of selected features, so that `sc.pp.pca` follows our selection and we its own.
SELECTED = "highly_variable"

#: The entry of a joint representation's record that identifies its features, means and weights.
SCALING = "scaling"

STAMP_SUFFIX = "_stamp"


def partition_column(key: str, method: str) -> str:
    """Name the `obs` column of one base partition."""
    return f"{key}_{method}"


def fine_column(key: str) -> str:
    """Name the `obs` column of a consensus's fine level."""
    return f"{key}_fine"


def confidence_column(key: str) -> str:
    """Name the `obs` column of a consensus's confidence."""
    return f"{key}_confidence"


def lineage_column(key: str) -> str:
    """Name the `obs` column of the topmost of nested names."""
    return f"{key}_lineage"


def colors_key(column: str) -> str:
    """Name the `uns` entry in which scanpy keeps a column's colours."""
    return f"{column}_colors"


def run_labels_key(key: str) -> str:
    """Name the `obsm` entry whose column i belongs to row i of a stability result's table of runs."""
    return f"{key}_labels"


def stamp_key(key: str) -> str:
    """Name the `obsm` entry that ties each row to the result under `key`."""
    return key + STAMP_SUFFIX
