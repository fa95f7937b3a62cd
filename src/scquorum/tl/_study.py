"""Reading from `obs` which samples a test compares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from scquorum._adata import Data, obs_column
from scquorum._inputs import SAMPLE, SampleTable
from scquorum._results import Comparison, corrected_batches
from scquorum._tables import check_spelling
from scquorum._utils import InputError, listing, logger, warn
from scquorum.differential import ConfoundedError, Design, Model, Question, find_subjects
from scquorum.get import label_codes
from scquorum.metrics import contingency

MAX_SAMPLES, MAX_SAMPLES_OF_A_SUBJECT = 10_000, 200
#: diffcyt's and CATALYST's name for the column of samples.
_SAMPLE_ID = "sample_id"
_ALLELES = r"[a-z]|(?:([a-z])/?\1)+"


@dataclass(frozen=True)
class Study:
    """The samples of a test. Replicates may have been pooled."""

    design: Design
    #: Each cell's sample.
    samples: np.ndarray
    #: The arguments, as `Differential` takes them, and the columns of `obs` that they name.
    params: dict[str, Any]
    columns: list[str]
    facts: Comparison

    @property
    def n_samples(self) -> int:
        """The number of samples, paired or not."""
        return len(self.design.groups)


def read_study(
    data: Data,
    groupby: str | None,
    *,
    formula: str | None,
    test: Any,
    reference: object,
    pair_key: str | None,
    subject_key: str | None,
    covariates: str | Sequence[str],
    sample_key: str,
    key: str,
) -> Study:
    """Return the design, or refuse one that can't answer the question."""
    if pair_key is not None and subject_key is not None:
        raise InputError("Pass `pair_key` for subjects as a fixed effect, or `subject_key` for a random one, not both.")
    if sample_key is SAMPLE and SAMPLE not in data.obs and _SAMPLE_ID in data.obs:
        sample_key = _SAMPLE_ID
    samples = SampleTable.of(data, sample_key)
    _check_samples(samples)
    covariates = [covariates] if isinstance(covariates, str) else list(dict.fromkeys(covariates or ()))
    if groupby is not None:
        obs_column(data, groupby, "groupby")
    columns = [str(name) for name in data.obs]
    question = Question.of(columns, groupby, design=formula, test=test, reference=reference, covariates=covariates)

    batches = _corrected_batches(samples)
    batch_key = None if batches is None else str(batches.name)
    if batch_key is not None and batch_key not in question.variables:
        covariates.append(batch_key)
        question = question.allowing_for([batch_key])
    argument = "covariates" if formula is None else "design"
    table = pd.DataFrame(
        {name: batches if name == batch_key else _of_samples(samples, name, argument) for name in question.variables}
    )

    n_unpooled = len(samples)
    subjects = None
    if pair_key is not None:
        samples, table, subjects = _pooled(samples, table, _of_samples(samples, pair_key, "pair_key"))
    model = question.model(table)
    if batch_key in model.tested and not set(model.tested) - {batch_key}:
        raise _confounded_by_correction(model, str(batch_key))
    if pair_key is None:
        subjects = _subjects(samples, model, subject_key, key)
        subject_key = None if subjects is None else str(subjects.name)
        # Where nothing in the design varies within a subject, its cells together say all that there is.
        if subjects is not None and (table.groupby(subjects, observed=True).nunique() == 1).all(axis=None):
            samples, table, _ = _pooled(samples, table, subjects)
            model, subjects = question.model(table), None
    if subjects is not None and subjects.value_counts().max() > MAX_SAMPLES_OF_A_SUBJECT:
        raise InputError(
            f"A {subjects.name!r} has over {MAX_SAMPLES_OF_A_SUBJECT} samples. Pass such a column in `covariates`."
        )
    try:
        design, group_names = model.design(subjects, are_pairs=pair_key is not None)
    except ConfoundedError as error:
        if batch_key in error.others:
            raise _confounded_by_correction(model, str(batch_key)) from None
        raise
    except InputError as error:
        if subject_key is None or subjects is not None:
            raise
        raise InputError(f"{error} The samples of a {subject_key!r} count as one: see `subject_key`.") from None

    facts = _facts(model, design, group_names, samples.names, n_unpooled - len(samples))
    if facts.n_pooled and pair_key is not None:
        warn(
            f"Some {pair_key!r} have several samples in one group. Those are replicates and no further evidence, so "
            f"their cells are pooled, leaving {len(samples)} samples. For blocks such as batches, use `covariates`."
        )
    if facts.unpaired:
        warn(
            f"{listing(facts.unpaired)}: no other group has a sample of that {pair_key!r}, so it is left out. With "
            "`subject_key` instead of `pair_key`, it would count."
        )
    params = {
        "groupby": groupby,
        "formula": formula,
        "reference": design.contrasts[0].reference,
        "pair_key": pair_key,
        "subject_key": subject_key,
        "covariates": covariates,
        "arguments": {"sample_key": sample_key, "test": None if formula is None else str(test or question.term)},
    }
    read = [*question.variables, sample_key, pair_key, subject_key]
    return Study(
        design,
        samples.codes.astype(np.intp),
        params,
        [name for name in read if name is not None and name in columns],
        facts,
    )


def _facts(model: Model, design: Design, group_names: list[str], samples: pd.Index, n_pooled: int) -> Comparison:
    is_compared = design.with_partners(np.ones((1, len(samples)), dtype=bool))[0]
    return Comparison(
        groups=group_names,
        n_samples=np.bincount(design.groups[is_compared], minlength=len(group_names)).tolist(),
        n_pairs=len(np.unique(design.subjects[is_compared])),
        n_pooled=n_pooled,
        unpaired=list(samples[~is_compared]),
        classes=model.factors,
        numbers=[str(name) for name in model.table if name not in model.factors],
        tested=model.tested,
        titles=[contrast.title for contrast in design.contrasts],
        conditions=model.conditions,
        is_joint=design.contrasts[0].is_joint,
    )


def _pooled(samples: SampleTable, table: pd.DataFrame, pairs: pd.Series) -> tuple[SampleTable, pd.DataFrame, pd.Series]:
    """Make one sample of those that agree in their pair or subject, and in every column of the design."""
    pools = pd.factorize(pd.MultiIndex.from_arrays([pairs, *(table[name] for name in table)]))[0]
    firsts = np.unique(pools, return_index=True)[1]
    pooled = replace(samples, codes=pools[samples.codes], names=samples.names[firsts])
    return pooled, table.iloc[firsts], pairs.iloc[firsts]


def _subjects(samples: SampleTable, model: Model, subject_key: str | None, key: str) -> pd.Series | None:
    """Return each sample's subject, by the user's column or one that shows replicates, unless each is its own."""
    if subject_key is None:
        described = {name: samples.column(name, "subject_key") for name in samples.constant_columns() if name != key}
        counts = contingency(samples.codes, label_codes(samples.data, key)[0])
        subject_key = find_subjects(pd.DataFrame(described, range(len(samples))), model, counts)
        if subject_key is None:
            return None
        logger.info("Several samples share a %r, so that is taken as `subject_key`.", subject_key)
    subjects = _of_samples(samples, subject_key, "subject_key")
    return None if subjects.is_unique else subjects


def _corrected_batches(samples: SampleTable) -> pd.Series | None:
    """Return each sample's batch, if several batches were corrected. One that spans batches has a class of its own."""
    found = corrected_batches(samples.data)
    if found is None:
        return None
    batch_key, of_cells = found
    cells = pd.DataFrame({"sample": samples.codes, "batch": of_cells.codes}).drop_duplicates()
    names = of_cells.categories
    batches = cells.groupby("sample")["batch"].apply(lambda codes: " + ".join(sorted(names[codes])))
    return pd.Series(pd.Categorical(batches), samples.names, name=batch_key) if len(names) > 1 else None


def _confounded_by_correction(model: Model, batch_key: str) -> InputError:
    if model.tested == [batch_key]:
        return InputError(f"The batches in {batch_key!r} were corrected, so nothing is left of their effect to test.")
    return InputError(
        f"{listing(model.tested)} coincides with the batches in {batch_key!r}, so no test can tell its effect from "
        "theirs, and the correction has removed both. That takes samples of different groups within one batch."
    )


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
