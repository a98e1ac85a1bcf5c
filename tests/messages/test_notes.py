"""Notes are records: each has a wording that fits its figures, and is private unless it cannot be."""

import ast
import pickle
from pathlib import Path
from string import Formatter

import pytest

import dyadica as dy
from dyadica.messages import Note, Notes, recording, say
from dyadica.messages.wording import WORDINGS


def fields_of(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def calls_of_say():
    for path in Path(dy.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "say":
                kinds = [n.value for n in ast.walk(node.args[0]) if isinstance(n, ast.Constant)]
                yield from ((kind, {given.arg for given in node.keywords}) for kind in kinds)


def test_every_note_that_is_said_has_a_wording_with_its_figures():
    calls = list(calls_of_say())
    assert len(calls) > 50
    for kind, figures in calls:
        assert None in figures or fields_of(WORDINGS[kind].text) <= figures, kind


def test_a_public_wording_needs_no_further_figure():
    for kind, wording in WORDINGS.items():
        if isinstance(wording.public, str):
            assert fields_of(wording.public) <= fields_of(wording.text), kind


@pytest.mark.parametrize(
    ("note", "shown"),
    [
        (Note("columns", {"roles": ["text = diagnosis"]}), None),
        (Note("text", {"text": "Whatever format 1 said of /home/ann."}), None),
        (
            Note("rows_above_table", {"path": "my files/a: b.csv", "rows": 2}),
            "In one file: passed over 2 rows above the table.",
        ),
        (
            Note("skipped_files", {"count": 1, "cause": "not text", "files": ["a b/c.pdf"]}),
            "Skipped 1 file (not text).",
        ),
        (Note("read_graph", {"nodes": 1200, "edges": 1}), "Read 1,200 nodes and 1 edge."),
    ],
)
def test_others_see_no_text_of_the_user_s(note, shown):
    assert note.for_others() == shown


def test_a_user_s_braces_and_percent_signs_stay_text(notes):
    with recording() as said:
        say("seed_words_absent", words=["{0.__class__}", "%s"] * 20)
    assert notes().startswith("These seed words do not occur in the corpus: {0.__class__}, %s,")
    assert notes().endswith(", ....") and notes().count("%s") == 15
    assert pickle.loads(pickle.dumps(Notes(said))).records == said
