"""A stability assessment in words, for a methods section."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from scquorum.stability import DISSOLVED, FROZEN, RECOVERED, REFIT

if TYPE_CHECKING:
    from ._stability_result import StabilityResult

_NULLS = {
    "gaussian": "Gaussian, with the observed covariance",
    "marginal": "a Gaussian copula that keeps each feature's values",
    "mixed": "Gaussian with the observed covariance, counts keeping their values",
}


def _some(items: Sequence[object], most: int = 6) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, list(items)[:most])) + more


def _design(result: "StabilityResult") -> Iterator[str]:
    params, design = result.params, result.design
    unit = "observations" if params["unit_key"] is None else f"units of '{params['unit_key']}', drawn whole"
    units = f"the {design['n_units']:,} {unit}" + (
        f", within strata of '{params['strata_key']}'" if params["strata_key"] else ""
    )
    if (fraction := design["fraction"]) is None:
        scheme = f"bootstrap resamples of {units}"
    else:
        scheme = "repeats on all observations" if fraction == 1 else f"subsamples of {design['n_drawn']:,} of {units}"
    yield f"End-to-end stability was assessed with scquorum {params['version']} on {params['n_resamples']} {scheme}."
    if len(design["lacking"]):
        yield f"Modalities were matched by name ({_some(design['lacking'])})."
    what = "the base clusterings and their consensus" if params["pipeline"] else _some(design["steps"], 20)
    details = "; ".join(filter(None, [*design["inputs"], design["tuning"]]))
    yield f"Refit in every run: {what}" + (f" ({details})." if details else ".")
    kept = f", nor was {_some(design['kept'])}" if len(design["kept"]) else ""
    yield f"Any transformation, filtering or choice of features done beforehand was not refit{kept}."
    if len(design["removed"]):
        yield f"Runs did not see {_some(design['removed'], 4)}."
    if not params["vary_seed"]:
        yield f"Seeds were held fixed (root seed {params['rng']})."
    elif len(design["seeded"]):
        yield f"Seeds were varied for {_some(design['seeded'])} and global generators (root seed {params['rng']})."
    else:
        yield f"No step took a seed, so only global generators were varied (root seed {params['rng']})."
    if params["compare"] == "overlap":
        yield "Each pair of runs was compared on the observations that both clustered."
    else:
        held = "held-out " if params["evaluation_key"] else ""
        yield f"Runs were compared on {design['n_evaluated']:,} {held}observations, assigned by each fitted pipeline."


def _agreement(result: "StabilityResult") -> Iterator[str]:
    summary, runs = result.summary(), result.runs[result.runs["arm"] == REFIT]
    refit = next(summary.itertuples())
    if refit.n_comparisons:
        yield (
            f"The median adjusted Rand index (ARI) was {refit.median:.2f} (mean {refit.mean:.2f}, quartiles "
            f"{refit.q25:.2f} to {refit.q75:.2f}, range {refit.min:.2f} to {refit.max:.2f}) over "
            f"{refit.n_comparisons:,} pairs of runs, which shared a median of {refit.median_shared:,.0f} observations "
            f"(least {refit.min_shared:,.0f})."
        )
    else:
        yield "No pair of runs could be compared, so agreement was not measured."
    yield f"{refit.n_failed} of {refit.n_runs} runs failed."
    if "n_shared_units" in result.pairs and (result.design["fraction"] or 1) < 1:
        pairs = result.pairs[result.pairs["arm"] == REFIT].dropna(subset="ari")
        if (same := pairs["n_shared_units"] == result.design["n_drawn"]).any():
            mean = pairs["ari"][~same].mean()
            others = "no other pair was compared" if same.all() else f"the others' mean was {mean:.2f}"
            yield f"Both runs drew the same units in {same.sum():,} of the pairs; {others}."
    if refit.n_one_cluster_runs:
        yield f"{refit.n_one_cluster_runs} runs returned one cluster or none."
    if refit.n_one_cluster_pairs:
        yield f"{refit.n_one_cluster_pairs:,} pairs in which neither run grouped the shared observations were left out."
    if refit.n_too_small:
        yield f"{refit.n_too_small:,} pairs with under {result.params['min_shared']} shared observations were left out."
    for column, fate in {"n_noise": "called noise", "n_dropped": "filtered out"}.items():
        if share := runs[column].sum() / runs["n_distinct"].sum():
            yield f"{share:.1%} of observations were {fate}, and don't enter the ARI."
    for row in result.contrast().itertuples():
        n_failed = summary.loc[row.Index, "n_failed"]
        yield (
            f"Frozen through {row.Index.removeprefix(FROZEN)}, mean ARI was {row.frozen:.2f} "
            f"({row.difference:+.2f} on matched resamples{f'; {n_failed} runs failed' if n_failed else ''})."
        )


def _details(result: "StabilityResult") -> Iterator[str]:
    clusters, selection, tuning = (t[t["arm"] == REFIT] for t in (result.clusters, result.selection, result.tuning))
    if (ari := result.design["ari_stored"]) is not None:
        how = "reproduced" if ari == 1 else f"differed (ARI {ari:.3f}) from"
        yield f"The run on all data {how} the stored '{result.params['pipeline']}' labels."
    if clusters["jaccard"].count():
        yield (
            f"Of the {len(clusters)} clusters found on all data, {(clusters['jaccard'] > RECOVERED).sum()} were "
            f"recovered (mean Jaccard over {RECOVERED}) and {(clusters['jaccard'] <= DISSOLVED).sum()} dissolved "
            f"({DISSOLVED} or less)."
        )
    elif len(clusters) < 2:
        yield "The run on all data returned one cluster or none."
    low, high = tuning.loc[tuning["parameter"] == "n_clusters", "value"].agg(["min", "max"])
    yield f"Runs found {low} to {high} clusters." if low < high else f"Every run found {low} cluster{'s' * (low != 1)}."
    if indices := [f"{row.nogueira:.2f} {row.modality}".strip() for row in selection.dropna().itertuples()]:
        yield f"Nogueira's index of feature selection was {_some(indices)}."


def _null(result: "StabilityResult") -> Iterator[str]:
    test, null = result.null_test, result.null
    if null.empty:
        yield "There was no null reference, and one elongated cloud can also give a high ARI."
        return
    if n_failed := null["n_failed"].sum():
        yield f"{n_failed} runs on null data failed."
    if not test["n_null"]:
        yield "No null data set could be assessed."
        return
    after = (
        f", drawn after {step} and set against the arm frozen there" if (step := result.params["null_after"]) else ""
    )
    if test["p_value"] <= 0.05:
        verdict = "agreement was higher than such data explain"
    else:
        verdict = "there is no evidence of clusters" if test["n_as_high"] else "it takes 19 null sets to reach 0.05"
    yield (
        f"On {test['n_null']} null data sets without clusters ({_NULLS[result.design['null']]}{after}), mean ARI was "
        f"{null['mean'].min():.2f} to {null['mean'].max():.2f}; {test['n_as_high']} reached the observed "
        f"{test['observed']:.2f} (p = {test['p_value']:.2g}): {verdict}."
    )


def paragraphs(result: "StabilityResult") -> list[str]:
    """Return the design, the findings and their limits."""
    limits = (
        "This describes reproducibility under these perturbations of one data set. It does not show that the clusters "
        "are biologically meaningful, or that they would recur in another cohort."
    )
    parts = [_design(result), [*_agreement(result), *_details(result)], [*_null(result), limits]]
    return [" ".join(sentences) for sentences in parts]
