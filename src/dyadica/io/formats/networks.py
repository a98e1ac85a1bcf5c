"""Graphs in the formats that NetworkX reads."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dyadica.io import files
from dyadica.messages import DyadicaError, InputError

# An edge as NetworkX writes it, with what parts its cells: a b {'weight': 2}
EDGE_WITH_DATA = re.compile(r"^[^#{\n]+([\s,;])\{('.*)?\}\s*$", re.MULTILINE)


def _by_labels(graph: Any) -> Any:
    """Nodes go by their labels, if each has one of its own."""
    import networkx

    labels = dict(graph.nodes(data="label"))
    named = None not in labels.values() and len(set(map(str, labels.values()))) == len(labels)
    return networkx.relabel_nodes(graph, labels) if named else graph


def _gml(path: Path, encoding: str) -> Any:
    import networkx

    # Published files repeat an edge without declaring that they may.
    text = files.read_text(path, encoding)
    if "multigraph" not in text:
        text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1", text, count=1)
    return _by_labels(networkx.parse_gml(text, label=None))


def _graphml(path: Path, _: str) -> Any:
    import networkx

    return _by_labels(networkx.read_graphml(io.BytesIO(files.read_bytes(path))))


def _gexf(path: Path, _: str) -> Any:
    import networkx

    return _by_labels(networkx.read_gexf(io.BytesIO(files.read_bytes(path))))


def _pajek(path: Path, encoding: str) -> Any:
    import networkx

    lines = [line.strip() for line in files.read_text(path, encoding).splitlines()]
    lines = [line for line in lines if line and not line.startswith("%")]
    marks = [at for at, line in enumerate(lines) if line.startswith("*")]
    sections = [lines[start:end] for start, end in zip(marks, [*marks[1:], None], strict=True)]
    # NetworkX needs a line for each vertex, and takes one section of edges. The format may leave
    # vertices out, and have both edges and arcs, singly or in lists.
    vertices: dict[str, str] = {}
    edges = []
    for heading, *body in sections:
        kind, *figures = heading.lower().split()
        if kind == "*vertices" and not vertices:
            files.check_memory_for(path, 200 * int(figures[0]))
            vertices = {str(n): f"{n} {n}" for n in range(1, int(figures[0]) + 1)}
            vertices |= {line.split()[0]: line for line in body if len(line.split()) > 1}
        elif kind in ("*edges", "*arcs"):
            edges += body
        elif kind in ("*edgeslist", "*arcslist"):
            edges += [f"{ends[0]} {end}" for ends in map(str.split, body) for end in ends[1:]]
        elif kind == "*matrix":
            rows = enumerate(map(str.split, body), 1)
            edges += [f"{a} {b} {w}" for a, row in rows for b, w in enumerate(row, 1) if float(w)]
    if not vertices:
        raise ValueError("it has no *Vertices line")
    graph = networkx.parse_pajek(
        [f"*vertices {len(vertices)}", *vertices.values(), "*arcs", *edges]
    )
    if len(graph) == len(vertices):
        return graph
    numbered = [f"{number} {number}" for number in vertices]  # some share a label
    return networkx.parse_pajek([f"*vertices {len(vertices)}", *numbered, "*arcs", *edges])


def _adjacency_list(path: Path, encoding: str) -> Any:
    import networkx

    lines = files.read_text(path, encoding).splitlines()
    return networkx.parse_adjlist(line for line in lines if line.strip())


def _edge_list(path: Path, encoding: str) -> Any:
    import networkx

    text = files.read_text(path, encoding)
    first = EDGE_WITH_DATA.search(text)
    separator = first[1].strip(" ") if first else ""
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text)  # NumPy's numbers print with their type
    return networkx.parse_edgelist(
        text.splitlines(), delimiter=separator or None, create_using=networkx.MultiGraph
    )


PARSERS: dict[str, tuple[str, Callable[[Path, str], Any]]] = {
    ".gml": ("GML", _gml),
    ".graphml": ("GraphML", _graphml),
    ".gexf": ("GEXF", _gexf),
    ".net": ("Pajek", _pajek),
    ".paj": ("Pajek", _pajek),
    ".adjlist": ("adjacency list", _adjacency_list),
}


def is_network(path: Path) -> bool:
    return files.suffix_of(path) in PARSERS


def has_edge_data(text: str) -> bool:
    return EDGE_WITH_DATA.search(text[:2000]) is not None


def read_network(path: Path, encoding: str) -> Any:
    """A NetworkX graph. A file with none of the endings is one of NetworkX's edge lists."""
    name, parse = PARSERS.get(files.suffix_of(path), ("edge list", _edge_list))
    try:
        return parse(path, encoding)
    except (DyadicaError, MemoryError):
        raise
    except Exception as error:  # parsers raise kinds of their own
        raise InputError(f"{path} is not a readable {name} file: {str(error)[:200]}") from None
