"""Reading from `obs` what a batch correction compares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scquorum._adata import Data, group_codes, obs_column
from scquorum._batches import LEAST_CELLS, Layout, can_separate, cells_to_fit
from scquorum._inputs import SampleTable
from scquorum._tables import check_spelling
from scquorum._utils import InputError, count, listing, rows_by_code, suggest

MAX_BATCHES = 200
#: Numbers that repeat, and have no more values than this, are classes.
_MOST_CODES = 10
_MOST_CLASSES = 1000


@dataclass(frozen=True)
class BatchDesign:
    """Each cell's batch and sample, as codes, and its values in the columns whose effects are kept."""

    batches: np.ndarray
    batch_names: np.ndarray
    samples: np.ndarray
    #: The cells that show a batch's effect: its anchors', or else all.
    is_fitted: np.ndarray
    kept: pd.DataFrame

    @classmethod
    def of(
        cls,
        data: Data,
        batches: pd.Categorical,
        samples: SampleTable | None,
        anchors: Sequence[str],
        keep: Sequence[str],
    ) -> "BatchDesign":
        """Read it. Anchors that the object lacks are passed over."""
        sample_codes = np.zeros(data.n_obs, np.int8) if samples is None else samples.codes
        is_fitted = np.full(data.n_obs, not anchors)
        if anchors and samples is not None:
            is_fitted = samples.names.isin(anchors)[sample_codes]
        kept = pd.DataFrame({name: obs_column(data, name, "keep").array for name in keep}, pd.RangeIndex(data.n_obs))
        return cls(batches.codes, np.asarray(batches.categories, dtype=str), sample_codes, is_fitted, kept)

    def take(self, rows: np.ndarray) -> "BatchDesign":
        """Return the design of some cells."""
        return BatchDesign(
            self.batches[rows], self.batch_names, self.samples[rows], self.is_fitted[rows], self.kept.iloc[rows]
        )

    @property
    def can_fit(self) -> np.ndarray:
        """Whether each batch has cells enough."""
        return count(self.batches[self.is_fitted], len(self.batch_names)) >= LEAST_CELLS

    def draw(self, is_wanted: np.ndarray, seed: int) -> np.ndarray:
        """Return the cells to fit some batches on."""
        return cells_to_fit(np.where(self.is_fitted & is_wanted[self.batches], self.batches, -1), self.samples, seed)

    def after(self, reference: "BatchDesign") -> "BatchDesign":
        """Return the design of a reference's cells, as the first batch, and then of these."""
        return BatchDesign(
            np.concatenate([np.zeros(len(reference.batches), int), self.batches.astype(int) + 1]),
            np.append("the reference", self.batch_names),
            np.concatenate([reference.samples, self.samples]),
            np.concatenate([reference.is_fitted, self.is_fitted]),
            pd.concat([reference.kept, self.kept], join="inner"),
        )

    def layout(self) -> Layout:
        """Return it as arrays, with the batches that have cells numbered in their order."""
        batches = np.unique(self.batches, return_inverse=True)[1]
        by = [batches, self.samples, *(pd.factorize(column)[0] for _, column in self.kept.items())]
        samples = pd.Series(batches).groupby(by).ngroup().to_numpy()
        firsts = np.unique(samples, return_index=True)[1]
        columns = [_columns_of(column.iloc[firsts]) for _, column in self.kept.items()]
        return Layout(samples, batches[firsts], np.hstack([np.empty((len(firsts), 0)), *columns]))

    def keeping(self, required: Sequence[str]) -> "BatchDesign":
        """Keep the `required` columns, or refuse. Of the others, keep each that can well be told from the batches."""
        chosen: list[str] = []
        others = self.kept.drop(columns=list(required)).nunique().sort_values(kind="stable")
        for name in [*required, *others.index[others > 1]]:
            layout = replace(self, kept=self.kept[[*chosen, name]]).layout()
            if can_separate(layout.batches, layout.covariates, well=name not in required):
                chosen.append(name)
            elif name in required:
                together = f", with {listing(chosen)}," if chosen else ""
                raise InputError(
                    f"`keep`: {name!r}{together} coincides with the batches, so its effect can't be told from theirs, "
                    "and a correction would remove it. That takes batches that share its values, or `anchors`."
                )
        return replace(self, kept=self.kept[chosen])


def _is_measurement(of_samples: pd.Series) -> bool:
    if not pd.api.types.is_numeric_dtype(of_samples):
        return False
    # A donor's age may stand in two samples, so a code must stand in more.
    most_codes = min(_MOST_CODES, max(2, len(of_samples) // 3))
    return of_samples.nunique() > most_codes


def _columns_of(column: pd.Series) -> np.ndarray:
    """Return a measurement in standard deviations, or an indicator of each class. No value is the mean, or a class."""
    if _is_measurement(column):
        values = column.astype(float)
        return ((values - values.mean()) / values.std()).fillna(0).to_numpy()[:, None]
    codes, classes = pd.factorize(column, use_na_sentinel=False)
    return np.eye(len(classes))[codes]


def columns_to_keep(data: Data, samples: SampleTable | None, batch_key: str, keep: Sequence[str] | None) -> list[str]:
    """Check the columns that the user named. By default, return the classes that describe whole samples."""
    if keep is None:
        if samples is None:
            return []
        names = [name for name in samples.constant_columns() if name != batch_key]
        columns = {name: pd.Series(samples.column(name, "keep")) for name in names}
        return [name for name, own in columns.items() if own.nunique() < len(samples) and not _is_measurement(own)]
    for name in keep:
        column = obs_column(data, name, "keep")
        if column.nunique() > _MOST_CLASSES:
            raise InputError(f"`keep`: {name!r} has over {_MOST_CLASSES:,} values. Name columns that describe samples.")
    return list(keep)


def check_anchors(anchors: Sequence[str], known: Sequence[str]) -> None:
    """Refuse anchors that are no samples."""
    for name in anchors:
        if name not in known:
            hint = suggest(name, known) if known else "Name the column of samples with `sample_key`."
            raise InputError(f"`anchors`: there is no sample {name!r}. {hint}")


def read_batches(adata: Data, batch_key: str) -> pd.Categorical:
    """Return each cell's batch, or refuse a column that doesn't say."""
    codes, names = group_codes(adata, batch_key, "batch_key")
    if len(names) > MAX_BATCHES:
        raise InputError(f"`obs[{batch_key!r}]` has {len(names):,} batches, and the limit is {MAX_BATCHES}.")
    if any(name.strip() in ("", "nan") for name in names):
        raise InputError(f"`obs[{batch_key!r}]` is empty for some cells. Fill it in, or drop those cells.")
    check_spelling(pd.Series(names, dtype=object), f"`obs[{batch_key!r}]`", " If they do differ, rename one.")
    return pd.Categorical.from_codes(codes, names)


def check_sizes(design: BatchDesign, is_wanted: np.ndarray, anchors: Sequence[str]) -> None:
    """Refuse a batch that has too few cells to be fitted."""
    small = design.batch_names[is_wanted & ~design.can_fit]
    if len(small) and anchors:
        raise InputError(
            f"The batch {listing(small)} has no anchor, or under {LEAST_CELLS} cells of `anchors`. Name an anchor "
            "sample of each batch, or none."
        )
    if len(small):
        raise InputError(
            f"The batch {listing(small)} has under {LEAST_CELLS} cells, too few to show where its populations lie. "
            "Drop it, or check that the column holds batches."
        )


def check_measured(X: np.ndarray, design: BatchDesign, markers: Sequence[str]) -> None:
    """Refuse a marker that has one value in a batch, and that most cells of another have."""
    varying = np.array(
        [np.mean(X[rows] != np.median(X[rows], axis=0), axis=0) for rows in rows_by_code(design.batches)]
    )
    for batch, marker in np.argwhere((varying == 0) & (varying.max(axis=0) > 0.5)):
        raise InputError(
            f"{markers[marker]!r} has one value in all cells of the batch {str(design.batch_names[batch])!r}, as if it "
            "hadn't been measured there. Leave it out with `mask_var`."
        )
