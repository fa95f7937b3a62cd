"""CSV and xlsx tables as people save them."""

from ._read import FORMULA, Table, check_spelling, plain, read_grids, read_table, tidy

__all__ = ["FORMULA", "Table", "check_spelling", "plain", "read_grids", "read_table", "tidy"]
