import numpy as np
import pandas as pd
import pytest

from scquorum.differential import Question


@pytest.fixture
def design_of():
    """Return the design that compares a table's `group` to "a", allowing for its other columns."""

    def make(table, subjects=None, are_pairs=True):
        table = pd.DataFrame(table)
        question = Question.of(list(table), "group", reference="a", covariates=list(table.drop(columns="group")))
        subjects = None if subjects is None else pd.Series(subjects, name="donor")
        return question.model(table).design(subjects, are_pairs=are_pairs and subjects is not None)[0]

    return make


@pytest.fixture(params=["unpaired", "paired", "covariates"])
def case(request, design_of):
    """Three groups of five samples in a shuffled order: our design, and its plain matrix with the contrasts first."""
    rng = np.random.default_rng(0)
    order = rng.permutation(15)
    table = pd.DataFrame({"group": np.repeat(list("abc"), 5)[order]})
    pairs = np.tile(range(5), 3)[order] if request.param == "paired" else None
    if request.param == "covariates":
        table = table.assign(age=rng.normal(50, 10, 15), batch=list("xyz") * 5)
    plain = [pd.get_dummies(table["group"]).iloc[:, 1:], np.ones((15, 1))]
    if pairs is not None:
        plain.append(pd.get_dummies(pairs).iloc[:, 1:])
    if request.param == "covariates":
        plain.append(pd.get_dummies(table[["age", "batch"]], drop_first=True))
    return design_of(table, pairs), np.hstack(plain).astype(float)
