import hashlib
import re

import flowio
import numpy as np
import pandas as pd
import pytest

import scquorum as scq
from scquorum.datasets import _bodenmiller

FIRST = "PBMC8_30min_patient1_BCR-XL.fcs"


@pytest.fixture
def host(server, monkeypatch):
    """Serve a small file under each of the study's names. The CD3 of its events is the number of the file."""
    checksums = {}
    for number, (patient, condition) in enumerate(_bodenmiller._CHECKSUMS):
        path = server.root / f"PBMC8_30min_{patient}_{condition}.fcs"
        with path.open("wb") as file:
            flowio.create_fcs(file, [number] * 3, ["CD3"])
        checksums[patient, condition] = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setattr(_bodenmiller, "_URL", server.url)
    monkeypatch.setattr(_bodenmiller, "_CHECKSUMS", checksums)
    return server


def test_downloads_once_and_describes_each_sample(host):
    scq.datasets.bodenmiller(cache_dir=host.cache)
    adata = scq.datasets.bodenmiller(cache_dir=str(host.cache))
    assert len(host.requests) == 16
    assert np.array_equal(adata.X[::3, 0], np.arange(16))
    described = "PBMC8_30min_" + adata.obs["patient"].astype(str) + "_" + adata.obs["condition"].astype(str) + ".fcs"
    assert described.tolist() == adata.obs["file"].tolist()


def test_the_folder_reads_as_the_study_does(host, monkeypatch):
    monkeypatch.setenv("SCQUORUM_CACHE", str(host.cache))
    folder = scq.datasets.bodenmiller_files()
    assert folder == host.cache.resolve() / "bodenmiller"
    read = scq.io.read_fcs(folder, samples=folder / "samples.csv")
    pd.testing.assert_frame_equal(read.obs, scq.datasets.bodenmiller().obs)


def test_offline_the_error_says_where_to_put_the_files_and_that_works(host):
    host.is_down = True
    with pytest.raises(OSError, match=re.escape(f"is missing in {host.cache.resolve()}") + f".*{host.url}/{FIRST}"):
        scq.datasets.bodenmiller(cache_dir=host.cache)
    assert not list(host.cache.iterdir())
    for file in host.root.iterdir():
        file.rename(host.cache / file.name)
    assert scq.datasets.bodenmiller(cache_dir=host.cache).n_obs == 48


def test_a_wrong_download_is_not_kept(host):
    (host.root / FIRST).write_text("<html>Sign in</html>")
    with pytest.raises(OSError, match="another checksum"):
        scq.datasets.bodenmiller(cache_dir=host.cache)
    assert not list(host.cache.iterdir())


def test_a_damaged_file_in_the_cache_is_named_or_replaced(host):
    scq.datasets.bodenmiller(cache_dir=host.cache)
    (host.cache / FIRST).write_bytes((host.cache / FIRST).read_bytes()[:-1] + b"x")
    host.is_down = True
    with pytest.raises(OSError, match=f"{FIRST} is damaged"):
        scq.datasets.bodenmiller(cache_dir=host.cache)
    host.is_down = False
    assert scq.datasets.bodenmiller(cache_dir=host.cache).X[2, 0] == 0
