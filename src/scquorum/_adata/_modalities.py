"""The modalities of a MuData."""

from anndata import AnnData

from scquorum._utils import InputError, listing

from ._read import Data, is_mudata


def modalities(data: Data) -> dict[str, AnnData]:
    """Return the modalities of a MuData, or an AnnData as its own only modality, named ""."""
    return dict(data.mod) if is_mudata(data) else {"": data}


def orientation(data: Data) -> str:
    """Return the sentence that helps whoever has features in rows."""
    shapes = ", ".join(f"{name} {part.n_obs} x {part.n_vars}".strip() for name, part in modalities(data).items())
    return f"The shape is {shapes}, read as observations in rows x features in columns; transpose it if it isn't."


def check_matched(mdata: Data) -> None:
    """Refuse a MuData whose subjects can't be matched by name."""
    if mdata.axis == 1:
        raise InputError(f"The modalities must share observations, but `axis` is 1. {orientation(mdata)}")
    for name, part in mdata.mod.items():
        if len(repeated := part.obs_names[part.obs_names.duplicated()]):
            raise InputError(f"Modalities are matched by name, but {name!r} repeats {listing(repeated.unique())}.")
        if not part.obs_names.isin(mdata.obs_names).all():
            raise InputError(f"The modality {name!r} has rows that the MuData doesn't list. Run `mdata.update()`.")
