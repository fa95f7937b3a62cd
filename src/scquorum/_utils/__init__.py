"""Helpers that every layer shares."""

from ._errors import (
    InputError,
    MissingResultError,
    ScquorumWarning,
    StaleResultError,
    StaleResultWarning,
    check_choice,
    check_count,
    listing,
    require,
    suggest,
    warn,
)
from ._labels import (
    as_categorical,
    by_size,
    code_dtype,
    count,
    encode,
    full_size_order,
    relabel,
    rows_by_code,
    size_order,
    without_gaps,
)
from ._progress import logger, progress, settings
from ._sampling import balanced_sample
from ._seeds import Seed, as_seed, derive_seed, global_seed, seed_estimator
from ._threads import kernel, kernel_threads, limit_threads, n_threads, thread_map

__all__ = [
    "InputError",
    "MissingResultError",
    "ScquorumWarning",
    "Seed",
    "StaleResultError",
    "StaleResultWarning",
    "as_categorical",
    "as_seed",
    "balanced_sample",
    "by_size",
    "check_choice",
    "check_count",
    "code_dtype",
    "count",
    "derive_seed",
    "encode",
    "full_size_order",
    "global_seed",
    "kernel",
    "kernel_threads",
    "limit_threads",
    "listing",
    "logger",
    "n_threads",
    "progress",
    "relabel",
    "require",
    "rows_by_code",
    "seed_estimator",
    "settings",
    "size_order",
    "suggest",
    "thread_map",
    "warn",
    "without_gaps",
]
