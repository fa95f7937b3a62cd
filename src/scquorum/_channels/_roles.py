"""Which channels measure what the steps before clustering need, such as size or viability."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from . import _names as names
from ._channel import INSTRUMENT, STAIN
from ._kinds import REASON_COLUMN, channel_kinds
from ._tags import mass_of

#: The reason on record for a channel that the user has named as the viability dye.
GIVEN_AS_DYE = "the viability dye given to pp.clean"

_FORWARD = re.compile(r"(.+ )?(fsc|fs|for ?sc|forward scatter|fals)(\d*|[ahw]|lin|log)( .+)?")
_SIDE = re.compile(r"(.+ )?(v?ssc|ss|bsc|(orth|side) ?sc|side scatter)(\d*|[ahw]|lin|log)( .+)?")
_TIME = re.compile(r"(computed )?time( (s|ms|sec))?|hdr t")
_EVENT_LENGTH = re.compile(r"(event|cell) ?length")
_MASS_CYTOMETER = re.compile(r"cy ?tof|helios|hyperion|dvs|fluidigm|standard bio|mibi", re.IGNORECASE)
#: The metals of EQ beads. Cerium comes first, since few panels use it.
_BEAD_MASSES = (140, 151, 153, 165, 175)
#: Cisplatin and the rhodium intercalator, where a file gives them no label.
_VIABILITY_MASSES = (195, 103)


@dataclass(frozen=True)
class Roles:
    """Positions in `var`. What a panel lacks is `None` or empty."""

    time: int | None
    viability: int | None
    forward_scatter: int | None
    side_scatter: int | None
    #: The height and the width of the forward scatter.
    pulse: list[int]
    dna: list[int]
    beads: list[int]
    #: A mass cytometer's event length and Gaussian residual.
    shape: list[int]
    #: Whether it is mass cytometry, or `None` if the names don't say.
    is_mass: bool | None

    @classmethod
    def of(cls, adata: AnnData, keywords: Mapping[str, str]) -> "Roles":
        """Find them by the channels' names and kinds. `keywords` are those of one of the files."""
        channels = [str(name) for name in adata.var.get("channel", adata.var_names)]
        labels = [str(name) for name in adata.var_names]
        kinds = channel_kinds(adata)
        words = {int(place): names.words_of(channels[place]) for place in np.flatnonzero(kinds == INSTRUMENT)}
        stains = np.flatnonzero(kinds == STAIN).tolist()
        masses = {mass_of(name): place for place, name in enumerate(channels) if kinds[place] != INSTRUMENT}
        masses.pop(None, None)

        def matching(pattern: re.Pattern[str]) -> list[int]:
            return [place for place, name in words.items() if pattern.fullmatch(name)]

        def area_among(places: list[int]) -> int | None:
            # Of a detector with several lasers or filters, the plainest name is the usual one.
            places = [place for place in places if not names.is_width(channels[place])]
            return max(places, key=lambda own: (names.is_area(channels[own]), -len(channels[own])), default=None)

        def named(what: str) -> list[int]:
            return [own for own in stains if what in map(names.stain_named, (labels[own], channels[own]))]

        forward = area_among(matching(_FORWARD))
        lengths = matching(_EVENT_LENGTH)
        is_mass = None
        if forward is not None:
            is_mass = False
        elif len(masses) >= 2 or lengths or _MASS_CYTOMETER.search(str(keywords.get("cyt", ""))):
            is_mass = True

        given = np.flatnonzero(adata.var.get(REASON_COLUMN, np.array([])) == GIVEN_AS_DYE).tolist()
        viability = area_among(given or named(names.VIABILITY))
        if viability is None and is_mass:
            unlabelled = [masses[mass] for mass in _VIABILITY_MASSES if masses.get(mass) in stains]
            viability = next((own for own in unlabelled if names.restates(labels[own], channels[own])), None)
        elif viability is None and forward is not None:  # in an image, DAPI stains every cell
            viability = area_among([own for own in stains if _is_labelled_dapi(labels[own], channels[own])])

        dna = [masses[mass] for mass in (191, 193) if mass in masses] or named(names.DNA) * bool(is_mass)
        beads = [masses[mass] for mass in _BEAD_MASSES if mass in masses]
        has_beads = len(beads) >= (2 if _BEAD_MASSES[0] in masses else 4)
        return cls(
            time=next(iter(matching(_TIME)), None),
            viability=viability,
            forward_scatter=forward,
            side_scatter=area_among(matching(_SIDE)),
            pulse=[] if forward is None else _other_forms(forward, words, channels),
            dna=dna,
            beads=beads if has_beads else [],
            shape=lengths[:1] + [place for place, name in words.items() if name.endswith("residual")],
            is_mass=is_mass,
        )


def _is_labelled_dapi(label: str, channel: str) -> bool:
    """Tell DAPI as a label or a column's name from "DAPI-A", which many instruments call a detector."""
    return "dapi" in label.lower() and (label != channel or not names.is_detector(channel))


def _other_forms(forward: int, words: Mapping[int, str], channels: list[str]) -> list[int]:
    """Return the height and the width of a detector. Some instruments have one width, that of their trigger."""
    detector = names.detector_of(channels[forward])
    same = [own for own in words if own != forward and names.detector_of(channels[own]).removesuffix("tof") == detector]
    # A linear and a logarithmic amplifier measure the same.
    forms = [
        own
        for own in same
        if names.is_width(channels[own]) or names.is_area(channels[own]) != names.is_area(channels[forward])
    ]
    return forms or [own for own, name in words.items() if name in ("width", "pulse width")]
