// The page for communities. Nodes come community by community, the best tied first.

const { groups, nodes, edges } = data;
const buttons = [...byId("groups").children], rows = range(nodes.x.length), MEMBERS = 10;
const state = { group: 0, node: -1, found: rows };
const titleOf = (group) => `Community ${group}`;
const degreeOf = (row) => whole(nodes.degree[row]);

function shareBar(group, share) {
  return bar(titleOf(group), { main: share }, percent(share, 0), () => { choose(group); moveToDetail(); });
}

function showNode(row) {
  state.node = row;
  byId("node").hidden = row < 0;
  if (row >= 0) {
    byId("node-title").replaceChildren("Edges of ", element("bdi", {}, nodes.node[row]));
    fill("mixture", nodes.groups[row].map((group, at) => shareBar(group, nodes.weights[row][at])));
  }
  updateCharts();
}

function choose(group, node = -1) {
  state.group = group;
  markChosen(byId("groups"), buttons[group]);
  byId("heading").textContent = titleOf(group);
  byId("about").textContent =
    `${counted(groups.size[group], "node")} · ${percent(groups.cohesion[group], 0)} of their edges stay inside`;
  fill("links", groups.links[group].map((other, at) => shareBar(other, groups.flows[group][at])), "No other community.");
  const members = state.found.filter((row) => nodes.community[row] === group).slice(0, MEMBERS);
  const scale = largest(members.map((row) => nodes.degree[row]));
  fill("members", members.map((row) =>
    bar(nodes.node[row], { main: nodes.degree[row] / scale }, degreeOf(row), () => showNode(row))), "None.");
  showNode(node);
}

function filter() {
  const query = folded(byId("filter").value), names = nodes.node.map(folded);
  const exact = (row) => names[row] === query;
  state.found = rows.filter((row) => names[row].includes(query)).sort((a, b) => exact(b) - exact(a));
  const holding = new Set(state.found.map((row) => nodes.community[row])), [first] = state.found;
  buttons.forEach((button, group) => { button.hidden = Boolean(query) && !holding.has(group); });
  byId("filter-status").textContent = query && `${counted(state.found.length, "drawn node")} found.`;
  if (query && first !== undefined) choose(nodes.community[first], first);
  else choose(state.group);
}

chart("graph", (canvas) => {
  const { theme } = canvas, of = (name) => nodes.community.map((group) => groups[name][group]);
  const figure = canvas.start({ bare: true, x_range: [-1.02, 1.02], y_range: [-1.02, 1.02] });
  const lines = (kept) => Object.fromEntries([["0", edges.source], ["1", edges.target]].flatMap(([end, own]) =>
    ["x", "y"].map((axis) => [axis + end, kept.map((edge) => nodes[axis][own[edge]])])));
  const every = range(edges.source.length), lit = canvas.source(), ring = canvas.source();
  const faint = (count, scale) => Math.min(0.7, scale / Math.sqrt(count + 1));
  const size = Math.min(13, Math.max(5, canvas.width / 3 / Math.sqrt(rows.length)));
  figure.segment({ ...lines(every), line_color: theme.pale, line_alpha: faint(every.length, every.length > 2000 ? 7 : 14) });
  const ends = Object.fromEntries(["x0", "y0", "x1", "y1"].map((name) => [name, field(name)]));
  const litLines = figure.segment({ ...ends, source: lit, line_color: theme.ink });
  const dots = figure.scatter({
    x: nodes.x, y: nodes.y, size, marker: of("shape"), fill_color: of("colour"), line_color: theme.card, line_width: 0.6,
  });
  figure.scatter({ x: field("x"), y: field("y"), source: ring, size: size + 9, fill_color: null, line_color: theme.ink, line_width: 2 });
  const labelled = groups.community.filter((group) => groups.size[group]).slice(0, 60);
  const along = (axis, group) => nodes[axis].filter((_, row) => nodes.community[row] === group);
  const middle = (values) => (Math.min(...values) + Math.max(...values)) / 2;
  const centres = Object.fromEntries(["x", "y"].map((axis) => [axis, labelled.map((group) => middle(along(axis, group)))]));
  figure.scatter({ ...centres, size: 20, fill_color: theme.card, fill_alpha: 0.85, line_color: theme.pale });
  canvas.text({ ...centres, text: labelled.map(String), text_font_style: "bold", text_font_size: "11px" });
  canvas.point(dots, (row) => `${nodes.node[row]}\n${titleOf(nodes.community[row])} · degree ${degreeOf(row)}`,
    (row) => choose(nodes.community[row], row));
  return () => {
    const chosen = (row) => (state.node < 0 ? nodes.community[row] === state.group : row === state.node);
    const own = every.filter((edge) => chosen(edges.source[edge]) || chosen(edges.target[edge]));
    litLines.glyph.line_alpha = faint(own.length, own.length > 300 ? 1.4 : 2.5);
    lit.data = lines(own);
    ring.data = state.node < 0 ? { x: [], y: [] } : { x: [nodes.x[state.node]], y: [nodes.y[state.node]] };
  };
});

offerChoices(buttons, choose);
if (byId("filter")) byId("filter").oninput = filter;
choose(0);
