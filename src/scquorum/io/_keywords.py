"""The keywords in a TEXT segment of an FCS file.

By the standard, one delimiter separates fields, two stand for the character itself, and no value is empty. Real files
have empty values, and delimiters that weren't doubled. The standard's own keywords start with "$", which tells these
apart where it matters.
"""

import re

_STANDARD_KEYWORD = re.compile(r"\s*\$[A-Za-z][A-Za-z0-9_]*\s*")
_PADDING = "\0 \t\r\n"


def parse_text(segment: bytes) -> list[tuple[str, str]]:
    """Return the pairs of a keyword and its value, as they are written. The first byte is the delimiter."""
    try:
        text = segment.decode("utf-8")
    except UnicodeDecodeError:  # before FCS 3.1, no encoding was prescribed beyond ASCII
        text = segment.decode("latin-1")
    delimiter = text[0]
    parts = re.split(f"({re.escape(delimiter)}+)", text.lstrip(delimiter))
    pieces, runs = parts[::2], [len(run) for run in parts[1::2]]

    pairs: list[tuple[str, str]] = []
    key: str | None = None
    field: list[str] = []
    for piece, run, following in zip(pieces, [*runs, 1], [*pieces[1:], ""], strict=True):
        field.append(piece)
        is_before_keyword = _STANDARD_KEYWORD.fullmatch(following) is not None
        is_at_end = not following.strip(_PADDING) and following is pieces[-1]
        if key is not None:
            if run % 2 == 0 and not is_before_keyword and not is_at_end:
                field.append(delimiter * (run // 2))
                continue
            pairs.append((key, "".join(field) + delimiter * (run // 2)))
            key, field = None, []
        elif run == 2 and _is_within_keyword(piece, following, delimiter):
            field.append(delimiter)
        elif run % 2 == 0:
            pairs.append(("".join(field), delimiter * (run // 2 - 1)))
            field = []
        elif is_before_keyword and pairs and not _STANDARD_KEYWORD.fullmatch(piece):
            # No value looks like that, so this is the end of the last value, whose delimiter wasn't doubled.
            last_key, last_value = pairs.pop()
            pairs.append((last_key, last_value + delimiter + "".join(field)))
            field = []
        else:
            key, field = "".join(field), [delimiter * (run // 2)]
    return pairs


def _is_within_keyword(before: str, after: str, delimiter: str) -> bool:
    """Tell whether a doubled delimiter in a keyword is part of it, and not an empty value. Only "/" is, in practice."""
    if delimiter != "/" or not after.strip(_PADDING):
        return False
    return not any(piece.strip().upper().startswith(("$", "SPILL")) for piece in (before, after))


def as_keywords(pairs: list[tuple[str, str]]) -> tuple[dict[str, str], set[str]]:
    """Return the values by keyword, in lower case and without "$", and the keywords that have two different values."""
    standard: dict[str, str] = {}
    others: dict[str, str] = {}
    conflicting = set()
    for written, value in pairs:
        written, value = written.replace("\0", "").strip(), value.replace("\0", "")
        key = written.replace("$", "").lower()
        found = standard if written.startswith("$") else others
        if key and found.setdefault(key, value).strip() != value.strip() and found is standard:
            conflicting.add(key)
    return others | standard, conflicting


def as_written(pairs: list[tuple[str, str]]) -> dict[str, str]:
    """Return the first value of each keyword. The standard's own are in upper case, and the others as they were."""
    found: dict[str, tuple[str, str]] = {}
    for written, value in pairs:
        written = written.replace("\0", "").strip()
        keyword = written.upper() if written.startswith("$") else written
        if keyword.strip("$"):
            found.setdefault(keyword.upper(), (keyword, value.replace("\0", "")))
    return dict(found.values())
