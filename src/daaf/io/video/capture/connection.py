"""What the capture classes share."""

from collections.abc import Callable

import numpy as np

type PixelLoader = Callable[[], np.ndarray]  # Lazy, so that dropped frames are never converted.
type FrameCallback = Callable[[PixelLoader], None]


class CaptureError(Exception):
    """The reason that a connection ended. It is reported inside a note or an `InputError`.

    Attributes:
        is_permanent: Retrying cannot succeed, and may make the camera lock the account.
        code: The code of that `InputError`.
    """

    def __init__(
        self, reason: str, is_permanent: bool = False, code: str = "camera_unavailable"
    ) -> None:
        super().__init__(reason)
        self.is_permanent, self.code = is_permanent, code
