// The page for recommenders: the search for items, the long tail, tastes and users.

const { tail, tastes, users } = data;
const find = finder(items.title, { ids: items.id, rest: (row) => factNames.map((name) => items[name][row] ?? "").join(" ") });
const query = searchBox(() => ({ ...(chosenItem() >= 0 && keysOf(chosenItem())) }));
const matches = () => (query() ? find(query()) : itemRows);

/** Its row, or -1. */
const chosenItem = () => (view.item === undefined ? matches()[0] ?? -1 : items.id.indexOf(view.item));

function showList() {
  const count = (row) => (!items.users ? "" : items.rank[row] ? whole(items.users[row]) : `<${data.least}`);
  paged("choices", matches(), (rows) => rows.map((row) =>
    choice(keysOf(row), items.rank[row] ?? "–", items.title[row], count(row))), 100);
  byId("find-status").textContent = `${counted(matches().length, "item")}${query() ? " found" : ""}.`;
}

function whyNothing() {
  const missing = data.total - itemRows.length, wanted = view.item ?? query();
  if (!wanted) return `No item has ${counted(data.least, person)}.`;
  if (!missing) return `No item of this model matches “${wanted}”.`;
  return `No item on this page matches “${wanted}”. It leaves out ${counted(missing, "item")}, the least popular`
    + `${data.least > 1 ? `: one with ${tooFew} could show one person's history` : ""}.`;
}

function showChosen() {
  const row = chosenItem();
  markChosen(row >= 0 && keysOf(row));
  sayNothing(row < 0 ? whyNothing() : null);
  if (row >= 0) showItem(row);
}

function showUser(id) {
  const { history, count, offers, because } = users.find((user) => user.id === id);
  byId("history-title").textContent = `Favourites, of ${counted(count, "item")}`;
  fill("history", table(["Item"], history.map((item) => [itemLink(item)])), "Nothing was liked.");
  fill("offers", table(["Item", "Because of"], offers.map((item, at) =>
    [itemLink(item), because[at].map(itemLink)[0] ?? ""])), "No item is left to recommend.");
}

chart("tail", (canvas) => {
  const { theme } = canvas, floor = tail.share.at(-1) / 1.5 || 1e-6, dot = canvas.source();
  const figure = canvas.start({
    y_axis_type: "log", y_range: [floor, 1.5 * tail.share[0] || 1],
    x_axis_label: "items, most popular first", y_axis_label: "each item's share",
  });
  const look = { x: field("rank"), y: field("share"), source: canvas.source(tail) };
  canvas.percentages("0.[0000]%");
  figure.xaxes[0].formatter = new Bokeh.NumeralTickFormatter({ format: "0,0" });
  figure.xaxes[0].ticker.min_interval = 1;
  figure.varea({ x: tail.rank, y1: tail.rank.map(() => floor), y2: tail.share, fill_color: theme.main, fill_alpha: 0.14 });
  figure.line({ ...look, line_color: theme.main, line_width: 2 });
  canvas.point(figure.scatter({ ...look, size: 8, alpha: 0 }),
    (at) => `The top ${counted(tail.rank[at], "item")}: ${percent(tail.so_far[at])} of all`, null, { mode: "vline" });
  figure.scatter({ ...look, source: dot, size: 11, fill_color: theme.chosen, line_color: theme.card });
  return () => {
    const rows = items.rank[chosenItem()] ? [chosenItem()] : [];
    dot.data = { rank: rows.map((row) => items.tail_rank[row]), share: rows.map((row) => items.share[row]) };
  };
}, chosenItem);

if (tastes) {
  fill("taste-list", tastes.items.map((own, taste) => element("div", {},
    element("h3", {}, dotted(`Taste ${taste}`, tastes.share && percent(tastes.share[taste]))),
    ...own.map((item, at) => element("div", { className: "bar" },
      itemLink(item), meter({ main: tastes.weights[taste][at] / tastes.weights[taste][0] }))))));
}
if (users.length) {
  const user = control("user", users[0].id);
  follow(user, () => showUser(user()));
}
follow(query, showList);
follow(() => [chosenItem(), view.item, query()], showChosen);
start();
