"""FLIR's .fff, .seq and .csq, .irg, and vendors' JPEGs of which only the preview is read."""

import json
import struct
import tracemalloc
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import tifffile
from support import camera_files

from daaf import InputError
from daaf.io import read_photo, read_thermal
from daaf.io.describe import describe_file
from daaf.io.read import read_camera_file
from daaf.io.video.opening import open_clips

CELSIUS = (camera_files.generate_counts(48, 64) - 14000) / 100 + 15
COUNTS = camera_files.compute_flir_counts(CELSIUS)
KELVIN_16 = ((CELSIUS + 273.15) * 16).round()
VISIBLE_JPEG = camera_files.encode_with_pillow(camera_files.generate_visible(seed=3), "JPEG")
START_MILLISECONDS = 1_700_000_000_000
STILLS = {"fff": camera_files.build_flir_frame(COUNTS), "irg": camera_files.build_irg(KELVIN_16)}


def build_recording(times, start=START_MILLISECONDS, **options):
    """Build a .seq file in which each frame is 1 C warmer than the previous one."""
    planes = (camera_files.compute_flir_counts(CELSIUS + index) for index in range(len(times)))
    frames = zip(planes, times, strict=True)
    return b"".join(
        camera_files.build_flir_frame(plane, start + time, **options) for plane, time in frames
    )


def open_clip(path, fps=None):
    return open_clips([(path, True)], fps)[0][0]


def read_frame_times(path):
    with av.open(str(path)) as container:
        return [round(frame.time, 3) for frame in container.decode(video=0)]


@pytest.mark.parametrize(
    "data",
    [
        *(camera_files.build_flir_frame(COUNTS, raw=raw) for raw in ("plain", "png", "jpeg-ls")),
        camera_files.build_fff(
            COUNTS, camera=camera_files.build_flir_camera_record(order=">"), record=">"
        ),
        build_recording([0, 33]),
        camera_files.build_irg(KELVIN_16),
        camera_files.build_irg((KELVIN_16 / 1.6).round(), variant=1),
        camera_files.build_irg((KELVIN_16 / 1.6).round(), signature=b"\xba\xab"),
        camera_files.build_irg((KELVIN_16 / 1.6).round(), b'{"roi":[]}', signature=b"\x04\xa0"),
    ],
    ids=range(9),
)
def test_temperatures_are_read_regardless_of_the_suffix(save_bytes, data):
    np.testing.assert_allclose(read_thermal(save_bytes(data)).celsius, CELSIUS, atol=0.09)


def test_an_unknown_irg_variant_has_no_temperatures(save_bytes):
    thermal = read_thermal(save_bytes(camera_files.build_irg(KELVIN_16, variant=7)))
    assert thermal.celsius is None
    np.testing.assert_array_equal(thermal.plane, KELVIN_16)


@pytest.mark.parametrize("palette", [cv2.COLORMAP_JET, cv2.COLORMAP_BONE, None])
def test_the_jpeg_of_an_irg_is_visible_unless_it_is_a_thermal_preview(save_bytes, palette):
    jpeg = VISIBLE_JPEG
    if palette:
        intensities = cv2.normalize(CELSIUS, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
        preview = cv2.resize(cv2.applyColorMap(intensities, palette), (256, 192))
        preview[:, -16:] = 255  # A burned-in colorbar.
        jpeg = camera_files.encode_with_pillow(preview, "JPEG")
    visible = read_thermal(save_bytes(camera_files.build_irg(KELVIN_16, jpeg))).photo
    assert (visible is None) == bool(palette)


@pytest.mark.parametrize(
    ("timestamps", "nominal_rate", "rate", "times"),
    [
        ([0, 33, 67, 200], 30, 30, [0, 33, 67, 200]),
        ([0, 5000, 10000], 30, Fraction(1, 5), [0, 5000, 10000]),
        ([0, 0, 0], 50, 50, [0, 20, 40]),
        ([0, 40, 80, -9000, -8960], 25, 25, [0, 40, 80, 120, 160]),
        ([0, 40, 80, 10**9, 10**9 + 40], 0, 25, [0, 40, 80, 120, 160]),
    ],
    ids=["dropped frames", "time-lapse", "no timestamps", "clock set back", "clock set forward"],
)
def test_a_recording_keeps_its_timing(save_bytes, timestamps, nominal_rate, rate, times):
    clip = open_clip(save_bytes(build_recording(timestamps, rate=nominal_rate)))
    assert (clip.frame_rate, clip.frame_count) == (rate, len(times))
    assert [frame.time * 1000 for frame in clip.iter_frames()] == times


def test_fps_is_only_for_a_recording_without_timing(save_bytes):
    clip = open_clip(save_bytes(build_recording([0, 0], start=0, rate=0)), fps=4)
    assert [frame.time for frame in clip.iter_frames()] == [0, 0.25]
    with pytest.raises(InputError, match="keep their own timing"):
        open_clip(save_bytes(build_recording([0, 33])), fps=4)


def test_a_signature_in_the_pixels_does_not_start_a_frame(save_bytes):
    plane = COUNTS.copy()
    plane[5, :2] = np.frombuffer(b"FFF\0", "<u2")
    clip = open_clip(save_bytes((camera_files.build_flir_frame(plane) + bytes(12)) * 2))
    assert [(read_thermal(frame.load()).plane == plane).all() for frame in clip.iter_frames()] == [
        1,
        1,
    ]


def test_a_csq_may_lack_its_last_padding(save_bytes):
    frame = bytearray(camera_files.build_flir_frame(COUNTS, raw="jpeg-ls"))
    length_offset = 64 + 32 + 16  # The length field of the second record.
    struct.pack_into(
        "<I", frame, length_offset, struct.unpack_from("<I", frame, length_offset)[0] + 4
    )
    *_, last = open_clip(save_bytes(frame + bytes(4) + frame)).iter_frames()
    assert last.index == 1
    np.testing.assert_array_equal(read_thermal(last.load()).plane, COUNTS)


def test_a_long_recording_is_read_in_constant_memory(save_bytes):
    path = save_bytes(camera_files.build_flir_frame(camera_files.generate_counts(240, 320)) * 100)
    read_thermal(path)
    tracemalloc.start()
    frame_count = sum(
        read_thermal(frame.load()).plane.any() for frame in open_clip(path).iter_frames()
    )
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert frame_count == 100
    assert peak_bytes < path.stat().st_size / 8


def test_info_reports_the_length_of_a_recording(save_bytes, invoke_cli):
    path = save_bytes(build_recording([0, 40, 80], rate=25))
    description = json.loads(invoke_cli("info", path, "--json").output)
    assert description["clip"] == {"frames": 3, "rate": 25, "seconds": 0.12}
    assert description["camera"] == "FLIR T0"
    assert description["celsius"]["max"] == pytest.approx(CELSIUS.max(), abs=0.05)
    assert "frames 3, rate 25, seconds 0.12" in invoke_cli("info", path).output
    assert describe_file(save_bytes(STILLS["fff"]))["clip"] is None


def test_a_thermal_only_recording_gives_a_calibrated_thermogram(save_bytes, invoke_cli, tmp_path):
    path, output = (
        save_bytes(build_recording([0, 40, 200], raw="jpeg-ls"), "a.csq"),
        tmp_path / "out.mp4",
    )
    options = "--style", "thermogram", "-o", output, "--overwrite", "--range"
    invoke_cli("fuse", path, *options, "10C", "40C")
    assert read_frame_times(output) == [0, 0.04, 0.2]
    with pytest.raises(InputError, match=rf"spans .* to {int(CELSIUS.max()) + 2}\.\d °C"):
        invoke_cli("fuse", path, *options, "80C", "90C")


def test_a_recording_fuses_with_visible_frames_or_a_clip(save_bytes, invoke_cli, tmp_path):
    thermal_directory, visible_directory = camera_files.write_pairs(tmp_path, "abc")
    path, output = (
        save_bytes(build_recording([0, 100, 200], rate=10), "a.seq"),
        tmp_path / "out.mp4",
    )
    invoke_cli("fuse", path, visible_directory, "-o", output, "--above", "30C")
    invoke_cli("fuse", path, output, "-o", tmp_path / "again.mp4")
    assert read_frame_times(output) == read_frame_times(tmp_path / "again.mp4") == [0, 0.1, 0.2]
    with pytest.raises(InputError, match="arguments swapped"):
        invoke_cli("fuse", thermal_directory, path, "-o", tmp_path / "swapped.mp4")


@pytest.mark.parametrize("suffix", STILLS)
def test_a_still_fuses_and_gives_layers(save_bytes, invoke_cli, tmp_path, suffix):
    pair = save_bytes(STILLS[suffix], f"a.{suffix}"), save_bytes(VISIBLE_JPEG, "photo.jpg")
    invoke_cli("fuse", *pair, "-o", tmp_path / "out.png")
    assert read_photo(tmp_path / "out.png").rgb.shape == (48, 64, 3)
    invoke_cli("layers", *pair, "-o", tmp_path)
    np.testing.assert_allclose(tifffile.imread(tmp_path / "infrared.tif"), CELSIUS, atol=0.09)


def test_a_directory_of_stills_becomes_thermograms(invoke_cli, tmp_path):
    input_directory = tmp_path / "card"
    input_directory.mkdir()
    for suffix, data in STILLS.items():
        (input_directory / f"{suffix}_1.{suffix}").write_bytes(data)
    invoke_cli(
        "fuse",
        input_directory,
        "-o",
        tmp_path / "out",
        "--style",
        "thermogram",
        "--range",
        "10C",
        "40C",
    )
    assert sorted(camera_files.read_directory_files(tmp_path / "out")) == ["fff_1.png", "irg_1.png"]


@pytest.mark.parametrize(
    "data",
    [
        STILLS["fff"],
        build_recording([0, 33], raw="jpeg-ls"),
        camera_files.build_irg(KELVIN_16, VISIBLE_JPEG),
    ],
    ids=["fff", "csq", "irg"],
)
def test_a_truncated_file_gives_a_one_line_error(save_bytes, data):
    for length in [4, 20, 70, *range(130, len(data), 397), len(data) - 3]:
        with pytest.raises(InputError, match=r"\A.*\.dat: damaged or cut short \(.*\)\Z"):
            describe_file(save_bytes(data[:length]))


def test_a_damaged_recording_names_the_frame(save_bytes):
    with pytest.raises(InputError, match="at frame 3, the file ends"):
        open_clip(save_bytes(build_recording([0, 33, 67])[:-100]))
    with pytest.raises(InputError, match="size changes at frame 2"):
        open_clip(save_bytes(STILLS["fff"] + camera_files.build_flir_frame(COUNTS[:20])))


@pytest.mark.parametrize(
    ("suffix", "offset", "layout", "values", "message"),
    [
        ("fff", 28, "<I", [2**32 - 1], "declares"),
        ("fff", 112, "<I", [2**32 - 1], "file ends"),
        ("fff", 128 + 0x470 + 2, "<HH", [65535, 65535], "past the limit"),
        ("irg", 4, "<IHH", [60000**2, 60000, 60000], "past the limit"),
        ("irg", 4, "<IHH", [15000**2, 15000, 15000], "file ends"),
        ("irg", 4, "<I", [2**32 - 1], "disagree"),
    ],
)
def test_huge_declared_sizes_are_rejected_from_the_header(
    save_bytes, suffix, offset, layout, values, message
):
    data = bytearray(STILLS[suffix])
    struct.pack_into(layout, data, offset, *values)
    with pytest.raises(InputError, match=message):
        read_thermal(save_bytes(data))


GRAY = camera_files.generate_visible()[..., 0]
VENDOR_JPEGS = [
    ("InfiRay JPEG", camera_files.build_infiray_jpeg(GRAY, bytes(4 * 256 * 192))),
    (
        "InfiRay JPEG",
        camera_files.build_infiray_jpeg(GRAY, bytes(2 * GRAY.size)),
    ),  # The length of a DJI plane.
    ("HIKMICRO JPEG", camera_files.encode_with_pillow(GRAY, "JPEG") + b"HDRI" + bytes(999)),
    (
        "JPEG with a maker's data",
        camera_files.insert_jpeg_segments(
            camera_files.encode_with_pillow(GRAY, "JPEG"), 3, [bytes(60000)] * 3
        ),
    ),
]


@pytest.mark.parametrize(("format_name", "data"), VENDOR_JPEGS, ids=range(4))
def test_only_the_preview_of_a_vendor_jpeg_is_read(save_bytes, format_name, data):
    path = save_bytes(data)
    description = describe_file(path)
    assert (description["format"], description["celsius"]) == (format_name, None)
    assert "photo" in description["unread"]
    np.testing.assert_allclose(read_thermal(path).plane, GRAY, atol=12)
    with pytest.raises(InputError, match="only the preview") as raised:
        read_camera_file(path)
    assert "DJI" not in str(raised.value)


def test_a_dji_sized_payload_of_another_vendor_is_not_decoded(save_bytes):
    data = camera_files.build_dji_jpeg(camera_files.generate_counts(512, 640), make="Acme")
    assert describe_file(save_bytes(data))["format"] == "JPEG with a maker's data"


@pytest.mark.parametrize(
    ("name", "expected", "frame_count"),
    [
        ("frame.fff", (320, 240, 17899, 19192), None),
        ("sample.seq", (640, 480, 17220, 20817), 2),
        ("sample.csq", (1024, 768, 13721, 16295), 8),
        ("example.irg", (192, 256, 4784, 5158), None),
    ],
)
def test_real_files(shared, name, expected, frame_count):
    path = shared / "data/camera/other" / name
    actual = describe_file(path)
    assert tuple(actual[key] for key in ("width", "height", "min", "max")) == expected
    assert 0 < actual["celsius"]["min"] < actual["celsius"]["max"] < 60
    assert (actual["photo"] is not None) == name.endswith("irg")
    if frame_count:
        planes = [read_thermal(frame.load()).celsius for frame in open_clip(path).iter_frames()]
        assert len(planes) == actual["clip"]["frames"] == frame_count
