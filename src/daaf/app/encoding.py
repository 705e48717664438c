"""Images as data URLs, so that a preview needs no file and no second request."""

import base64

import cv2
import numpy as np

from daaf.radiometry.channels import scale_to_uint8

JPEG_QUALITY = 92


def encode_data_url(image: np.ndarray) -> str:
    """Encode an HxW or HxWx3 RGB image with values on 0..255 as a JPEG data URL."""
    image = scale_to_uint8(image, 255)
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()
