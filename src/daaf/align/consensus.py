"""The majority rig of a directory, as a fallback for pairs that fail to register individually."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from daaf.align.config import DEFAULT_CONFIG, RegistrationConfig
from daaf.align.geometry import compute_corner_distance
from daaf.align.rig import Rig
from daaf.align.sources import ImagePair, sample_evenly
from daaf.core.geometry import Size
from daaf.errors import AlignmentError, InputError
from daaf.io import Pair


def consensus_rig(
    pairs: Sequence[Pair], sizes: tuple[Size, Size], *, config: RegistrationConfig = DEFAULT_CONFIG
) -> Rig | None:
    """Register a sample of `pairs` individually, and return their majority rig or None.

    The result depends only on the files, so a resumed job gets the same rig.

    Args:
        pairs: The directory's pairs.
        sizes: The infrared and the visible size. Pairs of other sizes are ignored.
        config: The thresholds of all stages.
    """
    max_rig_count = config.multi_pair.max_consensus_rigs
    sample = sample_evenly(pairs, config.multi_pair.max_consensus_attempts)
    # An interleaved order, so that the first successful pairs span the whole directory.
    stride = max(config.multi_pair.max_consensus_attempts // max_rig_count, 1)

    def estimate_rigs() -> Iterator[Rig]:
        for pair in chain.from_iterable(sample[start::stride] for start in range(stride)):
            try:
                images = ImagePair.read(pair.infrared, pair.visible)
                if images.sizes == sizes:
                    yield images.find_rig(config)
            except AlignmentError, InputError:
                continue  # The job reports this error when it processes the pair.

    return average_majority_rigs(list(islice(estimate_rigs(), max_rig_count)), config)


def average_majority_rigs(
    rigs: Sequence[Rig], config: RegistrationConfig = DEFAULT_CONFIG
) -> Rig | None:
    """Return the mean matrix and median lens of the largest cluster of same-sized `rigs`.

    Returns None unless that cluster has at least two rigs and is a strict majority.
    """
    if not rigs:
        return None
    infrared_size, visible_size = rigs[0].infrared_size, rigs[0].visible_size
    matrices = np.array([rig.infrared_to_visible for rig in rigs])
    max_distance = config.candidates.min_distinct_distance
    clusters = (
        compute_corner_distance(matrices, matrix, infrared_size) < max_distance
        for matrix in matrices
    )
    is_inlier = max(clusters, key=sum)
    if is_inlier.sum() < 2 or 2 * is_inlier.sum() <= len(rigs):
        return None
    lens = float(np.median(np.array([rig.lens for rig in rigs])[is_inlier]))
    return Rig(matrices[is_inlier].mean(axis=0), infrared_size, visible_size).with_lens(lens)
