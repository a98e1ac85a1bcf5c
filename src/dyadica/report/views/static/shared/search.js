// Matching what people type: in any case and order, with or without accents and punctuation.

const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u30fc\u0e00-\u109f\u1780-\u17ff]/u;
const lowered = (text) => text.normalize("NFKC").toLowerCase().trim();
const unaccented = (text) => lowered(text).normalize("NFD").replace(/[\u0300-\u036f]/g, "").normalize("NFC");
const wordsIn = (text) => unaccented(text).match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
const asSet = (words) => words.filter((word) => !/^(the|an?)$/.test(word)).sort().join(" ");

/** The forms of a name that a query is held against. Brackets hold a year or the like. */
function formsOf(name, rest = "") {
  const words = wordsIn(name), bare = name.includes("(") ? wordsIn(name.replace(/\(.*?\)/g, "")) : words;
  return {
    name, words, lower: lowered(name), joined: bare.join(""), set: asSet(bare),
    spaced: ` ${words.join(" ")} `,
    tight: unaccented(name).replace(/[^\p{L}\p{M}\p{N}\s]/gu, ""),
    all: ` ${[...words, ...wordsIn(rest)].join(" ")} `,
  };
}

const SAME = [
  (own, query) => own.name === query.name,
  (own, query) => own.lower === query.lower,
  (own, query) => query.joined && own.joined === query.joined && own.spaced.includes(query.spaced),
  (own, query) => query.set && query.words.every((word) => own.tight.includes(word))
    && (own.set === asSet(query.words) || own.joined === query.words.join("")),
  (own, query) => own.id === query.lower,
];
const ALIKE = [
  (own, query) => query.words.length && own.spaced.includes(query.spaced),
  (own, query) => query.words.length && query.words.every((word) => own.spaced.includes(` ${word}`)),
  (own, query) => own.lower.includes(query.lower),
  (own, query) => query.words.length
    && query.words.every((word) => own.tight.includes(word) || own.all.includes(UNSPACED.test(word) ? word : ` ${word}`)),
];

/** A function from a query to the rows that match it, the closest first and then in their order. */
function finder(names, { ids, rest } = {}, tests = [...SAME, ...ALIKE]) {
  const forms = lazy(() => names.map((name, row) =>
    ({ ...formsOf(name, rest?.(row)), id: ids && lowered(ids[row]) })));
  let last = {};
  return (text) => {
    if (text === last.text) return last.rows;
    const query = formsOf(text), found = tests.map(() => []);
    forms().forEach((own, row) => found[tests.findIndex((test) => test(own, query))]?.push(row));
    last = { text, rows: found.flat() };
    return last.rows;
  };
}
