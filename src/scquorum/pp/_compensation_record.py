"""The record of how each file was compensated, by which `io.write_fcs` does it again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scquorum._adata import FCS, FILE, FileRecord, FileRecords

from ._spillover import Spillover


def file_records(adata: AnnData, spillovers: Sequence[Spillover], is_compensated: np.ndarray) -> dict[str, Any]:
    """Return the entry of `uns` once these matrices have been applied, if the object has one for its files."""
    records = dict(FileRecords(adata))
    if not records or FILE not in adata.obs:
        return {}
    for spillover in spillovers:
        is_target = is_compensated[spillover.columns]
        weights = np.linalg.inv(spillover.fractions)[:, is_target]
        for name in set(adata.obs[FILE].iloc[spillover.rows].unique()) & set(records):
            positions = _positions_in_file(adata.var.iloc[spillover.columns], records[name])
            if positions is None:
                continue
            sources, targets = np.meshgrid(positions, positions[is_target], indexing="ij")
            table = pd.DataFrame({"source": sources.ravel(), "target": targets.ravel(), "weight": weights.ravel()})
            table = table[table["weight"] != 0]
            earlier = records[name].compensation
            if earlier is not None:  # another matrix, of other channels
                table = pd.concat([earlier[~earlier["target"].isin(positions)], table])
            records[name] = replace(records[name], compensation=table.reset_index(drop=True))
    return {FCS: FileRecords.to_entry(records)}


def _positions_in_file(var: pd.DataFrame, record: FileRecord) -> np.ndarray | None:
    """Find variables by their names or, if those have been changed, by their channels."""
    if record.columns is None:
        return None
    by_name = record.columns.index.get_indexer(var.index)
    by_channel = pd.Index(record.columns["channel"]).get_indexer(var.get("channel", var.index))
    rows = by_name if (by_name >= 0).all() else by_channel
    return record.columns["position"].to_numpy(np.intp)[rows] if (rows >= 0).all() else None
