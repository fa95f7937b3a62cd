"""The design of a study as arrays: a linear model of the samples, and what is to be tested in it."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import minimize_scalar

from ._linear import LinearFit, block_sums, least_squares

#: The correlation between a subject's samples is sought up to this.
_MOST_CORRELATION = 0.99
_N_SCORING_STEPS = 8
#: So many degrees of freedom hold a stratum that has few residuals at the common variance.
_PRIOR_DF = 0.5


class SubjectEffect(Enum):
    """How subjects enter the model. With `NONE`, each sample is its own."""

    NONE = auto()
    FIXED = auto()
    RANDOM = auto()


@dataclass(frozen=True)
class Contrast:
    """The hypothesis that some combinations of the coefficients are 0."""

    #: Rows x columns of the design. With several rows, they are tested together.
    matrix: np.ndarray
    #: What is set against what. A slope, an interaction and a joint test have no reference.
    name: str
    reference: str
    #: What its effect is, in words.
    title: str
    #: Masks of the design's groups: those that it involves and, if it is a difference of two, each of those.
    involved: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def is_joint(self) -> bool:
        """Whether it has several rows."""
        return len(self.matrix) > 1

    def effects(self, coefficients: np.ndarray) -> np.ndarray:
        """Return populations x responses. For a joint test, that is the range of its rows' estimates and 0."""
        estimates = self.matrix @ coefficients
        if not self.is_joint:
            return estimates[:, 0]
        return estimates.max(axis=1, initial=0) - estimates.min(axis=1, initial=0)


@dataclass(frozen=True)
class Design:
    """A linear model of the samples."""

    #: Samples x columns, which span the constant.
    columns: np.ndarray
    contrasts: list[Contrast]
    #: Each sample's group: its combination of the tested factors and of those that they interact with.
    groups: np.ndarray
    #: The sets of samples that may differ in variance: the groups, divided by the quartiles of a tested number.
    strata: np.ndarray
    subjects: np.ndarray
    subject_effect: SubjectEffect
    #: Each sample's weight in every test, by the variance of its stratum.
    precisions: np.ndarray | float = 1

    def fit(self, values: np.ndarray, weights: np.ndarray, penalty: np.ndarray | float = 1) -> LinearFit:
        """Fit populations x samples x responses. Random subjects have a variance of s² / `penalty`."""
        return least_squares(self.columns, self.subjects, values, weights * self.precisions, self.penalties(penalty))

    def penalties(self, penalty: np.ndarray | float) -> np.ndarray | float:
        """Return that of each subject's intercept. Random subjects vary more where their samples do."""
        if self.subject_effect is not SubjectEffect.RANDOM:
            return 0 if self.subject_effect is SubjectEffect.FIXED else np.inf
        variances = np.broadcast_to(1 / self.precisions, self.subjects.shape)
        return penalty * np.bincount(self.subjects) / np.bincount(self.subjects, variances)

    def weighing_strata(
        self,
        values: np.ndarray,
        weights: np.ndarray,
        penalty: np.ndarray | float,
        is_counted: np.ndarray,
        floor: np.ndarray,
    ) -> "Design":
        """Return it with one relative variance for each stratum, by REML over all tests, as limma's `arrayWeights` has.

        They are shrunk towards equal ones, which they are unless the evidence is twice what chance gives. What a
        test's variance lacks of its `floor` counts for all strata alike.
        """
        if not (is_counted.any() and self.strata.any()):
            return self
        log_variances = np.zeros(self.strata.max() + 1)
        for _ in range(_N_SCORING_STEPS):
            fit = replace(self, precisions=np.exp(-log_variances)[self.strata]).fit(values, weights, penalty)
            variances = fit.squares / np.maximum(fit.df, 1)[:, None]
            inverses = is_counted / np.maximum(variances, floor + 1e-100)
            shares = (weights > 0) * fit.residual_shares
            lacking = np.sum(is_counted - variances * inverses, axis=1) @ shares
            observed = np.sum(fit.whitened_residuals**2 * inverses[:, None], axis=(0, 2))
            observed += lacking * np.exp(-log_variances)[self.strata]
            expected = is_counted.sum(axis=1) @ shares
            df = np.bincount(self.strata, expected) + _PRIOR_DF
            squares = np.bincount(self.strata, observed) + _PRIOR_DF * np.exp(-log_variances)
            log_variances += np.log(squares / df)
            log_variances -= np.average(log_variances, weights=df)
        chi_squared = np.sum(df * log_variances**2) / 2
        log_variances *= max(0, 1 - 2 * (len(df) - 1) / (chi_squared + 1e-12))
        precisions = np.exp(-log_variances)[self.strata]
        return replace(self, precisions=precisions / precisions.mean())

    def correlation(self, values: np.ndarray, weights: np.ndarray, is_counted: np.ndarray) -> float:
        """Estimate one correlation of a subject's samples for all tests by REML, as `duplicateCorrelation` does."""
        if self.subject_effect is not SubjectEffect.RANDOM:
            return 0.0

        def loss(correlation: float) -> float:
            fit = self.fit(values, weights, penalty_of(correlation))
            return -fit.restricted_likelihood(fit.squares + np.finfo(float).tiny, is_counted)

        return float(minimize_scalar(loss, bounds=(0, _MOST_CORRELATION), options={"xatol": 2e-3}).x)

    def layout(self, is_used: np.ndarray) -> LinearFit:
        """Fit no data, for what depends only on which samples are used: the degrees of freedom and what is aliased."""
        return self.fit(np.zeros((*is_used.shape, 1)), is_used.astype(float))

    def under_null(self, contrast: Contrast) -> "Design":
        """Return the design in which a contrast is 0."""
        return replace(self, columns=self.columns @ null_space(contrast.matrix), contrasts=[])

    def with_partners(self, is_used: np.ndarray) -> np.ndarray:
        """Leave out, of populations x samples, each sample that is alone in its pair, and so says nothing."""
        if self.subject_effect is not SubjectEffect.FIXED:
            return is_used
        return is_used & (block_sums(is_used.astype(int), self.subjects)[:, self.subjects] > 1)

    def subjects_in_groups(self, is_used: np.ndarray) -> np.ndarray:
        """Count, for populations x groups, the subjects that have a sample in use."""
        of_samples, groups = self._subjects_by_group
        return block_sums((block_sums(is_used.astype(int), of_samples) > 0).astype(int), groups)

    @cached_property
    def _subjects_by_group(self) -> tuple[np.ndarray, np.ndarray]:
        """A code for each sample's subject within its group, and the group of each code."""
        pairs, codes = np.unique(np.column_stack([self.groups, self.subjects]), axis=0, return_inverse=True)
        return codes.ravel(), pairs[:, 0]

    def can_test(self, is_used: np.ndarray) -> np.ndarray:
        """Tell, for populations x contrasts, whether the samples used leave replicates and an estimable effect."""
        has_replicates = self.subjects_in_groups(is_used) > 1
        layout = self.layout(is_used)
        columns = [
            has_replicates[:, own.involved].all(axis=1) & layout.can_estimate(own.matrix) for own in self.contrasts
        ]
        return np.column_stack(columns) & (layout.df > 0)[:, None]

    def group_means(self, values: np.ndarray, is_used: np.ndarray) -> np.ndarray:
        """Return populations x groups x responses, the means of the samples that are used."""
        sums = block_sums(np.where(is_used[..., None], values, 0), self.groups)
        n_used = block_sums(is_used.astype(float), self.groups)
        n_used[n_used == 0] = np.nan
        return sums / n_used[..., None]


def penalty_of(correlation: float) -> float:
    """Return the ratio of the variance within subjects to that between them."""
    return (1 - correlation) / correlation if correlation > 0 else np.inf
