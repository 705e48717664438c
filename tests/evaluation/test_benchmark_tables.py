"""`python benchmarks/tables`, on small generated pairs in the layouts of the public data sets."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import daaf
from daaf.evaluation import PAPER_METRICS
from daaf.evaluation.detection import Box
from daaf.io import read_gray, read_photo, write_image
from daaf.models.registry import resolve_model_path
from daaf.radiometry.channels import to_gray, to_rgb

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT))

from benchmarks.tables import (  # noqa: E402
    detection,
    documents,
    field_metrics,
    methods,
    published,
    samples,
)
from benchmarks.tables.command import main  # noqa: E402
from benchmarks.tables.markdown import parse_table  # noqa: E402
from benchmarks.tables.pairs import Pair  # noqa: E402
from benchmarks.tables.registry import TABLES  # noqa: E402

IMAGE_SIZE = 96, 72
LLVIP_NAMES = ["190001", "190002"]
SAMPLE_NAMES = {
    "llvip": LLVIP_NAMES,
    "people": LLVIP_NAMES,
    "m3fd": ["00025"],
    "msrs": ["00004N"],
    "metu": ["cloudy3_01369"],
}
PATH_TEMPLATES = [
    *((f"LLVIP/{{}}/test/{name}.png", "infrared", "visible") for name in LLVIP_NAMES),
    ("M3FD_Fusion/{}/00025.png", "Ir", "Vis"),
    ("MSRS/test/{}/00004N.png", "ir", "vi"),
    ("METU_VisTIR/cloudy/scene_3/{}/images/IM_01369.jpg", "thermal", "visible"),
]
PERSON_LABEL = """<annotation><object><name>person</name><bndbox>
<xmin>0</xmin><ymin>0</ymin><xmax>20</xmax><ymax>20</ymax></bndbox></object></annotation>"""
BASELINE = "Pixel-wise maximum"


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    for seed, (template, infrared, visible) in enumerate(PATH_TEMPLATES):
        day, night = daaf.day_scene(*IMAGE_SIZE, seed), daaf.night_scene(*IMAGE_SIZE, seed)
        write_image(directory / template.format(infrared), night.clean_infrared)
        write_image(directory / template.format(visible), day.visible)
    (directory / "LLVIP/Annotations").mkdir()
    for name in LLVIP_NAMES:
        (directory / f"LLVIP/Annotations/{name}.xml").write_text(PERSON_LABEL)
    return directory


@pytest.fixture
def run_command(data_directory, tmp_path, monkeypatch, capsys):
    """Return a function that gives the exit status and output. The documents are in `tmp_path`."""
    monkeypatch.setattr(samples, "MANIFEST_PATH", tmp_path / "samples.json")
    monkeypatch.setattr(documents, "ROOT", tmp_path)
    (tmp_path / "docs").mkdir()

    def run_command(*arguments, **sample_names):
        seeds = {"degraded": 7, "faults": 1, "cameras": 2}
        manifest = {"seeds": seeds, "names": SAMPLE_NAMES | sample_names}
        samples.MANIFEST_PATH.write_text(json.dumps(manifest))
        status = main([str(data_directory), *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run_command


@pytest.fixture
def build_table(run_command):
    return lambda *arguments: parse_cells(run_command(*arguments)[1])


@pytest.fixture
def detector_inputs(monkeypatch):
    """Install a detector with an IoU of 0.72 on grayscale images and no match on color images."""
    pytest.importorskip("pycocotools")
    images = []

    def detect_boxes(rgb):
        images.append(rgb)
        is_grayscale = np.ptp(rgb, axis=2).max() == 0
        return [Box("person", 0, 0, 20, 14.4 if is_grayscale else 1)]

    monkeypatch.setattr(detection, "load_detector", lambda: detect_boxes)
    return images


def parse_cells(text):
    """Return a table's cells by row label and column heading."""
    (_, *headings), *rows = parse_table(text)
    return {label: dict(zip(headings, cells, strict=True)) for label, *cells in rows}


def assert_cells_equal(cells, expected):
    for column, value in expected.items():
        decimals = len(cells[column].partition(".")[2])
        assert decimals and cells[column] == f"{value:.{decimals}f}", column


def fuse_maximum(infrared, visible):
    return np.maximum(infrared, to_gray(visible))


def compute_llvip_means(data_directory, tmp_path, fuse):
    """Compute the expected scores through the public API, with the noise of `daaf degrade`."""
    infrared_directory, noisy_directory = data_directory / "LLVIP/infrared/test", tmp_path / "noisy"
    if not noisy_directory.exists():
        faults = ["gaussian", "stripes"]
        daaf.degrade_folder(infrared_directory, noisy_directory, faults=faults, seed=7)
    rows = []
    for name in LLVIP_NAMES:
        infrared = read_gray(infrared_directory / f"{name}.png")
        visible = read_photo(data_directory / f"LLVIP/visible/test/{name}.png").rgb
        degraded = fuse(read_gray(noisy_directory / f"{name}.png"), visible)
        metrics = [*PAPER_METRICS, "heat", "hot", "quiet", "burnt"]
        row = daaf.score(infrared, visible, fuse(infrared, visible), metrics, degraded)
        rows.append(row | {"Qabf_de": daaf.score(infrared, visible, degraded)["Qabf"]})
    return {column: np.mean([row[column] for row in rows]) for column in rows[0]}


def test_documents_mark_exactly_the_registered_tables():
    markers = [
        (path.relative_to(ROOT).as_posix(), name)
        for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
        for name in re.findall(r"<!-- table: (.*?) -->", path.read_text(encoding="utf-8"))
    ]
    assert sorted(markers) == sorted((table.document, name) for name, table in TABLES.items())
    for document, name in markers:
        assert all(documents.split_document(document, name))


def test_command_runs_from_any_directory(tmp_path):
    command = [sys.executable, ROOT / "benchmarks/tables", ".", "faults"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and result.stderr.startswith("Error: . has no pair of: msrs")


def test_scores_match_the_public_api(build_table, data_directory, tmp_path):
    rows = build_table("scores-llvip", "--models", "fast")
    assert list(rows) == ["`fast`", BASELINE]
    assert_cells_equal(rows["`fast`"], compute_llvip_means(data_directory, tmp_path, daaf.Fuser()))
    assert_cells_equal(rows[BASELINE], compute_llvip_means(data_directory, tmp_path, fuse_maximum))


def test_baseline_wins_are_counted(run_command):
    _, text = run_command("scores-msrs", "--models", "fast")
    model, baseline = (float(row["Qabf"]) for row in parse_cells(text).values())
    assert f"beats `fast` on Qabf for {int(baseline > model)} of these 1 pairs" in text


def test_paper_table_reuses_the_cached_results_of_the_model_card(build_table, monkeypatch):
    card = build_table("scores-m3fd", "--models", "paper")
    fused_sizes, original_call = set(), daaf.Fuser.__call__

    def record_call(fuser, infrared, visible):
        fused_sizes.add(infrared.shape[::-1])
        return original_call(fuser, infrared, visible)

    monkeypatch.setattr(daaf.Fuser, "__call__", record_call)
    rows = build_table("paper-m3fd")
    assert fused_sizes == {methods.CANARY_SIZE}
    assert rows["Ours"].items() <= card["`paper`"].items()
    assert rows[BASELINE].items() <= card[BASELINE].items()
    assert rows["Degraded: ours, against clean sources"]["Qabf"] == card["`paper`"]["Qabf_de"]
    assert_cells_equal(rows["The paper"], published.CLEAN["m3fd"])
    percentage = 100 * float(rows["Ours"]["EI"]) / float(rows["The paper"]["EI"])
    assert -0.2 < percentage - int(rows["Ours, as a percentage of the paper's"]["EI"][:-1]) < 1.2


def test_changed_fusion_code_invalidates_the_cache(build_table, monkeypatch):
    before = build_table("scores-msrs", "--models", "fast")
    monkeypatch.setattr(daaf.Fuser, "__call__", lambda _, *images: to_rgb(fuse_maximum(*images)))
    after = build_table("scores-msrs", "--models", "fast")
    assert before["`fast`"] != after["`fast`"] == before[BASELINE]


def test_ablations_use_the_weights_of_each_run(run_command, build_table, data_directory, tmp_path):
    assert run_command("ablations")[0] == 1
    for model in ("fast", "fine"):
        runs = tmp_path / model
        runs.mkdir()
        (runs / "ablation-no-re").symlink_to(resolve_model_path(model))
        rows = build_table("ablations", "--ablations", runs, "--models", "ablation-no-re")
        expected = compute_llvip_means(data_directory, tmp_path, daaf.Fuser(model))["Qabf_de"]
        assert list(rows) == ["Without L_Re", BASELINE]
        assert rows["Without L_Re"]["Qabf"] == f"0.308 / {expected:.3f}"


def test_degradations_are_scored_against_the_clean_pair(build_table):
    card = build_table("scores-msrs", "--models", "fast")
    rows = build_table("faults")
    assert rows["None"]["Qw"] == f"{card['`fast`']['Qw']} / {card[BASELINE]['Qw']}"
    assert (rows["None"]["Input RMSE"], rows["None"]["Output RMSE"]) == ("0.0", "0.0 / 0.0")
    assert float(rows["`grain`"]["Input RMSE"]) == pytest.approx(5, abs=0.3)
    assert rows["`gaussian`"]["Qw"] != rows["None"]["Qw"]


def test_summary_matches_the_score_and_detection_tables(build_table, detector_inputs):
    card, precision, summary = (
        build_table(name, "--models", "fast") for name in ("scores-llvip", "detection", "summary")
    )
    assert precision["Infrared only"] == {"AP": "0.500", "AP50": "1.000"}
    assert precision["Visible only"] == {"AP": "0.000", "AP50": "0.000"}
    assert len(detector_inputs) == len(precision) * len(LLVIP_NAMES) == 12
    assert list(summary) == list(card)
    for label, row in summary.items():
        columns = "VIF", "Qabf", "Qw", "heat", "quiet"
        assert list(row.values()) == [*map(card[label].get, columns), precision[label]["AP"]]


def test_cameras_table_shows_the_brightness_shift_of_the_maximum(build_table):
    rows = build_table("cameras", "--models", "fast")
    (row,) = (cells for label, cells in rows.items() if "featureless" in label)
    assert float(row["`fast`"]) < 1 < 10 < float(row[BASELINE])


def measure_method(measure, fuse, pair):
    return measure(methods.Method("", "", fuse), pair, np.random.default_rng(0))


@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (field_metrics.measure_blank_shift, [10, 32, 55]),
        (field_metrics.measure_border_shift, [25]),
        (field_metrics.measure_warm_patch, [0.25] * 4),
        (field_metrics.measure_cold_patch, [0.25] * 4),
        (field_metrics.measure_point_target, [0.25] * 8),
    ],
)
def test_field_metrics_of_a_method_that_adds_a_quarter_of_the_infrared(measure, expected):
    def fuse_pair(pair, rig=None, thermal=1):
        return pair.visible + thermal * to_rgb(pair.infrared) / 4

    flat = np.full((240, 240), 100, np.uint8)
    actual = measure_method(measure, fuse_pair, Pair("", flat, to_rgb(flat)))
    assert actual == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("reference_color", "fused_color", "expected"),
    [
        ((140, 100, 100), (170, 130, 130), [0]),  # Brighter.
        ((140, 100, 100), (160, 100, 100), [0]),  # More saturated.
        ((140, 100, 100), (112, 112, 112), [10.6]),  # Gray: half of the chroma, hypot(20, 7).
        ((100, 100, 100), (140, 100, 100), [21.2]),  # Tinted.
        ((100, 100, 100), (140, 140, 140), []),
    ],
)
def test_color_shift_ignores_brightness_and_moderate_saturation(
    reference_color, fused_color, expected
):
    def fuse_pair(pair, rig=None, thermal=1):
        return np.full_like(pair.visible, fused_color if thermal else reference_color)

    blank = np.zeros((32, 32), np.uint8)
    pair = Pair("", blank, to_rgb(blank))
    actual = measure_method(field_metrics.measure_color_shift, fuse_pair, pair)
    assert actual == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize(("gain", "expected_fraction"), [(0.4, 0), (0.6, 1), (2, 0)])
def test_silhouette_loss_counts_dark_warm_pixels_that_lose_half_their_contrast(
    gain, expected_fraction
):
    def fuse_pair(pair, rig=None, thermal=1):
        return pair.visible + to_rgb((thermal * gain * pair.infrared).astype(np.uint8))

    infrared, luma = np.zeros((96, 160), np.uint8), np.full((96, 160), 140, np.uint8)
    infrared[40:52, 30:42], luma[40:52, 30:42] = 100, 40
    luma[40:52, 120:132] = 40  # Dark but not warm, so it must not count.
    measure = field_metrics.measure_silhouette_loss
    ((lost_count, count),) = measure_method(measure, fuse_pair, Pair("", infrared, to_rgb(luma)))
    assert 72 < count <= 144 and lost_count / count == expected_fraction
    assert measure_method(measure, fuse_pair, Pair("", infrared, to_rgb(luma - 40) // 2)) == []


def test_missing_pairs_are_reported(run_command):
    arguments = "scores-m3fd", "--models", "fast"
    status, text = run_command(*arguments, m3fd=["00025", "x0"])
    assert status == 1 and "lacks 1 of the 2 m3fd pairs (x0)" in text and "|" not in text
    status, text = run_command(*arguments, "--skip-missing", m3fd=["00025", "x0"])
    assert status == 0 and "without 1 of the 2 m3fd pairs (x0)" in text
    with pytest.raises(SystemExit):
        run_command("scores-m3fd", "--skip-missing", "--write")


def test_write_replaces_only_the_named_table(run_command, tmp_path, monkeypatch):
    monkeypatch.setitem(TABLES, "faults", TABLES["faults"]._replace(build=lambda _: "| new |"))
    path = tmp_path / "docs/models.md"
    remainder = "Text.\n\n<!-- table: cameras -->\n| old |\n<!-- end of table -->\n"
    unterminated = f"# Card\n\n<!-- table: faults -->\n| old |\n\n{remainder}"
    path.write_text(unterminated)
    assert run_command("faults", "--write")[0] == 1 and path.read_text() == unterminated
    path.write_text(unterminated.replace("|\n\n", "|\n<!-- end of table -->\n\n"))
    status, text = run_command("faults", "--write")
    assert status == 0 and path.read_text() == f"# Card\n\n{text}{remainder}"
    assert text == "<!-- table: faults -->\n| new |\n<!-- end of table -->\n\n"


def test_write_keeps_the_rows_of_other_models(run_command, detector_inputs, tmp_path):
    path = tmp_path / "docs/detection.md"
    old_labels = ["Obsolete", "`fast`", "`fast`, degraded infrared", "`paper`", BASELINE]
    old_rows = "".join(f"| {label} | old | old |\n" for label in old_labels)
    path.write_text(documents.add_markers("detection", f"| Input | AP | AP50 |\n{old_rows}\nNote."))
    assert run_command("detection", "--models", "paper", "--write")[0] == 0
    rows = parse_cells(path.read_text())
    assert [(label, cells["AP"] == "old") for label, cells in rows.items()] == [
        ("Visible only", False),
        ("Infrared only", False),
        ("`fast`", True),
        ("`fast`, degraded infrared", True),
        ("`paper`", False),
        ("`paper`, degraded infrared", False),
        (BASELINE, False),
        (f"{BASELINE}, degraded infrared", False),
    ]
    assert "|\n\nNote.\n" in path.read_text()


def test_write_keeps_the_columns_of_other_models(run_command, tmp_path, monkeypatch):
    new_table = f"| Measure | Better | `fine` | {BASELINE} |\n| a | Lower | 2 | 3 |"
    monkeypatch.setitem(TABLES, "cameras", TABLES["cameras"]._replace(build=lambda _: new_table))
    path = tmp_path / "docs/models.md"
    old_table = f"| Measure | Better | `fast` | `fine` | {BASELINE} |\n| a | Lower | 1 | 8 | 9 |"
    path.write_text(documents.add_markers("cameras", old_table))
    assert run_command("cameras", "--models", "fine", "--write")[0] == 0
    assert parse_table(path.read_text()) == parse_table(old_table.replace("8 | 9", "2 | 3"))

    other_measures = documents.add_markers("cameras", old_table.replace("| a |", "| b |"))
    path.write_text(other_measures)
    status, text = run_command("cameras", "--models", "fine", "--write")
    assert status == 1 and "rebuild it for all models" in text
    assert path.read_text() == other_measures
