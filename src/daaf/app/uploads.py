"""Inspection of an uploaded file: its likely modality, and its thumbnail."""

import re
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from daaf.align import Rig
from daaf.align.preprocessing import limit_image_size
from daaf.app.config import DEFAULT_CONFIG, AppConfig
from daaf.app.encoding import encode_data_url
from daaf.app.storage import StoredFile
from daaf.core.geometry import Size, get_image_size
from daaf.errors import InputError
from daaf.io import Source, read_photo
from daaf.io.pairing.matching import INFRARED_WORDS, VISIBLE_WORDS
from daaf.io.read import convert_to_thermal, decode_source, get_embedded_visible, is_blank
from daaf.io.video import is_video
from daaf.io.video.opening import open_clips
from daaf.radiometry.channels import scale_to_uint8
from daaf.radiometry.normalization import normalize_unless_uint8


class ThermalScore(IntEnum):
    """Evidence that a file is the thermal image. Of two files, the higher score is taken for it."""

    RADIOMETRIC = 4
    INFRARED_NAME = 3
    SINGLE_CHANNEL = 2
    GRAY_OR_PALETTE = 1
    NOT_AN_IMAGE = 0
    VISIBLE_NAME = -3
    TRUE_COLOR = -4


_MODALITIES = {
    ThermalScore.RADIOMETRIC: "infrared",
    ThermalScore.INFRARED_NAME: "infrared",
    ThermalScore.VISIBLE_NAME: "visible",
    ThermalScore.TRUE_COLOR: "visible",
}


@dataclass(frozen=True, eq=False)
class Upload:
    """An inspected upload.

    Attributes:
        thumbnail: A data URL. A rig file has none.
        is_camera_file: Whether it has a camera's calibration or an embedded visible image.
        thermal_size: Its size if it is used as the thermal image, or that of a rig's.
        visible_size: The same for the visible image.
        saved_labels: The labels of the regions that the camera saved.
    """

    file: StoredFile
    thermal_score: ThermalScore = ThermalScore.NOT_AN_IMAGE
    pixel_count: int = 0
    thumbnail: str | None = None
    embedded_visible_thumbnail: str | None = None
    has_temperatures: bool = False
    is_camera_file: bool = False
    thermal_size: Size | None = None
    visible_size: Size | None = None
    embedded_visible_size: Size | None = None
    saved_labels: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """The client's handle for the file. The client never sees its path."""
        return self.file.path.parent.name

    def to_json(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "modality": _MODALITIES.get(self.thermal_score),
            "thermalSize": self.thermal_size,
            "visibleSize": self.visible_size,
            "embeddedVisibleSize": self.embedded_visible_size,
            "savedLabels": self.saved_labels,
            "thumbnail": self.thumbnail,
            "embeddedVisibleThumbnail": self.embedded_visible_thumbnail,
            "hasTemperatures": self.has_temperatures,
            "isRadiometric": self.thermal_score is ThermalScore.RADIOMETRIC,
            "isClip": is_video(self.file.path),
        }


def inspect_upload(file: StoredFile, config: AppConfig = DEFAULT_CONFIG) -> Upload:
    """Decode an image, a clip's first frame that is not blank, or a rig.

    Raises:
        InputError: If the file is none of these.
    """
    path = file.path
    if path.suffix.lower() == ".json":
        rig = Rig.load(path)
        return Upload(file, thermal_size=rig.infrared_size, visible_size=rig.visible_size)

    def create_thumbnail(image: np.ndarray) -> str:
        return encode_data_url(limit_image_size(image, config.thumbnail_side))

    source: Source = path
    if is_video(path):
        source = _read_first_nonblank_frame(path, config.max_leading_blank_frames)
    decoded = decode_source(source)
    pixel_count = decoded.pixels.shape[0] * decoded.pixels.shape[1]
    try:
        thermal = convert_to_thermal(decoded, str(path))
    except InputError:
        image = read_photo(source).rgb
        score, size = ThermalScore.TRUE_COLOR, get_image_size(image)
        return Upload(file, score, pixel_count, create_thumbnail(image), visible_size=size)

    is_single_channel = decoded.pixels.ndim == 2
    if decoded.is_radiometric:
        score = ThermalScore.RADIOMETRIC
    elif name_score := _score_filename(path):
        score = name_score
    else:
        score = ThermalScore.SINGLE_CHANNEL if is_single_channel else ThermalScore.GRAY_OR_PALETTE
    if not is_single_channel and decoded.pixels.dtype == np.uint8:
        image = read_photo(source).rgb
    else:
        image = scale_to_uint8(normalize_unless_uint8(thermal), 255)
    embedded_visible = get_embedded_visible(thermal)
    return Upload(
        file,
        score,
        pixel_count,
        create_thumbnail(image),
        create_thumbnail(embedded_visible.rgb) if embedded_visible else None,
        has_temperatures=thermal.celsius is not None,
        is_camera_file=bool(thermal.calibration or embedded_visible),
        thermal_size=get_image_size(thermal.plane),
        visible_size=get_image_size(image),
        embedded_visible_size=get_image_size(embedded_visible.rgb) if embedded_visible else None,
        saved_labels=tuple(region.label for region in thermal.regions),
    )


def _score_filename(path: Path) -> ThermalScore | None:
    """Score a name with a word for one modality, such as "ir" or "rgb", and none for the other."""
    words = set(re.findall("[a-z]+", path.stem.lower()))
    has_infrared_word, has_visible_word = (
        not words.isdisjoint("|".join(patterns).split("|"))
        for patterns in (INFRARED_WORDS, VISIBLE_WORDS)
    )
    if has_infrared_word == has_visible_word:
        return None
    return ThermalScore.INFRARED_NAME if has_infrared_word else ThermalScore.VISIBLE_NAME


def _read_first_nonblank_frame(path: Path, max_frame_count: int) -> Source:
    (clip,), _ = open_clips([(path, False)], None)
    for frame in islice(clip.iter_frames(), max_frame_count):
        source = frame.load()
        if decode_source(source).is_radiometric or not is_blank(read_photo(source).rgb):
            break
    return source
