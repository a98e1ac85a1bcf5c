// A group's words, where a word is used, and the search for groups. A term goes by its row.

const forms = new Map(Object.entries(data.forms));
const relevance = control("relevance", "1");
const step = () => Math.round(10 * relevance());
const termsAt = (group, at) => bars.order[group][at].map((place) => bars.terms[group][place]);
const wordOf = (term) => vocabulary.term[term];
const rowsBy = (key) => new Map(vocabulary.term.map((word, term) => [key(word), term]).reverse());
const termRows = lazy(() => rowsBy((word) => word));
const plainRows = lazy(() => rowsBy(unaccented));

/** A term's uses in each group that has many of them or lists it, the most first. */
function usesOf(term) {
  const pairs = vocabulary.uses[term], uses = new Map();
  for (let at = 0; at < pairs.length; at += 2) uses.set(pairs[at], pairs[at + 1]);
  for (const group of places) {
    const inside = bars.inside[group][bars.terms[group].indexOf(term)];
    if (inside) uses.set(group, inside);
  }
  return new Map([...uses].sort((a, b) => b[1] - a[1]));
}

const shareOf = (term, uses) => Math.min(1, uses / (vocabulary.overall[term] || 1));
const usesText = (term, uses) => dotted(data.counted && whole(uses), percent(shareOf(term, uses), 0));

function exactTerm(word) {
  return termRows().get(word) ?? termRows().get(forms.get(lowered(word)) ?? lowered(word))
    ?? plainRows().get(unaccented(word));
}

/** The commonest term that starts so, or undefined. */
const termFrom = (start) => [...plainRows()].findLast(([word]) => word.startsWith(start))?.[1];

/** The terms that a typed word stands for. The `last` may be unfinished. */
function termsFor(word, last) {
  if (exactTerm(word) !== undefined) return [exactTerm(word)];
  const pieces = wordsIn(word), [plain] = pieces, letters = [...word];
  if (pieces.length !== 1) return pieces.flatMap((piece) => termsFor(piece, false));
  // Scripts without spaces are counted in pairs of letters.
  const pairs = UNSPACED.test(word) ? letters.slice(1).map((letter, at) => exactTerm(letters[at] + letter)) : [];
  const known = pairs.filter((term) => term !== undefined);
  const stems = data.stems ? [1, 2, 3].map((cut) => plain.slice(0, -cut)).filter((stem) => stem.length > 3) : [];
  const starts = [...(last ? [plain] : []), ...stems];
  const term = exactTerm(plain) ?? starts.map(termFrom).find((found) => found !== undefined);
  return known.length || term === undefined ? known : [term];
}

function termsIn(text) {
  if (!text || exactTerm(text) !== undefined) return text ? [exactTerm(text)] : [];
  const words = text.split(/[\s,]+/);
  const isLast = (at) => at === words.length - 1 && (at === 0 || words[at].length > 3);
  return [...new Set(words.flatMap((word, at) => termsFor(word, isLast(at))))];
}

/** The groups that have most of some terms, in order of their share of the uses. */
function groupsUsing(terms) {
  const uses = terms.map(usesOf);
  const held = places.map((group) => uses.filter((own) => own.has(group)).length), most = Math.max(1, ...held);
  const weight = (group) => terms.reduce((product, term, at) => product * shareOf(term, uses[at].get(group) ?? 1), 1);
  return places.filter((group) => held[group] === most).sort((a, b) => weight(b) - weight(a));
}

/** By number, by exact name, by words, and then by part of a name. */
function groupsFor(text) {
  const number = lowered(text).match(/^(?:topic|cluster|#)?\s*(\d+)$/)?.[1], names = places.map(nameOf);
  const numbered = places.filter((group) => groups.number[group] === Number(number));
  if (numbered.length) return numbered;
  return [...new Set([...finder(names, {}, SAME)(text), ...groupsUsing(termsIn(text)), ...finder(names)(text)])];
}

function showWords() {
  const group = chosenGroup();
  byId("relevance-value").textContent = `λ = ${(step() / 10).toFixed(1)}`;
  if (group < 0) return;
  const terms = termsAt(group, step()), inside = bars.order[group][step()].map((place) => bars.inside[group][place]);
  // A small group's own bars would vanish beside a common word's, so those may run off the end.
  const scale = Math.min(largest(terms.map((term) => vocabulary.overall[term])), 2.5 * largest(inside));
  fill("words", terms.map((term, at) => link({ word: wordOf(term) }, { className: "bar" }, bdi(wordOf(term)),
    meter({ pale: Math.min(1, vocabulary.overall[term] / scale), main: inside[at] / scale }),
    span("quiet", usesText(term, inside[at])))), `This ${noun} has no words.`);
}

function usesTable(term) {
  const uses = [...usesOf(term)].slice(0, 6), overall = vocabulary.overall[term];
  const rest = overall - uses.reduce((sum, [, count]) => sum + count, 0);
  const row = (name, count) => [name, measured(meter({ main: shareOf(term, count) }), usesText(term, count))];
  const rows = uses.map(([group, count]) => row(groupLink(group), count));
  if (shareOf(term, rest) >= 0.005 && rest > 1) rows.push(row("Elsewhere", rest));
  const heading = data.counted ? `“${wordOf(term)}” is used ${counted(overall, "time")}` : `The weight of “${wordOf(term)}”`;
  return element("div", {}, element("h3", {}, heading), ...table([capital(noun), data.counted ? "Uses" : "Share"], rows));
}

function showUses() {
  const isNumber = /^(topic|cluster|#)?\s*\d+$/i.test(query());
  fill("uses", termsIn(view.word ?? (isNumber ? "" : query())).slice(0, 4).map(usesTable));
}

byId("words").addEventListener("click", () => setTimeout(() => byId("uses").scrollIntoView({ block: "nearest" })));
follow(() => [chosenGroup(), step()], showWords);
follow(() => [view.word, query()], showUses);
