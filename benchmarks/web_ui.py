"""Latency of the web UI in Chromium, from a control's change to the frame with the new preview."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

import daaf
from daaf.io import write_image

RUN_COUNT = 15
TIMING_SCRIPT = """async ([name, value]) => {
    const input = document.querySelector(`[name=${name}]`), viewer = document.querySelector("main");
    const start = performance.now();
    input.value = value;
    for (const kind of ["input", "change"]) input.dispatchEvent(new Event(kind, {bubbles: true}));
    while (viewer.getAttribute("aria-busy") === "true") await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    const message = document.querySelector("#message-text").textContent;
    if (viewer.matches(".outdated")) throw new Error(message);
    return performance.now() - start;
}"""
# For each column: the field, the style, and one value per run. Values vary to avoid cache hits.
CONTROLS = {
    "Thermal": ("thermal", "natural", [0.5 + run / 20 for run in range(RUN_COUNT)]),
    "Range": ("high", "natural", [f"{30 + run}C" for run in range(RUN_COUNT)]),
    "Above": ("above", "natural", [f"{15 + run}C" for run in range(RUN_COUNT)]),
    "Right": ("right", "natural", list(range(1, RUN_COUNT + 1))),
    "Palette": ("palette", "thermogram", ["jet", "iron", "gray"] * (RUN_COUNT // 3)),
}


def measure_latencies(page: Page, files: list[Path]) -> list[str]:
    page.set_input_files("#infrared input", files)
    page.wait_for_selector(f"#visible span:text-is('{files[1].name}')")
    cells = []
    for name, style, values in CONTROLS.values():
        page.click("#reset")
        page.evaluate(TIMING_SCRIPT, ["style", style])
        if name in ("high", "above") or style == "thermogram":
            page.evaluate(TIMING_SCRIPT, ["input_unit", "0.2C-5"])
        latencies = [page.evaluate(TIMING_SCRIPT, [name, value]) for value in values]
        cells.append(f"{median(latencies):.0f} ({max(latencies):.0f})")
    return cells


def main() -> None:
    scenes = {"Day": daaf.day_scene(1920, 1080), "Night": daaf.night_scene(1920, 1080)}
    command = [sys.executable, "-m", "daaf", "app", "--port", "0"]
    print(f"Median (slowest) of {RUN_COUNT}, in ms, for a 1920x1080 visible image\n")
    print(f"| Scene | Thermal size | {' | '.join(CONTROLS)} |\n|{'---|' * (2 + len(CONTROLS))}")
    with (
        tempfile.TemporaryDirectory() as directory,
        sync_playwright() as driver,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
    ):
        try:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline().split()[1])
            page.wait_for_selector("main[aria-busy=false]")
            for name, scene in scenes.items():
                files = [Path(directory, f"{name}_{modality}.png") for modality in ("ir", "vi")]
                write_image(files[0], scene.infrared)
                write_image(files[1], scene.visible)
                size = f"{scene.infrared.shape[1]}x{len(scene.infrared)}"
                print(
                    f"| {name} | {size} | {' | '.join(measure_latencies(page, files))} |",
                    flush=True,
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
