"""What `tl.cut` and `tl.subcluster` share."""

import pandas as pd

from scquorum._adata import Result, refined_by
from scquorum._utils import InputError


def check_new_key(run: Result, key_added: str) -> None:
    """Refuse to replace a result that the new one is made from."""
    ancestor: Result | None = run
    while ancestor is not None:
        if ancestor.key == key_added:
            raise InputError(
                f"The result is made from {key_added!r}, so it can't replace that. Pass a new `key_added`."
            )
        ancestor = None if ancestor.kind == "geowave" else refined_by(ancestor)


def renaming(parent: Result) -> pd.DataFrame:
    """Return what each of a parent's labels was called `then` and is called `now`, by which its tables are found."""
    return pd.DataFrame(parent.names(parent.key).items(), columns=["then", "now"]).rename(index=str)
