import errno
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image
from support import camera_files

from daaf.cli import COMMANDS
from daaf.cli.errors import format_error
from daaf.errors import DaafError, InputError, OutputError
from daaf.fuser import fuse
from daaf.io import atomic_write, pair_folders
from daaf.jobs.config import BatchConfig
from daaf.jobs.folders import fuse_folders
from daaf.jobs.pair import OutputOptions
from daaf.jobs.task import Job, Task, TaskResult
from daaf.settings import Settings

LOOPBACK_OPTIONS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def get_stems(paths):
    return [path.stem for path in paths]


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@pytest.fixture(scope="module")
def input_directories(tmp_path_factory):
    """An infrared and a visible directory of 120 pairs."""
    return camera_files.write_pairs(tmp_path_factory.mktemp("inputs"), range(120))


@pytest.fixture(scope="module")
def expected_files(input_directories, tmp_path_factory):
    """The bytes of each output of an uninterrupted local run."""
    output_directory = tmp_path_factory.mktemp("expected")
    assert fuse_folders(*input_directories, output_directory).ok
    return camera_files.read_directory_files(output_directory)


@pytest.mark.parametrize("format", ["png", "tif", "bmp", "jpg", "webp"])
def test_recursive_job_mirrors_the_tree_and_matches_single_pairs(tmp_path, format):
    infrared, visible = camera_files.write_pairs(tmp_path, ["a.1", "day/a"])
    output = visible / "fused"
    options = {"recursive": True, "format": format, "resume": True}
    assert fuse_folders(infrared, visible, output, **options).ok
    assert sorted(camera_files.read_directory_files(output)) == [f"a.1.{format}", f"day/a.{format}"]
    with Image.open(output / f"day/a.{format}") as image:
        error = np.asarray(image, float) - fuse(infrared / "day/a.png", visible / "day/a.png")
    assert np.abs(error).mean() <= (4 if format in ("jpg", "webp") else 0)
    second_report = fuse_folders(infrared, visible, output, **options)
    assert (second_report.ok, len(second_report.skipped)) == (True, 2)


def test_invalid_pairs_and_name_collisions_do_not_stop_the_job(tmp_path):
    infrared, visible = camera_files.write_pairs(
        tmp_path, ["truncated", "good", "unpaired", "duplicate"]
    )
    (visible / "truncated.png").write_bytes((visible / "truncated.png").read_bytes()[:200])
    (infrared / "unpaired.png").unlink()
    shutil.copy(visible / "duplicate.png", visible / "duplicate.jpg")
    report = fuse_folders(infrared, visible, tmp_path / "out")
    assert (get_stems(report.written), get_stems(report.unpaired)) == (["good"], ["unpaired"])
    error = report.errors.pop("truncated")
    assert error.code == "corrupt_file"
    assert error.__traceback__ is None  # A traceback would keep the pair's images in memory.
    assert ["duplicate.jpg" in message for message in report.failed.values()] == [True]


def test_files_in_unsupported_formats_are_listed(tmp_path):
    infrared, visible = camera_files.write_pairs(tmp_path, "a")
    paths = [infrared / filename for filename in ("b.HEIC", "c.irb", "d.raw")]
    for path in paths:
        path.touch()
    report = fuse_folders(infrared, visible, tmp_path / "out")
    assert (report.ok, report.unused) == (True, paths)


@pytest.mark.parametrize("recursive", [False, True])
def test_symlink_loop_fails_only_its_pair(tmp_path, recursive):
    infrared, visible = camera_files.write_pairs(tmp_path, ["good", "loop"])
    (visible / "loop.png").unlink()
    for name in ("loop.png", "subdirectory"):
        (visible / name).symlink_to(name)
    report = fuse_folders(infrared, visible, tmp_path / "out", recursive=recursive)
    assert (get_stems(report.written), list(report.failed)) == (["good"], ["loop"])
    assert "loops" in report.failed["loop"]


def test_flir_files_are_paired_with_their_embedded_images(tmp_path):
    counts = camera_files.generate_counts()
    visible_jpeg = camera_files.encode_with_pillow(camera_files.generate_visible(), "JPEG")
    (tmp_path / "FLIR1.jpg").write_bytes(camera_files.build_flir_jpeg(counts, visible_jpeg))
    (tmp_path / "FLIR2.jpg").write_bytes(camera_files.build_flir_jpeg(counts))
    report = fuse_folders(tmp_path, None, tmp_path / "out", style="iron")
    assert get_stems(report.written) == ["FLIR1"]
    assert "no embedded" in report.failed["FLIR2"]
    with pytest.warns(UserWarning, match="raw values"):
        report = fuse_folders(tmp_path, None, tmp_path / "out", overwrite=True)
    assert report.ok and report.aligned["FLIR2"] == "thermal image only"


def test_resume_detects_a_new_mask(tmp_path):
    infrared, visible = camera_files.write_pairs(tmp_path, "ab")
    fuse_folders(infrared, visible, tmp_path / "out")
    (infrared / "a.png.msk").write_bytes(camera_files.encode_tiff(np.tri(48, 64, dtype=np.uint8)))
    assert get_stems(fuse_folders(infrared, visible, tmp_path / "out", resume=True).written) == [
        "a"
    ]


def test_resume_rewrites_missing_and_outdated_outputs(tmp_path):
    infrared, visible = camera_files.write_pairs(tmp_path, "abcd")
    output = tmp_path / "out"

    def get_written_stems(**options):
        return get_stems(fuse_folders(infrared, visible, output, **options).written)

    assert get_written_stems() == list("abcd")
    with pytest.raises(OutputError, match="and 3 more already exist"):
        get_written_stems()
    (output / "a.png").unlink()
    shutil.copy2(infrared / "a.png", infrared / "b.png")
    os.utime(visible / "c.png", (0, 0))
    assert get_written_stems(resume=True) == ["a", "b"]
    assert get_written_stems(resume=True, thermal=0.5) == list("abcd")
    assert get_written_stems(resume=True, thermal=0.5) == []
    assert get_written_stems(resume=True, thermal=0.5, strip_metadata=True) == list("abcd")
    assert get_written_stems(overwrite=True, thermal=0.5, strip_metadata=True) == list("abcd")


def test_digest_is_independent_of_class_names_and_disabled_options():
    @dataclass(frozen=True)
    class RenamedOptions(OutputOptions):
        future_option: bool = False

    for options in (OutputOptions(compare=True), RenamedOptions(compare=True)):
        job = Job("fast", "cpu", Settings(), options, resume=False, overwrite=False)
        assert job.digest_parameters == '{"compare": true}'


def test_resume_keeps_a_file_without_a_digest(tmp_path):
    directories = camera_files.write_pairs(tmp_path, "ab")
    (tmp_path / "a.png").write_bytes(b"retouched")
    report = fuse_folders(*directories, tmp_path, resume=True)
    assert (get_stems(report.written), list(report.failed)) == (["b"], ["a"])
    assert (tmp_path / "a.png").read_bytes() == b"retouched"


def test_mirrored_tree_never_overwrites_an_input(tmp_path):
    directories = camera_files.write_pairs(tmp_path, ["a", "vi/a"])
    with pytest.raises(OutputError, match="is an input"):
        fuse_folders(*directories, tmp_path, recursive=True, overwrite=True)


def test_full_disk_stops_the_job_and_leaves_no_partial_file(tmp_path, monkeypatch):
    directories = camera_files.write_pairs(tmp_path, "abc")
    write_bytes = Path.write_bytes

    def write_to_full_disk(path, data):
        write_bytes(path, data[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", write_to_full_disk)
    with pytest.raises(OutputError, match=r"a\.png: No space left on device") as raised:
        fuse_folders(*directories, tmp_path / "out")
    assert "--resume" in format_error(raised.value, COMMANDS["fuse"])
    assert camera_files.read_directory_files(tmp_path / "out") == {}


def test_killed_job_resumes_to_the_same_files(input_directories, expected_files, tmp_path):
    command = [sys.executable, "-m", "daaf", "fuse", *input_directories, "-o", tmp_path]
    with subprocess.Popen(command) as process:
        wait_until(lambda: (tmp_path / "3.png").exists() or process.poll() is not None)
        process.kill()
    # A context that is never exited leaves a partial file, as a kill during a write does.
    interrupted_write = atomic_write(tmp_path / "119.png")
    interrupted_write.__enter__().write_bytes(b"half")
    report = fuse_folders(*input_directories, tmp_path, resume=True)
    assert report.skipped and report.written
    assert camera_files.read_directory_files(tmp_path) == expected_files


@pytest.fixture
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=0, protocol="tcp", scheduler_kwargs={"dashboard": False}, **LOOPBACK_OPTIONS
    ) as cluster:
        yield cluster.scheduler


@pytest.fixture
def workers(scheduler, tmp_path):
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.address, "--no-nanny"]
    command += ["--nthreads=1", "--no-dashboard", f"--local-directory={tmp_path / 'dask'}"]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in LOOPBACK_OPTIONS.items()]
    processes = [subprocess.Popen(command) for _ in range(2)]
    try:
        wait_until(lambda: len(scheduler.workers) == 2)
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_without_workers_times_out(input_directories, scheduler, tmp_path):
    config = BatchConfig(worker_timeout=0.1)
    with pytest.raises(DaafError, match="no workers"):
        fuse_folders(*input_directories, tmp_path, scheduler=scheduler.address, config=config)


def test_cluster_that_loses_a_worker_writes_the_same_files(
    input_directories, expected_files, scheduler, workers, tmp_path, monkeypatch
):
    def kill_one_worker(completed, total):
        if completed == 20:
            workers[0].kill()

    monkeypatch.chdir(tmp_path)  # The workers keep another working directory.
    report = fuse_folders(
        *input_directories, "out", scheduler=scheduler.address, progress=kill_one_worker
    )
    assert (report.ok, len(report.written)) == (True, 120)
    assert workers[0].poll() is not None
    assert camera_files.read_directory_files(tmp_path / "out") == expected_files


@pytest.mark.usefixtures("workers")
def test_worker_errors_and_unshared_outputs_are_reported(scheduler, tmp_path, monkeypatch):
    directories, output = camera_files.write_pairs(tmp_path, "abcd"), tmp_path / "out"
    output.mkdir()
    (output / "b.png").write_bytes(b"an older output")
    (directories[0] / "d.png").write_bytes(b"\x89PNG")

    def redirect_to_worker_disk(task):
        private_path = tmp_path / "private" / task.output.name
        return task if task.pair.name == "c" else task._replace(output=private_path)

    monkeypatch.setattr(Task, "to_absolute", redirect_to_worker_disk)
    config = BatchConfig(visibility_timeout=0.2)
    report = fuse_folders(
        *directories, output, scheduler=scheduler.address, overwrite=True, config=config
    )
    assert get_stems(report.written) == ["c"]
    codes = {name: error.code for name, error in report.errors.items()}
    assert codes == {"a": "output_not_shared", "b": "output_not_shared", "d": "corrupt_file"}


def test_worker_loads_the_model_once_per_run(input_directories, tmp_path):
    pytest.importorskip("distributed")
    from daaf.jobs.cluster import run_on_worker

    job = Job("fast", "cpu", Settings(), OutputOptions(), resume=False, overwrite=False)
    task = Task(pair_folders(*input_directories).pairs[0], tmp_path / "a.png")
    with patch.object(Job, "load_fuser", autospec=True, side_effect=Job.load_fuser) as load_fuser:
        results = [run_on_worker(run_id, job, task) for run_id in "aaab"]
    assert results == [TaskResult()] * 4  # A repeated task accepts its own earlier output.
    assert load_fuser.call_count == 2


def test_invalid_scheduler_address_is_reported(input_directories, tmp_path):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
        fuse_folders(*input_directories, tmp_path, scheduler="nonsense://127.0.0.1:1")
