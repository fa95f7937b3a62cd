"""The results of `tl.differential_abundance` and `tl.differential_state`."""

import html
import textwrap
from collections.abc import Collection

import pandas as pd

from scquorum._adata import Data, RowChange
from scquorum._results import Abundance, Differential

from ._differential_text import denominator_text, methods_paragraph

_ARGUMENTS = ("groupby", "design", "test", "key", "sample_key", "pair_key", "subject_key", "of")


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
        For a trend, an interaction or another contrast, `group` names that, and there is no reference or mean. A test
        over several levels has the largest difference between two as its effect, and no interval.
    `p`, `q`
        The p-value, and its Benjamini-Hochberg adjustment over all rows.
    `robustness`
        The share of the stability runs in which the matching population has q < 0.05 in the same direction.
    `mean_reference`, `mean_group`
        The mean of the samples' shares, as :func:`frequencies` gives them, or of their medians.
    `relative_to`
        For abundance, the cells that the population was set against.
    `n_samples`, `n_left_out`
        The samples of the compared groups that were in the test, and those that lacked cells or a partner.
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
    result = Differential.load(adata, key)
    result.check_current()
    populations = result.present_populations()
    groups = result.present_groups()

    table = result.tests.reset_index(drop=True)
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].astype(object).fillna("")
    if isinstance(result, Abundance):
        texts = [denominator_text(*row) for row in result.denominators().itertuples(index=False)]
        table.insert(table.columns.get_loc("n_samples"), "relative_to", texts)
    table.insert(table.columns.get_loc("mean_reference"), "reference", groups.get(result.reference, result.reference))
    table["population"] = [populations.get(name, name) for name in table["population"]]
    table["group"] = [groups.get(name, name) for name in table["group"]]

    printed = DifferentialTable(table)
    printed.attrs = {name: result.arguments.get(name) for name in _ARGUMENTS}
    printed.attrs |= {"tested": result.tested, "is_joint": result.design.is_joint}
    names = table["group"].unique()
    titles = (
        [f"{name} against {table['reference'].iloc[0]}" for name in names] if result.reference else result.design.titles
    )
    printed.attrs |= {"titles": dict(zip(names, titles, strict=True)), "conditions": result.design.conditions}
    printed.attrs["methods"] = methods_paragraph(result, table, groups)
    return printed


def denominators(adata: Data, key: str) -> pd.DataFrame:
    """Return, for each test of abundance, its `whole` ("" for all cells) and the labels it is `without`."""
    return Abundance.load(adata, key).denominators()


def abundance_key(adata: Data, columns: Collection[str], **arguments: str) -> str | None:
    """Return the key of a current test of abundance that had these arguments, and tested only these columns."""
    for result in Abundance.all(adata):
        given = {**result.arguments, "pair_key": result.pair_key or result.subject_key}
        is_current = result.record.row_change is RowChange.NONE and not result.record.changed_inputs()
        if (
            is_current
            and set(result.tested) <= set(columns)
            and all(given[name] == value for name, value in arguments.items())
        ):
            return result.key
    return None
