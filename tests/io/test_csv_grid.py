"""CSV grids as programs and locales export them."""

import numpy as np
import pytest
from support.maker_files import build_csv, generate_celsius

from daaf.errors import InputError
from daaf.io import read_thermal

CELSIUS = (generate_celsius(32, 24) - 18).round(2)
TEXT = build_csv(CELSIUS)
LINES = TEXT.splitlines()
INDICES = ",".join(map(str, range(32)))
LABELED_FRAME = "Frame 1," + "\n,".join(LINES) + "\n"

EXPORTS = {
    "plain": TEXT,
    "byte-order mark": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "doubled line ends": TEXT.replace("\n", "\r\r\n"),
    "blank line": TEXT.replace("\n", "\n  \n", 3),
    "semicolons": build_csv(CELSIUS, ";", ","),
    "tabs": build_csv(CELSIUS, "\t", ","),
    "spaces": build_csv(CELSIUS, "  "),
    "quoted decimal commas": '"' + build_csv(CELSIUS, '","', ",").replace("\n", '"\n"')[:-1],
    "trailing delimiters": build_csv(CELSIUS, ";").replace("\n", ";\n"),
    "titles": f"sep=,\nFile:,C:\\a;b.jpg\nEmissivity,0.95\n,,,\n\n{TEXT}\nMaximum,20.1\n",
    "frame label": f"File:,a.jpg\n\n{LABELED_FRAME}",
    "indices": f",{INDICES}\n" + "".join(f"{index},{line}\n" for index, line in enumerate(LINES)),
    "header of indices": f"{INDICES}\n{TEXT}",
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_grid(save_bytes, export):
    thermal = read_thermal(save_bytes(EXPORTS[export].encode()), "C")
    np.testing.assert_allclose(thermal.celsius, CELSIUS, atol=1e-5)


def test_unit_is_not_assumed(save_bytes):
    assert read_thermal(save_bytes(TEXT.encode())).celsius is None


def test_empty_cells_are_nodata(save_bytes):
    expected = CELSIUS.copy()
    expected[:5, :20] = expected[:, 0] = np.nan
    expected[-1, 0] = 1
    thermal = read_thermal(save_bytes(build_csv(expected).replace("nan", "").encode()), "C")
    np.testing.assert_allclose(thermal.celsius, expected, atol=1e-5)


def test_rows_of_nan_keep_their_position(save_bytes):
    expected = CELSIUS.copy()
    expected[[0, 5, -1]] = np.nan
    thermal = read_thermal(save_bytes(build_csv(expected).encode()), "C")
    np.testing.assert_allclose(thermal.celsius, expected, atol=1e-5)


def test_integer_counts_are_read(save_bytes):
    counts = np.rint((CELSIUS + 273.15) * 100).astype(int)
    text = "\n".join(",".join(map(str, row)) for row in counts)
    np.testing.assert_array_equal(read_thermal(save_bytes(text.encode())).plane, counts)


INVALID_FILES = {
    "line 24 has 2. cells; expected 32": TEXT[:-30].encode(),
    "line 1, column 2: expected a number; got 'x": TEXT.replace(",", ",x", 1).encode(),
    "line 26 starts another frame": f"{TEXT}\n{TEXT}".encode(),
    "line 25 starts another frame": (2 * LABELED_FRAME).encode(),
    "both decimal marks and delimiters": build_csv(CELSIUS, ",", ",").encode(),
    "decimal mark or a thousands separator": b"29,315\t29,320\t29,318\t29,311\n" * 4,
    "line 2 has no values": TEXT.replace("\n", "\n" + 31 * "," + "\n", 1).encode(),
    "UTF-16": TEXT.encode("utf-16"),
    "at most 33554432": TEXT.encode() + bytes(32 << 20),
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_ambiguous_or_invalid_file_is_rejected(save_bytes, cause):
    with pytest.raises(InputError, match=cause):
        read_thermal(save_bytes(INVALID_FILES[cause]))
