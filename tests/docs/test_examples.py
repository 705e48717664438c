"""Every shell and Python block of the manual, run in a directory with the files that it names.

An example that names a new file needs that file in `tests/support/manual_fixtures.py`.
"""

import glob
import re
import shlex
import shutil
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest
from support.manual_fixtures import create_example_files, create_example_namespace

from daaf.cli import main

ROOT = Path(__file__).resolve().parents[2]
FILENAME_PATTERN = re.compile(r"[\w/-]+\.(png|jpg|tif|mp4|json|csv|html|onnx)")

# Regular expressions for the command lines that cannot run here, and why.
SKIPPED_COMMANDS = {
    r"pip install|uv |make |git clone": "installs",
    r"daaf (app|live) ?|curl |ssh |dask |tensorboard |.* --scheduler ": "needs a server or camera",
    r"daaf train |torchrun |python benchmarks/": "takes minutes",
    r"daaf detect ": "downloads a detector",
    r"daaf export fast --whole ": "slow, and the same as the Python block in embedding.md",
    r"daaf export .* -o src/": "slow, and the same as the export in training.md",
}
# The same for Python blocks.
SKIPPED_BLOCKS = {
    r"daaf\.train\(": "takes minutes",
    r"fuse_live\(": "needs cameras",
    r"daaf\.evaluation\.detection": "downloads a detector",
}


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    code: str


def iter_blocks(page):
    text = page.read_text(encoding="utf-8")
    for match in re.finditer(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield Block(page, text.count("\n", 0, match.start(2)) + 1, *match.groups())
    for match in re.finditer(r"(?<=\n\n)(    daaf .*\n)+", text):
        yield Block(page, text.count("\n", 0, match.start()) + 1, "sh", match.group())


def iter_commands(block):
    """Yield the argument list of each command that is not skipped."""
    for line in block.code.replace("\\\n", " ").splitlines():
        arguments = shlex.split(line, comments=True)
        if arguments and not any(
            re.match(pattern, " ".join(arguments)) for pattern in SKIPPED_COMMANDS
        ):
            yield arguments


def expand_glob(argument):
    return sorted(glob.glob(argument)) or [argument]  # noqa: PTH207


def is_runnable(block):
    if block.language == "sh":
        return any(iter_commands(block))
    return not any(re.search(pattern, block.code) for pattern in SKIPPED_BLOCKS)


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WALKTHROUGHS = sorted(ROOT.glob("docs/walkthroughs/*.md"))
BLOCKS = [block for page in PAGES for block in iter_blocks(page) if is_runnable(block)]
SHELL_BLOCKS = [block for block in BLOCKS if block.language == "sh"]
PYTHON_BLOCKS = [block for block in BLOCKS if block.language == "python"]


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    return create_example_files(tmp_path_factory.mktemp("template"))


@pytest.fixture
def working_directory(template_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template_directory, tmp_path / "work"))
    return Path.cwd()


def get_output_paths(arguments):
    return [Path(value) for flag, value in pairwise(arguments) if flag == "-o"]


def run_command(arguments, monkeypatch, capsys):
    """Run `daaf` in this process, since starting Python would take most of the time."""
    assert arguments[0] == "daaf", f"run {arguments[0]} here, or list it in SKIPPED_COMMANDS"
    monkeypatch.setattr(sys, "argv", [name for item in arguments for name in expand_glob(item)])
    try:
        main()
    except SystemExit as exit_request:
        assert not exit_request.code, f"{shlex.join(sys.argv)}\n{capsys.readouterr().err}"
    assert all(path.exists() for path in get_output_paths(arguments))


def run_python_block(block, namespace):
    # The blank lines make a traceback point at the page's own line.
    code = compile("\n" * (block.line - 1) + block.code, block.page, "exec")
    exec(code, namespace)
    files = [constant for constant in code.co_consts if FILENAME_PATTERN.fullmatch(str(constant))]
    assert [name for name in files if not Path(name).exists()] == []


def test_examples_are_found_in_both_languages():
    assert len(SHELL_BLOCKS) >= 5 and len(PYTHON_BLOCKS) >= 5 and len(WALKTHROUGHS) >= 4


@pytest.mark.parametrize("block", SHELL_BLOCKS, ids=lambda block: f"{block.page.name}:{block.line}")
def test_shell_examples_run(block, working_directory, monkeypatch, capsys):
    for arguments in iter_commands(block):
        for output in get_output_paths(arguments):
            # Lines of a block are often alternatives that write to the same name.
            assert output.resolve().is_relative_to(working_directory), (
                "an example writes outside its directory"
            )
            shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        run_command(arguments, monkeypatch, capsys)


@pytest.mark.parametrize(
    "page", sorted({block.page for block in PYTHON_BLOCKS}), ids=lambda p: p.name
)
def test_python_examples_run(page, working_directory):
    namespace = create_example_namespace()  # A block may use the variables of earlier blocks.
    for block in (block for block in PYTHON_BLOCKS if block.page == page):
        run_python_block(block, namespace)


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=lambda page: page.name)
def test_walkthrough_runs_in_order(page, working_directory, monkeypatch, capsys):
    """Each step sees the earlier steps' outputs, as it does for a reader."""
    if annotations := re.search(r"^```csv\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        Path("notes.csv").write_text(annotations[1], encoding="utf-8")
    namespace = create_example_namespace()
    blocks = sorted(filter(is_runnable, iter_blocks(page)))
    assert blocks
    for block in blocks:
        if block.language == "python":
            run_python_block(block, namespace)
        else:
            for arguments in iter_commands(block):
                run_command(arguments, monkeypatch, capsys)
