"""Finding a marker on a panel by its name."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from anndata import AnnData

from scquorum._utils import InputError, listing

from ._antigens import antigen, bare_antigen, letters
from ._kinds import default_markers


class MarkerFinder:
    """Looks up markers among the names of a panel. The closest kind of match counts, and then a preferred name."""

    def __init__(self, names: Sequence[str], preferred: Collection[str] = (), channels: Sequence[str] = ()) -> None:
        self.names = list(dict.fromkeys(names))
        self._preferred = preferred
        self._by_form: dict[tuple[str, str], list[str]] = defaultdict(list)
        channel_of = dict(zip(names, channels, strict=False))
        for name in self.names:
            bare = bare_antigen(name, channel_of.get(name, ""))
            for form in [("name", name), ("letters", letters(name)), ("antigen", antigen(name)), ("bare", bare)]:
                self._by_form[form].append(name)

    @classmethod
    def of(cls, adata: AnnData, preferred: Collection[str] | None = None) -> "MarkerFinder":
        """Look among an object's variables, and by default prefer its markers."""
        names = [str(name) for name in adata.var_names]
        preferred = set(adata.var_names[default_markers(adata)]) if preferred is None else preferred
        return cls(names, preferred, [str(channel) for channel in adata.var.get("channel", [])])

    def __call__(self, name: str) -> str | None:
        """Return the panel's name for a marker, or `None` if it has none."""
        name = name.strip()
        # A guess is made on one side only: "CD4" is "CD4 (v)", but that isn't "CD4 (s)".
        forms = [("name", name), ("letters", letters(name)), ("antigen", antigen(name)), ("bare", antigen(name))]
        if name.endswith((")", "]")):
            forms.append(("antigen", bare_antigen(name)))
        for form in forms:
            matches = self._by_form.get(form, []) if form[1] else []
            matches = [match for match in matches if match in self._preferred] or matches
            if len(matches) > 1:
                raise InputError(f"{name!r} could be any of the channels {listing(matches)}. Write one of those.")
            if matches:
                return matches[0]
        return None
