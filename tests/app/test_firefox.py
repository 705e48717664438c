import numpy as np
from support.browser import open_firefox
from support.web_ui import DROP_SCRIPT, IDLE_SELECTOR, encode_files, wait_until

from daaf.fuser import fuse
from daaf.io import read_photo


def test_dropping_dragging_and_downloading_work_in_firefox(server_url, pair, flir, tmp_path):
    with open_firefox(tmp_path) as firefox:
        firefox.navigate(server_url)
        for files, target, name in (
            (pair, "#preview-image", "vi"),
            ([flir], "#infrared", flir.stem),
        ):
            wait_until(lambda: firefox.find_elements("css selector", IDLE_SELECTOR))
            script_args = [target, encode_files(files[::-1])]
            assert firefox.execute_script(
                f"return ({DROP_SCRIPT})(...arguments)", script_args, sandbox=None
            )
            wait_until(lambda: firefox.find_elements("css selector", IDLE_SELECTOR))
            firefox.find_element("id", "download").click()
            result = tmp_path / "downloads" / f"{name}-fused.png"
            wait_until(lambda file=result: file.exists() and file.stat().st_size)
            wait_until(lambda: not list(tmp_path.glob("downloads/*.part")))
            assert np.array_equal(read_photo(result).rgb, fuse(*files))

        firefox.find_element("id", "measure").click()
        wait_until(lambda: firefox.find_elements("css selector", IDLE_SELECTOR))
        frame = firefox.find_element("id", "frame")
        mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(-200, -20, origin=frame).pointer_down()
        mouse.pointer_move(-100, 0, origin=frame).pointer_move(-30, 20, origin=frame).pointer_up()
        mouse.pointer_move(-200, 120, origin=frame).pointer_down().pointer_up().perform()
        wait_until(lambda: firefox.find_elements("css selector", IDLE_SELECTOR))
        labels = [label.text for label in firefox.find_elements("css selector", ".region span")]
        assert [label.split() for label in labels] == [
            ["Bx1", "max", "60.0", "°C"],
            ["Sp1", "20.0", "°C"],
        ]
