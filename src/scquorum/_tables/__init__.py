"""CSV and xlsx tables as people save them."""

from ._columns import as_categories, as_numbers_or_categories
from ._grids import Grid, grid_width, read_grids, without_totals
from ._read import Table, read_table, without_repeats
from ._text import check_spelling, escape_formulas, plain, tidy
