"""Limits and timeouts of directory jobs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BatchConfig:
    """Limits and timeouts of a directory job.

    Attributes:
        max_pixels_in_flight: The visible pixels of all pairs that local threads hold at once.
        consensus_sample_count: The number of registered pairs whose camera tags are read when a
            pair needs the consensus rig.
        connect_timeout: Seconds to wait for the Dask scheduler.
        worker_timeout: Seconds to wait while the cluster has no workers.
        visibility_timeout: Seconds after the last task for a network file system to show the
            workers' outputs on the client.
        poll_interval: Seconds between checks for cluster results.
    """

    max_pixels_in_flight: int = 64_000_000
    consensus_sample_count: int = 24
    connect_timeout: float = 10
    worker_timeout: float = 60
    visibility_timeout: float = 10
    poll_interval: float = 0.1


DEFAULT_BATCH_CONFIG = BatchConfig()
