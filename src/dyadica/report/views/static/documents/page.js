// The page for topics and clusters: which groups are listed, and which is chosen.

const groupRows = [...choices.children];
const sort = control("sort", "number");
const query = searchBox(() => ({ ...(chosenGroup() >= 0 && keysOf(chosenGroup())) }));
let searched = {};

/** The groups that the search finds, or all, in order. */
function matches() {
  const key = groups[sort()];
  if (!query()) return sort() === "number" ? places : places.toSorted((a, b) => key[b] - key[a]);
  if (searched.text !== query()) searched = { text: query(), found: groupsFor(query()) };
  return searched.found;
}

/** Its place, or -1. */
function chosenGroup() {
  const number = view[noun] ?? view.topic ?? view.cluster;
  if (number !== undefined) return groups.number.findIndex((own) => String(own) === number);
  return query() ? matches()[0] ?? -1 : 0;
}

function showList() {
  const found = matches();
  for (const group of places) groupRows[group].hidden = !found.includes(group);
  choices.append(...found.map((group) => groupRows[group]));
  byId("sort").disabled = Boolean(query());
  byId("find-status").textContent = query() && `${counted(found.length, noun)} found.`;
}

function whyNothing() {
  if (choiceIn(view)) return `This model has no ${noun} ${view[noun] ?? view.topic ?? view.cluster ?? "of that kind"}.`;
  const known = vocabulary.term.length < data.terms ? `the ${whole(vocabulary.term.length)} commonest words` : "the model's words";
  return `No ${noun} has “${query()}” as its number, in its name or among ${known}. Stop words and rare words were left out.`;
}

function showGroup() {
  const group = chosenGroup();
  markChosen(group >= 0 && keysOf(group));
  sayNothing(group < 0 ? whyNothing() : null);
  if (group < 0) return;
  fill("heading", [span("badge", groups.number[group]), liveName(group)]);
  Object.assign(byId("name"), { value: ownName(group), placeholder: groups.usual[group] });
  byId("about").textContent = dotted(
    `${percent(groups.share[group])} of ${data.signed ? "the weight of all topics" : "the corpus"}`,
    groups.documents && counted(groups.documents[group], "document"),
    groups.passages && counted(groups.passages[group], "passage"),
    groups.npmi && `coherence ${groups.npmi[group].toFixed(2)}`);
  const related = groups.related[group].map(groupLink);
  fill("related", related.length ? [span("quiet", "Closest"), ...related] : []);
}

byId("find").addEventListener("input", () => go({ word: null }, "find"));
follow(() => [query(), sort()], showList);
follow(() => [chosenGroup(), view[noun], query(), sort()], showGroup);
start();
