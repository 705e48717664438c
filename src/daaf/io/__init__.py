"""Reading and writing of images and their metadata, and pairing of files."""

from daaf.io.atomic import atomic_write, check_output
from daaf.io.geo.georeference import Georeference
from daaf.io.images import MAX_PIXELS, FlirTags, Photo, Source, Thermal
from daaf.io.pairing.listing import list_images
from daaf.io.pairing.matching import Pair, Pairing, pair_camera_folder, pair_folders
from daaf.io.read import (
    check_distinct,
    read_camera_file,
    read_gray,
    read_pair,
    read_photo,
    read_thermal,
)
from daaf.io.write import write_image
from daaf.radiometry.normalization import Span, find_range, scale_range
from daaf.radiometry.palettes import require_palette

__all__ = [
    "MAX_PIXELS",
    "FlirTags",
    "Georeference",
    "Pair",
    "Pairing",
    "Photo",
    "Source",
    "Span",
    "Thermal",
    "atomic_write",
    "check_distinct",
    "check_output",
    "find_range",
    "list_images",
    "pair_camera_folder",
    "pair_folders",
    "read_camera_file",
    "read_gray",
    "read_pair",
    "read_photo",
    "read_thermal",
    "require_palette",
    "scale_range",
    "write_image",
]
