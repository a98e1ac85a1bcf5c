// An item, and what goes with it. Lists name items by their place in the model, and the rest by row.

const { items, lists, person, basket } = data;
const itemRows = range(items.id.length);
const rowOf = new Map(items.place.map((place, row) => [place, row]));
const factNames = Object.keys(items).filter((name) => name.startsWith("catalogue "));
const keysOf = (row) => ({ item: items.id[row] });
const itemLink = (place) => link(keysOf(rowOf.get(place)), {}, bdi(items.title[rowOf.get(place)]));
const tooFew = `fewer than ${counted(data.least, person)}`;

function reach(row) {
  const [users, takers] = [items.users[row], items.takers[row]];
  if (data.rated) return `rated by ${counted(users, person)}, of whom ${whole(takers)} liked it`;
  if (person === "basket") return `in ${counted(users, person)}`;
  return counted(users, person) + (takers < users ? `, of whom ${whole(takers)} bought it` : "");
}

function aboutItem(row) {
  const id = items.id[row] !== items.title[row] && `id ${items.id[row]}`;
  const trend = { 1: "rising", "-1": "it has stopped selling" }[items.trend?.[row]];
  if (!items.rank[row]) return dotted(id, tooFew);
  return dotted(id, `number ${whole(items.rank[row])} by popularity`, items.users && reach(row),
    basket === "order" && `in ${counted(items.baskets[row], basket)}`, trend);
}

function showLists(row) {
  const also = lists.also?.[row] ?? [], together = lists.together?.[row] ?? [];
  fill("also", table(["Item", "Similarity"], also.map((other, at) => [itemLink(other),
    measured(meter({ main: lists.scores[row][at] / largest(lists.scores[row]) }), lists.scores[row][at].toFixed(2))])),
  `Too few ${person}s share another item with it.`);
  fill("together", table(["Item", "Both", "Confidence", "Lift", "Evidence"], together.map((other, at) => {
    const both = lists.both[row][at], confidence = both / items.baskets[row];
    const lift = confidence / (items.baskets[rowOf.get(other)] / data.baskets);
    return [itemLink(other), whole(both), percent(confidence, 0), `${lift.toFixed(1)}×`, whole(lists.evidence[row][at])];
  })), lists.together ? `Nothing that enough ${person}s share goes with it more often than chance.` : "");
}

function showItem(row) {
  const isListed = row < lists.place.length;
  byId("heading").textContent = items.title[row];
  byId("about").textContent = aboutItem(row);
  fill("facts", factNames.filter((name) => items[name][row]).map((name) =>
    span("", span("quiet", `${name.replace("catalogue ", "")} `), bdi(items[name][row]))));
  byId("lists").hidden = !isListed;
  fill("unlisted", [], isListed ? "" : items.rank[row]
    ? `The page has lists for the ${counted(lists.place.length, "most popular item")}. For this one, use dyadica related.`
    : `It has ${tooFew}, so its lists could show one person's history. Use dyadica related.`);
  showLists(row);
}
