// What groups are called, and the names that a reader types. A group goes by its place in the list.

const { noun, groups, bars, vocabulary, documents, trends, comparisons } = data;
const places = range(groups.number.length);
const STORE = `dyadica ${JSON.stringify([groups.number, groups.share, groups.usual])}`;
let typedNames = {}; // by number, as `rename` reads them

const ownName = (group) => typedNames[groups.number[group]] ?? groups.name[group] ?? "";
const nameOf = (group) => ownName(group) || groups.usual[group] || "No words";
const titleOf = (group) => `${groups.number[group]} ${nameOf(group)}`;
const keysOf = (group) => ({ [noun]: groups.number[group] });

/** A name that changes as the reader types. The template makes these too. */
function liveName(group) {
  const name = bdi(nameOf(group));
  name.dataset.name = groups.number[group];
  return name;
}

const groupLink = (group) => link(keysOf(group), {}, `${groups.number[group]} `, liveName(group));

function showNames() {
  for (const name of document.querySelectorAll("[data-name]")) {
    name.textContent = nameOf(groups.number.indexOf(+name.dataset.name));
  }
  const count = Object.keys(typedNames).length;
  byId("naming").hidden = !count;
  byId("save").textContent = `Save ${counted(count, "name")}`;
}

function rename(group, text) {
  const name = text.trim().replace(/\s+/g, " "), number = groups.number[group];
  if (name === (groups.name[group] ?? "")) delete typedNames[number];
  else typedNames[number] = name;
  try {
    localStorage.setItem(STORE, JSON.stringify(typedNames));
  } catch { /* Without storage, names last until the page is closed. */ }
  render();
}

function saveNames() {
  const href = URL.createObjectURL(new Blob([JSON.stringify(typedNames, null, 2)], { type: "application/json" }));
  element("a", { href, download: "names.json" }).click();
}

try {
  typedNames = JSON.parse(localStorage.getItem(STORE)) ?? {};
} catch { /* As above. */ }
// Names that the model has since been given are no longer waiting to be saved.
for (const group of places) {
  if (typedNames[groups.number[group]] === (groups.name[group] ?? "")) delete typedNames[groups.number[group]];
}
byId("name").oninput = ({ target }) => rename(chosenGroup(), target.value);
byId("save").onclick = saveNames;
follow(() => typedNames, showNames);
