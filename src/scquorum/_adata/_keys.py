"""The names of stored fields."""

SCHEMA_VERSION = 1


def partition_column(key: str, method: str) -> str:
    """Name the `obs` column of one base partition."""
    return f"{key}_{method}"


def fine_column(key: str) -> str:
    """Name the `obs` column of a consensus's fine level."""
    return f"{key}_fine"


def confidence_column(key: str) -> str:
    """Name the `obs` column of a consensus's confidence."""
    return f"{key}_confidence"


def colors_key(column: str) -> str:
    """Name the `uns` entry in which scanpy keeps a column's colours."""
    return f"{column}_colors"


def run_labels_key(key: str) -> str:
    """Name the `obsm` entry whose column i belongs to row i of the table of runs of a stability result."""
    return f"{key}_labels"
