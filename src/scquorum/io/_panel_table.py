"""The table in which a user says what each channel is, as CATALYST's users keep it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scquorum._channels import NONE, STATE, TYPE
from scquorum._tables import Table, as_numbers_or_categories, plain, read_table, tidy, without_repeats
from scquorum._utils import InputError, listing, suggest

_CHANNEL_TITLES = ("channel", "fcscolname", "channelname", "channels", "detector", "parameter", "name")
_MARKER_TITLES = ("marker", "antigen", "markername", "target", "desc", "antibody")
_USE_TITLES = ("use", "usechannel", "ismarker")
_CLASS_TITLES = ("markerclass", "class", "type", "lineage", "clustering")
_COFACTOR_TITLES = ("cofactor", "cofactors", "arcsinhcofactor")
#: Some tables have a column of yes and no for each class.
_STATE_TITLES = ("functional", "state")
_SPELLINGS = {
    TYPE: ("type", "lineage", "yes", "y", "true", "1", "10", "x", "marker"),
    STATE: ("state", "functional", "function"),
    NONE: ("none", "no", "n", "false", "0", "00", "na", "nan", ""),
}
_CLASS_OF = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}


def read_panel(source: Table, key_of: Callable[[str], str | None], channels: list[str]) -> pd.DataFrame:
    """Return the `marker`, `class` and `cofactor` of each listed channel, by its key: "" or NaN if it isn't said."""
    table = read_table(source, _CHANNEL_TITLES, key_of, f"the files' channels ({listing(channels, 3)})")
    keys = table.index.map(key_of)
    if keys.isna().any():
        unknown = table.index[keys.isna()]
        raise InputError(f"`panel` lists {listing(unknown)}, which no file has. {suggest(unknown[0], channels)}")
    column_of = {plain(heading): heading for heading in table}
    marker_column, use_column, class_column, cofactor_column = (
        next((column_of[title] for title in titles if title in column_of), None)
        for titles in (_MARKER_TITLES, _USE_TITLES, _CLASS_TITLES, _COFACTOR_TITLES)
    )
    if not (marker_column or use_column or class_column or cofactor_column):
        raise InputError(
            f"`panel` needs a column 'marker' or 'antigen' with the names, or 'use' or 'marker_class', beside "
            f"{table.index.name!r}. It has [{listing(table)}]."
        )

    panel = pd.DataFrame({"marker": "", "class": ""}, keys, dtype=object)
    if marker_column is not None:
        panel["marker"] = ["" if pd.isna(name) or name == "NA" else tidy(name) for name in table[marker_column]]
    # A column of another meaning, such as "type" for the kind of reagent, doesn't count beside one of use.
    if use_column and class_column and plain(class_column) != "markerclass" and not _holds_classes(table[class_column]):
        class_column = None
    if class_column or use_column:
        panel["class"] = _classes_in(table[class_column or use_column])
        for title in set(_STATE_TITLES) & set(column_of):
            panel.loc[(panel["class"] == NONE) & (_classes_in(table[column_of[title]]) != NONE), "class"] = STATE
        if class_column and use_column:
            panel.loc[_classes_in(table[use_column]) == NONE, "class"] = NONE
        if TYPE not in set(panel["class"]):
            raise InputError(
                f"`panel` has no channel to cluster. Write 'type' or 'yes' under {class_column or use_column!r}."
            )
    panel["cofactor"] = np.nan if cofactor_column is None else _cofactors_in(table[cofactor_column])
    return without_repeats(panel, "`panel`")


def _cofactors_in(column: pd.Series) -> np.ndarray:
    what = f"The column {column.name!r} of `panel`"
    column = column.reset_index(drop=True)
    cofactors = as_numbers_or_categories(column.mask(column.isin(["", "-"])), what)
    if isinstance(cofactors, pd.Categorical) or (cofactors <= 0).any() or np.isinf(cofactors).any():
        raise InputError(f"{what} must hold numbers above 0, or blanks. It has {listing(column.dropna().unique())}.")
    return cofactors.astype(float)


def _holds_classes(column: pd.Series) -> bool:
    return all(plain(cell) in _CLASS_OF for cell in column.dropna())


def _classes_in(column: pd.Series) -> np.ndarray:
    return np.array([_class_of(use, channel) for channel, use in column.items()], dtype=object)


def _class_of(use: object, channel: str) -> str:
    found = _CLASS_OF.get("" if pd.isna(use) else plain(use))
    if found is None:
        raise InputError(f"`panel` has {use!r} for {channel!r}. Write 'type', 'state' or 'none', or 'yes' or 'no'.")
    return found
