"""`daaf score` and `score_folders`."""

import csv
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from support.browser import open_page

from daaf.cli import cli
from daaf.errors import InputError, OutputError
from daaf.evaluation import ALL_METRICS, PAPER_METRICS, score, score_folders, write_report

IMAGE_NAMES = ("a", "b", "c")


@pytest.fixture(autouse=True)
def dataset(tmp_path, monkeypatch):
    """Write the sources and three methods' results to the working directory."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name in IMAGE_NAMES:
        noise = rng.integers(0, 256, (2, 12, 16), np.uint8)
        infrared, visible = (cv2.resize(image, (64, 48)) for image in noise)
        mean = average_images(infrared, visible)
        dim = mean // 2
        images = {"ir": infrared, "vi": visible, "mean": mean, "dim": dim, "offset": dim + 3}
        for directory, image in images.items():
            Path(directory).mkdir(exist_ok=True)
            cv2.imwrite(f"{directory}/{name}.png", image)


def run_score(*arguments):
    return CliRunner().invoke(cli, ["score", *map(str, arguments)], catch_exceptions=False)


def average_images(first, second):
    return cv2.addWeighted(first, 0.5, second, 0.5, 0)


def read_image(directory, name):
    return cv2.imread(f"{directory}/{name}.png", cv2.IMREAD_GRAYSCALE)


def read_csv_rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def transform_directory(output_directory, transform, *input_directories):
    Path(output_directory).mkdir(exist_ok=True)
    for name in IMAGE_NAMES:
        images = (read_image(directory, name) for directory in input_directories)
        cv2.imwrite(f"{output_directory}/{name}.png", transform(*images))


def test_methods_are_ranked_and_each_image_has_a_csv_row():
    result = run_score("ir", "vi", "dim", "mean", "--csv", "rows.csv")
    assert result.exit_code == 0
    ranking = [line.split()[:2] for line in result.stdout.splitlines()[1:3]]
    assert ranking == [["mean", "1"], ["dim", "2"]]
    rows = read_csv_rows("rows.csv")
    assert list(rows[0]) == ["method", "name", *PAPER_METRICS, "heat"]
    assert len(rows) == 6
    for row in rows:
        paths = (f"{directory}/{row['name']}.png" for directory in ("ir", "vi", row["method"]))
        assert {name: float(row[name]) for name in PAPER_METRICS} == score(*paths)


def test_ranking_follows_the_metric_direction_and_ties_have_equal_ranks():
    shutil.copytree("mean", "copy")
    degraded = ["offset", "mean", "copy"]
    scores = score_folders("ir", "vi", "dim", "mean", "copy", metrics=["noise"], degraded=degraded)
    assert scores.means[:, 0] == pytest.approx([3, 0, 0])
    assert [row[:2] for row in scores.ranking()] == [(1, "mean"), (1, "copy"), (3, "dim")]


def test_single_files_with_all_metrics_and_a_degraded_result():
    paths = (f"{directory}/a.png" for directory in ("ir", "vi", "vi"))
    result = run_score(*paths, "--all", "--degraded", "vi/a.png", "--csv", "rows.csv")
    (row,) = read_csv_rows("rows.csv")
    assert list(row)[2:] == [*ALL_METRICS, "heat", "noise", "quiet"]
    assert row["SCD"] == "nan"
    assert "n/a" in result.stdout.splitlines()[1]
    assert "ignores the infrared image" in result.stdout


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda path: path.unlink(), "b is missing from dim"),
        (lambda path: cv2.imwrite(str(path), np.zeros((9, 8), np.uint8)), "b.png is 8x9"),
        (lambda path: path.write_text("text"), "b.png"),
        (lambda path: shutil.copy(path, path.with_suffix(".jpg")), "both match the name b"),
    ],
)
def test_invalid_result_is_reported_and_its_image_skipped_for_all_methods(corrupt, message):
    corrupt(Path("dim/b.png"))
    result = run_score("ir", "vi", "mean", "dim", "--csv", "rows.csv")
    assert result.exit_code == 1
    assert message in result.stderr
    assert [row["name"] for row in read_csv_rows("rows.csv")] == ["a", "c"] * 2


def test_all_invalid_results_of_an_image_are_reported():
    for directory in ("mean", "dim"):
        cv2.imwrite(f"{directory}/b.png", np.zeros((9, 8), np.uint8))
    errors = score_folders("ir", "vi", "mean", "dim", metrics=["SD"]).errors
    assert [(error.code, error.values["name"]) for error in errors] == [
        ("size_mismatch", Path("mean/b.png")),
        ("size_mismatch", Path("dim/b.png")),
    ]


def test_value_undefined_for_one_method_is_excluded_from_all_means():
    shutil.copy("vi/a.png", "dim/a.png")
    scores = score_folders("ir", "vi", "mean", "dim", metrics=["SCD"])
    assert scores.means[:, 0] == pytest.approx(scores.values[:, 1:, 0].mean(axis=1))
    assert "SCD is undefined on 1 of them" in scores.build_notes()[1]


def test_directory_names_are_disambiguated_and_letter_case_is_ignored():
    shutil.copytree("mean", "x/out")
    shutil.copytree("dim", "y/out")
    Path("y/out/a.png").rename("y/out/A.PNG")
    scores = score_folders("ir", "vi", "x/out", "y/out", metrics=["SD"])
    assert (scores.methods, scores.problems) == (["x/out", "y/out"], [])


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ("missing", InputError, "missing does not exist"),
        ("mean ./mean", InputError, "given twice"),
        ("mean/a.png", InputError, "all files or all directories"),
        ("mean dim --degraded offset", InputError, "one --degraded path per result"),
        ("mean --csv dim/a.png", OutputError, "exists"),
        ("mean --report mean/a.png --overwrite", OutputError, "is an input"),
        ("mean --csv same --report same", OutputError, "both write to"),
        ("mean --latex same --summary ./same", OutputError, "both write to"),
        ("mean --markdown dim/a.png", OutputError, "exists"),
        ("", InputError, "at least one result"),
        ("--baseline min", InputError, "mean or max; got 'min'"),
        ("mean --crop left", InputError, "top-left or centre; got 'left'"),
        ("mean --all --metrics hot", InputError, "--all.*--metrics"),
        ("mean --degraded dim --baseline max", InputError, "requires --degraded-ir"),
        ("mean --degraded-ir dim", InputError, "only with --baseline"),
        ("mean --degraded-ir dim --baseline max", InputError, "1 in all; got 0"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, error_type, message):
    with pytest.raises(error_type, match=message):
        run_score("ir", "vi", *arguments.split())


def test_csv_escapes_a_name_that_is_a_formula():
    shutil.copytree("mean", "=1+1")
    run_score("ir", "vi", "=1+1", "--csv", "rows.csv", "--summary", "means.csv")
    assert read_csv_rows("rows.csv")[0]["method"] == "'=1+1"
    summary = read_csv_rows("means.csv")[0]
    assert summary["method"] == summary["best"] == "'=1+1"


def test_all_output_formats_have_the_same_values():
    options = (
        "--stats --metrics hot,SD --summary s.csv --markdown t.md --latex t.tex --report r.html"
    )
    result = run_score("ir", "vi", "dim", "mean", *options.split())
    rows = read_csv_rows("s.csv")
    assert [(row["method"], row["metric"]) for row in rows[::3]] == [("mean", "hot"), ("dim", "SD")]
    dim = rows[2]
    assert (dim["rank"], dim["images"], dim["best"], rows[0]["p"]) == ("2", "3", "mean", "nan")
    assert float(dim["p"]) < 0.05
    cell = f"{float(dim['mean']):.3f} ± {(float(dim['high']) - float(dim['low'])) / 2:.3f}†"
    markdown, html, latex = (Path(name).read_text("utf-8") for name in ("t.md", "r.html", "t.tex"))
    assert all(cell in text for text in (result.stdout, markdown, html))
    assert cell.replace("±", r"$\pm$").replace("†", r"$^\dagger$") in latex


def test_single_image_has_no_confidence_interval():
    result = run_score("ir/a.png", "vi/a.png", "dim/a.png", "--baseline", "max", "--stats")
    assert "no confidence interval" in result.stdout
    assert not {"±", "†"} & set(result.stdout)


def test_baselines_match_precomputed_images_for_clean_and_degraded_input():
    transform_directory("max", np.maximum, "ir", "vi")
    transform_directory("noisy", lambda infrared: infrared ^ 9, "ir")
    transform_directory("max-noisy", np.maximum, "noisy", "vi")
    transform_directory("mean-noisy", average_images, "noisy", "vi")
    scores = score_folders(
        "ir", "vi", "mean", "max", degraded=["mean-noisy", "max-noisy"],
        baselines=["mean", "max"], degraded_infrared="noisy",
    )  # fmt: skip
    assert scores.methods == ["mean", "max", "mean (built-in)", "max (built-in)"]
    assert np.array_equal(scores.values[:2], scores.values[2:])
    assert scores.estimate("max (built-in)", "noise").mean > 1


def test_baselines_can_be_scored_without_other_methods():
    transform_directory("noisy", lambda visible: visible ^ 8, "vi")
    options = "--baseline mean --degraded-vi noisy --csv rows.csv --report r.html"
    result = run_score("ir", "vi", *options.split())
    assert "Degraded run of mean: computed from noisy." in result.stdout
    assert [float(row["noise"]) for row in read_csv_rows("rows.csv")] == [4] * 3
    assert Path("r.html").read_text("utf-8").count('alt="mean, degraded input"') == 3


def test_notes_list_the_degraded_run_of_each_method():
    result = run_score("ir", "vi", "dim", "mean", "--degraded", "offset", "--degraded", "vi")
    assert "Degraded run of dim: offset.\nDegraded run of mean: vi.\n" in result.stdout


def test_fused_affix_is_accepted_and_an_exact_name_takes_precedence():
    Path("dim/a.png").rename("dim/a_fused.png")
    Path("dim/b.png").rename("dim/Fused_B.png")
    shutil.copy("vi/c.png", "dim/c_fused.png")
    scores = score_folders("ir", "vi", "dim", metrics=["SD"])
    assert [case.fused[0].stem for case in scores.cases] == ["a_fused", "Fused_B", "c"]
    shutil.copy("vi/a.png", "dim/fused_a.png")
    (problem,) = score_folders("ir", "vi", "dim", metrics=["SD"]).problems
    assert all(part in problem for part in ("a_fused.png", "fused_a.png", "both match the name a"))


def test_result_is_never_matched_to_two_pairs():
    for directory in ("ir", "vi", "dim"):
        Path(f"{directory}/a.png").rename(f"{directory}/b_fused.png")
    Path("dim/b.png").unlink()
    assert score_folders("ir", "vi", "dim").problems == ["b is missing from dim"]
    for directory in ("ir", "vi"):
        Path(f"{directory}/b.png").rename(f"{directory}/fused_b.png")
    Path("dim/b_fused.png").rename("dim/fused_b_fused.png")
    scores = score_folders("ir", "vi", "dim")
    assert [case.name for case in scores.cases] == ["c"]
    assert "could be the result of b_fused or of fused_b" in scores.problems[0]


@pytest.mark.parametrize(
    ("anchor", "short_window", "narrow_window", "common_window"),
    [
        ("top-left", np.s_[:43, :63], np.s_[:47, :58], np.s_[:43, :58]),
        ("centre", np.s_[2:45, :63], np.s_[:47, 3:61], np.s_[2:45, 3:61]),
    ],
)
def test_crop_scores_all_methods_on_the_common_region(
    anchor, short_window, narrow_window, common_window
):
    transform_directory("short", lambda image: image[short_window], "mean")
    transform_directory("narrow", lambda image: image[narrow_window], "mean")
    for directory in ("ir", "vi", "mean"):
        transform_directory(f"cropped-{directory}", lambda image: image[common_window], directory)
    expected = score_folders("cropped-ir", "cropped-vi", "cropped-mean").values[0]
    scores = score_folders("ir", "vi", "short", "narrow", "mean", baselines="mean", crop=anchor)
    assert scores.values == pytest.approx(np.array([expected] * 4))
    single_image = score("ir/a.png", "vi/a.png", "cropped-mean/a.png", crop=anchor)
    assert list(single_image.values()) == pytest.approx(expected[0, :6])
    result = run_score("ir", "vi", "short", "--crop", anchor, "--report", "r.html")
    assert f"Cropped at the {anchor} to the region common to all methods: 3 of" in result.stdout


def test_crop_is_suggested_and_limited_to_31_pixels():
    infrared, visible = read_image("ir", "a"), read_image("vi", "a")
    transform_directory("small", lambda image: image[:, 1:], "mean")
    with pytest.raises(InputError, match=r"is 63x48, but .* set --crop to top-left or centre"):
        run_score("ir", "vi", "small")
    cropped = visible[:, :-31]
    assert score(infrared, visible, cropped, ["SD"], crop="top-left") == {"SD": cropped.std()}
    for result in (visible[:, :-32], np.pad(visible, (0, 1))):
        with pytest.raises(InputError, match="up to 31 pixels smaller"):
            score(infrared, visible, result, crop="top-left")


def test_report_escapes_names_zooms_and_makes_no_requests(tmp_path):
    markup = '<img src=x onerror="document.title=1">$script'
    shutil.copytree("mean", markup)
    write_report(score_folders("ir", "vi", "dim", markup), "report.html")
    report_url = (tmp_path / "report.html").as_uri()
    with open_page(report_url) as (page, requests):
        assert page.locator("tr").nth(1).locator("td").nth(1).inner_text() == markup
        assert page.locator(".plot").count() == 7
        assert page.locator(".curve circle").count() == 7 * 2 * 3
        page.select_option("#case", "3: c")
        images = page.locator("#gallery > :nth-child(3) img:visible")
        assert images.evaluate_all("images => images.map(x => x.naturalWidth)") == [64] * 4
        get_widths = "images => images.map(x => x.getBoundingClientRect().width)"
        expected_widths = [4 * width for width in images.evaluate_all(get_widths)]
        images.first.click()
        assert images.evaluate_all(get_widths) == pytest.approx(expected_widths, abs=0.1)
    assert [url for url in requests if not url.startswith("data:")] == [report_url]
