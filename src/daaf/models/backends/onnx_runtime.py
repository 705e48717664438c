"""Runs an exported model on ONNX Runtime's CPU provider."""

import ctypes
import os
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from daaf.errors import ModelError
from daaf.models.manifest import ModelManifest
from daaf.models.registry import MANIFEST_FILENAME

if TYPE_CHECKING:
    import onnxruntime

_LOG_SEVERITY_FATAL = 4

_backends: weakref.WeakSet[OnnxBackend] = weakref.WeakSet()


class OnnxBackend:
    """One lazily created session for each graph. It is thread-safe and survives `os.fork`."""

    is_cuda = False

    def __init__(self, directory: Path, threads: int | None) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this on import.
        self.manifest = ModelManifest.load(directory / MANIFEST_FILENAME)
        for graph_name in self.manifest.graphs:
            filename = f"{graph_name}.onnx"
            if not (directory / filename).is_file():
                raise ModelError(
                    t"{directory} is an incomplete model: it has no {filename}",
                    code="model_file_missing",
                )
        # ONNX Runtime's default counts the machine's cores; OpenCV respects affinity and quotas.
        self.threads = threads or cv2.getNumberOfCPUs()
        self._directory = directory.absolute()
        self._sessions: dict[str, onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()
        _backends.add(self)

    def load_graph(self, graph_name: str) -> onnxruntime.InferenceSession:
        with self._lock:
            if graph_name not in self._sessions:
                self._sessions[graph_name] = self._create_session(graph_name)
            return self._sessions[graph_name]

    def run_graph(self, graph_name: str, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        named_inputs = dict(zip(self.manifest.graphs[graph_name], inputs, strict=True))
        return self.load_graph(graph_name).run(None, named_inputs)

    def reset_after_fork(self) -> None:
        """Leak the inherited sessions, so that new ones are created on demand.

        A forked child lacks their worker threads, so running or freeing them would deadlock.
        """
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._sessions))
        self._sessions, self._lock = {}, threading.Lock()

    def _get_thread_count(self, graph_name: str) -> int:
        if graph_name == "stripes":  # Too small to gain from threads.
            return 1
        if "context" in self.manifest.graphs:  # `edge` runs a band on each thread.
            return 1
        if "fuse" in self.manifest.graphs or graph_name == "upscale":
            return self.threads
        return max(self.threads // 2, 1)  # The two denoisers run concurrently.

    def _create_session(self, graph_name: str) -> onnxruntime.InferenceSession:
        import onnxruntime  # Deferred, so that the import overlaps with image decoding.

        options = onnxruntime.SessionOptions()
        options.log_severity_level = _LOG_SEVERITY_FATAL
        options.intra_op_num_threads = self._get_thread_count(graph_name)
        # Idle workers would otherwise spin on the cores that OpenCV and the codecs need next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if graph_name != "fuse":  # These run concurrently, and would spin on each other's cores.
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A pattern is cached for each input size, so memory would grow with mixed image sizes.
        options.enable_mem_pattern = False
        # Planned reuse holds buffers until they are next needed, which triples `paper`'s memory.
        options.enable_mem_reuse = "context" in self.manifest.graphs
        # This graph runs on a worker thread. An arena would fill that thread's 64 MB glibc heap,
        # so that a second one would be mapped and unmapped for each frame.
        options.enable_cpu_mem_arena = graph_name != "restore" or "fuse" in self.manifest.graphs
        path = self._directory / f"{graph_name}.onnx"
        content = path.read_bytes()
        try:
            return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base class.
            raise ModelError(
                t"{path} is not a model that ONNX Runtime can load", code="invalid_onnx_graph"
            ) from error


def _reset_backends() -> None:
    for backend in _backends:
        backend.reset_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_backends)
