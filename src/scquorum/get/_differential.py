"""The results of `tl.differential_abundance` and `tl.differential_state`."""

import html
import textwrap

import pandas as pd

from scquorum._adata import (
    Data,
    FieldChange,
    Result,
    RowChange,
    changed_inputs,
    check_tables,
    naming_result,
    present_names,
    renewal,
    stored,
    whole_results,
)
from scquorum._utils import StaleResultError

from ._differential_text import ALL_CELLS, WITHOUT, methods_paragraph

KINDS = ("differential_abundance", "differential_state")


class DifferentialTable(pd.DataFrame):
    """A table that prints its methods paragraph above itself. Whatever is made from it is a plain DataFrame."""

    def __repr__(self) -> str:
        return f"{textwrap.fill(self.attrs.get('methods', ''), 100)}\n\n{super().__repr__()}"

    def _repr_html_(self) -> str | None:
        table = super()._repr_html_()
        if table is None:
            return None
        return f"<p>{html.escape(self.attrs.get('methods', ''))}</p>{table}"


def differential(adata: Data, *, key: str = "abundance") -> pd.DataFrame:
    """Get the tests of what differs between groups. Printed, the table starts with a paragraph for a methods section.

    Parameters
    ----------
    adata
        The data.
    key
        The `key_added` of :func:`~scquorum.tl.differential_abundance` or :func:`~scquorum.tl.differential_state`.

    Returns
    -------
    A row for each `population`, `marker` (for state) and `group`. The paragraph is `attrs["methods"]`.

    `effect`, `ci_low`, `ci_high`
        The group against the `reference`, with a 95% interval: a log2 fold change, or a difference of medians.
    `p`, `q`
        The p-value, and its Benjamini-Hochberg adjustment over all rows.
    `robustness`
        The share of the stability runs in which the matching population has q < 0.05 in the same direction.
    `mean_reference`, `mean_group`
        The mean of the samples' shares, as :func:`frequencies` gives them, or of their medians.
    `relative_to`
        For abundance, the cells that the population was set against.
    `n_samples`, `n_left_out`
        The samples of the two groups that were in the test, and those that lacked cells or a partner.
    `note`
        Why a row wasn't tested. Its numbers are then NaN.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate_study(fold_changes={"pop3": 3})
    >>> scq.tl.differential_abundance(adata, "condition", pair_key="donor", key="population")
    >>> print(scq.get.differential(adata))
    Differential abundance of 8 populations ('population') was tested between 'treated' (6 samples)...
    """
    result = stored(adata, key, *KINDS)
    check_tables(result, strict_inputs=True)
    for name in map(str, result.params["covariates"]):
        if name not in list(result["design"]["classes"]) and result.change(name) is FieldChange.RENAMED:
            raise StaleResultError(f"The covariate {name!r} has other values than in the test. {renewal(result)}.")
    populations = _present_populations(result)
    groups = result.names(result.params["groupby"])
    reference = groups.get(result.params["reference"], result.params["reference"])

    table = result["tests"].reset_index(drop=True)
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].astype(object).fillna("")
    if "bases" in result.entry:
        table.insert(table.columns.get_loc("n_samples"), "relative_to", _bases(result, populations, table))
    table.insert(table.columns.get_loc("mean_reference"), "reference", reference)
    table["population"] = [populations.get(name, name) for name in table["population"]]
    table["group"] = [groups.get(name, name) for name in table["group"]]

    printed = DifferentialTable(table)
    printed.attrs = {name: result.params.get(name) for name in ("groupby", "key", "sample_key", "pair_key", "of")}
    printed.attrs["methods"] = methods_paragraph(result, table, groups)
    return printed


def abundance_tests(adata: Data, **params: str) -> pd.DataFrame | None:
    """Return the table of a current test of abundance that had these arguments, if there is one."""
    for result in whole_results(adata, "differential_abundance"):
        is_current = result.row_change is RowChange.NONE and not changed_inputs(result)
        if is_current and all(result.params[name] == value for name, value in params.items()):
            return differential(adata, key=result.key)
    return None


def _present_populations(result: Result) -> dict[str, str]:
    """Return what the tested populations are called now."""
    column = result.params["key"]
    naming = naming_result(result.data, column)
    return ({} if naming is None else present_names(naming)) | result.names(column)


def _bases(result: Result, present: dict[str, str], table: pd.DataFrame) -> list[str]:
    """Say for each row what its population was set against."""
    texts = {}
    for test, rows in result["bases"].astype(object).fillna("").groupby(["population", "group"]):
        whole = rows["whole"].iloc[0]
        text = present.get(whole, whole) or ALL_CELLS
        without = [present.get(name, name) for name in rows["without"] if name]
        if without:
            text += WITHOUT + ", ".join(without)
        texts[test] = text
    return [texts[test] for test in zip(table["population"], table["group"], strict=True)]
