"""BMP and WebP files, and in-memory Pillow images."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.WebPImagePlugin import WebPImageFile

from daaf.core.geometry import Size
from daaf.io.formats import uni_t
from daaf.io.images import DecodedImage, check_size
from daaf.io.metadata import ORIENTATION, Metadata, parse_orientation


def read_size(path: Path) -> Size:
    with _open_image(path) as image:
        return image.size


def decode_file(path: Path) -> DecodedImage:
    if thermal_image := uni_t.decode_bmp(path):
        return thermal_image
    with _open_image(path) as image:
        return _load_image(image)


def decode_image(image: Image.Image) -> DecodedImage:
    """Decode a caller's Pillow image, in any mode."""
    decoded = _load_image(image)
    # A changed orientation is in `getexif()`, but not in the EXIF block of `image.info`.
    return replace(decoded, orientation=parse_orientation(image.getexif().get(ORIENTATION)))


def encode_image(pixels: np.ndarray, metadata: Metadata, format_name: str) -> bytes:
    """Encode uint8 `pixels` as "BMP" or "WEBP"."""
    exif = metadata.build_exif(pixels.shape[1], pixels.shape[0])
    blocks = {"exif": exif, "xmp": metadata.xmp, "icc_profile": metadata.icc}
    stream = BytesIO()
    Image.fromarray(pixels).save(stream, format_name, quality=95, exact=True, **blocks)
    return stream.getvalue()


def _open_image(path: Path) -> ImageFile:
    """Bypass `Image.open`, whose process-wide pixel limit is below `MAX_PIXELS`."""
    with path.open("rb") as file:
        is_bmp = file.read(2) == b"BM"
    return BmpImageFile(path) if is_bmp else WebPImageFile(path)


def _load_image(image: Image.Image) -> DecodedImage:
    check_size(*image.size)
    image.load()  # This rotates a TIFF and removes its orientation, so tags are read afterward.
    xmp, icc = (image.info.get(key) or b"" for key in ("xmp", "icc_profile"))
    metadata = Metadata.from_blocks(image.info.get("exif") or b"", xmp, icc)
    return DecodedImage(str(image.format), np.array(_normalize_mode(image)), metadata)


def _normalize_mode(image: Image.Image) -> Image.Image:
    """Convert to gray or RGB, with any transparency as alpha."""
    if image.mode[0] in "IF":  # A conversion would reduce these to 8 bits.
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)
