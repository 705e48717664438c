"""Builders of camera files for tests. They do not use the package's own writers."""

import struct
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image

UTM_KEYS = (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32622)  # EPSG:32622
PLANCK_CONSTANTS = 17000.0, 1430.0, 1.0, -6000, 0.04  # R1, B, F, O and R2.
_MAX_SEGMENT_BYTES = 65532


def generate_counts(height=24, width=32, seed=0):
    """Generate a smooth uint16 thermal image of 14,000 to 16,000 counts, with slight noise."""
    rng = np.random.default_rng(seed)
    smooth = cv2.resize(rng.random((4, 5)), (width, height), interpolation=cv2.INTER_LINEAR)
    return (14000 + 2000 * smooth + rng.integers(0, 4, (height, width))).astype(np.uint16)


def generate_visible(height=48, width=64, seed=0):
    """Generate a smooth uint8 RGB image."""
    colors = np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8)
    return cv2.resize(colors, (width, height), interpolation=cv2.INTER_LINEAR)


def encode_with_pillow(pixels, format_name, **options):
    stream = BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(stream, format_name, **options)
    return stream.getvalue()


def encode_tiff(pixels, **options):
    stream = BytesIO()
    tifffile.imwrite(stream, pixels, **options)
    return stream.getvalue()


def encode_geotiff(pixels, keys=UTM_KEYS, no_data=None, **options):
    """Encode a GeoTIFF with 30 m pixels, in the coordinate system of the GeoKeys `keys`."""
    tags = [
        (33550, "d", 3, (30.0, 30.0, 0.0)),  # ModelPixelScale
        (33922, "d", 6, (0, 0, 0, 600000.0, 4000.0, 0)),  # ModelTiepoint
        (34735, "H", len(keys), keys),  # GeoKeyDirectory
    ]
    if no_data is not None:
        tags.append((42113, "s", 0, str(no_data)))  # GDAL_NODATA
    return encode_tiff(pixels, extratags=tags, **options)


def encode_npy(array):
    stream = BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def build_orientation_exif(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def build_thumbnail_exif(orientation, thumbnail_orientation):
    """Build an EXIF block whose two directories each hold only an orientation."""
    directories = [(orientation, 26), (thumbnail_orientation, 0)]  # (value, next offset)
    packed = (struct.pack("<HHHIII", 1, 274, 3, 1, *directory) for directory in directories)
    return b"Exif\0\0II*\0\x08\0\0\0" + b"".join(packed)


def insert_jpeg_segments(jpeg, app_number, payloads):
    """Insert one APPn segment per payload at the start of `jpeg`."""
    segments = [
        struct.pack(">BBH", 0xFF, 0xE0 + app_number, len(payload) + 2) + payload
        for payload in payloads
    ]
    return jpeg[:2] + b"".join(segments) + jpeg[2:]


def split_bytes(data, length):
    return [data[start : start + length] for start in range(0, len(data), length)]


def build_dji_jpeg(plane, app=3, preview=None, make="DJI"):
    """Build a DJI radiometric JPEG with `plane` in APP`app`, and a preview of shape `preview`."""
    exif = Image.Exif()
    exif[271] = make
    options = {"exif": exif} if make else {}
    jpeg = encode_with_pillow(generate_visible(*(preview or plane.shape)), "JPEG", **options)
    return insert_jpeg_segments(
        jpeg, app, split_bytes(plane.astype("<u2").tobytes(), _MAX_SEGMENT_BYTES)
    )


def build_calibrated_dji_jpeg(plane):
    """Build a 640x512 DJI file with a synthetic calibration: clear air and a linear response."""
    # Air temperature, distance, emissivity, humidity and reflected temperature.
    conditions = struct.pack("<5f", 25, 5, 0.95, 0.5, 25)
    header = (b"\xff\xd2\xd1\xffiirp".ljust(32, b"\0") + conditions).ljust(157, b"\0")
    header = (header + struct.pack("<HH", *plane.shape[::-1])).ljust(256, b"\0")
    tables = [0, 0, *[65535] * 126, *[16384] * 3584, *range(1000, 1000 + 8197)]
    data = insert_jpeg_segments(
        build_dji_jpeg(plane, make=None), 5, [struct.pack(f"<{len(tables)}H", *tables)]
    )
    return insert_jpeg_segments(data, 4, [header])


def build_flir_camera_record(emissivity=1.0, reflected=20.0, order="<"):
    """Build a FLIR camera record for an object at distance 0, where the air has no effect."""
    record = bytearray(0x310)
    r1, b, f, o, r2 = PLANCK_CONSTANTS
    struct.pack_into(order + "H", record, 0, 2)
    struct.pack_into(order + "6f", record, 0x20, emissivity, 0, reflected + 273.15, 293, 293, 1)
    struct.pack_into(order + "f", record, 0x3C, 0.5)
    struct.pack_into(order + "3f", record, 0x58, r1, b, f)
    struct.pack_into(order + "5f", record, 0x70, 0.0066, 0.0126, -0.0023, -0.0067, 1.9)
    struct.pack_into(order + "if", record, 0x308, o, r2)
    return bytes(record)


def compute_flir_counts(celsius, emissivity=1.0, reflected=20.0):
    """Compute the counts of a surface at `celsius`, for the generated camera record."""
    r1, b, f, o, r2 = PLANCK_CONSTANTS
    emitted_counts, reflected_counts = (
        r1 / (r2 * (np.exp(b / (temperature + 273.15)) - f)) - o
        for temperature in (celsius, reflected)
    )
    total = emissivity * emitted_counts + (1 - emissivity) * reflected_counts
    return total.round().astype(np.uint16)


def build_fff(
    plane,
    visible=None,
    raw="png",
    header=">",
    record="<",
    tags=(1.5, 4, -2),
    camera=bytes(40),
    regions=None,
):
    """Build a FLIR FFF container.

    Args:
        plane: The uint16 raw plane.
        visible: The embedded visible image, as JPEG or PNG bytes.
        raw: The encoding of `plane`: "plain", "png" or "jpeg-ls".
        header: The byte order of the container's header.
        record: The byte order of the raw record.
        tags: (real2ir, offset_x, offset_y), written only with `visible`.
        camera: The camera record.
        regions: The measurement record.
    """
    subtype, payload = {
        "plain": lambda: (2, plane.astype(record + "u2").tobytes()),
        "png": lambda: (3, encode_with_pillow(plane.byteswap() if record == "<" else plane, "PNG")),
        "jpeg-ls": lambda: (4, bytes(imagecodecs.jpegls_encode(plane))),
    }[raw]()
    image_header = struct.pack(record + "3H26x", 2, plane.shape[1], plane.shape[0])
    records = [(0x20, 1, camera), (0x01, subtype, image_header + payload)]
    if regions:
        records.append((0x21, 1, regions))
    if visible:
        records.append((0x0E, 1, struct.pack("<3H26x", 3, 0, 0) + visible))
        records.append((0x2A, 1, struct.pack("<f6h", *tags, 0, 0, 0, 0)))
    container = b"FFF\0" + bytes(16) + struct.pack(header + "3I32x", 100, 64, len(records))
    offset = 64 + 32 * len(records)
    for record_type, subtype, data in records:
        container += struct.pack(
            header + "HH4I12x", record_type, subtype, 100, 1, offset, len(data)
        )
        offset += len(data)
    return container + b"".join(data for _, _, data in records)


def build_flir_jpeg(
    plane, visible=None, *layout, orientation=1, thumbnail=1, preview=(16, 16), **options
):
    """Build a FLIR radiometric JPEG. `layout` and `options` are passed to `build_fff`."""
    chunks = split_bytes(build_fff(plane, visible, *layout, **options), 2000)
    payloads = [
        b"FLIR\0\x01" + bytes([index, len(chunks) - 1]) + chunk
        for index, chunk in enumerate(chunks)
    ]
    exif = build_thumbnail_exif(orientation, thumbnail)
    return insert_jpeg_segments(
        encode_with_pillow(generate_visible(*preview), "JPEG", exif=exif), 1, payloads
    )


def build_flir_frame(plane, milliseconds=0, rate=30, raw="plain", **options):
    """Build a .fff file, or one frame of a .seq or .csq, with the timestamp `milliseconds`."""
    camera = bytearray(build_flir_camera_record().ljust(0x470, b"\0"))
    struct.pack_into("<32s", camera, 0xD4, b"FLIR T0")
    struct.pack_into("<II", camera, 0x384, *divmod(milliseconds, 1000))
    struct.pack_into("<H", camera, 0x464, rate)
    return build_fff(plane, raw=raw, header="<", camera=bytes(camera), **options)


def build_irg(plane, jpeg=b"", signature=b"\xca\xac", variant=0):
    header = struct.pack(
        "<2sHIHHH8xI", signature, 128, plane.size, *plane.shape, variant, len(jpeg)
    )
    planes = bytes(plane.size) + plane.astype("<u2").tobytes()
    return header.ljust(126, b"\0") + b"\xac\xca" + planes + jpeg


def build_infiray_jpeg(preview, payload):
    """Build an InfiRay JPEG. Its `payload` is in APP3 segments, like DJI's plane."""
    jpeg = encode_with_pillow(preview, "JPEG")
    jpeg = insert_jpeg_segments(jpeg, 3, split_bytes(payload, _MAX_SEGMENT_BYTES))
    return insert_jpeg_segments(jpeg, 2, [b"\0\2\2\0IJPEG\0".ljust(80, b"\0")])


def write_pairs(root, names, size=(48, 64)):
    """Write registered PNG pairs of shape `size`; return the directories root/ir and root/vi."""
    for seed, name in enumerate(names):
        for modality, pixels in (
            ("ir", generate_counts(*size, seed)),
            ("vi", generate_visible(*size, seed)),
        ):
            path = root / modality / f"{name}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode_with_pillow(pixels, "PNG", compress_level=1))
    return root / "ir", root / "vi"


def read_directory_files(directory):
    """Read every file under `directory`, including hidden ones, by relative path."""
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
