import tracemalloc

import numpy as np
import pytest

import scquorum as scq
from scquorum._utils import InputError, ScquorumWarning

TWO = {"FL1-H": "CD3", "FL2-H": "CD8"}


def test_a_folder_is_read_in_natural_order(make_fcs, round_trip):
    (path, last), (_, first) = make_fcs("d10.FCS", seed=1, cyt="Aria"), make_fcs("d2.fcs", n=50)
    for clutter in ("._d2.fcs", "notes.txt"):
        (path.parent / clutter).write_text("x")
    adata = round_trip(scq.io.read_fcs(str(path.parent)))
    np.testing.assert_array_equal(adata.X, np.vstack([first, last]))
    assert adata.X.dtype == np.float32 and adata.obs_names.is_unique
    assert list(adata.obs["sample"]) == ["d2"] * 50 + ["d10"] * 300
    assert list(adata.obs["event"]) == [*range(50), *range(300)]
    assert list(adata.var_names[adata.var["is_marker"]]) == ["CD3", "CD8", "CD16/32"]
    assert set(adata.var["transform"]) == {"linear"}
    record = adata.uns["fcs"]["d10.FCS"]
    assert record["keywords"]["value"]["cyt"] == "Aria"
    assert record["spillover"].loc["PE-A"].tolist() == [0.05, 1, 0.1]


@pytest.mark.parametrize("dtype", [">f4", "<f8", ">u2", "<u4", "u1"])
@pytest.mark.parametrize("late", [0, 1])
def test_storage_types_over_several_blocks(make_fcs, dtype, late):
    path, values = make_fcs(n=60_000, dtype=dtype, late=late)
    np.testing.assert_array_equal(scq.io.read_fcs(path).X, values.astype(np.float32))


def test_log_amplification_gain_time_step_and_mask(make_fcs):
    values = np.array([(1000, 512 + 1024, 200), (70_000, 256, 10)], dtype="<u4,<u2,u1")
    keywords = {"p2r": 1024, "p2e": "4,0", "p3g": 4, "p1g": 0.01, "timestep": 0.01}
    path, _ = make_fcs(panel={"TIME": "", **TWO}, values=values, **keywords)
    np.testing.assert_allclose(scq.io.read_fcs(path).X, [[10, 100, 50], [700, 10, 2.5]], rtol=1e-6)


def test_cap_is_seeded_and_independent_of_other_files(make_fcs):
    (big, values), (small, _) = make_fcs("b.fcs", n=60_000), make_fcs("a.fcs", n=20)
    alone, both = (scq.io.read_fcs(paths, max_events=100) for paths in (big, [small, big]))
    assert both.obs["sample"].value_counts().to_dict() == {"b": 100, "a": 20}
    np.testing.assert_array_equal(alone.X, values[alone.obs["event"]])
    np.testing.assert_array_equal(alone.X, both.X[20:])
    assert alone.obs["event"].is_unique and alone.obs["event"].max() > 50_000
    assert list(scq.io.read_fcs(big, max_events=100, rng=1).obs["event"]) != list(alone.obs["event"])


def test_memory_stays_under_twice_the_matrix(make_fcs):
    path, values = make_fcs(panel={f"c{i}": "" for i in range(40)}, n=100_000)
    read = scq.io.read_fcs
    tracemalloc.start()
    read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * values.nbytes


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "empty"),
        (lambda data: b"file,donor\n", "not an FCS file"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:200], "truncated"),
        (lambda data: data[:5000], "truncated.*claims 300 events but holds 50"),
    ],
)
def test_damaged_files_are_refused_by_name(make_fcs, damage, cause):
    make_fcs("good.fcs")
    path, _ = make_fcs("bad.fcs")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"bad.fcs.*{cause}"):
        scq.io.read_fcs(path.parent)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"tot": 10**12}, "claims 1,000,000,000,000 events"),
        ({"tot": 301}, "claims 301 events"),
        ({"tot": 0}, "no events"),
        ({"par": 10**12}, "damaged"),
        ({"datatype": "I", "p1b": 12}, "12-bit"),
        ({"datatype": "A"}, "not a list of binary events"),
        ({"byteord": "3,4,1,2"}, "byte order"),
        ({"par": 4}, "claims 4 channels"),
        ({"timestep": "fast"}, "time step"),
    ],
)
def test_impossible_keywords_are_refused(make_fcs, keywords, cause):
    with pytest.raises(InputError, match=f"a.fcs.*{cause}"):
        scq.io.read_fcs(make_fcs(**keywords)[0])


def test_offsets_that_disagree(make_fcs):
    path, values = make_fcs(shift=(4, 4))
    with pytest.raises(InputError, match="offsets='header'"):
        scq.io.read_fcs(path)
    np.testing.assert_array_equal(scq.io.read_fcs(path, offsets="header").X, values)
    np.testing.assert_array_equal(scq.io.read_fcs(path, offsets="text").X[:, 0], values[:, 1])
    # Only the header's span has the right length.
    np.testing.assert_array_equal(scq.io.read_fcs(make_fcs(shift=(-40, 0))[0]).X, values)


def test_paths(make_fcs, tmp_path):
    paths = [make_fcs(f"day{day}/A1.fcs", seed=day)[0] for day in (1, 2)]
    assert list(scq.io.read_fcs(paths).obs["sample"].unique()) == ["day1_A1", "day2_A1"]
    with pytest.raises(InputError, match="same file"):
        scq.io.read_fcs([paths[0], paths[0].parent])
    with pytest.raises(InputError, match=r"no \.fcs"):
        scq.io.read_fcs(tmp_path)
    with pytest.raises(FileNotFoundError, match="nothing"):
        scq.io.read_fcs(tmp_path / "nothing.fcs")


@pytest.mark.parametrize("spelling", ["CD8a", "cd8", "CD8 FL2", "146Nd_CD8", ""])
def test_channels_are_matched_across_order_and_spelling(make_fcs, spelling):
    make_fcs("a.fcs", TWO)
    path, values = make_fcs("b.fcs", {"FL2-H": spelling, "FL1-H": "CD3"}, seed=1)
    with pytest.warns(ScquorumWarning, match=r"b\.fcs"):
        adata = scq.io.read_fcs(path.parent)
    assert list(adata.var_names) == ["CD3", "CD8"]
    np.testing.assert_array_equal(adata.X[300:], values[:, ::-1])


@pytest.mark.parametrize("other", ["CD19", "CD8b", "CD80", "CD3"])
def test_another_marker_on_a_channel_is_refused(make_fcs, other):
    make_fcs("a.fcs", TWO)
    path, _ = make_fcs("b.fcs", TWO | {"FL2-H": other})
    with pytest.raises(InputError, match=f"'b.fcs' has the marker '{other}'.*'CD8'"):
        scq.io.read_fcs(path.parent)
    assert list(scq.io.read_fcs(path.parent, markers={"FL2-H": "T"}).var_names) == ["CD3", "T"]


@pytest.mark.parametrize("short", ["a.fcs", "c.fcs"])
def test_no_channel_is_silently_dropped(make_fcs, short):
    folder = make_fcs("b.fcs", TWO)[0].parent
    make_fcs(short, {"FL2-H": "CD8"})
    with pytest.raises(InputError, match=f"'{short}' lacks 'CD3"):
        scq.io.read_fcs(folder)
    for channels in ("shared", ["CD8"], ["fl2-h"]):
        assert list(scq.io.read_fcs(folder, channels=channels).var_names) == ["CD8"]


def test_empty_and_repeated_names(make_fcs, round_trip):
    panel = [("FITC-A", "CD3"), ("PE-A", "CD3"), ("APC-A", " "), ("APC-A", ""), ("V1", "-"), ("V2", "NK1/1")]
    path, values = make_fcs(panel=panel, spillover="2,PE-A,FITC-A,1,0.5,0,1")
    adata = round_trip(scq.io.read_fcs(path))
    assert list(adata.var_names) == ["CD3_FITC-A", "CD3_PE-A", "APC-A", "APC-A_2", "V1", "NK1/1"]
    assert list(adata.var_names[~adata.var["is_marker"]]) == ["APC-A", "APC-A_2", "V1"]
    scq.pp.compensate(adata)
    np.testing.assert_allclose(adata.X[:, 0], values[:, 0] - 0.5 * values[:, 1], atol=1e-3)
