"""Score one fused image."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

from daaf.evaluation.cropping import check_crop_anchor, check_result_size, crop_to_common_region
from daaf.evaluation.image_loading import check_same_size, read_infrared, read_luma
from daaf.evaluation.metrics import PAPER_METRICS, select_metrics
from daaf.io import Source


def score(
    infrared: Source,
    visible: Source,
    fused: Source,
    metrics: Iterable[str] = PAPER_METRICS,
    degraded: Source | None = None,
    crop: str | None = None,
) -> dict[str, float]:
    """Compute quality metrics of a fused image. All images are scored as 8-bit grayscale.

    Args:
        infrared: The clean infrared source, as a path or an array.
        visible: The visible source, registered with `infrared` and of the same size.
        fused: The result to score.
        metrics: Names from `METRICS`.
        degraded: The same method's result from degraded input, for `noise` and `quiet`.
        crop: "top-left" or "centre": the position of a result that is up to 31 pixels smaller
            than its sources. With None, the sizes must be equal.

    Returns:
        The value of each metric by name, NaN where it is undefined.

    Raises:
        InputError: An image is unreadable or of the wrong size, or an argument is invalid.
    """
    check_crop_anchor(crop)
    selected = select_metrics(metrics, has_degraded=degraded is not None)
    images = {"infrared": read_infrared(infrared), "visible": read_luma(visible)}
    check_same_size("the infrared image", images["infrared"], images["visible"])
    for name, result in {"fused": fused, "degraded": degraded}.items():
        if result is not None:
            images[name] = read_luma(result)
            check_result_size(f"the {name} image", images[name], images["visible"], crop)
    images = dict(zip(images, crop_to_common_region(list(images.values()), crop), strict=True))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        values = pool.map(lambda metric: metric.compute_value(images), selected)
        return {metric.name: value for metric, value in zip(selected, values, strict=True)}
