"""Spillover matrices as files hold them, and whether events show one."""

import numpy as np
import pandas as pd

#: Some instruments write such a keyword when they have no matrix.
NO_NUMBERS = "it has no numbers"

#: Less spillover than this does no harm.
_REAL = 0.01
#: A dye shows its spillover on this share of the events that are brightest for it.
_BRIGHTEST, _LEAST_BRIGHT = 0.02, 10
#: It must be this many times the reach of the receiving detector's negative values, to be seen.
_VISIBLE = 1.5
#: Events lack it if a quarter of those have less than this share of it,
_LACKING = 0.3
#: and are compensated if that holds for this share of the pairs of dye and detector. Co-expression hides the others.
_OF_PAIRS = 0.5


def parse_spillover(text: str, channels: list[str]) -> pd.DataFrame | None:
    """Return the matrix in a `$SPILLOVER` keyword, or `None` if it holds none. Raise ValueError if it is malformed.

    Its columns are numbered, since names may hold "/", which h5ad can't store.
    """
    fields = [field.strip() for field in text.strip(" ,\r\n").split(",")]
    if fields in ([""], ["0"]):
        return None
    if not fields[0].isdecimal() or len(fields[0]) > 5:
        raise ValueError(f"it starts with {fields[0][:20]!r}, and not with the number of channels")
    n = int(fields[0])
    names, numbers = fields[1 : n + 1], fields[n + 1 :]
    if not numbers:
        raise ValueError(NO_NUMBERS)
    if len(numbers) != n * n:
        raise ValueError(f"it has {len(numbers):,} numbers for {n} channels, and needs {n * n:,}")
    # Some instruments list channel numbers instead of names.
    by_number = {str(number): name for number, name in enumerate(channels, 1) if str(number) not in channels}
    matrix = np.array([float(number) for number in numbers]).reshape(n, n)
    return pd.DataFrame(matrix, [by_number.get(name, name) for name in names]).rename(columns=str)


def format_spillover(matrix: pd.DataFrame) -> str:
    """Return a matrix as the text of a `$SPILLOVER` keyword."""
    return ",".join([str(len(matrix)), *matrix.index, *map(str, matrix.to_numpy().ravel().tolist())])


def spills(fractions: np.ndarray) -> bool:
    """Tell whether a matrix of dyes x detectors is more than the identity."""
    return bool((np.abs(fractions - np.eye(len(fractions))) >= _REAL).any())


def looks_compensated(values: np.ndarray, fractions: np.ndarray) -> bool:
    """Tell whether linear values plainly lack a matrix's spillover, as when a tool applied it and kept the keyword.

    Where a dye is bright, an uncompensated detector has at least the dye's share of it. A compensated one has that
    share taken off, and noise on either side of zero.
    """
    values = values[np.isfinite(values).all(axis=1)]
    n_bright = max(_LEAST_BRIGHT, int(_BRIGHTEST * len(values)))
    if len(values) < 10 * n_bright:
        return False
    by_channel = np.ascontiguousarray(values.T)
    noise = -np.quantile(by_channel, 0.02, axis=1)
    brightest = np.argpartition(by_channel, -n_bright, axis=1)[:, -n_bright:]
    brightness = np.median(np.take_along_axis(by_channel, brightest, axis=1), axis=1)
    expected = fractions * brightness[:, None]
    is_visible = (fractions >= _REAL) & (fractions < 1) & (noise > 0) & (expected > _VISIBLE * noise)
    dyes, detectors = np.nonzero(is_visible)
    if len(dyes) == 0:
        return False
    measured = np.quantile(by_channel[detectors[:, None], brightest[dyes]], 0.25, axis=1)
    return bool(np.mean(measured < _LACKING * expected[is_visible]) >= _OF_PAIRS)
