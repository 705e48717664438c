"""Groups uploads into shots, by the rules that `daaf report` applies to a memory card."""

from collections.abc import Mapping
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from daaf.app.uploads import ThermalScore, Upload
from daaf.errors import InputError
from daaf.io.pairing.redundant_files import find_redundant_files
from daaf.jobs.shots import list_shots

type UploadPair = tuple[Upload, Upload | None]  # (infrared, visible)


def pair_uploads(directories: Mapping[Upload, str], parent_directory: Path) -> list[UploadPair]:
    """Pair uploaded images. Those that belong to no shot are omitted.

    Args:
        directories: Each upload's directory on the client. It is only compared, never opened.
        parent_directory: Where the uploads are temporarily linked under their own names.
    """
    uploads = list(directories)
    if _is_single_pair(uploads):
        # At equal scores, the image with fewer pixels is the thermal one.
        infrared, visible = sorted(
            uploads, key=lambda item: (-item.thermal_score, item.pixel_count)
        )
        return [(infrared, visible)]
    indices = {name: index for index, name in enumerate(sorted(set(directories.values())))}
    with TemporaryDirectory(dir=parent_directory) as card:
        uploads_by_link = {
            _link_upload(upload, Path(card), indices[name]): upload
            for upload, name in directories.items()
        }
        try:
            shots = list_shots(card, recursive=True)
        except InputError:  # No file is a thermal image.
            return []
    return [
        (uploads_by_link[shot.infrared], uploads_by_link[shot.visible] if shot.visible else None)
        for shot in shots
        if uploads_by_link[shot.infrared].thermal_score > 0
    ]


def _is_single_pair(uploads: list[Upload]) -> bool:
    """Two files are a pair whatever their names, unless both are thermal or one is a copy."""
    return (
        len(uploads) == 2
        and not all(upload.is_camera_file for upload in uploads)
        and not all(upload.thermal_score is ThermalScore.INFRARED_NAME for upload in uploads)
        and not find_redundant_files([Path(upload.file.path.name) for upload in uploads])
    )


def _link_upload(upload: Upload, card: Path, directory_index: int) -> Path:
    """Hard-link `upload` into a subdirectory of `card`. A repeated name goes into another."""
    links = (card / f"{directory_index}-{copy}" / upload.file.path.name for copy in count())
    link = next(link for link in links if not link.exists())
    link.parent.mkdir(exist_ok=True)
    link.hardlink_to(upload.file.path)
    return link
