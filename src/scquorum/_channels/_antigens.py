"""Which antigen a marker's name means, in any of the ways in which people write it."""

import re
import unicodedata
from functools import lru_cache

from ._tags import COLOUR, DYE, TAG, with_tags_apart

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
    nk11 | f480 | cd1632 | cd451 | cd452 | cd901 | cd902 | tcrva72 va72 | va24ja18 tcrva24ja18
"""
_KEY_OF = {name: group.split()[0] for group in re.split(r"[|\n]", _SYNONYMS) for name in group.split()}
_ALSO_OTHER_WORDS = ("lin", "dr", "kit")
_GREEK = str.maketrans({"\u03b1": "a", "\u03b2": "b", "\u03b3": "g", "\u03b4": "d", "\u03b5": "e"})

_ASSAY = r"(fj)?comp|adt|prot|protein|totalseq ?[abcd]?|anti( human| mouse)?|pab|bio|biotin|pur"
# A letter and a number that is no wavelength are part of an antigen's name, as in TNF-R2 and IDH1 R132.
_DECORATION = rf"{TAG}|{_ASSAY}|(?![aerv] ?[129]?\d{{1,2}}\b)(?:{DYE})"
_LEADING = re.compile(rf"^({_DECORATION}) ", re.IGNORECASE)
_TRAILING = re.compile(rf" ({_DECORATION})$", re.IGNORECASE)
# So is a last A or H, as in granzyme A, unless it is the area or height of a dye, or of a CD or chemokine receptor.
_PULSE = re.compile(rf"((^| )({_DECORATION}|cd\d+[a-z]*|cx?cr\d+)) (?-i:[AH])$", re.IGNORECASE)
_DETECTOR = re.compile(f"{TAG}|{DYE}", re.IGNORECASE)

_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
#: What makes another antigen of the one before it: an isoform, a chain, a number, or what binds it.
_PART = r"r[abco]?|[a-elp]|alpha|beta|gamma|delta|zeta|\d{1,2}|ligand|receptor|(tetr|pent|dextr|mult)amer|isotype|fmo"
#: And a residue or a state, by which a reagent binds one form of it, or a load that makes a reagent of the antigen.
_SITE = r"p?([sty]|ser|thr|tyr) ?\d{1,4}\b"
_FORM = r"cleaved|active|activated|phospho|total|car|pbs ?57|(a ?)?gal ?cer|5 op ru|(un)?loaded"
#: A dye that we don't know is a few words and its wavelength or colour. A metal may be given by its mass alone.
_ANY_DYE = (
    rf"(?!({_PART})\b|{_SITE}|cd ?\d)"
    rf"(([a-z]{{3,}} ?){{0,2}}([a-z]{{1,2}} ?)?([3-8]\d\d|{COLOUR})( [a-z])?|[12]\d\d)"
)
_WITH_ANY_DYE = re.compile(rf"(?P<before>.+?) {_ANY_DYE}|{_ANY_DYE} (?P<after>.+)", re.IGNORECASE)


@lru_cache(maxsize=4096)
def antigen(name: str) -> str:
    """Return what is the same for every name of one marker, whatever its tag, dye, case and punctuation."""
    words = _undecorated(name)
    if _DETECTOR.fullmatch(words):  # so the channel has no marker's name, and its dye is all there is
        return letters(name)
    parts = words.casefold().split()
    whole = _joined(parts)
    # A name may come with its synonym, as in "CD197 (CCR7)".
    for middle in range(1, len(parts)):
        first, second = _joined(parts[:middle]), _joined(parts[middle:])
        if _KEY_OF.get(first, first) == _KEY_OF.get(second, second):
            whole = first
    return _KEY_OF.get(whole, whole)


def is_known_antigen(word: str) -> bool:
    """Tell whether a word in lower case is a CD number, or one of the other antigens that are known here."""
    return (word in _KEY_OF and word not in _ALSO_OTHER_WORDS) or re.fullmatch(
        r"cd\d{1,3}[a-z]{0,2}|ifn[abgy]|tnfa?|ig[adegm]\d?|il\d+[a-z]?|ly6[acg]|foxp3|ki67", word
    ) is not None


def _undecorated(name: str) -> str:
    words = _PULSE.sub(r"\1", " ".join(_words(with_tags_apart(name))))
    while (shorter := _TRAILING.sub("", words)) != words or (shorter := _LEADING.sub("", words)) != words:
        words = shorter
    return words


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).translate(_GREEK))


def letters(name: str) -> str:
    """Return a name's letters and digits, in lower case."""
    return _joined([word.casefold() for word in _words(name)])


def _joined(words: list[str]) -> str:
    """Drop the punctuation between words, but not between digits: the genes TRAV1-1 and TRAV11 differ."""
    plain = "".join(words)
    return plain if plain in _KEY_OF else re.sub(r"(?<=\d) (?=\d)", ".", " ".join(words)).replace(" ", "")


def bare_antigen(name: str, channel: str = "") -> str:
    """Return the antigen of a name without its notes in brackets, the dye that its channel names, or any other dye.

    That goes by guesses, so two names with the same bare antigen may differ, as "pSTAT3 (Y705)" and "pSTAT3 (S727)" do.
    """
    without_notes = _BRACKETS.sub(_unless_a_note, name)
    # Exports put the channel before the marker, or the pulse's measure after the dye.
    label = re.split(r" ?:: ?|___", without_notes)[-1]
    words = _undecorated(re.sub(r"\W+(Area|Height)$", "", label)).split()
    in_channel = {word.casefold() for word in _words(channel)}
    if in_channel.issuperset(word.casefold() for word in words[:1]):  # so the channel is named after the antigen
        in_channel = set()
    while len(words) > 1 and words[-1].casefold() in in_channel and not re.fullmatch(_PART, words[-1].casefold()):
        words.pop()
    rest = " ".join(words)
    with_dye = None if is_known_antigen(antigen(rest)) else _WITH_ANY_DYE.fullmatch(rest)
    if with_dye is not None:
        rest = with_dye["before"] or with_dye["after"]
    return antigen(rest)


def _unless_a_note(brackets: re.Match[str]) -> str:
    """Keep brackets that hold part of the name, or a second antigen. A dump channel's only list what is in it."""
    words = [word.casefold() for word in _words(brackets[0])]
    before = brackets.string[: brackets.start()]
    is_dump = antigen(before) in ("lineage", "dump")
    is_part = re.fullmatch(_PART, " ".join(words)) or re.search(rf"\b({_FORM})\b", " ".join(words))
    # "pSTAT5" says already that it is the phosphorylated form.
    is_site = (
        re.match(_SITE, " ".join(words)) and len(words[0]) > 3 and not re.search(r"(^|[_ ])p[A-Z-]|[Pp]hospho", before)
    )
    must_stay = is_part or is_site or any(map(is_known_antigen, words))
    return brackets[0] if must_stay and not is_dump else " "
