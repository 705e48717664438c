"""`daaf report`, read back from the PDF."""

import io

import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader
from support import camera_files

import daaf
from daaf.jobs.shots import Shot
from daaf.thermography.annotations import Annotation


def read_pages(path):
    return [" ".join(page.extract_text().split()) for page in PdfReader(path).pages]


def test_a_card_with_annotations_and_a_damaged_file(flir_file, run_daaf, tmp_path):
    (card := tmp_path / "card").mkdir()
    visible = camera_files.encode_with_pillow(camera_files.generate_visible(120, 160), "JPEG")
    flir_file("card/a.jpg", surface=(0.8, 10.0), visible=visible, tags=(1.0, 0, 0))
    (card / "b.jpg").write_bytes(flir_file("card/щит #1.jpg").read_bytes()[:900])
    markup = '#panic("x") *b* $y$ <z> @r // c'
    (annotations := tmp_path / "notes.csv").write_text(
        "file;label;x;y;width;height;reference;emissivity;reflected;note\n"
        "A.JPG;Fuse;120;40;;;;0,8;10C;\n"
        "A.JPG;Wall;0;0;20;20;yes;;;\n"
        f"щит #1;;;;;;;;;{markup} 過熱 점검\n",
        encoding="utf-8-sig",
    )
    Image.new("RGBA", (90, 30), "red").save(logo := tmp_path / "logo.png")
    output = tmp_path / "report.pdf"
    options = "--annotations", annotations, "--title", "Θέση #4", "--logo", logo, "-o", output
    result = run_daaf("report", card, *options)
    assert result.returncode == 1 and "b.jpg" in result.stderr

    summary, first, second = read_pages(output)
    assert "Θέση #4" in summary and "+40.0" in summary
    assert "could not be included" in summary and "b.jpg" in summary
    assert str(tmp_path) not in summary
    assert "Fuse 120, 40 60.0 60.0 60.0 +40.0 +40.0" in first and "reference" in first
    assert "0.80 (set for this report)" in first and "10.0 °C" in first
    assert "щит #1.jpg" in second and markup in second and "過熱" in second and "점검" in second
    assert [len(page.images) for page in PdfReader(output).pages] == [1, 2, 1]


def test_time_camera_and_position_come_from_exif(tmp_path, wall):
    exif = Image.Exif()
    exif[271], exif[272] = "Maker Inc", "Maker T1"
    exif[34665] = {36867: "2026:03:04 05:06:07", 36881: "+02:00"}
    exif[34853] = {1: "S", 2: (20.0, 30.0, 0.0), 3: "W", 4: (43.0, 15.0, 0.0), 6: 12.0}
    Image.fromarray((100 * wall).astype(np.uint16)).save(path := tmp_path / "a.png", exif=exif)
    daaf.write_report(path, output := tmp_path / "r.pdf", input_unit="0.01C", unit="F")
    page = read_pages(output)[1]
    assert "2026-03-04 05:06:07 UTC+02:00" in page and "Camera Maker T1" in page
    assert "20.500000° S, 43.250000° W, 12 m" in page and "140.0" in page


def test_a_pair_that_cannot_be_registered_is_included(flir_file, tmp_path):
    Image.new("RGB", (400, 300), "gray").save(visible := tmp_path / "v.png")
    shot = Shot(flir_file(), visible, "Panel 3", {"palette": "gray"})
    with pytest.warns(daaf.DaafWarning, match="without visible edges"):
        result = daaf.write_report([shot], tmp_path / "r.pdf")
    assert (result.shot_count, result.errors) == (1, {})
    page = PdfReader(result.output).pages[1]
    assert "could not be aligned" in page.extract_text() and len(page.images) == 2
    thermogram = np.array(Image.open(io.BytesIO(page.images[0].data)))
    assert np.ptp(thermogram[240, 320]) < 3


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"annotations": {"other.jpg": Annotation()}}, "unmatched_annotation"),
        ({"annotations": {"flir": Annotation(reference="A")}}, "unknown_reference"),
        ({"spots": [(500, 1)]}, "region_outside_image"),
        ({"logo": __file__}, "unsupported_format"),
        ({"title": "\U0001b170"}, "typesetting_failed"),  # Nushu, which no common font has.
    ],
)
def test_invalid_input_writes_nothing(flir_file, tmp_path, options, code, monkeypatch):
    import typst

    fonts = typst.Fonts
    monkeypatch.setattr(typst, "Fonts", lambda **keywords: fonts(False, **keywords))
    path = flir_file()
    with pytest.raises(daaf.DaafError) as raised:
        daaf.write_report(path, tmp_path / "r.pdf", **options)
    assert raised.value.code == code and list(tmp_path.iterdir()) == [path]


def test_the_bundled_fonts_cover_the_major_scripts(flir_file, tmp_path, monkeypatch):
    import typst

    fonts = typst.Fonts
    monkeypatch.setattr(typst, "Fonts", lambda **keywords: fonts(False, **keywords))
    note = "ğőß θερμό горячо حرارة חום तापमान ცხელი ร้อน 过热 過熱です 과열 \x07"
    annotations = {"flir.jpg": Annotation(note=note)}
    daaf.write_report(flir_file(), output := tmp_path / "r.pdf", annotations=annotations)
    assert "горячо" in (page := read_pages(output)[1]) and r"\x07" in page
