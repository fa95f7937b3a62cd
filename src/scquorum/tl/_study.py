"""Reading from `obs` which samples a test compares."""

import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from natsort import natsorted

from scquorum._adata import Data, obs_column
from scquorum._batches import can_separate
from scquorum._inputs import SampleTable
from scquorum._results import Comparison, Correction
from scquorum._tables import check_spelling
from scquorum._utils import InputError, listing, suggest, warn
from scquorum.differential import Design, make_design

MAX_SAMPLES = 10_000
#: What people call the group that others are set against.
_CONTROLS = (
    "control ctrl ctl reference ref baseline healthy hc hd normal wt wildtype untreated unstimulated unstim vehicle "
    "mock placebo pre before neg negative pbs saline dmso sham naive uninfected isotype medium media unvaccinated"
)
#: Whole numbers that repeat, and have no more values than this, are codes, as of batches.
_MOST_CODES = 10
_ALLELES = r"[a-z]|(?:([a-z])/?\1)+"


@dataclass(frozen=True)
class Study:
    """The samples of a test. Replicates within a pair and group are one."""

    design: Design
    #: Each cell's sample.
    samples: np.ndarray
    #: The arguments, as `Differential` takes them, and the columns of `obs` that they name.
    params: dict[str, Any]
    columns: list[str]
    facts: Comparison

    @property
    def groups(self) -> list[str]:
        """The groups' names, with the reference first."""
        return self.facts.groups

    @property
    def n_samples(self) -> int:
        """The number of samples, paired or not."""
        return len(self.design.groups)


def read_study(
    data: Data, groupby: str, reference: object, pair_key: str | None, covariates: str | Sequence[str], sample_key: str
) -> Study:
    """Return the design, or refuse one that can't answer the question."""
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates or ()))
    samples = SampleTable.of(data, sample_key)
    _check_samples(samples)
    groups = _with_reference_first(_of_samples(samples, groupby, "groupby"), reference)

    pairs = None
    n_pooled = 0
    if pair_key is not None:
        pairs = _of_samples(samples, pair_key, "pair_key")
        pool_of_sample = pd.factorize(pd.MultiIndex.from_arrays([pairs, groups]))[0]
        firsts = np.unique(pool_of_sample, return_index=True)[1]
        n_pooled = len(samples) - len(firsts)
        _check_paired(pairs, groups)
        samples = replace(samples, codes=pool_of_sample[samples.codes], names=samples.names[firsts])
        pairs, groups = pairs.iloc[firsts], groups.iloc[firsts]

    names = samples.names
    table = pd.DataFrame(index=names)
    for name in covariates:
        table[name] = _as_covariate(_of_samples(samples, name, "covariates"))
    batches = _corrected_batches(samples, groups)
    if batches is not None and batches.name not in covariates:
        covariates.append(str(batches.name))
    if batches is not None:
        table[batches.name] = batches
    design = make_design(groups, pairs, table)

    is_compared = design.with_partners(np.ones((1, len(names)), dtype=bool))[0]
    if n_pooled:
        warn(
            f"Some {pair_key!r} have several samples in one group. Those are replicates and no further evidence, so "
            f"their cells are pooled, which leaves {len(names)} samples. For blocks such as batches, use `covariates`."
        )
    if not is_compared.all():
        warn(f"{listing(names[~is_compared])}: no other group has a sample of that {pair_key!r}, so it is left out.")

    group_names = list(groups.cat.categories)
    params = {
        "groupby": groupby,
        "reference": group_names[0],
        "pair_key": pair_key,
        "covariates": covariates,
        "arguments": {"sample_key": sample_key},
    }
    facts = Comparison(
        groups=group_names,
        n_samples=np.bincount(design.groups[is_compared]).tolist(),
        n_pairs=len(np.unique(design.blocks[is_compared])),
        n_pooled=n_pooled,
        unpaired=list(names[~is_compared]),
        classes=[name for name in covariates if isinstance(table[name].dtype, pd.CategoricalDtype)],
    )
    columns = [name for name in (groupby, sample_key, pair_key, *covariates) if name is not None and name in data.obs]
    return Study(design, samples.codes, params, columns, facts)


def _corrected_batches(samples: SampleTable, groups: pd.Series) -> pd.Series | None:
    """Return each sample's batch if batches were corrected, and refuse groups that the batches determine."""
    correction = Correction.in_force(samples.data)
    if correction is None:
        return None
    correction.check_inputs(strict=True)
    name = correction.batch_key
    cells = pd.DataFrame({"sample": samples.codes, "batch": correction.cells.batches}).drop_duplicates()
    of_samples = cells.groupby("sample")["batch"].agg(frozenset)  # a sample may span batches
    batches = pd.Series(pd.Categorical(pd.factorize(of_samples)[0]), samples.names, name=name)
    if batches.nunique() == 1:
        return None
    if groups.nunique() > 1 and not can_separate(batches.cat.codes.to_numpy(), pd.get_dummies(groups).to_numpy(float)):
        raise InputError(
            f"{groups.name!r} coincides with the batches in {name!r}, so no test can tell its effect from theirs, and "
            "the correction has removed both. That takes samples of different groups that were run in one batch."
        )
    return batches


def _check_samples(samples: SampleTable) -> None:
    n_samples, sample_key = len(samples), samples.key
    if n_samples == 0:
        raise InputError("The object has no observations. Check the filters applied to it.")
    if n_samples == len(samples.codes):
        raise InputError(
            f"Every row is a sample of its own in `obs[{sample_key!r}]`. The tests compare samples of many cells, so "
            "`sample_key` must name the file or donor that each cell came from."
        )
    if n_samples > MAX_SAMPLES:
        raise InputError(f"`obs[{sample_key!r}]` has {n_samples:,} samples, and a test takes up to {MAX_SAMPLES:,}.")


def _of_samples(samples: SampleTable, name: str, argument: str) -> pd.Series:
    """Return each sample's value in a column that must have one for each."""
    codes, values = pd.factorize(obs_column(samples.data, name, argument))
    is_gap = np.array([str(value).strip() in ("", "nan", "inf", "-inf") for value in values] + [True])
    lacking = np.unique(samples.codes[is_gap[codes]])
    if len(lacking):
        raise InputError(
            f"`obs[{name!r}]` is empty in the sample {listing(samples.names[lacking])}, or infinite. Fill it in, or "
            "drop those samples from the object."
        )
    # Letter case is all that tells the genotypes Aa and aa apart.
    words = [value for value in values if isinstance(value, str) and not re.fullmatch(_ALLELES, value, re.IGNORECASE)]
    check_spelling(pd.Series(words, dtype=object), f"`obs[{name!r}]`", " If they do differ, rename one.")
    return pd.Series(samples.column(name, argument), samples.names, name=name)


def _with_reference_first(values: pd.Series, reference: object) -> pd.Series:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(pd.CategoricalDtype(natsorted(values.unique())))  # "D7" before "D14"
    groups = values.cat.remove_unused_categories()
    originals = list(groups.cat.categories)
    names = [str(name) for name in originals]
    if reference is None:
        controls = list(filter(_names_a_control, names))
        first = controls[0] if len(controls) == 1 and not groups.cat.ordered else names[0]
    elif str(reference) in names:
        first = str(reference)
    elif isinstance(reference, numbers.Number) and reference in originals:  # 0 for 0.0
        first = names[originals.index(reference)]
    else:
        raise InputError(f"`reference`: no sample has the {values.name!r} {reference!r}. {suggest(reference, names)}")
    others = [name for name in names if name != first]
    return groups.cat.rename_categories(names).cat.reorder_categories([first, *others])


def _names_a_control(name: str) -> bool:
    words = re.findall("[a-z]+", name.lower())
    return name.endswith("-") or not {"".join(words), *words}.isdisjoint(_CONTROLS.split())


def _check_paired(pairs: pd.Series, groups: pd.Series) -> None:
    if groups.nunique() > 1 and groups.groupby(pairs, observed=True).nunique().max() < 2:
        raise InputError(
            f"No {pairs.name!r} has samples in two groups of {groups.name!r}, so the samples aren't paired. Leave out "
            f"`pair_key`. If several samples are replicates of one {pairs.name!r}, pass `sample_key={pairs.name!r}`."
        )


def _as_covariate(values: pd.Series) -> pd.Series:
    """Return a covariate as numbers, whose effect is a straight line, or as classes, which have one effect each."""
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_bool_dtype(values):
        return values.astype("category").cat.remove_unused_categories()
    values = values.astype(float)
    distinct = np.unique(values)
    counts_up = distinct[0] <= 1 and bool((np.diff(distinct) == 1).all())
    is_few = len(distinct) <= len(values) / 2 and (len(distinct) <= _MOST_CODES or counts_up)
    if is_few and (distinct % 1 == 0).all():
        return values.astype("category")
    return values
