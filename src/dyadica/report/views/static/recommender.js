// The page for recommenders. Items are known by their place in the model.

const { items, tail, tastes, users } = data;
const rowOf = new Map(items.place.map((place, row) => [place, row]));
const companionsOf = new Map(data.browsed.map((item, at) => [item, data.companions[at]]));
const fact = (name, item) => items[name][rowOf.get(item)];
const titleOf = (item) => fact("title", item);
const MOST_LISTED = 200;
let chosen = data.browsed[0], buttons = new Map(), searchable;

function itemBar(item, length, figure) {
  const open = companionsOf.has(item) ? () => { choose(item); moveToDetail(); } : undefined;
  return bar(titleOf(item), length === null ? {} : { main: length }, figure, open);
}

function choose(item) {
  chosen = item;
  const { also, scores, together = [], baskets, lift } = companionsOf.get(item);
  const people = items.users ? ` · ${counted(fact("users", item), "user")}` : "";
  markChosen(byId("items"), buttons.get(item));
  byId("heading").textContent = titleOf(item);
  byId("about").textContent = `id ${fact("id", item)} · number ${whole(fact("rank", item))} by popularity${people}`;
  fill("also", also.map((other, at) => itemBar(other, scores[at] / largest(scores), scores[at].toFixed(2))),
    "Too few people share another item with it.");
  fill("together", together.map((other, at) =>
    itemBar(other, baskets[at] / largest(baskets), `${whole(baskets[at])} · ${lift[at].toFixed(1)}×`)),
    baskets ? "Nothing goes with it more often than chance." : "");
  updateCharts();
}

function filter() {
  const words = folded(byId("filter").value).split(/\s+/);
  searchable ??= data.browsed.map((item) => folded(`${titleOf(item)} ${fact("id", item)}`));
  const found = data.browsed.filter((_, at) => words.every((word) => searchable[at].includes(word)));
  buttons = new Map(found.slice(0, MOST_LISTED).map((item) => [item, element("button",
    { className: "choice single", onclick: (event) => { choose(item); reveal(event); } },
    span("badge", fact("rank", item)), element("bdi", { className: "name" }, titleOf(item)),
    span("figures", items.users ? whole(fact("users", item)) : ""))]));
  fill("items", [...buttons.values()]);
  byId("filter-status").textContent = counted(found.length, "item")
    + (found.length > MOST_LISTED ? `; the top ${MOST_LISTED} are shown.` : ".");
  if (found.length) choose(buttons.has(chosen) ? chosen : found[0]);
}

function showUser() {
  const { history, count, offers, because } = users[byId("user").selectedIndex];
  byId("history-title").textContent = `Favourites, of ${counted(count, "item")}`;
  fill("history", history.map((item) => itemBar(item, null, "")), "This user liked nothing.");
  fill("offers", offers.map((item, at) => itemBar(item, null, because[at].map((why) => `because of ${titleOf(why)}`).join())),
    "This user has every item.");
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
    const of = (name) => (chosen === undefined ? [] : [fact(name, chosen)]);
    dot.data = { rank: of("rank"), share: of("share") };
  };
});

if (items.title.every((title) => title.length <= 14)) document.body.classList.add("short-titles");
if (tastes) {
  fill("taste-list", tastes.items.map((own, taste) => element("div", {},
    element("h3", {}, `Taste ${taste}${tastes.share ? ` · ${percent(tastes.share[taste])}` : ""}`),
    ...own.map((item, at) => itemBar(item, tastes.weights[taste][at] / tastes.weights[taste][0], "")))));
}
if (users.length) {
  byId("user").onchange = showUser;
  showUser();
}
walkWithArrows(byId("items"));
byId("filter").oninput = filter;
filter();
