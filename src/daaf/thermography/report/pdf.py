"""Typesets a report with Typst.

Users' text reaches the template as JSON strings, so it is never read as markup. The extra's fonts
cover Latin, Greek, Cyrillic, Arabic, Hebrew, Devanagari, Georgian, Thai, Chinese, Japanese and
Korean. The system's fonts are used for any other script.
"""

import json
import shutil
import unicodedata
from collections.abc import Iterable
from datetime import date
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import noto_cjk_sans_jp_regular
import pymupdf_fonts
import typst
from PIL import Image, ImageOps

from daaf import __version__
from daaf.errors import InputError, OutputError
from daaf.io.formats import translate_errors

_FONT_NAMES = "figo", "figbo", "symbol2"  # FiraGO regular and bold, and Noto Sans Symbols 2.
_MAX_LOGO_SIZE = 1200, 400
# Control characters, lone surrogates from undecodable filenames, private and unassigned codes.
_UNPRINTABLE_CATEGORIES = "Cc", "Cs", "Co", "Cn"


class PdfBuilder:
    """Collects a report's files in an empty `directory`, which is all that Typst may read."""

    def __init__(self, directory: Path, title: str, logo: Path | None) -> None:
        self._directory = directory
        font_directory = directory / "fonts"
        font_directory.mkdir()
        for name in _FONT_NAMES:
            (font_directory / f"{name}.ttf").write_bytes(pymupdf_fonts.myfont(name))
        cjk_directory = Path(str(noto_cjk_sans_jp_regular.FONT_PATH)).parent
        self._fonts = typst.Fonts(font_paths=[font_directory, cjk_directory])
        (directory / "report.typ").write_bytes((files(__package__) / "report.typ").read_bytes())
        self._header = {
            "title": title,
            "logo": logo and _copy_logo(logo, directory),
            "date": date.today().isoformat(),
            "software": f"DAAF {__version__}",
        }

    def check_texts(self, texts: Iterable[str]) -> None:
        """Typeset the title, the logo and `texts`, to fail before any shot is rendered.

        Raises:
            OutputError: No font has one of the characters, or the logo is invalid.
        """
        rows = [{"name": text, "reason": ""} for text in dict.fromkeys(texts)]
        self.compile_pdf([], rows, standard="a-2b")  # PDF/A forbids a missing glyph.

    def compile_pdf(
        self,
        shots: list[dict[str, Any]],
        failures: list[dict[str, str]],
        standard: Literal["1.7", "a-2b"] = "1.7",
    ) -> bytes:
        """Typeset the document. report.typ names the keys of `shots` and `failures`."""
        data = _escape_unprintable(self._header | {"shots": shots, "failures": failures})
        (self._directory / "data.json").write_text(json.dumps(data))
        try:
            return typst.compile(
                self._directory / "report.typ",
                root=self._directory,
                font_paths=self._fonts,
                pdf_standards=[standard],
            )
        except typst.TypstError as error:
            reason = " ".join(error.message.splitlines()[0].split())
            message = t"cannot typeset the report: {reason}"
            if "font" in reason:
                message += t"; install a font for it, such as one of the Noto fonts"
            raise OutputError(message, code="typesetting_failed") from None


def _copy_logo(logo: Path, directory: Path) -> str:
    """Return the filename of the logo's copy in `directory`. A raster image loses its metadata."""
    with translate_errors(logo):
        if logo.suffix.lower() == ".svg":
            return shutil.copyfile(logo, directory / "logo.svg").name
        try:
            image = Image.open(logo)
        except Image.UnidentifiedImageError:
            raise InputError(
                t"expected a logo in PNG, JPEG or SVG format", code="unsupported_format"
            ) from None
        with image:
            pixels = ImageOps.exif_transpose(image).convert("RGBA")
    pixels.thumbnail(_MAX_LOGO_SIZE)
    pixels.save(directory / "logo.png", icc_profile=None)
    return "logo.png"


def _escape_unprintable(value: Any) -> Any:
    """Write each character that PDF/A forbids as its escape, in all strings of JSON data."""
    match value:
        case dict():
            return {key: _escape_unprintable(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_escape_unprintable, value))
        case str():
            return "".join(
                ascii(char)[1:-1]
                if char != "\n" and unicodedata.category(char) in _UNPRINTABLE_CATEGORIES
                else char
                for char in value.replace("\t", " ")
            )
    return value
