"""HDR clips, unsupported color matrices, and raw USB frames in a video file."""

import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorTrc
from support.capture_devices import create_infiray_frame
from support.video_files import read_clip, write_clip

from daaf import Fuser
from daaf.errors import InputError
from daaf.io import read_thermal
from daaf.io.video.clips import VideoClip
from daaf.jobs.video import fuse_video

PQ, HLG = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593])
BT709_TO_BT2020 = np.array(  # ITU-R BT.2087.
    [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
)


def encode_hdr(nits, transfer):
    """Apply the inverse EOTF of ITU-R BT.2100 to Nx3 BT.2020 display light."""
    if transfer == PQ:
        power = (nits / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = nits / 1000 * (nits @ BT2020_LUMA / 1000)[:, None] ** (-0.2 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def write_hdr_clip(path, bt709_nits, transfer):
    """Write one 16-pixel band of 10-bit 4:2:0 for each row of Nx3 `bt709_nits`."""
    signal = encode_hdr(np.array(bt709_nits) @ BT709_TO_BT2020.T, transfer)
    luma = signal @ BT2020_LUMA
    cb, cr = (signal[:, 2] - luma) / 1.8814, (signal[:, 0] - luma) / 1.4746
    frame = av.VideoFrame(64, 16 * len(signal), "yuv420p10le")
    codes = 64 + 876 * luma, 512 + 896 * cb, 512 + 896 * cr
    for plane, band_codes in zip(frame.planes, codes, strict=True):
        plane.update(band_codes.round().astype("<u2").repeat(plane.buffer_size // 2 // len(signal)))
    with av.open(str(path), "w") as output:
        stream = output.add_stream("ffv1", 30)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, frame.format.name
        codec.colorspace, codec.color_range = 9, 1
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT2020, transfer
        output.mux(stream.encode(frame) + stream.encode())
    return path


def read_bands(path):
    return next(VideoClip(path, False).iter_frames()).load()[8::16, 32].astype(int)


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_shadows_and_midtones_keep_their_color(tmp_path, transfer):
    sdr = np.array(
        [(4, 4, 4), (20, 20, 20), (104, 104, 104), (180, 60, 50), (60, 150, 70), (70, 90, 185)]
    )
    path = write_hdr_clip(tmp_path / "a.mkv", 203 * (sdr / 255) ** 2.4, transfer)
    assert np.abs(read_bands(path) - sdr).max() <= 2


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_hdr_highlights_are_compressed_with_their_hue(tmp_path, transfer):
    nits = [(203,) * 3, (400,) * 3, (1000,) * 3, (800, 200, 50)]
    *grays, orange = read_bands(write_hdr_clip(tmp_path / "a.mkv", nits, transfer))
    assert np.abs(np.array(grays) - [[226], [242], [250]]).max() <= 1
    assert (orange / orange[0]) ** 2.4 == pytest.approx([1, 1 / 4, 1 / 16], abs=0.01)


@pytest.mark.parametrize("transfer", [PQ, HLG])
def test_fused_hdr_clip_is_tagged_bt709(tmp_path, transfer):
    visible = write_hdr_clip(tmp_path / "vi.mkv", [(221,) * 3] * 3, transfer)
    infrared = write_clip(tmp_path / "ir.mp4", [np.full((48, 64), 90, np.uint8)])
    fuse_video(Fuser(threads=1), infrared, visible, tmp_path / "out.mp4")
    with av.open(str(tmp_path / "out.mp4")) as container:
        frame = next(container.decode(video=0))
    assert (frame.color_trc, frame.color_primaries) == (ColorTrc.BT709, ColorPrimaries.BT709)
    assert np.abs(read_clip(tmp_path / "out.mp4")[0] - 229).max() <= 2


@pytest.mark.parametrize(
    ("code", "name"), [(8, "YCgCo"), (10, "BT.2020 constant luminance"), (14, "ICtCp")]
)
def test_unsupported_color_matrix_is_named(tmp_path, code, name):
    path = write_clip(
        tmp_path / "a.mp4",
        [np.zeros((48, 64, 3), np.uint8)],
        configure_stream=lambda stream: setattr(stream.codec_context, "colorspace", code),
    )
    with pytest.raises(InputError, match=f"a.mp4 has an unsupported color matrix, {name};"):
        VideoClip(path, False)


def test_raw_infiray_recording_keeps_its_temperatures(tmp_path):
    celsius = np.tile(np.linspace(10, 40, 256, dtype=np.float32), (192, 1))
    with av.open(str(tmp_path / "a.nut"), "w") as output:
        stream = output.add_stream("rawvideo", 25, width=256, height=384, pix_fmt="yuyv422")
        frame = av.VideoFrame.from_ndarray(create_infiray_frame(celsius), "yuyv422")
        output.mux(stream.encode(frame))
    pixels = next(VideoClip(tmp_path / "a.nut", True).iter_frames()).load()
    assert read_thermal(pixels).celsius == pytest.approx(celsius, abs=0.01)
