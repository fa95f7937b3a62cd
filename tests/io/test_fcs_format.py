"""The FCS reader: against FlowIO, on what the standard allows, and on damaged bytes."""

import tracemalloc
import warnings

import flowio
import numpy as np
import pytest

import scquorum as scq
from scquorum.io._keywords import as_keywords, parse_text

TWO = {"FL1-H": "CD3", "FL2-H": "CD8"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"/$A/x//y/$B/z/", {"a": "x/y", "b": "z"}),
        (b"/$A/C:///$B/z/", {"a": "C:/", "b": "z"}),
        (b"/$A/C://$B/z/", {"a": "C:/", "b": "z"}),
        (b"/$A///root/$B/z//", {"a": "/root", "b": "z/"}),
        (b"/$A/CD16/32/$B/z/", {"a": "CD16/32", "b": "z"}),
        (b"/$A//$B/z/TUBE//SPILL/0/LAST//", {"a": "", "b": "z", "tube": "", "spill": "0", "last": ""}),
        (b"|TUBE||USER|me|", {"tube": "", "user": "me"}),
        (b"/CD16//32 LOT/7/ $B /z", {"cd16/32 lot": "7", "b": "z"}),
        (b"\x0c$A\x0cIFN-\xce\xb3\x0cA\x0cother\x0c  \0", {"a": "IFN-\u03b3"}),
        (b"/$A/5 \xb5l/", {"a": "5 \xb5l"}),
    ],
)
def test_keywords(text, expected):
    assert as_keywords(parse_text(text))[0] == expected


def test_any_keywords_that_follow_the_standard_come_back():
    rng = np.random.default_rng(0)
    for _ in range(300):
        values = ["".join(rng.choice(list("ab/ ,"), rng.integers(5))) + "a" for _ in range(4)]
        values = [value if rng.random() < 0.5 else f"a{value}/" for value in values]
        pairs = [(f"$K{number}", value) for number, value in enumerate(values)]
        text = "/" + "".join(f"{key}/{value.replace('/', '//')}/" for key, value in pairs)
        assert parse_text(text.encode()) == pairs


@pytest.mark.parametrize("dtype", ["<f4", ">f8", ">u2", "<u4", "u1"])
def test_against_flowio(make_fcs, dtype):
    keywords = {"p3g": 2.5, "timestep": 0.01}
    if "u" in dtype:
        keywords |= {"p4r": 128, "p4e": "4,0.5", "p5r": 100}
    path, _ = make_fcs(dtype=dtype, **keywords)
    np.testing.assert_allclose(scq.io.read_fcs(path).X, flowio.FlowData(path).as_array(), rtol=1e-6)


@pytest.mark.parametrize("order", ["little", "big"])
def test_24_bit_and_mixed_channels(make_fcs, order):
    numbers = [(70_000, 1.5, 9), (2**24 - 1, -2.0, 65_535)]
    sign = "<" if order == "little" else ">"
    values = np.array([(a.to_bytes(3, order), b, c) for a, b, c in numbers], dtype=f"V3,{sign}f4,{sign}u2")
    byteord = "1,2,3,4" if order == "little" else "4,3,2,1"
    path, _ = make_fcs(panel={"FL3-H": "CD4", **TWO}, values=values, p2datatype="F", byteord=byteord)
    assert scq.io.read_fcs(path).X.tolist() == [list(row) for row in numbers]


def test_gain_is_for_linear_channels_only(make_fcs):
    keywords = {"p1e": "4,1", "p1r": 1024, "p1g": 5, "p2g": "2,0"}
    path, _ = make_fcs(panel=TWO, values=np.array([[512, 512]], "<u2"), **keywords)
    np.testing.assert_allclose(scq.io.read_fcs(path).X, [[100, 256]], rtol=1e-6)


def test_version_2_may_leave_out_the_number_of_events(make_fcs):
    path, values = make_fcs(tot="", begindata="", enddata="")
    np.testing.assert_array_equal(scq.io.read_fcs(path).X, values)


def test_supplemental_text(make_fcs):
    supplement = b"|$P1S|CD19|"
    path, _ = make_fcs(panel={"FL1-H": "", "FL2-H": "CD8"}, beginstext=3000, endstext=2999 + len(supplement))
    content = path.read_bytes()
    path.write_bytes(content[:3000] + supplement + content[3000 + len(supplement) :])
    assert list(scq.io.read_fcs(path).var_names) == ["CD19", "CD8"]


def written_by_flowio(path):
    """Return a file whose events follow its TEXT at once, with no checksum."""
    values = np.random.default_rng(0).lognormal(5, 1, (50, 2)).astype(np.float32)
    with path.open("wb") as handle:
        flowio.create_fcs(handle, values.ravel().tolist(), list(TWO), list(TWO.values()))
    return path, values


@pytest.mark.parametrize("is_padded", [True, False])
@pytest.mark.parametrize("marker", ["C", "CD", *("CD3" + "x" * n for n in (1, 2, 3, 4, 5, 8, 9, 12, 16, 40))])
def test_a_file_edited_as_text_is_refused(make_fcs, tmp_path, marker, is_padded):
    path, _ = make_fcs() if is_padded else written_by_flowio(tmp_path / "a.fcs")
    path.write_bytes(path.read_bytes().replace(b"CD3", marker.encode(), 1))
    with pytest.raises(scq.InputError, match=r"edited as text|truncated"):
        scq.io.read_fcs(path)


def test_garbled_events_are_refused(make_fcs):
    with pytest.raises(scq.InputError, match="byte order or its offsets"):
        scq.io.read_fcs(make_fcs(byteord="4,3,2,1")[0])
    path, _ = make_fcs(dtype="<u2", n=5000)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(scq.InputError, match="copied as text"):
        scq.io.read_fcs(path)


def damaged(content, end_of_text, rng):
    """Insert, delete or replace a few bytes before the events, or cut the file short."""
    place, n_bytes = rng.integers(end_of_text), rng.integers(1, 6)
    junk = bytes(rng.choice(list(b"0123456789|/$ ,.-eEPN\x00\xff"), n_bytes).tolist())
    kind = rng.choice(["insert", "delete", "replace", "cut"])
    if kind == "cut":
        return kind, content[: rng.integers(len(content))]
    return kind, content[:place] + junk * (kind != "delete") + content[place + n_bytes * (kind != "insert") :]


@pytest.mark.parametrize("is_padded", [True, False])
def test_damaged_bytes_give_the_right_events_or_a_refusal(make_fcs, tmp_path, is_padded):
    path, values = make_fcs(n=50) if is_padded else written_by_flowio(tmp_path / "a.fcs")
    content, rng, n_read = path.read_bytes(), np.random.default_rng(0), 0
    tracemalloc.start()
    for _ in range(600):
        kind, changed = damaged(content, int(content[18:26]), rng)
        path.write_bytes(changed)
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                found = scq.io.read_fcs(path)
        except scq.InputError as error:
            assert path.name in str(error)
            continue
        n_read += 1
        assert all(warning.category is scq.ScquorumWarning for warning in caught)
        # A replaced digit may be another valid gain, or a smaller number of events, which is pointed out.
        assert found.n_obs == len(values) or caught or (kind == "replace" and found.n_obs == len(values) - 1)
        expected = values[: found.n_obs]
        np.testing.assert_allclose(found.X / found.X[0], expected / expected[0], rtol=1e-5, err_msg=repr(changed[:900]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_read > 20 and peak < 50e6


def test_a_few_events_of_a_huge_file_take_little_memory(make_fcs):
    n_events = 10**7
    path, _ = make_fcs(panel=TWO, n=1, tot=n_events, enddata=3999 + 8 * n_events)
    with path.open("r+b") as handle:
        handle.truncate(4000 + 8 * n_events)
    read = scq.io.read_fcs
    tracemalloc.start()
    adata = read(path, max_events=500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert adata.obs["event"].max() > 0.9 * n_events and peak < 0.1 * path.stat().st_size
