import pickle

import numpy as np
import pytest
import safetensors.numpy

from pdwkit.errors import PdwkitError
from pdwkit.recognize import model_file
from pdwkit.recognize.model_file import read_model, write_model

ARRAYS = {"transposed": np.arange(6.0).reshape(2, 3).T, "count": np.array(7)}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "a.model", "toy", {"sizes": (1, 2), "unit": "µs"}, ARRAYS)
    return tmp_path / "a.model"


def test_a_model_comes_back_as_it_went(path):
    kind, settings, arrays = read_model(path)
    assert (kind, settings) == ("toy", {"sizes": [1, 2], "unit": "µs"})
    np.testing.assert_equal(arrays, ARRAYS)


def test_no_cut_or_changed_byte_gives_another_model(path):
    whole, truth = path.read_bytes(), read_model(path)
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(PdwkitError, match=r"a\.model: "):
                read_model(path)
    path.write_bytes(whole)
    np.testing.assert_equal(read_model(path), truth)


def test_a_newer_format_is_named(path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(model_file, "FORMAT", 2)
        write_model(path, "toy", {}, ARRAYS)
    with pytest.raises(PdwkitError, match=r"format 2.*Upgrade"):
        read_model(path)


@pytest.mark.parametrize("content", [pickle.dumps(ARRAYS), safetensors.numpy.save({}), b"toa\n1\n"])
def test_other_files_are_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(PdwkitError, match="not a pdwkit model"):
        read_model(path)


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for wrong in (tmp_path, tmp_path / "none"):
        with pytest.raises(PdwkitError, match="no such model file"):
            read_model(wrong)
