"""The EXIF tags, XMP packet and ICC profile that an output inherits from its source."""

import re
from dataclasses import dataclass, field
from io import BytesIO

from daaf.io.ifd import (
    EXIF,
    GPS,
    INTEROPERABILITY,
    LONG,
    THUMBNAIL,
    Directory,
    Entry,
    pack_directories,
    read_directories,
)

MAKE, MODEL, ORIENTATION, XMP, ICC = 271, 272, 274, 700, 34675
_PIXEL_WIDTH, _PIXEL_HEIGHT = 40962, 40963

# Kept from the first directory: description, camera, resolution, software, date, author,
# rating, copyright, and Windows' text fields.
_DESCRIPTIVE_TAGS = {269, 270, MAKE, MODEL, 282, 283, 296, 305, 306, 315, 316, 18246, 18249, 33432}
_DESCRIPTIVE_TAGS |= set(range(40091, 40096))
# Dropped, because they describe only the source file: compression details, subject area, the maker
# note (previews and absolute offsets), the interoperability pointer (rewritten), and padding.
_STALE_EXIF_TAGS = {37121, 37122, 37396, 37500, 40965, 59932, 59933}
# Some FLIR cameras' GPS pointer leads to their EXIF directory, so other tags are dropped.
_GPS_TAGS = range(32)
_INTEROPERABILITY_TAGS = (1, 2)  # Most cameras mark Adobe RGB with the index "R03".

_STALE_XMP_NAMES = (
    rb"(?:tiff:(?:Orientation|ImageWidth|ImageLength)|exif:Pixel[XY]Dimension"
    rb"|x[ma]p:Thumbnails|xmpNote:HasExtendedXMP|Container:Directory"
    rb"|(?:GImage|GDepth|GAudio|hdrgm):\w+|GCamera:(?:MotionPhoto|MicroVideo|[Hh]dr)\w*)"
)
# XMP is edited as text, because photogrammetry tools match a drone's tags literally and an XML
# round trip changes them. An unclosed element matches to the end, which keeps the time linear.
_STALE_XMP_PATTERN = re.compile(
    rb"\s%s\s*=\s*(?:\"[^\"<]*\"|'[^'<]*')|<(%s)(?:\s[^<>]*?)?(?:/>|>.*?(?:</\1\s*>|\Z))"
    % (_STALE_XMP_NAMES, _STALE_XMP_NAMES),
    re.DOTALL,
)


def parse_orientation(value: object) -> int:
    """Return `value` if it is an EXIF orientation (1 to 8), or else 1."""
    return next((orientation for orientation in range(1, 9) if orientation == value), 1)


def _get_orientation(directory: Directory) -> int:
    return parse_orientation(directory[ORIENTATION].numbers[0]) if ORIENTATION in directory else 1


@dataclass(frozen=True)
class Metadata:
    """The metadata of a source image, without the parts that would be wrong in an output.

    Attributes:
        tags: The descriptive tags of the first directory.
        directories: The EXIF, GPS and interoperability directories, by pointer tag.
        xmp: The XMP packet.
        icc: The ICC profile, if it is an RGB profile.
        orientation: The source's EXIF orientation. It is never written, since outputs are upright.
        thumbnail_orientation: The EXIF orientation of the source's thumbnail.
    """

    tags: Directory = field(default_factory=dict)
    directories: dict[int, Directory] = field(default_factory=dict)
    xmp: bytes = b""
    icc: bytes = b""
    orientation: int = 1
    thumbnail_orientation: int = 1

    @classmethod
    def from_blocks(cls, exif: bytes = b"", xmp: bytes = b"", icc: bytes = b"") -> Metadata:
        """Parse the raw metadata blocks of a JPEG, PNG or WebP file."""
        stream = BytesIO(exif.removeprefix(b"Exif\0\0"))
        return cls.from_directories(*read_directories(stream), xmp, icc)

    @classmethod
    def from_directories(
        cls, main: Directory, children: dict[int, Directory], xmp: bytes = b"", icc: bytes = b""
    ) -> Metadata:
        """Filter a result of `read_directories`. `xmp` and `icc` default to the tags in `main`."""
        xmp = xmp or (main[XMP].data if XMP in main else b"")
        icc = icc or (main[ICC].data if ICC in main else b"")
        exif, gps, interoperability = (
            children.get(tag, {}) for tag in (EXIF, GPS, INTEROPERABILITY)
        )
        filtered = {
            EXIF: {tag: entry for tag, entry in exif.items() if tag not in _STALE_EXIF_TAGS},
            GPS: {tag: entry for tag, entry in gps.items() if tag in _GPS_TAGS},
            INTEROPERABILITY: {
                tag: interoperability[tag]
                for tag in _INTEROPERABILITY_TAGS
                if tag in interoperability
            },
        }
        return cls(
            tags={tag: entry for tag, entry in main.items() if tag in _DESCRIPTIVE_TAGS},
            directories={pointer: child for pointer, child in filtered.items() if child},
            xmp=_STALE_XMP_PATTERN.sub(b"", xmp.rstrip(b"\0")),
            icc=icc if icc[16:20] == b"RGB " else b"",  # Outputs are always RGB.
            orientation=_get_orientation(main),
            thumbnail_orientation=_get_orientation(children.get(THUMBNAIL, {})),
        )

    @property
    def camera(self) -> str:
        """The make and model, or an empty string."""
        return " ".join(self.tags[tag].text for tag in (MAKE, MODEL) if tag in self.tags)

    def build_directories(self, width: int, height: int) -> dict[int, Directory]:
        """Return the child directories for an output of `width` x `height` pixels."""
        if not self.directories.keys() & {EXIF, INTEROPERABILITY}:
            return self.directories
        size = {
            _PIXEL_WIDTH: Entry.from_numbers(LONG, width),
            _PIXEL_HEIGHT: Entry.from_numbers(LONG, height),
        }
        return self.directories | {EXIF: self.directories.get(EXIF, {}) | size}

    def build_exif(self, width: int, height: int) -> bytes:
        """Serialize the EXIF block for an output of that size; empty if there are no tags."""
        if not self.tags and not self.directories:
            return b""
        return pack_directories(self.tags, self.build_directories(width, height))
