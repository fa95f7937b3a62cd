"""Whether markers within populations differ between groups of samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from scquorum._adata import is_mudata
from scquorum._channels import measured_markers, state_markers
from scquorum._inputs import SAMPLE, MaskVar, read_values
from scquorum._results import Consensus, Identification, Names, Result, State, source_of
from scquorum._utils import InputError, check_count, encode
from scquorum.differential import StateTests, compare_states, medians_and_steps
from scquorum.metrics import contingency

from ._differential_table import check_size, table_of_tests
from ._robustness import Labelling, Populations, robustness
from ._study import read_study

MAX_MARKERS = 1000


def differential_state(
    adata: AnnData,
    groupby: str | None = None,
    *,
    design: str | None = None,
    test: Any = None,
    reference: object = None,
    pair_key: str | None = None,
    subject_key: str | None = None,
    covariates: str | Sequence[str] = (),
    key: str = "geowave",
    sample_key: str = SAMPLE,
    mask_var: MaskVar = None,
    layer: str | None = None,
    min_cells: int = 10,
    allow_raw: bool = False,
    stability_key: str | None = None,
    key_added: str = "state",
    copy: bool = False,
) -> AnnData | None:
    """Test whether each marker's median within each population differs between groups of samples.

    The sample or the subject is the unit, and a sample with few cells of the population has less weight. Medians are
    tested by a moderated t- or F-test. Read the result with :func:`scquorum.get.differential`.

    Parameters
    ----------
    adata
        The data.
    groupby, design, test, reference, pair_key, subject_key, covariates, key, sample_key
        As in :func:`differential_abundance`.
    mask_var
        The markers to test. By default those that weren't used to cluster or name the cells in `key`, since a
        population is cut to fit its own markers. Where a panel table has state markers, only those.
    layer
        The values to use. By default they are those that were clustered, or else `X`.
    min_cells
        A sample with fewer cells of a population is left out of its tests, as is a partner that then has no other.
    allow_raw
        Test values that look raw or uncompensated.
    stability_key
        The `key_added` of :func:`stability`, to repeat the tests on the labels of each of its runs.
    key_added
        The key of the result.
    copy
        Return a changed copy.

    Returns
    -------
    `None`, or the copy. Sets this field:

    `uns[key_added]`
        The parameters, the `design` and the `tests`.

    Examples
    --------
    >>> import scquorum as scq
    >>> adata = scq.datasets.simulate_study(shifts={"pop1": 1})
    >>> scq.tl.differential_state(adata, "condition", pair_key="donor", key="population")
    >>> scq.get.differential(adata, key="state").query("q < 0.01")[["population", "marker"]].values.tolist()
    [['pop1', 'state0']]
    """
    adata = State.target(adata, key_added, copy=copy)
    if is_mudata(adata):
        raise InputError(
            "A MuData has no single panel. Pass one modality, as in `mdata['protein']`, after copying the labels and "
            "the samples' columns to its `obs`."
        )
    min_cells = check_count("min_cells", min_cells)
    study = read_study(
        adata,
        groupby,
        formula=design,
        test=test,
        reference=reference,
        pair_key=pair_key,
        subject_key=subject_key,
        covariates=covariates,
        sample_key=sample_key,
        key=key,
    )
    populations = Populations.read(adata, key, "all", stability_key)
    names = populations.shares.populations
    defining = _defining_markers(adata, key, populations.labelling.codes)
    if mask_var is None:
        mask_var = _markers_to_test(adata, key, defining)
    tested = read_values(adata, mask_var, layer, like=source_of(adata, key), allow_raw=allow_raw, check=False)
    if len(tested.names) > MAX_MARKERS:
        raise InputError(
            f"{len(tested.names):,} markers are too many: the test takes up to {MAX_MARKERS:,}. Choose some with "
            "`mask_var`. For genes, whose medians are mostly 0, use a pseudobulk method."
        )
    check_size(study, len(names), len(tested.names))
    tested.check()
    values = tested.rows.load()

    def medians_and_tests(labelling: Labelling) -> tuple[np.ndarray, StateTests]:
        medians, steps = medians_and_steps(values, study.samples, labelling.codes, labelling.parts).swapaxes(1, 2)
        n_cells = labelling.counts(study) @ labelling.parts.astype(float)
        return medians, compare_states(study.design, medians, n_cells.T, min_cells, steps)

    medians, tests = medians_and_tests(populations.labelling)
    if not tests.has_samples.any():
        raise InputError(
            f"No population of `obs[{key!r}]` has {min_cells} cells in enough samples of both groups. Use larger "
            "populations, or lower `min_cells`."
        )
    robust, reruns = robustness(study, populations, tests, lambda run: medians_and_tests(run)[1])

    table = table_of_tests(
        study, tests, robust, medians, populations.shares, tested.names, "the same median in every sample"
    )
    facts = replace(
        study.facts,
        correlation=tests.correlation,
        half_weight=tests.half_weight,
        has_known_markers=bool(defining),
        defining=[name for name in tested.names if name in defining],
        **reruns,
    )
    result = State(
        key=key_added,
        source=tested.source,
        labels_key=key,
        min_cells=min_cells,
        design=facts,
        tests=table,
        **study.params,
    )
    result.arguments["stability_key"] = stability_key
    result.save(adata, inputs=[key, *study.columns], values=tested.checksums(), parents=populations.parents)
    return adata if copy else None


def _defining_markers(adata: AnnData, key: str, codes: np.ndarray) -> set[str]:
    """Return the markers behind some labels.

    A user's own have those of a clustering that they rename or merge, if other markers are left.
    """
    maker = Result.behind(adata, key) or Names.copied_to(adata, key)
    if maker is not None and maker.defining_markers():
        return maker.defining_markers()
    for result in Result.all(adata):
        if not isinstance(result, Consensus | Identification) or result.key not in adata.obs:
            continue
        overlap = contingency(encode(adata.obs[result.key])[0], codes)
        markers = result.defining_markers()
        is_merging = (np.count_nonzero(overlap, axis=1) <= 1).all()
        if is_merging and not adata.var_names[measured_markers(adata)].isin(markers).all():
            return markers
    return set()


def _markers_to_test(adata: AnnData, key: str, defining: set[str]) -> np.ndarray:
    is_tested = state_markers(adata) & ~adata.var_names.isin(defining)
    if is_tested.any():
        return is_tested
    is_tested = measured_markers(adata) & ~adata.var_names.isin(defining)
    if not is_tested.any():
        raise InputError(
            f"Every marker was used to make `obs[{key!r}]`, so none is left to test. Cluster on lineage markers "
            "alone, with `scq.tl.ensemble(adata, mask_var=[...])`. Or name markers here with `mask_var`, knowing "
            "that a change in one can move cells to another population instead."
        )
    return is_tested
