"""Changing an object wholly or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scquorum._utils import interrupts_deferred

from ._modalities import Data, is_mudata, modalities


@contextmanager
def all_or_nothing(data: Data) -> Iterator[None]:
    """Undo what the block did to the object if it fails, or if Ctrl-C is pressed meanwhile.

    The block may add, replace and remove matrices, columns and entries, but mustn't write into one.
    """
    saved = [(part, _slots(part)) for part in {"": data, **modalities(data)}.values()]
    try:
        with interrupts_deferred():
            yield
    except BaseException:
        with interrupts_deferred():
            for part, slots in saved:
                if part.is_view:  # any change would have made it an object of its own
                    continue
                for name, value in slots.items():
                    setattr(part, name, value)
        raise


def _slots(data: Data) -> dict[str, Any]:
    slots = {"obs": data.obs.copy(deep=False), "obsm": dict(data.obsm), "uns": dict(data.uns)}
    if not (is_mudata(data) or data.isbacked):
        slots |= {"var": data.var.copy(deep=False), "layers": dict(data.layers), "X": data.X}
    return slots
