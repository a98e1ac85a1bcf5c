// The drawing of the graph. Its dots are the first of the page's nodes.

const { groups, nodes, drawn, edges } = data;

chart("graph", (canvas) => {
  const { theme } = canvas, of = (name) => drawn.community.map((group) => groups[name][group]);
  const figure = canvas.start({ bare: true, x_range: [-1.02, 1.02], y_range: [-1.02, 1.02] });
  const lines = (kept) => Object.fromEntries([["0", edges.source], ["1", edges.target]].flatMap(([end, own]) =>
    ["x", "y"].map((axis) => [axis + end, kept.map((edge) => drawn[axis][own[edge]])])));
  const every = range(edges.source.length), lit = canvas.source(), ring = canvas.source();
  const faint = (count, scale) => Math.min(0.7, scale / Math.sqrt(count + 1));
  const size = Math.min(13, Math.max(5, canvas.width / 3 / Math.sqrt(drawn.x.length)));
  figure.segment({ ...lines(every), line_color: theme.pale, line_alpha: faint(every.length, every.length > 2000 ? 7 : 14) });
  const ends = Object.fromEntries(["x0", "y0", "x1", "y1"].map((name) => [name, field(name)]));
  const litLines = figure.segment({ ...ends, source: lit, line_color: theme.ink });
  const dots = figure.scatter({
    x: drawn.x, y: drawn.y, size, marker: of("shape"), fill_color: of("colour"), line_color: theme.card, line_width: 0.6,
  });
  figure.scatter({ x: field("x"), y: field("y"), source: ring, size: size + 9, fill_color: null, line_color: theme.ink, line_width: 2 });
  const labelled = groups.community.filter((group) => groups.size[group]).slice(0, 60);
  const along = (axis, group) => drawn[axis].filter((_, row) => drawn.community[row] === group);
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2;
  const centres = Object.fromEntries(["x", "y"].map((axis) => [axis, labelled.map((group) => middle(along(axis, group)))]));
  figure.scatter({ ...centres, size: 20, fill_color: theme.card, fill_alpha: 0.85, line_color: theme.pale });
  canvas.text({ ...centres, text: labelled.map(String), text_font_style: "bold", text_font_size: "11px" });
  canvas.point(dots, (row) => dotted(nodes?.node[row], titleOf(drawn.community[row])),
    (row) => travel(nodes ? { node: nodes.node[row] } : { community: drawn.community[row] }));
  return () => {
    const { group, node } = chosen(), ringed = node >= 0 && node < drawn.x.length ? [node] : [];
    const isLit = (row) => (ringed.length ? row === node : drawn.community[row] === group);
    const own = every.filter((edge) => isLit(edges.source[edge]) || isLit(edges.target[edge]));
    litLines.glyph.line_alpha = faint(own.length, own.length > 300 ? 1.4 : 2.5);
    lit.data = lines(own);
    ring.data = { x: ringed.map((row) => drawn.x[row]), y: ringed.map((row) => drawn.y[row]) };
  };
}, () => chosen());
