// The page for communities. Within each, nodes come best tied first.

const groupRows = [...choices.children], nodeRows = range(nodes?.node.length ?? 0), MEMBERS = 10;
const titleOf = (group) => `Community ${group}`;
const ties = data.weighted ? "edge weight" : "edges";
const find = finder(nodes?.node ?? []);
const query = searchBox(() => chosenKeys());

/** The `node`'s row and the `group`'s number. Either may be -1. */
function chosen() {
  if (view.node === undefined && (view.community !== undefined || !query())) {
    return { node: -1, group: groups.community.findIndex((own) => String(own) === (view.community ?? "0")) };
  }
  const node = (view.node === undefined ? found()[0] : nodes?.node.indexOf(view.node)) ?? -1;
  const named = view.node === undefined && node < 0 ? namedCommunity() : -1;
  return { node, group: nodes?.community[node] ?? named };
}

const found = () => find(query());
const namedCommunity = () => groups.community.indexOf(Number(lowered(query()).match(/^community (\d+)$/)?.[1]));

function chosenKeys() {
  const { node, group } = chosen();
  return node >= 0 ? { node: nodes.node[node] } : group >= 0 ? { community: group } : {};
}

function shares(others, values) {
  return table(["Community", `Share of ${ties}`], others.map((group, at) =>
    [link({ community: group }, {}, titleOf(group)), measured(meter({ main: values[at] }), percent(values[at], 0))]));
}

function showList() {
  const row = (at) => choice({ node: nodes.node[at] }, nodes.community[at] ?? "–", nodes.node[at],
    nodes.neighbours ? counted(nodes.neighbours[at], "neighbour") : "");
  if (query()) paged("choices", found(), (some) => some.map(row), 100);
  else fill("choices", groupRows);
  byId("heads").hidden = Boolean(query());
  if (nodes) byId("find-status").textContent = query() && `${counted(found().length, "node")} found, each after its community.`;
}

function whyNothing(node) {
  if (node >= 0) return `Node ${nodes.node[node]} has no edges to other nodes, so it is in no community.`;
  if (view.node === undefined && view.community !== undefined) return `This model has no community ${view.community}.`;
  if (!nodes) return "This page holds no node's id.";
  const among = nodeRows.length < data.total ? ` among the ${whole(nodeRows.length)} best tied, which the page holds` : "";
  return `No node matches “${view.node ?? query()}”${among}.`;
}

function showNode(row) {
  byId("node-title").replaceChildren("Node ", bdi(nodes.node[row]));
  byId("node-about").textContent = dotted(`In community ${nodes.community[row]}`,
    nodes.neighbours && counted(nodes.neighbours[row], "neighbour"),
    (data.weighted || !nodes.neighbours) && `its edges weigh ${whole(nodes.degree[row])} in all`,
    row >= drawn.x.length && "not among the nodes that are drawn");
  fill("mixture", shares(nodes.groups[row], nodes.weights[row]));
}

function showCommunity(group) {
  byId("heading").textContent = titleOf(group);
  byId("about").textContent = `${counted(groups.size[group], "node")}, with ${percent(groups.cohesion[group], 0)} of their ${ties} inside`;
  fill("links", shares(groups.links[group], groups.flows[group]), "No other community.");
  if (!nodes) return;
  const heads = ["Node", data.weighted ? "Weight inside" : "Edges inside", ...(nodes.neighbours ? ["Neighbours"] : [])];
  const cells = (row) => [link({ node: nodes.node[row] }, {}, bdi(nodes.node[row])), whole(nodes.inside[row]),
    ...(nodes.neighbours ? [whole(nodes.neighbours[row])] : [])];
  paged("members", nodeRows.filter((row) => nodes.community[row] === group), (some) => table(heads, some.map(cells)), MEMBERS, "None.");
}

follow(query, showList);
follow(() => chosen().group, () => chosen().group < 0 || showCommunity(chosen().group));
follow(() => [chosen(), view.node, view.community, query()], () => {
  const { node, group } = chosen();
  markChosen(query() ? chosenKeys() : { community: group });
  sayNothing(group < 0 ? whyNothing(node) : null);
  byId("node").hidden = node < 0 || group < 0;
  if (!byId("node").hidden) showNode(node);
});
start();
