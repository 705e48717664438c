"""Jobs that run in a thread pool, and are canceled when their client disconnects."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

from starlette.requests import ClientDisconnect, Request

from daaf.core.geometry import Window
from daaf.fusion.registered_pair import ArrayRaster, MaskedPixels, RegisteredPair, read_whole


@dataclass
class JobHandle:
    """The cancellation flag and the progress of one job, shared with the job's thread."""

    is_canceled: bool = False
    completed_count: int = 0
    total_count: int | None = None

    def raise_if_canceled(self) -> None:
        if self.is_canceled:
            raise ClientDisconnect

    def report_progress(self, completed_count: int, total_count: int | None) -> None:
        """Record the number of frames. As a progress callback, it also cancels a video job."""
        self.completed_count, self.total_count = completed_count, total_count
        self.raise_if_canceled()

    def make_cancelable(self, pair: RegisteredPair) -> RegisteredPair:
        """Wrap `pair` so that rendering it stops at the next tile after cancellation."""
        self.raise_if_canceled()
        return replace(pair, visible=_CancelableRaster(*read_whole(pair.visible), job=self))


@dataclass(frozen=True, eq=False)
class _CancelableRaster(ArrayRaster):
    job: JobHandle = field(kw_only=True)

    def read(self, window: Window) -> MaskedPixels:
        self.job.raise_if_canceled()
        return super().read(window)


async def run_until_disconnect[T](
    request: Request, executor: Executor, function: Callable[[JobHandle], T]
) -> T:
    """Run `function` in `executor`, and cancel its job if the client disconnects.

    The body of `request` must have been read, because this consumes its remaining messages.
    """
    job = JobHandle()

    def run_job() -> T:
        job.raise_if_canceled()  # The client may have disconnected while the job was queued.
        return function(job)

    async def wait_for_disconnect() -> None:
        try:
            while (await request.receive())["type"] != "http.disconnect":
                pass
        finally:  # Also runs when the server shuts down.
            job.is_canceled = True

    listener = asyncio.create_task(wait_for_disconnect())
    try:
        return await asyncio.get_running_loop().run_in_executor(executor, run_job)
    finally:
        listener.cancel()
