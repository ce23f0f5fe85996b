"""Runs the commands and the Python of the README and the tutorial, and checks what they show.

A `console` block's commands are run, and each phrase that it shows must be in their output, figures
aside. A `toml` block whose first line names a file is saved. The `sh` blocks set a clone up.
"""

import json
import re
import shlex
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest

from stream_fs import patients
from tests.commands import stream_fs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCHEMA = json.loads(files("stream_fs").joinpath("event.schema.json").read_text(encoding="utf-8"))


def blocks(text):
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def gist(line):
    """Text without its figures and its layout."""
    return re.sub(r"\d[\d,.]*(e[-+]\d+)?|[\s─]", "", line)


def check_command(command, shown):
    program, *arguments = shlex.split(command, comments=True)
    assert program == "stream-fs"
    result = stream_fs(*arguments)
    assert result.code == 0, result.err
    for phrase in re.split(r"\n| {2,}|\.\.\.", "\n".join(shown)):
        assert gist(phrase) in gist(result.out), f"{command} does not print {phrase}"
    if arguments[0] == "run":
        for event in result.lines:
            jsonschema.validate(event, SCHEMA)


def follow(page, broker):
    text = page.read_text(encoding="utf-8").replace("localhost:9092", broker.address)
    namespace = {}
    for language, body in blocks(text):
        if language == "console":
            for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                check_command(command, shown)
        elif language == "python":
            exec(compile(body, page.name, "exec"), namespace)
        elif language == "toml":
            Path(body.splitlines()[0].removeprefix("# ")).write_text(body, encoding="utf-8")
        else:
            assert language == "sh"
    return namespace


def test_the_readme_works_as_written(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients.write_csv(tmp_path / "stays.csv", 20_000)
    assert "heart_failure" in follow(ROOT / "README.md", broker)["selector"].get_feature_names_out()


def test_the_tutorial_works_as_written(broker, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "heart_failure" in follow(ROOT / "docs/tutorial.md", broker)["event"].names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_make_targets_exist(page):
    text = page.read_text(encoding="utf-8")
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make (\w+)(?:`|$|  )", text, re.MULTILINE)) <= set(targets)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
