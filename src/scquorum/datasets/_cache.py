"""The folder that keeps downloaded data."""

import os
from pathlib import Path

import pooch


def cache_folder(cache_dir: str | Path | None, subfolder: str = "") -> Path:
    """Return the user's folder, or else a subfolder of the package's cache."""
    if cache_dir is None:
        cache_dir = Path(os.environ.get("SCQUORUM_CACHE") or pooch.os_cache("scquorum"), subfolder)
    return Path(cache_dir).expanduser().resolve()
