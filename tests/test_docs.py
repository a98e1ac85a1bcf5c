"""The docs' examples run, their links lead somewhere, and the reference is current."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
GUIDES = [
    "README.md",
    "docs/topics.md",
    "docs/recommending.md",
    "docs/scaling.md",
    "docs/coming-from.md",
]


@pytest.mark.parametrize("page", GUIDES)
def test_the_examples_run_on_the_sample(page, cli, sample, tmp_path):
    shutil.copytree(sample, tmp_path, dirs_exist_ok=True)
    blocks, names = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.S), {}
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "dyadica"
            cli(*arguments)


def test_links_lead_to_files():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([\w./-]+)[#)]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_reference.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["render"]()
