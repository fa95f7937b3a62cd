"""A paragraph for a methods section, on a family of tests."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from scquorum._results import Abundance, Differential, State
from scquorum._utils import listing
from scquorum.differential import FALSE_DISCOVERY_RATE, ROBUST

_ALL_CELLS = "all cells"
_MANY_CELLS = 100_000


def denominator_text(whole: str, without: Sequence[str]) -> str:
    """Say what a population was set against."""
    return (whole or _ALL_CELLS) + (f", without {', '.join(without)}" if without else "")


def methods_paragraph(result: Differential, table: pd.DataFrame, group_names: Mapping[str, str]) -> str:
    """Say what was compared, how, and what was found."""
    sentences = _comparison(result, table, group_names)
    if isinstance(result, Abundance):
        sentences += _abundance_method(result, table)
    elif isinstance(result, State):
        sentences += _state_method(result, table)
    sentences += _variances(result)
    sentences += _findings(table)
    sentences += _reruns(result, table)
    return " ".join(sentences)


def _comparison(result: Differential, table: pd.DataFrame, group_names: Mapping[str, str]) -> list[str]:
    design = result.design
    groups = []
    for name, n_samples in zip(design.groups, design.n_samples, strict=True):
        groups.append(f"{group_names.get(name, str(name))!r} ({n_samples} samples)")
    subject = f"{_counted(table['population'].nunique(), 'population')} ({result.labels_key!r})"
    if "marker" in table:
        subject = f"state of {_counted(table['marker'].nunique(), 'marker')} in {subject}"
    else:
        subject = f"abundance of {subject}"
    text = f"Differential {subject} was tested "
    if result.formula is None and result.reference:
        text += f"between {', '.join(groups[1:])} and the reference {groups[0]}"
    else:
        text += f"in {sum(design.n_samples)} samples: {_question(result, group_names)}"
    if result.pair_key is not None:
        text += f", paired by {result.pair_key!r} ({design.n_pairs} pairs)"
    if result.subject_key is not None and not design.n_pooled:
        text += f", with {result.subject_key!r} as a random effect ({design.n_pairs} subjects"
        text += f", whose samples correlated at {design.correlation:.2f})"
    covariates = []
    in_formula = [name for name in design.classes if name not in result.tested]
    for name in dict.fromkeys([*result.covariates, *in_formula]):
        covariates.append(f"{name!r} ({'as classes' if name in design.classes else 'linear'})")
    if covariates:
        text += f", allowing for {', '.join(covariates)}"

    unit = "sample" if result.subject_key is None else "subject"
    sentences = [f"{text}, with the {unit} as the unit (scquorum {result.arguments['version']})."]
    if design.is_joint:
        sentences.append("That is one test of several coefficients, and its effect is their range, with 0 included.")
    if design.n_pooled:
        within = "a pair and group" if result.subject_key is None else f"a {result.subject_key!r}"
        sentences.append(f"Replicates within {within} were pooled, and count as one sample.")
    if design.unpaired:
        sentences.append(f"{listing(design.unpaired)} had no partner, and took no part.")
    return sentences


def _question(result: Differential, group_names: Mapping[str, str]) -> str:
    """Say what was tested in which model, where that isn't a plain comparison of groups."""
    design = result.design
    text = design.titles[0]
    if result.reference:
        levels = (result.tests["group"].iloc[0], result.reference)
        text = " against ".join(repr(group_names.get(name, name)) for name in levels)
    elif text.startswith("per unit"):
        text = f"the effect {text}"
    if design.conditions:
        text += f", at {' and '.join(design.conditions)}"
    return text if result.formula is None else f"{text}, in the model {result.formula!r}"


def _variances(result: Differential) -> list[str]:
    if not result.design.titles:  # those of 0.2.0 had one variance for all groups
        return []
    return ["Variances were estimated for the contrast by the sandwich estimator CR2 (Bell and McCaffrey 2002)."]


def _abundance_method(result: Abundance, table: pd.DataFrame) -> list[str]:
    of = result.share_of
    whole = {"all": _ALL_CELLS, "parent": "each population's parent"}.get(of, repr(of))
    sentences = [
        f"Counts, as shares of {whole}, were fitted by negative binomial regression and tested by a moderated "
        "quasi-likelihood F-test (Lund et al. 2012). Effects are log2 fold changes."
    ]
    bases = table.loc[result.denominators()["without"].map(bool), "relative_to"].unique()
    if len(bases):
        sentences.append(
            "Most populations moved together, as shares do when others expand or shrink, so effects are relative to "
            f"those steady ones: {'; '.join(bases)}."
        )
    elif np.sign(table.loc[table["q"] < FALSE_DISCOVERY_RATE, "effect"]).nunique() > 1:
        sentences.append("These are plain shares, which sum to one, so a fall may only mirror a rise.")
    return sentences


def _state_method(result: State, table: pd.DataFrame) -> list[str]:
    design = result.design
    weights = "equal weights"
    if design.half_weight > _MANY_CELLS:
        weights = "weights in proportion to the samples' cells"
    elif design.half_weight:
        weights = f"the weight n / (n + {design.half_weight:,}) for a sample with n cells"
    sentences = [
        f"Medians were fitted by a linear model, with {weights}, and tested by a moderated "
        f"{'F' if design.is_joint else 't'}-test (Smyth 2004). Effects are differences of transformed medians."
    ]
    if design.defining:
        sentences.append(f"{listing(design.defining)} also defined the populations.")
    elif design.has_known_markers:
        sentences.append("No tested marker was used to define the populations.")
    else:
        sentences.append("It isn't recorded which markers defined the populations.")
    n_reduced = table.loc[table["n_left_out"] > len(design.unpaired), "population"].nunique()
    if n_reduced:
        sentences.append(
            f"Samples with fewer than {result.min_cells} cells of a population were left out of its tests, "
            f"which affected {_counted(n_reduced, 'population')}."
        )
    return sentences


def _findings(table: pd.DataFrame) -> list[str]:
    n_tested = table["p"].count()
    n_found = (table["q"] < FALSE_DISCOVERY_RATE).sum()
    sentences = [f"Of {_counted(n_tested, 'test')}, {n_found:,} had a Benjamini-Hochberg q < {FALSE_DISCOVERY_RATE}."]
    for note, n_rows in table.loc[table["note"] != "", "note"].value_counts().items():
        sentences.append(f"Another {n_rows:,} couldn't be made ({note}).")
    return sentences


def _reruns(result: Differential, table: pd.DataFrame) -> list[str]:
    design = result.design
    if design.n_runs is None:
        return []
    steps = "Clustering and naming were" if design.by_name else "The clustering was"
    unit = "cells" if design.unit == "cells" else repr(design.unit)
    sentences = [
        f"{steps} repeated on {design.n_runs} resamples of {unit}, and all tests were repeated on the "
        "whole study under each run's labels. Robustness is the share of runs with the same finding."
    ]
    found = table.loc[table["q"] < FALSE_DISCOVERY_RATE, "robustness"]
    if len(found):
        sentences.append(f"It was at least {ROBUST:.0%} for {(found >= ROBUST).sum():,} of the {len(found):,}.")
    if design.unresolved:
        sentences.append(f"That clustering had no match for {listing(design.unresolved)} even on all data.")
    if design.n_failed:
        sentences.append(f"A further {_counted(design.n_failed, 'run')} failed.")
    return sentences


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
