"""The metals and dyes that stand beside an antigen in a channel's label. Patterns take punctuation as spaces."""

import re
from functools import lru_cache

_METALS = (
    "ru|rh|pd|ag|in|sn|sb|te|xe|cs|ba|la|ce|pr|nd|pm|sm|eu|gd|tb|dy|ho|er|tm|yb|lu|hf|ta|re|os|ir|pt|au|hg|tl|pb|bi"
)
_MASS = r"(?:9\d|1\d\d|20\d)"
# Case tells cadmium (Cd112) from an antigen (CD112), and the mass tells yttrium from a tyrosine (Y171). R puts an X
# before a name that starts with a digit.
_ISOTOPE = rf"x?{_MASS} ?(?:{_METALS}|cd)|(?:{_METALS}|(?-i:Cd)) ?{_MASS}|x?89 ?y|y ?89|x?127 ?i|i ?127"
TAG = rf"(?:{_ISOTOPE})(?: ?d[id])?|\d{{3}} \d{{3}} d[id]"

COLOUR = r"(?:ultra ?|far ?|near ?)?(?:violet|blue|aqua|green|yellow|orange|red|nir|ir|uv)"
_FAMILIES = (
    r"fitc|pe|apc|percp|ecd|pc|cy|cyanine|bv|buv|bb|byg|af|ax|a|alexa(?: ?fluor)?"
    r"|[eci] ?fluor(?: [a-z]{1,3})?|ef|e|cf|v|r|rb|ry|qd|qdot|sb|fire|dazzle|vio|spark(?: [a-z]+)?"
    rf"|super ?bright|brilliant {COLOUR}"
)
DYE = (
    rf"(?:{_FAMILIES}) ?\d{{1,3}}(?: 5)?|apc ?h ?7|fitc|pe|apc|percp|ecd|pb|pac(?:ific)? ?(?:blue|orange)"
    r"|am ?cyan|(?:texas|tx) ?red|vio ?(?:blue|green|bright)|kro|krome orange|(?:pe|apc|percp)cy\d+"
)

#: Tags that are known even with nothing between them and an antigen. Case guards the metals' short symbols.
_SYMBOLS = _METALS.title()
_GLUED = re.compile(
    rf"(?:^X?|(?<=\w\w\w)){_MASS}(?:{_SYMBOLS}|Cd)(?:D[id])?(?![a-z])|^89Y(?=[A-Z]\w)"
    rf"|(?:^|(?<=\w\w\w))(?:{_SYMBOLS}){_MASS}(?:D[id])?(?!\d)"
    r"|(?<!\b\w)(?i:fitc|percp|(?:bu?v|bb|af|alexa(?:fluor)?)[3-8]\d\d)|(?<=\w\w\w)(?:PE|APC)(?=$|\W|_|Cy|H7)|^(?:PE|APC)(?=CD\d)"
)
_MASS_CHANNEL = re.compile(r"(?<![A-Za-z\d])([A-Z][A-Za-z]{0,3})? ?(\d{2,3})\)? ?D[id]$")
#: Case counts here too, or genes such as TM100 and GD110 would be masses.
_ISOTOPE_WORD = re.compile(rf"\b(X?{_MASS}(?:{_SYMBOLS}|Cd)|(?:{_SYMBOLS}){_MASS}|X?89Y|Y89|X?127I|I127)(?:D[id])?\b")


def with_tags_apart(name: str) -> str:
    """Put spaces round a tag that is joined to an antigen, as in "142NdCD19" or "CD3FITC"."""
    return _GLUED.sub(lambda found: f" {found[0]} ", name)


@lru_cache(maxsize=4096)
def mass_of(channel: str) -> int | None:
    """Return the mass that a channel measures, as in "Nd142Di", "CD4(Nd145)Dd" or "142Nd_CD19"."""
    found = _MASS_CHANNEL.search(channel.replace(":", " "))
    if found is not None:
        return int(found[2])
    found = _ISOTOPE_WORD.search(re.sub(r"[\W_]+", " ", with_tags_apart(channel)))
    return None if found is None else int(re.sub(r"\D", "", found[1]))
