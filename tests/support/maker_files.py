"""Builders of InfiRay, Workswell, Fluke, UNI-T, HTI and CSV files from degrees Celsius."""

import struct
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import cv2
import numpy as np
from PIL import Image
from support.camera_files import (
    build_fff,
    encode_tiff,
    encode_with_pillow,
    insert_jpeg_segments,
    split_bytes,
)

# Low and high in degrees Celsius; then c, b and a of `counts = a * T**2 + b * T + c`.
FLUKE_SEGMENTS = [(-30, 0, 3000, 56, 0.3), (0, 350, 3000, 56, 0.4)]


def generate_celsius(width, height):
    """Generate an asymmetric scene of 15 to 40 degrees, with sensor noise."""
    y, x = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    blob = 20 * np.exp(-((x - 0.3) ** 2 + (y - 0.25) ** 2) * 60)
    return 15 + blob + 5 * y + np.random.default_rng(0).normal(0, 0.1, blob.shape)


def render_preview(celsius):
    levels = cv2.normalize(celsius, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1]


def build_infiray(celsius, preview=None, bit_depth=8, visible=None, counts_per_kelvin=64):
    height, width = celsius.shape
    plane = np.rint((celsius + 273.15) * counts_per_kelvin).astype("<u2").tobytes()
    jpeg = b"" if visible is None else encode_with_pillow(visible, "JPEG")
    entry = struct.pack("<I6xHHBx", len(plane), width, height * 16 // bit_depth, bit_depth)
    header = b"\0\2\0\1IJPEG".ljust(32, b"\0") + 2 * entry + struct.pack("<I12x", len(jpeg))
    data = encode_with_pillow(render_preview(celsius) if preview is None else preview, "JPEG")
    data = insert_jpeg_segments(data, 3, split_bytes(bytes(len(plane)) + plane + jpeg, 65532))
    return insert_jpeg_segments(data, 2, [header])


def _encode_workswell_plane(celsius):
    return np.rint((celsius + 100) * 40).astype(np.uint16)


def build_workswell_jpeg(celsius, model="WIRIS Pro"):
    container = build_fff(_encode_workswell_plane(celsius), raw="plain")
    container = container[:20] + (211).to_bytes(4) + container[24:]
    exif = Image.Exif()
    exif[271], exif[272] = "Workswell", model
    payloads = [b"WORK\0\1\0\0" + chunk for chunk in split_bytes(container, 2000)]
    return insert_jpeg_segments(
        encode_with_pillow(render_preview(celsius), "JPEG", exif=exif), 1, payloads
    )


def remove_photometric_tag(data):
    """Renumber tag 262 of a little-endian TIFF to Threshholding, which readers ignore."""
    return data.replace(struct.pack("<HHI", 262, 3, 1), struct.pack("<HHI", 263, 3, 1), 1)


def build_workswell_tiff(celsius, model="WIRIS Pro"):
    tags = [(271, "s", 0, "Workswell"), (272, "s", 0, model)]
    return remove_photometric_tag(encode_tiff(_encode_workswell_plane(celsius), extratags=tags))


def build_hti(celsius, visible, margin=0):
    jpegs = (encode_with_pillow(image, "JPEG") for image in (render_preview(celsius), visible))
    size = struct.pack("<HH", *celsius.shape[::-1])
    planes = size + np.rint(celsius * 10).astype("<i2").tobytes() + size + bytes(celsius.size)
    return b"".join(jpegs) + planes + struct.pack("<I100x4H", 112, *[margin] * 4)


def build_uni_t(celsius, levels=None, unit_code=0):
    if levels is None:
        levels = cv2.normalize(celsius, None, 10, 240, cv2.NORM_MINMAX, cv2.CV_8U)
    height, width = celsius.shape
    stated = np.array([celsius.max(), celsius.min(), 0, celsius[height // 2, width // 2]])
    tenths = np.rint(10 * (stated * 1.8 + 32 if unit_code == 1 else stated)).astype(int)
    trailer = struct.pack("<B4hB16x", unit_code, *tenths, 95)
    screenshot = encode_with_pillow(render_preview(celsius), "BMP")
    return screenshot + levels.tobytes() + bytes(512) + trailer


def _pack_floats(first_field_number, values):
    fields = enumerate(values, first_field_number)
    return b"".join(struct.pack("<Bf", number << 3 | 5, value) for number, value in fields)


def _pack_message(field_number, payload):
    return bytes([field_number << 3 | 2, len(payload)]) + payload


def build_fluke_members(celsius, visible, emissivity=0.9, reflected=-10.0, transmission=1.0):
    """Return an archive's members by name. The header row needs a width of 194 or more."""

    def compute_counts(temperature):
        return 3000 + 56 * temperature + np.where(temperature < 0, 0.3, 0.4) * temperature**2

    gain = emissivity * transmission
    counts = gain * compute_counts(celsius) + (1 - gain) * compute_counts(reflected)
    header_row = np.zeros(celsius.shape[1])
    header_row[192:194] = celsius.shape
    segments = [(-273.1, -180, 1e-33, 1e-33, 1e-33), *FLUKE_SEGMENTS]
    curve = b"".join(_pack_message(9, _pack_floats(1, segment)) for segment in segments)
    return {
        "CalibrationData.gpbenc": b"\x08\x82\x01" + _pack_message(3, curve),
        "Images/Main/IRImageInfo.gpbenc": _pack_floats(10, (emissivity, reflected, transmission)),
        "Images/Main/IR.data": np.vstack([header_row, counts]).round().astype("<u2").tobytes(),
        "Images/Main/00080006.jpg": encode_with_pillow(visible[:6, :8], "JPEG"),
        "Images/Main/00400030.jpg": encode_with_pillow(visible, "JPEG"),
    }


def build_zip(members, compression=ZIP_DEFLATED):
    stream = BytesIO()
    with ZipFile(stream, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def build_csv(celsius, delimiter=",", decimal_mark="."):
    rows = (
        delimiter.join(f"{value:.2f}".replace(".", decimal_mark) for value in row)
        for row in celsius
    )
    return "".join(f"{row}\n" for row in rows)
