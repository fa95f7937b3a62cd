"""Telling a cohort of subjects from a sample of cells."""

MOST_SUBJECTS = 1000
_PANEL_SIZE, _SUBJECTS_PER_FEATURE = 60, 8


def is_cohort(n_rows: int, n_features: int) -> bool:
    """Tell subjects from cells: a cohort has few rows, and more features than a panel or one for every few rows."""
    return n_rows <= MOST_SUBJECTS and (n_features > _PANEL_SIZE or n_rows <= _SUBJECTS_PER_FEATURE * n_features)
