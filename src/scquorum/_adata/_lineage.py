"""What a stored result records of itself: its identity, its parents, and a digest of the labels that it describes."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._source import Source
from ._storable import from_entry, to_entry

_ID_LENGTH = 16


@dataclass(frozen=True)
class Lineage:
    """The entry `lineage` of a result."""

    id: str
    #: The run that gave the cluster numbers their meaning: this one, unless it only carried labels over.
    origin: int
    #: The identity of each result that it was made from, by key.
    parents: dict[str, str]
    #: The `obs` columns of labels that it read.
    inputs: list[str]
    #: For each column of labels that it wrote or read, the size of each label, in the order of the stamp's codes.
    digest: dict[str, dict[str, int]]
    #: The values that it read, whose checksums are the last fields of the stamp.
    values: list[Source]

    def to_entry(self) -> dict[str, Any]:
        """Return the form for `uns`. It has lists, since files keep no order of keys, and no key with a "/"."""
        columns: list[str] = []
        labels: list[str] = []
        sizes: list[int] = []
        for column, size_of in self.digest.items():
            columns += [column] * len(size_of)
            labels += size_of.keys()
            sizes += size_of.values()
        return {
            "id": self.id,
            "origin": self.origin,
            "parents": {"key": list(self.parents), "id": list(self.parents.values())},
            "inputs": self.inputs,
            "digest": {"column": columns, "label": labels, "size": sizes},
            "values": {str(number): to_entry(source) for number, source in enumerate(self.values)},
        }

    @classmethod
    def from_entry(cls, entry: Mapping[str, Any]) -> "Lineage":
        """Read the form that `to_entry` gave, in which saving may have turned lists into arrays."""
        parents = dict(zip(texts(entry["parents"]["key"]), texts(entry["parents"]["id"]), strict=True))
        table = entry["digest"]
        digest: dict[str, dict[str, int]] = {}
        for column, label, size in zip(texts(table["column"]), texts(table["label"]), table["size"], strict=True):
            digest.setdefault(column, {})[label] = int(size)
        sources = entry.get("values", {})
        values = [from_entry(Source, sources[number]) for number in sorted(sources, key=int)]
        return cls(str(entry["id"]), int(entry["origin"]), parents, texts(entry["inputs"]), digest, values)


def texts(values: Iterable[Any]) -> list[str]:
    """Return a stored list of names as a plain one."""
    return [str(value) for value in values]


def identity(facts: Mapping[str, Any]) -> str:
    """Digest what decides a result. The same call on the same data gives the same identity, in any process."""
    text = json.dumps(facts, sort_keys=True, default=lambda value: np.asarray(value).tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:_ID_LENGTH]


def paths(entry: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the path of each value in nested dicts, such as "params/rng"."""
    for name, value in entry.items():
        if isinstance(value, Mapping):
            yield from paths(value, f"{prefix}{name}/")
        else:
            yield f"{prefix}{name}"
