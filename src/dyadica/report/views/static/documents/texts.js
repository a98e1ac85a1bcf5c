// The listed documents: their cards, the search among them, and the one that is open.

const CARDS = 6;
const rows = range(documents?.id.length ?? 0);
const unit = documents?.passage ? "passage" : "document";
const weightText = (weight) => (data.signed ? weight.toFixed(2) : percent(weight, 0));
const headingOf = (row) => documents.title?.[row] || documents.id[row];
const documentKeys = (row) => ({ document: documents.id[row], passage: documents.passage?.[row] });
const factsOf = (row, names) => dotted(...names.map((name) =>
  documents[name]?.[row] && (name === "date" ? documents.date[row].replace(/T(?=\d)/, " ") : `${name} ${documents[name][row]}`)));
const placeOf = (row) => factsOf(row, [...(documents.title?.[row] ? ["id"] : []), "date", "passage", "page"]);

/** Text, with these words and their other forms marked. */
function highlighted(text, words) {
  const wanted = new Set(words);
  for (const [form, term] of forms) if (wanted.has(term)) wanted.add(form);
  const literal = (word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll(" ", "[\\s-]+");
  const anyOf = (unspaced) => [...wanted].filter((word) => word && UNSPACED.test(word) === unspaced)
    .sort((a, b) => b.length - a.length).map(literal).join("|") || "(?!)";
  return text.split(new RegExp(`(${anyOf(true)}|(?<![\\p{L}\\p{M}])(?:${anyOf(false)})(?![\\p{L}\\p{M}]))`, "iu"))
    .map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece));
}

/** A group's listed words, and any others in a document that are used mostly in that group. */
function wordsOf(group, row) {
  if (group < 0) return [];
  const isOwn = (term) => vocabulary.uses[term]?.[0] === group && shareOf(term, vocabulary.uses[term][1]) > 0.5;
  const own = (lowered(documents.excerpt[row]).match(/[\p{L}\p{M}]+/gu) ?? [])
    .map((word) => termRows().get(forms.get(word) ?? word)).filter(isOwn);
  return [...termsAt(group, 10), ...termsAt(group, step()), ...own].map(wordOf);
}

const startsEarlier = (row) => documents.cuts[row] % 2 === 1;
const goesOn = (row) => documents.cuts[row] >= 2;

function card(row, group, words = wordsOf(group, row)) {
  const weight = documents.weights[row][documents.groups[row].indexOf(group)];
  const share = weight !== undefined && `${weightText(weight)} ${noun} ${groups.number[group]}`;
  const text = (documents.before[row] || startsEarlier(row) ? "… " : "") + documents.excerpt[row].trim()
    + (documents.after[row] || goesOn(row) ? " …" : "");
  return link(documentKeys(row), { className: "document" },
    element("b", { dir: "auto" }, headingOf(row)), span("quiet", dotted(placeOf(row), share)),
    element("span", { className: "text", dir: "auto" }, ...highlighted(text, words)));
}

function showMembers() {
  const group = chosenGroup();
  if (group < 0) return;
  const cards = (some) => some.map((row) => card(row, group));
  const members = rows.filter((row) => documents.main[row] === group);
  const heaviest = members.toSorted((a, b) => Math.abs(documents.weights[b][0]) - Math.abs(documents.weights[a][0]));
  const shown = [...new Set([...data.examples[group], ...heaviest])], size = (groups.passages ?? groups.documents)[group];
  byId("examples-about").textContent = `It is the main ${noun} of ${counted(size, unit)}. `
    + `The page lists ${members.length < size ? whole(members.length) : "all"} of them, the most representative first.`;
  paged("examples", shown, cards, CARDS, `No listed ${unit} represents this ${noun}.`);
  if (!data.doubtful) return;
  const doubtful = members.filter((row) => documents.doubt[row] >= 0).sort((a, b) => documents.doubt[a] - documents.doubt[b]);
  byId("doubtful-count").textContent = `${whole(data.doubtful[group])} of ${whole(size)}`;
  paged("doubtful", doubtful, cards, CARDS, data.doubtful[group] ? "The page has no room for them." : "");
}

function showDocument() {
  const dialog = byId("document");
  if (view.document === undefined) return dialog.close();
  const row = rows.find((at) => documents.id[at] === view.document
    && (!view.passage || String(documents.passage?.[at]) === view.passage));
  byId("document-title").textContent = row === undefined ? view.document : headingOf(row);
  byId("document-about").textContent = row === undefined ? "This document is not among those that the page lists."
    : dotted(placeOf(row), factsOf(row, ["label"]));
  byId("document-body").hidden = row === undefined;
  if (row !== undefined) showListed(row);
  if (dialog.open) byId("document-title").focus();
  else dialog.showModal();
}

function showListed(row) {
  const weights = documents.weights[row], words = wordsOf(documents.main[row], row);
  const part = (name) => span(name, ...highlighted(documents[name][row], words));
  fill("document-text", [startsEarlier(row) ? "… " : "", ...["before", "excerpt", "after"].map(part), goesOn(row) ? " …" : ""]);
  byId("document-cut").hidden = !documents.cuts[row];
  const scale = data.signed ? largest(weights) : 1;
  fill("mixture", table([capital(noun), "Weight"], documents.groups[row].map((group, at) =>
    [groupLink(group), measured(signedMeter(weights[at], scale), weightText(weights[at]))])),
  `It has no usable words, or fits no ${noun}.`);
  fill("neighbours", table([capital(unit), "Similarity"], documents.near[row].map((other, at) => {
    const score = documents.nearness[row][at];
    const about = documents.title?.[other] ? placeOf(other) : documents.excerpt[other].replace(/^(.{90}\S*)\s.*/su, "$1 …");
    return [span("", link(documentKeys(other), {}, bdi(headingOf(other))), span("quiet aside", about)),
      measured(meter({ main: score }), score.toFixed(2))];
  })), `No ${unit} is like it.`);
}

if (documents) {
  const text = control("text", ""), dialog = byId("document");
  const rest = (row) => `${documents.id[row]} ${documents.before[row]}${documents.excerpt[row]}${documents.after[row]}`;
  const find = finder(rows.map(headingOf), { ids: documents.id, rest });
  follow(text, () => {
    const typed = text().trim(), found = typed ? find(typed) : rows;
    const words = typed ? [...typed.split(/\s+/), ...wordsIn(typed)] : undefined;
    paged("found", found, (some) => some.map((row) => card(row, documents.main[row], words)), CARDS,
      `No id, title or text on this page has “${typed}”. To search all the documents, use dyadica search.`);
    byId("text-status").textContent = `${counted(found.length, `listed ${unit}`)}${typed ? " found" : ""}.`;
  });
  follow(() => [chosenGroup(), step()], showMembers);
  follow(() => [view.document, view.passage], showDocument);
  dialog.onclose = () => dialog.open || go({ document: null, passage: null });
  dialog.onclick = ({ target }) => target === dialog && dialog.close(); // only the backdrop is not a child
}
