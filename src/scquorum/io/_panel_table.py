"""The table in which a user says what each channel is, as CATALYST's users keep it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from scquorum._tables import Table, plain, read_table, tidy, without_repeats
from scquorum._utils import InputError, listing, suggest

TYPE, STATE, NONE = "type", "state", "none"

_CHANNEL_TITLES = ("channel", "fcscolname", "channelname", "channels", "detector", "parameter", "name")
_MARKER_TITLES = ("marker", "antigen", "markername", "target", "desc", "antibody")
_USE_TITLES = ("use", "markerclass", "class", "usechannel", "ismarker", "type", "lineage", "clustering")
#: Some tables have a column of yes and no for each class.
_STATE_TITLES = ("functional", "state")
_SPELLINGS = {
    TYPE: ("type", "lineage", "yes", "y", "true", "1", "10", "x", "marker"),
    STATE: ("state", "functional", "function"),
    NONE: ("none", "no", "n", "false", "0", "00", "na", "nan", ""),
}
_CLASS_OF = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}


def read_panel(source: Table, key_of: Callable[[str], str | None], channels: list[str]) -> pd.DataFrame:
    """Return the `marker` and `class` of each listed channel, by its key. Either is "" where the table doesn't say."""
    table = read_table(source, _CHANNEL_TITLES, key_of, f"the files' channels ({listing(channels, 3)})")
    keys = table.index.map(key_of)
    if keys.isna().any():
        unknown = table.index[keys.isna()]
        raise InputError(f"`panel` lists {listing(unknown)}, which no file has. {suggest(unknown[0], channels)}")
    column_of = {plain(heading): heading for heading in table}
    marker_column, use_column = (
        next((column_of[title] for title in titles if title in column_of), None)
        for titles in (_MARKER_TITLES, _USE_TITLES)
    )
    if marker_column is None and use_column is None:
        raise InputError(
            f"`panel` needs a column 'marker' or 'antigen' with the names, or 'use' or 'marker_class', beside "
            f"{table.index.name!r}. It has [{listing(table)}]."
        )

    panel = pd.DataFrame({"marker": "", "class": ""}, keys, dtype=object)
    if marker_column is not None:
        panel["marker"] = ["" if pd.isna(name) or name == "NA" else tidy(name) for name in table[marker_column]]
    if use_column is not None:
        panel["class"] = [_class_of(use, channel) for channel, use in table[use_column].items()]
        for title in set(_STATE_TITLES) & set(column_of):
            is_state = [_class_of(use, channel) != NONE for channel, use in table[column_of[title]].items()]
            panel.loc[(panel["class"] == NONE) & np.array(is_state), "class"] = STATE
        if TYPE not in set(panel["class"]):
            raise InputError(f"`panel` has no channel to cluster. Write 'type' or 'yes' under {use_column!r}.")
    return without_repeats(panel, "`panel`")


def _class_of(use: object, channel: str) -> str:
    found = _CLASS_OF.get("" if pd.isna(use) else plain(use))
    if found is None:
        raise InputError(f"`panel` has {use!r} for {channel!r}. Write 'type', 'state' or 'none', or 'yes' or 'no'.")
    return found
