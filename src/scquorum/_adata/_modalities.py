"""The two kinds of object that hold data: an AnnData, and a MuData with its modalities."""

from typing import TYPE_CHECKING, TypeAlias, Union

from anndata import AnnData

from scquorum._utils import InputError, listing

if TYPE_CHECKING:
    from mudata import MuData

#: mudata is optional, so it is named for type checkers only.
Data: TypeAlias = Union[AnnData, "MuData"]


def check_data(data: object) -> None:
    """Refuse anything but an AnnData or a MuData."""
    if isinstance(data, AnnData) or (hasattr(data, "mod") and hasattr(data, "obs")):
        return
    raise TypeError(
        f"Expected an AnnData or a MuData, not {type(data).__name__}. "
        "Wrap a table or array of cells x markers with `anndata.AnnData(table)`."
    )


def is_mudata(data: Data) -> bool:
    """Tell a MuData from an AnnData, and refuse anything else."""
    check_data(data)
    return not isinstance(data, AnnData)


def modalities(data: Data) -> dict[str, AnnData]:
    """Return the modalities of a MuData, or an AnnData as its own only modality, named ""."""
    check_data(data)
    if isinstance(data, AnnData):
        return {"": data}
    return dict(data.mod)


def orientation(data: Data) -> str:
    """Return the sentence that helps whoever has features in rows."""
    shapes = [f"{name} {part.n_obs} x {part.n_vars}".strip() for name, part in modalities(data).items()]
    return (
        f"The shape is {', '.join(shapes)}, read as observations in rows x features in columns; "
        "transpose it if it isn't."
    )


def check_matched(mdata: "MuData") -> None:
    """Refuse a MuData whose subjects can't be matched by name."""
    if mdata.axis == 1:
        raise InputError(f"The modalities must share observations, but `axis` is 1. {orientation(mdata)}")
    for name, part in mdata.mod.items():
        repeated = part.obs_names[part.obs_names.duplicated()].unique()
        if len(repeated):
            raise InputError(f"Modalities are matched by name, but {name!r} repeats {listing(repeated)}.")
        if not part.obs_names.isin(mdata.obs_names).all():
            raise InputError(f"The modality {name!r} has rows that the MuData doesn't list. Run `mdata.update()`.")
