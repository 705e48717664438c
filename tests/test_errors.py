"""Errors carry a code and named values, also across processes."""

import pickle
from pathlib import Path

import pytest

import daaf
from daaf.errors import Parameter, format_template


class UnpicklableError(Exception):
    def __reduce__(self):
        raise TypeError("not picklable")


def test_an_invalid_setting_names_its_parameter_and_value():
    with pytest.raises(daaf.InputError) as raised:
        daaf.Settings(thermal=7)
    assert raised.value.code == "out_of_range"
    assert raised.value.values["parameter"] == "thermal" and raised.value.values["value"] == 7


def test_an_interface_formats_the_values_of_nested_errors():
    path, size = Path("uploads/{a}.png"), (640, 480)
    cause = daaf.InputError(t"{path} is {size:size}", code="size_mismatch")
    error = daaf.InputError(t"invalid {Parameter('rig')}: {cause}", code="invalid_rig")
    assert str(error) == f"invalid rig: {path} is 640x480"
    text = format_template(error.template, lambda x: x.name if isinstance(x, Path) else None)
    assert text == "invalid rig: {a}.png is 640x480"


def test_pickling_keeps_the_code_and_values_despite_an_unpicklable_cause():
    path, cause = Path("a.png"), UnpicklableError("disk full")
    error = pickle.loads(pickle.dumps(daaf.OutputError(t"{path}: {cause}", code="write_failed")))
    assert type(error) is daaf.OutputError and str(error) == "a.png: disk full"
    assert error.code == "write_failed" and error.values == {"path": path}
