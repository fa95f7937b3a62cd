"""Names and numbers as the text of labels, and the room that they need."""

import math
from collections import Counter
from collections.abc import Iterable

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ._style import FONT_SIZE, MAX_NAMED

_MAX_CHARACTERS = 32
_POINTS_PER_INCH = 72
#: The room for a tick and the gap between it and its label.
_TICK_INCHES = 0.2


def short_names(names: Iterable[object], most: int = _MAX_CHARACTERS) -> list[str]:
    """Return names as plain text, with the middle of very long ones cut out unless that makes two alike."""
    texts = [str(name) for name in names]
    n_uses = Counter(_cut_middle(text, most) for text in set(texts))
    labels = []
    for text in texts:
        label = _cut_middle(text, most)
        if n_uses[label] > 1:
            label = text
        labels.append(label.replace("$", r"\$"))  # or matplotlib would read a formula
    return labels


def _cut_middle(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    n_first = most // 2
    n_last = n_first - 1
    return f"{text[:n_first]}…{text[-n_last:]}"


def short_name(name: object, most: int = _MAX_CHARACTERS) -> str:
    """Return one name as `short_names` does."""
    return short_names([name], most)[0]


def names_over_parents(names: Iterable[object], parents: Iterable[object]) -> list[str]:
    """Name each population with the parent that it is a share of. One that has none has "" as its parent."""
    pairs = zip(short_names(names), parents, strict=True)
    return [f"{name} / {short_name(parent)}" if parent else name for name, parent in pairs]


def percent(share: float) -> str:
    """Return a share of cells as text that is never a rounded 0."""
    if share >= 0.1:
        return f"{100 * share:.3g}%"
    if share >= 1e-4:
        return f"{100 * share:.2g}%"
    return "<0.01%"


def q_text(q: float) -> str:
    """Return a q-value as text that is never a rounded 0."""
    if math.isnan(q):
        return "no test"
    if q < 0.001:
        return "<0.001"
    return f"{q:.3f}" if q < 0.1 else f"{q:.2f}"


def text_inches(texts: Iterable[str]) -> float:
    """Return the width of the widest line among these texts."""
    lines = []
    for text in texts:
        lines.extend(text.splitlines())
    # Measuring is slow, so only the lines with the most characters are measured.
    longest = sorted(lines, key=len)[-MAX_NAMED:]
    font = FontProperties(size=FONT_SIZE)
    widest = 0.0
    for line in longest:
        width, _, _ = text_to_path.get_text_width_height_descent(line, font, ismath=False)
        widest = max(widest, width)
    return widest / _POINTS_PER_INCH


def label_inches(names: Iterable[object]) -> float:
    """Return the room that these names need as tick labels."""
    return text_inches(short_names(names)) + _TICK_INCHES
