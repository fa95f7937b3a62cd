"""Results that score clusterings."""

from dataclasses import dataclass

import pandas as pd

from ._base import Result, param


@dataclass(kw_only=True, eq=False)
class Evaluation(Result):
    """The scores of `tl.evaluate` against manual gates."""

    kind = "evaluate"
    default_key = "evaluation"

    truth: str = param()
    #: A row for each clustering; for each and each population; and for each and each pair of population and cluster.
    scores: pd.DataFrame
    populations: pd.DataFrame
    counts: pd.DataFrame

    def with_present_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return one of its tables, with gates and clusters called as they are in `obs` now."""
        table = table.reset_index(drop=True)
        gates = self.record.names(self.truth)
        clusters = {column: self.record.names(column) for column in table["key"].unique()}
        table["population"] = [gates.get(gate, gate) for gate in table["population"]]
        pairs = zip(table["key"], table["cluster"], strict=True)
        table["cluster"] = [clusters[column].get(cluster, cluster) for column, cluster in pairs]
        return table


@dataclass(kw_only=True, eq=False)
class Scan(Result):
    """The internal indices of `tl.scan_k`, and the number of clusters that they choose."""

    kind = "scan_k"

    n_clusters: int
    scan: pd.DataFrame
