"""Write a self-contained HTML report with the score table, per-image plots and the images."""

import base64
import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import cv2
import numpy as np

from daaf.align.preprocessing import limit_image_size
from daaf.evaluation.cases import Case
from daaf.evaluation.report.plots import render_line_plot, render_swatch
from daaf.evaluation.scores import Scores
from daaf.evaluation.tables import build_file_notes, build_table_rows
from daaf.io import read_photo
from daaf.io.text_files import write_text

# These limits keep the report to tens of megabytes for a data set of any size.
MAX_CASE_COUNT = 12
MAX_IMAGE_SIDE = 1600
_JPEG_OPTIONS = (
    cv2.IMWRITE_JPEG_QUALITY, 92,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
)  # fmt: skip


def write_report(scores: Scores, path: str | os.PathLike[str], stats: bool = False) -> None:
    """Write the report to `path`, replacing an existing file.

    The images of up to `MAX_CASE_COUNT` evenly spaced cases are read again and embedded. `stats`
    adds confidence intervals and significance marks to the table.
    """
    case_count = len(scores.cases)
    sample_count = min(case_count, MAX_CASE_COUNT)
    indices = np.linspace(0, case_count - 1, sample_count).round().astype(int).tolist()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        cases = pool.map(lambda index: _render_case(scores.cases[index], scores.methods), indices)
    options = (
        f"<option>{index + 1}: {escape(scores.cases[index].name)}</option>" for index in indices
    )
    legend = (
        f"<span>{render_swatch(index)}{escape(method)}</span>"
        for index, method in enumerate(scores.methods)
    )
    sampling_note = f"{sample_count} of {case_count} images, evenly spaced."
    script = _read_asset("zoom.js")
    document = Template(_read_asset("page.html")).substitute(
        table=_render_table(scores, stats),
        notes="".join(f"<li>{escape(note)}</li>" for note in build_file_notes(scores, stats)),
        legend=" ".join(legend),
        plots=_render_plots(scores),
        sampling_note=sampling_note if sample_count < case_count else "",
        options="".join(options),
        cases="".join(cases),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    write_text(path, document)


def _read_asset(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")


def _render_table(scores: Scores, stats: bool) -> str:
    headings = "".join(
        f'<th title="{metric.description}">{metric.heading}</th>' for metric in scores.metrics
    )
    rows = [f"<tr><th>Rank</th><th>Method</th>{headings}</tr>"]
    for method, rank, cells in build_table_rows(scores, stats):
        values = "".join(
            f'<td class="{"best" if cell.is_best else ""}">{cell.text}</td>' for cell in cells
        )
        label = render_swatch(scores.methods.index(method)) + escape(method)
        rows.append(f"<tr><td>{rank}</td><td>{label}</td>{values}</tr>")
    return "".join(rows)


def _render_plots(scores: Scores) -> str:
    case_names, figures = [case.name for case in scores.cases], []
    for index, metric in enumerate(scores.metrics):
        caption = f"{metric.heading} <small>{metric.description}</small>"
        plot = render_line_plot(metric.name, scores.values[..., index], scores.methods, case_names)
        figures.append(f"<figure><figcaption>{caption}</figcaption>{plot}</figure>")
    return "".join(figures)


def _read_bgr(path: Path) -> np.ndarray:
    return cv2.cvtColor(read_photo(path).rgb, cv2.COLOR_RGB2BGR)


def _render_case(case: Case, methods: list[str]) -> str:
    images = case.read_images(_read_bgr)
    degraded_captions = (f"{method}, degraded input" for method in methods)
    captioned_images = (
        ("Infrared", images.infrared),
        ("Visible", images.visible),
        *zip(methods, images.fused, strict=True),
        *zip(degraded_captions, images.degraded, strict=False),
    )
    figures = (_render_image(caption, image) for caption, image in captioned_images)
    return f'<div class="tiles" hidden>{"".join(figures)}</div>'


def _render_image(caption: str, image: np.ndarray) -> str:
    _, jpeg = cv2.imencode(".jpg", limit_image_size(image, MAX_IMAGE_SIDE), _JPEG_OPTIONS)
    data_url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
    return (
        f"<figure><figcaption>{escape(caption)}</figcaption>"
        f'<div class="pane"><img alt="{escape(caption)}" src="{data_url}"></div></figure>'
    )
