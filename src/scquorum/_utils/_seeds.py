"""Seeds: one storable integer per call, and independent streams derived from it."""

import random
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from ._errors import InputError, check_count

Seed: TypeAlias = int | np.integer | np.random.Generator | np.random.RandomState | None

_SEED_PARAMETERS = ("random_state", "rng", "seed")


def as_seed(rng: Seed) -> int:
    """Return an integer that can be stored and that repeats the run. `None` draws a fresh one."""
    if rng is None or isinstance(rng, np.random.Generator | np.random.RandomState):
        return int(np.random.default_rng(rng).integers(2**31))
    if check_count("rng", rng, 0) >= 2**63:
        raise InputError(f"`rng` must be below 2**63 so that it can be stored, not {rng}.")
    return int(rng)


def derive_seed(seed: int, *keys: int | str) -> int:
    """Return a seed that depends only on `seed` and `keys`, not on the order in which work is done."""
    numbers = []
    for key in keys:
        if isinstance(key, str):
            numbers.append(zlib.crc32(key.encode()))  # `hash` differs from one process to the next
        else:
            numbers.append(int(key))
    state = np.random.SeedSequence(seed, spawn_key=numbers).generate_state(1)
    return int(state[0] >> 1)  # 31 bits, which every package takes


def seed_estimator(estimator: Any, seed: int) -> Any:
    """Set each seed parameter that is still `None`, those of nested estimators included. Changes `estimator`."""
    if not hasattr(estimator, "get_params"):
        return estimator
    seeds = {}
    for name, value in estimator.get_params().items():
        own_name = name.split("__")[-1]  # a nested parameter is "step__name"
        if own_name in _SEED_PARAMETERS and value is None:
            seeds[name] = seed
    estimator.set_params(**seeds)
    return estimator


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed Python's and NumPy's global generators for other packages' code, then put the user's state back."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
