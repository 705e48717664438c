"""Outputs match the reference images. After an intended change, run `reference_images.py`."""

import json
from dataclasses import replace

import pytest
from references import reference_images
from references.reference_images import (
    CASES,
    REFERENCE_DIRECTORY,
    compute_manifest,
    describe_mismatch,
    read_pixels,
    render_case,
    update_references,
)

from daaf.fuser import OUTPUT_REVISION

pytestmark = pytest.mark.filterwarnings("ignore::daaf.NoDegreesWarning")  # The inputs are 8-bit.


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_the_output_matches_its_reference(case):
    expected = read_pixels(REFERENCE_DIRECTORY / f"{case.name}.webp")
    assert describe_mismatch(case, render_case(case), expected) is None


def test_the_references_are_those_recorded_for_this_revision():
    recorded = json.loads((REFERENCE_DIRECTORY / "manifest.json").read_text())
    assert recorded == compute_manifest(REFERENCE_DIRECTORY, OUTPUT_REVISION)
    assert sorted(recorded["digests"]) == sorted(case.name for case in CASES)


def test_a_two_percent_change_is_out_of_tolerance():
    changed = replace(CASES[0], settings={"thermal": 1.02})
    assert describe_mismatch(changed, render_case(changed), render_case(CASES[0]))


def test_replacing_a_reference_requires_a_raised_revision(tmp_path, monkeypatch):
    first, second = CASES[:2]
    assert update_references([first], tmp_path, revision=1) == [first.name]
    assert update_references([first, second], tmp_path, revision=1) == [second.name]
    before = compute_manifest(tmp_path, 1)

    monkeypatch.setattr(reference_images, "render_case", lambda case: render_case(case) // 2)
    with pytest.raises(SystemExit, match="raise OUTPUT_REVISION"):
        update_references([first, second], tmp_path, revision=1)
    assert compute_manifest(tmp_path, 1) == before
    assert update_references([first, second], tmp_path, revision=2) == [first.name, second.name]
