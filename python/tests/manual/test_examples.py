"""Runs the manual's `python` and `console` blocks, each page in a folder with the files that it names.

A command must print what is shown under it, if anything is, and `…` there stands for any text. `cargo test`
runs the Rust blocks. Those marked `sh` or `py` need a device, the network or minutes.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
DATA = "crates/cli/tests/data"
BLOCK = re.compile(r"^```(python|console|c)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text())
]


def shell(command, folder):
    programs = [Path(os.environ["WOOTZ_COMMAND"]).parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {**os.environ, "PATH": os.pathsep.join(map(str, programs)), "JAX_PLATFORMS": "cpu"}
    return subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="session")
def users_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    shutil.copytree(HERE / "files", folder, dirs_exist_ok=True)
    shutil.copytree(ROOT / DATA, folder / DATA)
    made = shell("python make_models.py", folder)
    assert made.returncode == 0, made.stderr
    return folder


def run_console(block, folder):
    for command, shown in COMMAND.findall(block):
        if command.startswith("cd "):
            folder = folder / command.removeprefix("cd ")
            continue
        done = shell(command, folder)
        is_refused = shown.startswith("error:")
        assert done.returncode == (is_refused or shown.startswith("FAILED")), f"{command}\n{done.stderr}"
        printed = " ".join((done.stderr if is_refused else done.stdout).split())
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in (shown or "…").split("…"))
        assert re.fullmatch(pattern, printed), f"{command}\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, users_files, tmp_path):
    folder = shutil.copytree(users_files, tmp_path / "user")
    blocks = BLOCK.findall(page.read_text())
    if script := "\n".join(text for language, text in blocks if language == "python"):
        (folder / "page.py").write_text(script)
        run_console("$ python page.py\n", folder)
    for language, text in blocks:
        if language == "c" and "int main" in text:
            (folder / "main.c").write_text(text)
        elif language == "console":
            run_console(text, folder)


def test_a_wrong_example_is_noticed(tmp_path):
    run_console("$ echo one two\none …\n", tmp_path)
    for block in ["$ echo one\ntwo\n", "$ false\n", "$ true\nerror: no\n"]:
        with pytest.raises(AssertionError):
            run_console(block, tmp_path)
