"""The design of a study as a matrix, and the designs that can't answer the question."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scquorum._utils import InputError, listing

from ._linear import LinearFit, block_sums, least_squares

MAX_GROUPS = 30
MAX_COLUMNS = 200


@dataclass(frozen=True)
class Design:
    """A linear model of the samples: their groups, covariates and blocks."""

    #: Each sample's group. The reference is 0.
    groups: np.ndarray
    #: Each sample's pair, or 0 for all. Each has a fixed effect.
    blocks: np.ndarray
    #: Samples x columns: one for each group but the reference, and then the covariates'.
    columns: np.ndarray

    @property
    def n_contrasts(self) -> int:
        """The number of groups that are set against the reference."""
        return int(self.groups.max())

    def fit(self, values: np.ndarray, weights: np.ndarray) -> LinearFit:
        """Fit populations x samples x responses."""
        return least_squares(self.columns, self.blocks, values, weights)

    def layout(self, is_used: np.ndarray) -> LinearFit:
        """Fit no data, for what depends only on which samples are used: the degrees of freedom and what is aliased."""
        return self.fit(np.zeros((*is_used.shape, 1)), is_used.astype(float))

    def without(self, column: int) -> "Design":
        """Return the design of the null hypothesis that a column has no effect."""
        return replace(self, columns=np.delete(self.columns, column, axis=1))

    def with_partners(self, is_used: np.ndarray) -> np.ndarray:
        """Leave out, of populations x samples, each sample that is alone in its pair, and so says nothing."""
        n_in_block = block_sums(is_used.astype(int), self.blocks)
        return is_used & (n_in_block[:, self.blocks] > 1)

    def can_test(self, is_used: np.ndarray) -> np.ndarray:
        """Tell, for populations x contrasts, whether the samples used leave replicates and an estimable effect."""
        n_in_group = block_sums(is_used.astype(int), self.groups)
        has_replicates = (n_in_group[:, 1:] > 1) & (n_in_group[:, :1] > 1)
        layout = self.layout(is_used)
        is_estimable = np.isfinite(layout.unit_variances[:, : self.n_contrasts])
        return has_replicates & is_estimable & (layout.df > 0)[:, None]

    def group_means(self, values: np.ndarray, is_used: np.ndarray) -> np.ndarray:
        """Return populations x groups x responses, the means of the samples that are used."""
        sums = block_sums(np.where(is_used[..., None], values, 0), self.groups)
        n_used = block_sums(is_used.astype(float), self.groups)
        n_used[n_used == 0] = np.nan
        return sums / n_used[..., None]


def make_design(groups: pd.Series, pairs: pd.Series | None, covariates: pd.DataFrame) -> Design:
    """Build a design from a table of samples, or say why it can't tell the groups apart.

    `groups` is categorical, with the reference first. A covariate is categorical or a number.
    """
    _check_replicates(groups)
    codes = groups.cat.codes.to_numpy().astype(np.intp)
    blocks = np.zeros_like(codes) if pairs is None else pd.factorize(pairs)[0]
    design = Design(codes, blocks, _columns_of(groups))
    if pairs is not None:
        _check_pairs(design, groups, pairs)

    everyone = np.ones((1, len(groups)), dtype=bool)
    for n_earlier, name in enumerate(covariates):
        design = replace(design, columns=np.hstack([design.columns, _columns_of(covariates[name])]))
        layout = design.layout(everyone)
        together = ", with the covariates before it," if n_earlier else ""
        if np.isnan(layout.unit_variances[0, : design.n_contrasts]).any():
            raise InputError(
                f"The covariate {name!r}{together} coincides with {groups.name!r}, so no test can tell their effects "
                f"apart. That takes samples of different groups that share a value of {name!r}. Without the "
                "covariate, a difference may be due to either."
            )
        if layout.df[0] < 1:
            raise InputError(
                f"The covariate {name!r}{together} leaves none of the {len(groups)} samples to measure the noise "
                "with. Use fewer covariates, or give it as a number or in fewer classes."
            )
    return design


def _columns_of(variable: pd.Series) -> np.ndarray:
    """Return a variable's columns: a number in standard deviations, or an indicator of each class but the first."""
    from formulaic import model_matrix

    n_values = variable.nunique()
    if n_values == 1:
        return np.empty((len(variable), 0))
    term = "scale(x)"
    if isinstance(variable.dtype, pd.CategoricalDtype):
        if n_values > MAX_COLUMNS:
            raise InputError(
                f"{variable.name!r} has {n_values:,} classes, and a covariate may have {MAX_COLUMNS}. Give it as a "
                "number, or as `pair_key`."
            )
        term = "C(x)"
        variable = variable.cat.codes
    with_intercept = model_matrix(term, pd.DataFrame({"x": variable.to_numpy()}), output="numpy", context={})
    return np.asarray(with_intercept, dtype=float)[:, 1:]


def _check_replicates(groups: pd.Series) -> None:
    sizes = groups.value_counts(sort=False)
    if len(sizes) < 2:
        raise InputError(f"Every sample has the {groups.name!r} {listing(sizes.index)}, so none can be compared.")
    if len(sizes) > MAX_GROUPS:
        raise InputError(
            f"{groups.name!r} has {len(sizes):,} values, and a test compares up to {MAX_GROUPS} groups. If it is a "
            "measurement, such as age, cut it into classes."
        )
    alone = sizes.index[sizes < 2]
    if len(alone):
        raise InputError(
            f"There is only one sample of {listing(alone)} in {groups.name!r}. Its cells can't show how samples vary, "
            "so each group needs at least two. Leave that group out, or check `sample_key`."
        )


def _check_pairs(design: Design, groups: pd.Series, pairs: pd.Series) -> None:
    is_paired = design.with_partners(np.ones((1, len(groups)), dtype=bool))
    untestable = groups.cat.categories[1:][~design.can_test(is_paired)[0]]
    if len(untestable):
        raise InputError(
            f"Fewer than two pairs of {pairs.name!r} link {listing(untestable)} to {groups.cat.categories[0]!r}. Leave "
            "out `pair_key`, or the samples of that group."
        )
