"""The docs' examples run, their links lead somewhere, and the reference is current."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
# Each script: its argument in the folder of real data, a line that it prints, and what it writes.
SCRIPTS = {
    "ratings.py": (None, "A taste for romance 1, romance 2\n", []),
    "faces.py": ("faces/cbcl.npz", "nmf: a part covers", ["faces-nmf.png", "faces-pca.png"]),
    "unmixing.py": ("hyperspectral/samson.npz", "Mean angle: 0.0", ["unmixing.png"]),
    "fusion.py": ("movielens-small", "Alien (1979): ", []),
}


def blocks_of(page):
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_a_page_s_examples_run_and_find_something(page, cli, notes):
    if page.name != "README.md":  # which must tell a newcomer how to get the files
        cli("demo", "--copy-to", ".")
    names = {}
    for language, code in blocks_of(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "dyadica"
            cli(*arguments)
    assert not re.findall(".*(?:no results|nothing to list).*", notes())


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda file: file.name)
def test_an_example_script_runs(script, request, monkeypatch, tmp_path, capsys):
    source, printed, written = SCRIPTS[script.name]
    arguments = [] if source is None else [str(request.getfixturevalue("data") / source)]
    monkeypatch.setattr(sys, "argv", [str(script), *arguments])
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert printed in capsys.readouterr().out
    assert sorted(file.name for file in tmp_path.iterdir()) == written


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), (name, anchor)


def test_the_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_reference.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["render"]()
