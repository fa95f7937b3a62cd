"""Finding a marker on a panel under any of the ways in which people write its name."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache

from scquorum._utils import InputError, listing

#: Other names for one antigen, in lower case and without punctuation. The first of each is its key.
_SYNONYMS = """
    cd3 cd3e cd3epsilon | cd8 cd8a cd8alpha | cd11b mac1 | cd16 cd16a fcgriii | cd25 il2ra | cd31 pecam1 pecam
    cd45 lca | cd45r b220 | cd56 ncam ncam1 | cd62l lselectin | cd117 ckit kit | cd123 il3ra il3r | cd127 il7ra il7r
    cd134 ox40 | cd135 flt3 | cd137 41bb | cd138 syndecan1 | cd141 bdca3 | cd1c bdca1 | cd303 bdca2 | cd304 bdca4
    cd152 ctla4 | cd154 cd40l | cd159a nkg2a | cd159c nkg2c | cd161 klrb1 | cd181 cxcr1 | cd182 cxcr2 | cd183 cxcr3
    cd184 cxcr4 | cd185 cxcr5 | cd186 cxcr6 | cd191 ccr1 | cd192 ccr2 | cd193 ccr3 | cd194 ccr4 | cd195 ccr5
    cd196 ccr6 | cd197 ccr7 | cd198 ccr8 | cd199 ccr9 | cd223 lag3 | cd235a glycophorina | cd273 pdl2 | cd274 pdl1
    cd278 icos | cd279 pd1 | cd294 crth2 | cd314 nkg2d | cd317 pdca1 bst2 | cd324 ecadherin ecad | cd326 epcam
    cd335 nkp46 | cd336 nkp44 | cd337 nkp30 | cd366 tim3 | cd170 siglecf | cd66b ceacam8 | cd90 thy1
    tcrgd gdtcr tcryd ydtcr tcrgammadelta gammadeltatcr | tcrab abtcr tcralphabeta | tcrb tcrbeta
    hladr dr | mhcii mhc2 mhcclassii iaie | fcer1 fcer1a fceri fceria | lineage lin | granzymeb gzmb grzb
"""
_KEY_OF = {name: group.split()[0] for group in re.split(r"[|\n]", _SYNONYMS) for name in group.split()}
_ALSO_OTHER_WORDS = ("lin", "dr", "kit")
_GREEK = str.maketrans({"\u03b1": "a", "\u03b2": "b", "\u03b3": "g", "\u03b4": "d", "\u03b5": "e"})

_METALS = "y|rh|pd|in|sn|i|te|xe|cs|ba|la|ce|pr|nd|pm|sm|eu|gd|tb|dy|ho|er|tm|yb|lu|os|ir|pt|pb|bi"
_MASS = r"(89|1\d\d|20\d)"
# Case tells cadmium (Cd112) from an antigen (CD112).
TAG = rf"{_MASS} ?({_METALS}|cd)( ?d[id])?|({_METALS}|(?-i:Cd)) ?{_MASS}( ?d[id])?|\d{{3}} \d{{3}} d[id]"
DYE = (
    r"(fitc|pe|apc|percp|ecd|pc|cy|h|bv|buv|bb|af|ax|a|alexa( fluor)?|e ?fluor|ef|e|cf|v|r|rb|ry|qd|qdot|sb|fire|dazzle"
    r"|vio|spark( [a-z]+)?|super bright|brilliant violet) ?\d{1,3}( 5)?"
    r"|fitc|pe|apc|percp|ecd|pb|pac(ific)? ?(blue|orange)|amcyan|texas red|vio ?(blue|green)|kro|(pe|apc|percp)cy\d+"
)
_ASSAY = r"(fj)?comp|adt|prot|protein|totalseq ?[abcd]?|anti( human| mouse)?|pab|bio|biotin|pur"
# A letter and a small number is part of an antigen's name, as in B7-H3 and TNF-R2, unless it is the dye H7.
_DECORATION = rf"{TAG}|{_ASSAY}|(?!(?!h ?7\b)[aehrv] ?\d{{1,2}}\b)(?:{DYE})"
_LEADING = re.compile(rf"^({_DECORATION}) ", re.IGNORECASE)
_TRAILING = re.compile(rf" ({_DECORATION})$", re.IGNORECASE)
# So is a last A or H, as in granzyme A, unless it is the area or height of a dye, or of a CD or chemokine receptor.
_PULSE = re.compile(rf"((^| )({_DECORATION}|cd\d+[a-z]*|cx?cr\d+)) [ah]$", re.IGNORECASE)
_DETECTOR = re.compile(f"{TAG}|{DYE}", re.IGNORECASE)


@lru_cache(maxsize=4096)
def antigen(name: str) -> str:
    """Return what is the same for every name of one marker, whatever its tag, dye, case and punctuation."""
    words = _PULSE.sub(r"\1", " ".join(_words(name)))
    while (shorter := _TRAILING.sub("", words)) != words or (shorter := _LEADING.sub("", words)) != words:
        words = shorter
    if _DETECTOR.fullmatch(words):  # so the channel has no marker's name, and its dye is all there is
        return _letters(name)
    parts = words.casefold().split()
    whole = "".join(parts)
    # A name may come with its synonym, as in "CD197 (CCR7)".
    for middle in range(1, len(parts)):
        first, second = "".join(parts[:middle]), "".join(parts[middle:])
        if _KEY_OF.get(first, first) == _KEY_OF.get(second, second):
            whole = first
    return _KEY_OF.get(whole, whole)


def is_known_antigen(word: str) -> bool:
    """Tell whether a word in lower case is a CD number, or one of the other antigens that are known here."""
    return (word in _KEY_OF and word not in _ALSO_OTHER_WORDS) or re.fullmatch(
        r"cd\d{1,3}[a-z]{0,2}|ig[adegm]\d?|il\d+[a-z]?|ly6[acg]|foxp3|ki67", word
    ) is not None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).translate(_GREEK))


def _letters(name: str) -> str:
    return "".join(_words(name)).casefold()


class MarkerFinder:
    """Looks up markers among the names of a panel. The closest kind of match counts, and then a preferred name."""

    def __init__(self, names: Sequence[str], preferred: Collection[str] = ()) -> None:
        self._preferred = preferred
        self._by_form: list[dict[str, list[str]]] = [{}, {}, {}]
        for name in dict.fromkeys(names):
            for found, form in zip(self._by_form, self._forms(name), strict=True):
                found.setdefault(form, []).append(name)

    def __call__(self, name: str) -> str | None:
        """Return the panel's name for a marker, or `None` if it has none."""
        name = name.strip()
        for found, form in zip(self._by_form, self._forms(name), strict=True):
            matches = found.get(form, []) if form else []
            matches = [match for match in matches if match in self._preferred] or matches
            if len(matches) > 1:
                raise InputError(f"{name!r} could be any of the channels {listing(matches)}. Write one of those.")
            if matches:
                return matches[0]
        return None

    @staticmethod
    def _forms(name: str) -> tuple[str, str, str]:
        return name, _letters(name), antigen(name)
