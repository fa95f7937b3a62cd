import flowio
import numpy as np
import pytest

import scquorum as scq
from scquorum.datasets import _levine

N = 40
LABELS = np.resize([2, 1, np.nan, 3], N)
MARKERS = {
    13: "CD45 CD45RA CD19 CD11b CD4 CD8 CD34 CD20 CD33 CD123 CD38 CD90 CD3".split(),  # noqa: SIM905
    32: scq.datasets.levine32_h2().var_names.tolist(),
}
BEFORE = {13: [], 32: ["Time", "Cell_length", "DNA1", "DNA2"]}
AFTER = {13: [], 32: ["Viability", "file_number", "event_number"]}


@pytest.fixture
def host(server, monkeypatch):
    """Serve small files of the published form."""
    host = server
    host.X = {}
    for n, markers in MARKERS.items():
        (folder := host.root / str(n)).mkdir(parents=True)
        rng = np.random.default_rng(n)
        columns = {name: rng.normal(2, 2, N).astype(np.float32) for name in BEFORE[n] + markers + AFTER[n]}
        columns |= {"label": LABELS} | ({"individual": np.repeat([1, 2], N // 2)} if n == 32 else {})
        host.X[n] = np.column_stack([columns[name] for name in markers])
        with (folder / f"Levine_{n}dim.fcs").open("wb") as file:
            flowio.create_fcs(file, np.column_stack(list(columns.values())).ravel().tolist(), list(columns))
        (folder / f"population_names_Levine_{n}dim.txt").write_text("label\tpopulation\n1\tpDCs\n2\tCD16+_NK\n3\tB\n")

    monkeypatch.setattr(_levine, "_URL", host.url + "/{n_markers}/{name}")
    monkeypatch.setattr(_levine, "_EXPECTED", dict.fromkeys(MARKERS, (N, 3)))
    return host


@pytest.mark.parametrize("n", [13, 32])
def test_downloads_once_and_keeps_markers_and_gates(host, n, round_trip):
    load = getattr(scq.datasets, f"levine{n}")
    load(cache_dir=host.cache)
    adata = round_trip(load(cache_dir=str(host.cache)))
    assert len(host.requests) == 2
    assert adata.var_names.tolist() == MARKERS[n]
    np.testing.assert_array_equal(adata.X, host.X[n])
    assert adata.obs["population"].iloc[[0, 1, 3]].tolist() == ["CD16+_NK", "pDCs", "B"]
    np.testing.assert_array_equal(adata.obs["population"].isna(), np.isnan(LABELS))
    if n == 32:
        assert adata.obs["sample"].iloc[[0, -1]].tolist() == ["H1", "H2"]


def test_offline_error_says_where_to_put_the_files_and_that_works(host):
    host.is_down = True
    with pytest.raises(OSError, match=r"Levine_13dim\.fcs and .*population_names") as error:
        scq.datasets.levine13(cache_dir=host.cache)
    assert f"put both files in {host.cache.resolve()}" in str(error.value)
    assert not list(host.cache.iterdir())
    for file in (host.root / "13").iterdir():
        file.rename(host.cache / file.name)
    assert scq.datasets.levine13(cache_dir=host.cache).shape == (N, 13)


def test_another_shape_is_refused(host, monkeypatch):
    monkeypatch.setitem(_levine._EXPECTED, 13, (N + 1, 3))
    with pytest.raises(scq.InputError, match=r"\(13, 41, 3\).*\(13, 40, 3\).*Delete"):
        scq.datasets.levine13(cache_dir=host.cache)


@pytest.mark.parametrize("damage", [lambda data: data[:-200], lambda data: b"<html>Sign in</html>"])
def test_a_damaged_file_is_named(host, damage):
    file = host.root / "13" / "Levine_13dim.fcs"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(scq.InputError, match=r"can't be read.*Delete .*Levine_13dim\.fcs"):
        scq.datasets.levine13(cache_dir=host.cache)
