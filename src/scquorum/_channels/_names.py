"""What the name of a channel says. It is the judge's last resort, and all that a plain table has."""

import re
from functools import lru_cache

from ._antigens import antigen, is_known_antigen
from ._tags import COLOUR, DYE, TAG, mass_of, with_tags_apart

# Patterns match a whole name, in lower case and with punctuation as spaces, so TIMELESS and FSCN1 match nothing.
_TIME = r"(computed )?time( (lsw|msw|stamp|s|ms|sec|[\d ]+( sec)?))?|timestamp|t[lm]sw|hdr \w+"
_SCATTER = (
    r"(.+ )?([a-z]|uv|violet|blue|red)?(fsc|ssc|bsc)(\d*|par|perp|pmt|[ahw]|lin|log|area|height|width)( .+)?"
    r"|(fs|ss)( ?\d)?( (a|h|w|lin|log|int|peak|tof|area|height|width))*|(.+ )?(scatter|light ?loss|[fls]als)( .+)?"
    r"|(for|orth|side) ?sc"
)
_PULSE = (
    r"(event|cell) ?length|(.+ )?(pulse )?width"
    r"|(gauss(ian)? )?(center|offset|residual|amplitude)|gauss(ian)?( .+)?|doublet|bead ?dist"
    r"|(bc )?(separation|mahalanobis) dist(ance)?"
)
_BOOKKEEPING = (
    r"(event|cell|file|sample|object|roi|image|well|plate|tube|batch) ?(count|number|no|num|id|index|info)?"
    r"|individual|original id|(.+ )?(sort|drop|tray|saturated)( .+)?"
)
_SHAPE = (
    r"((cell|nucleus|nuclear) )?(area|size|volume|diameter)( \w+)?|[xyz]( (min|max|um|px))?"
    r"|pos [xyz]|[xyz] pos|(width|height) (px|um)"
    r"|(.+ )?(position|coord(inate)?s?|centroid|eccentricity|solidity|perimeter|circularity|convex|extent|orientation"
    r"|(major|minor) axis|axis (major|minor)|aspect ratio|diffusivity|moment|center of mass|max intensity|correlation"
    r"|gradient rms|total intensity|delta com|max pixel|min pixel|bkgd|contrast|flow speed|tile)( .+)?"
    r"|(area|size) .+|x x|y y|z z"
)
_ADDED = (
    r"(.+ )?(meta ?)?(cluster|label|population|subset|gate)s?( ?(id|\d+))?|cell type"
    r"|(.+ )?(density|pseudotime|ratio)( .+)?"
    r"|(flowsom|r?phenograph|leiden|louvain|geowave|ensemble)( .+)?"
    r"|(opt ?sne|fi ?t ?sne|[tv]i? ?sne|umap|pca|phate|trimap|isomap|pacmap|embedsom)( ?(\d|x|y))?( .+)?"
    r"|omiq\w*( .+)?|remove from .+"
)
_DNA = (
    r"(ds)?dna( ?(\d|19[13]))?|(ir)?idium( ?\d+)?|intercalator( ?\d)?|(19[13]( ?ir)?|ir ?19[13])( ?d[id])?"
    r"|(.+ )?(hoechst|fxcycle|intercalator|iridium)\d*( .+)?|(cyc\d+ ch\d+ )?dapi( ?\d+)?|draq ?[57]|cell id( ir)?"
    r"|ir ?[12]?|(ir )?dna ?[12]?( (ir|19[13]|stain))+|nucleic acid( ?\d)?"
)
_VIABILITY = (
    r"(.+ )?(viab\w*|via ?(dye|krome|probe|stain|count)|viobility|live ?(or )?(dead|dye)|l ?d|cis ?platin|cis ?pt"
    r"|fixable|calcein|helix np|[ty]o pro|(zombie|sytox|ghost|phantom) ?\w+|zombie|sytox|fv[sd]|7 ?aad|propidium"
    r"|ethidium|dead|amine( reactive)?|draq ?7|readi ?drop|e ?viability|live ?(cells|stain))( .+)?"
    rf"|ghost|(live|viable|via)( {COLOUR}| \d{{3}}| {DYE})*|dcm|cis|(a|o|vi|gr|uv) ?vi ?d|(aqua|near ir)( (dye|live))?"
    rf"|(ld|z){COLOUR}( .+)?|vk ?\d{{3}}|viva ?fix( .+)?|aard|pi( ({DYE}))*|rhodium"
)
_BARCODE = r"(.+ )?(bc|barcodes?|mcb) ?\d{0,3}|(bc|barcode) ?\d* .+|(eq ?\d? ?)?beads?( ?\d+)?|eq ?\d?"
_BACKGROUND = (
    r"(\d+ ?)?bckg( ?\d+)?|background|(.+ )?(empty|blank|unused|unstained|not used)( ?\d+)?|none|n a|open|spare|free"
    r"|(.+ )?auto ?fluo?r?(escence)?( .+)?|((fj)?comp )?af( [a-z]+)?( ?\d)?( (a|h|area|height))?"
    r"|na|ca|fe|au|ta|si|noodle"  # the elements of a slide, in ion beam imaging
)

VIABILITY, DNA = "a viability dye", "a DNA stain"
#: What isn't a stain at all, and what is one but no marker, each with the words for it.
_INSTRUMENT = {
    "time": re.compile(_TIME),
    "scatter": re.compile(_SCATTER),
    "pulse shape": re.compile(_PULSE),
    "bookkeeping": re.compile(_BOOKKEEPING),
    "shape or position": re.compile(_SHAPE),
    "another tool's result": re.compile(_ADDED),
}
_STAIN = {
    DNA: re.compile(_DNA),
    VIABILITY: re.compile(_VIABILITY),
    "a barcode or beads": re.compile(_BARCODE),
    "background or autofluorescence": re.compile(_BACKGROUND),
}

_DECORATION = re.compile(rf"^({TAG}|(fj)?comp) | ({TAG}|[ahw])$", re.IGNORECASE)
_FORM = (
    r"(a|h|w|area|height|width)?(lin|log)(a|h|w|area|height|width)?|a|h|w|t|area|height|width|int(egral)?|peak|linear"
)
_PULSE_SUFFIX = re.compile(rf"( ({_FORM}|compensated))+$")
_COMPENSATED = re.compile(r"^(fj)?comp ")
_REPORTER = re.compile(
    r"\b([a-z]{0,3}[bcgry]fp\d*|(m|td|zs)?(cherry|tomato|venus|kate|scarlet|citrine|turquoise|cerulean|ruby|plum)\d?"
    r"|ds ?red|zs ?green|m?neon ?green|cfse|ctv|cell ?(trace|tracker|vue)|tag ?it|pkh ?\d+"
    r"|m?(ametrine|kaede|dendra|keima|eos|kusabira|orange2|neptune|cardinal)\d?)\b"
)
#: Dyes, detectors and filters. One letter before a number could be an antigen too, as H3 is.
_DETECTOR_WORD = (
    rf"(?![aeh] ?\d{{1,2}}\b)(?:{DYE})|(fl|pmt|uv|yg|[bvry]l?) ?\d{{1,3}}|(ko|pb|ir|pc) ?\d{{1,3}}( 5)?|\d{{3}} \d{{2}}"
)
_FLUORESCENCE = re.compile(
    rf"(.+ )?({_DETECTOR_WORD})( .+)?|(?!hla ).+ (a|h|area|height|[ah]?(lin|log)[ah]?)", re.IGNORECASE
)
_ONLY_DYES = re.compile(rf"(?>({_DETECTOR_WORD}|h7|r|(violet|blue|red|green|yellow)( ?\d{{1,3}})?)( |$))+")
#: The masses of the metals that antibodies are tagged with: Y, Pd, Cd, In, the lanthanides, Pt, Au and Bi.
_ANTIBODY_MASSES = {89, 102, *range(104, 107), 108, *range(110, 117), *range(139, 177), *range(194, 199), 209}
#: Of those, these carry barcodes, beads or a viability stain far more often.
_AUXILIARY_MASSES = {*range(102, 107), 108, 140, 195}
#: What is measured at other masses and is a marker all the same: DNA, RNA and protein synthesis, and hypoxia.
_PROBES = re.compile(r"\b(idu|s phase|te ?phe|telox\w*|bru|puro\w*)\b")
#: Words that say no more than a mass does.
_ELEMENT = re.compile(r"\w{3,}(ium|num)|cerium|xenon|argon|iodine|lead|tin|gold|bismuth|environ\w*|contam\w*|mass")
_OF_INSTRUMENTS = re.compile(
    r"\b([fs]sc ?[ahw]|(forward|side) scatter|[fs]s (lin|log|int)|(event|cell) ?length|centroid|[xy] position"
    r"|position [xy]|(cell|object|event) ?id|dna ?1|dapi|hoechst|live ?dead|zombie|7 ?aad|flowsom|phenograph)\b"
    r"|^fsc$|^(fj)?comp "
)
# Symbols of genes in common organisms that the patterns above match too.
_GENE = re.compile(
    r"dna2|bc1|bc200|ca|si|ta|cis|mcb1|[a-z]?ssc[1-9]?|fsc[12a]|ss[1-4]|hla-w|ld|ghost|pca[13]|sals|[xyz]|pi|af\d?",
    re.IGNORECASE,
)


# Every call on an object without a record judges its channels again.
_remembered = lru_cache(maxsize=4096)


def words_of(name: str) -> str:
    """Return a name in lower case, with single spaces for its punctuation."""
    return _spaced(name).lower()


def _spaced(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip()


@_remembered
def instrument_named(name: str) -> str | None:
    """Say what a name is that of, if it is time, scatter or something else that measures no stain."""
    if re.fullmatch(r".+(-W| (Lin|Log)W)", name.strip()) or (name.endswith("-T") and is_only_a_dye(name)):
        return "pulse shape"
    return _first_match(_INSTRUMENT, name)


@_remembered
def stain_named(name: str) -> str | None:
    """Say what a name is that of, if it is a stain that is no marker."""
    return _first_match(_STAIN, name) or _first_match({VIABILITY: _STAIN[VIABILITY]}, _syllables(name))


def _first_match(patterns: dict[str, re.Pattern[str]], name: str) -> str | None:
    forms = (words_of(name), _DECORATION.sub("", _spaced(with_tags_apart(name))).lower())
    return next((what for what, pattern in patterns.items() if any(map(pattern.fullmatch, forms))), None)


def _syllables(name: str) -> str:
    """Put spaces between the parts of a name such as "GhostRed780"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d{3})", " ", name)


@_remembered
def shows_a_cytometer(name: str) -> bool:
    """Tell whether only a cytometer or a microscope would call a column so. Cohorts have areas and times too."""
    is_tagged = mass_of(name) is not None and (name.endswith(("Di", "Dd")) or bool(beside_the_mass(name)))
    return is_tagged or _OF_INSTRUMENTS.search(words_of(name)) is not None


def shows_a_cohort(name: str) -> bool:
    """Tell whether a column is of a kind that subjects have, and cells don't."""
    return re.match(r"(age|sex|gender|bmi|weight|smok\w*|stage|survival|diagnosis)\b", words_of(name)) is not None


def may_be_gene(name: str) -> bool:
    """Tell whether a name that looks like a channel's is also that of a gene."""
    return _GENE.fullmatch(name) is not None


def names_a_reporter(name: str) -> bool:
    """Tell whether a name holds a fluorescent protein or a tracking dye, which is a marker in itself."""
    return _REPORTER.search(words_of(name)) is not None


@_remembered
def names_an_antigen(name: str) -> bool:
    """Tell whether a name holds an antigen that is known."""
    words = _DECORATION.sub("", _spaced(with_tags_apart(name))).lower().split()
    return any(is_known_antigen(word) for word in [*words, "".join(words[:2])])


def is_an_antigen(name: str) -> bool:
    """Tell whether a name is that of a known antigen and says no more, unlike "CD4 count"."""
    return is_known_antigen(antigen(name))


def names_a_probe(name: str) -> bool:
    """Tell whether a name holds a marker of mass cytometry that is no antibody."""
    return _PROBES.search(words_of(name)) is not None


def beside_the_mass(name: str) -> str:
    """Return what a mass cytometer's name for a channel says apart from the isotope or the element."""
    words = re.sub(rf"\b({TAG})\b", " ", _spaced(with_tags_apart(name)), flags=re.IGNORECASE).lower().split()
    return " ".join(word for word in words if not _ELEMENT.fullmatch(word) and not word.isdecimal())


def is_background_mass(channel: str) -> bool:
    """Tell whether a channel measures a mass that no antibody carries."""
    return mass_of(channel) not in (None, *_ANTIBODY_MASSES)


def is_auxiliary_mass(channel: str) -> bool:
    """Tell whether a channel measures a mass that seldom carries an antibody."""
    return mass_of(channel) in _AUXILIARY_MASSES


@_remembered
def is_detector(channel: str) -> bool:
    """Tell whether a channel is named as a detector of fluorescence or of a mass."""
    return mass_of(channel) is not None or _FLUORESCENCE.fullmatch(_spaced(channel)) is not None


@_remembered
def detector_of(channel: str) -> str:
    """Return what is the same for the area, height, linear, log and compensated channels of one detector."""
    return _PULSE_SUFFIX.sub("", _COMPENSATED.sub("", words_of(channel))).replace(" ", "")


def is_area(channel: str) -> bool:
    """Tell whether a channel is the area of a pulse."""
    return any(
        re.fullmatch(r"(lin|log)?(a|area)(lin|log)?|int(egral)?", word) for word in words_of(channel).split()[1:]
    )


def is_width(channel: str) -> bool:
    """Tell whether a channel is the width of a pulse."""
    return re.search(r"\b((lin|log)?w|width|tof)$|scw$", words_of(channel)) is not None


def is_log(channel: str) -> bool:
    """Tell whether a channel is named as a logarithmic amplifier's."""
    return re.search(r" [ah]?log[ah]?( area| height)?$", words_of(channel)) is not None


def restates(label: str, channel: str) -> bool:
    """Tell whether a label says no more than its channel's name, as "FL1-Height" or "131Xe" do."""
    is_described = f"({channel})" in label  # as in "Green Fluorescence (GRN-HLog)"
    if is_described or detector_of(label) in ("", detector_of(channel)):
        return True
    mass = mass_of(channel)
    # Case matters: Cd112 is cadmium and CD112 an antigen.
    element = r"(?:[A-Z][a-z]?)*"
    isotope = rf"({element} ?{mass}|{mass} ?{element})( D[id])?"
    is_isotope = not label.startswith("CD") and re.fullmatch(isotope, _spaced(label)) is not None
    return mass is not None and (is_isotope or not beside_the_mass(label))


@_remembered
def is_only_a_dye(label: str) -> bool:
    """Tell whether a label names a dye or a detector, and no target."""
    words = _PULSE_SUFFIX.sub("", _COMPENSATED.sub("", words_of(label.replace("\u2122", ""))))
    if any(map(is_known_antigen, words.split())):  # B220 reads like a detector
        return False
    return _ONLY_DYES.fullmatch(words) is not None or re.fullmatch(TAG, _spaced(label), re.IGNORECASE) is not None
