import numpy as np
import pandas as pd
import pytest
from flowio import create_fcs

import scquorum as scq
from scquorum._adata import _files


def test_records_kept_as_text_do_all_that_dicts_do(tmp_path, monkeypatch, round_trip):
    rng = np.random.default_rng(0)
    (folder := tmp_path / "fcs").mkdir()
    for number in range(3):
        keywords = {"SPILLOVER": f"2,FL1-A,FL2-A,1,0.{number + 1},0,1", "NOTE": 'é "1"'}
        with (folder / f"{number}.fcs").open("wb") as file:
            create_fcs(file, rng.uniform(0, 1000, 40).tolist(), ["FL1-A", "FL2-A"], ["CD3", "CD4"], keywords)
    as_dicts = scq.io.read_fcs(folder)
    monkeypatch.setattr(_files, "_MOST_AS_DICTS", 2)
    as_text = round_trip(scq.io.read_fcs(folder))
    assert isinstance(as_text.uns["fcs"]["0.fcs"], str)

    for name, record in scq.get.files(as_text).items():
        assert set(record) == set(as_dicts.uns["fcs"][name])
        for entry, expected in as_dicts.uns["fcs"][name].items():
            if isinstance(expected, pd.DataFrame):
                pd.testing.assert_frame_equal(record[entry], expected)
            else:
                assert record[entry] == expected
    with pytest.raises(scq.InputError, match="hasn't been applied"):
        scq.tl.ensemble(scq.pp.arcsinh(as_text, cofactor=150, copy=True))
    for adata in (as_dicts, as_text):
        scq.pp.compensate(adata)
    np.testing.assert_array_equal(as_text.X, as_dicts.X)
    assert len(scq.io.write_fcs(as_text, tmp_path / "labelled", keys="sample")) == 3
