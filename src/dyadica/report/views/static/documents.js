// The page for topics and clusters.

const { noun, groups, bars, vocabulary, documents, trends } = data;
const numbers = range(groups.share.length);
const buttons = [...byId("groups").children];
const forms = new Map(Object.entries(data.forms));
const state = { group: 0, term: -1, matching: new Set(numbers), shown: 0 };
const PAGE = 6, DOUBTFUL = 0.7;
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\u30fc\u0e00-\u109f\u1780-\u17ff]/u;

const titleOf = (group) => `${groups.number[group]} ${groups.label[group]}`;
const step = () => Math.round(10 * byId("relevance").value);
const termsAt = (group, at) => bars.order[group][at].map((place) => vocabulary.term[bars.terms[group][place]]);
const weightText = (weight) => (data.signed ? weight.toFixed(2) : percent(weight, 0));

// Documents

/** Text, with these terms and their other forms marked. */
function highlighted(text, terms) {
  const wanted = new Set(terms);
  for (const [form, term] of forms) if (wanted.has(term)) wanted.add(form);
  const patterns = [...wanted].filter(Boolean).sort((a, b) => b.length - a.length).map((term) => {
    const literal = term.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replaceAll(" ", "[\\s-]+");
    return UNSPACED.test(term) ? literal : `(?<![\\p{L}\\p{M}])${literal}(?![\\p{L}\\p{M}])`;
  });
  if (!patterns.length) return [text];
  return text.split(new RegExp(`(${patterns.join("|")})`, "iu"))
    .map((piece, at) => (at % 2 ? element("mark", {}, piece) : piece));
}

function excerptOf(row) {
  const title = documents.title?.[row], text = documents.excerpt[row] ?? "";
  const rest = title && text.startsWith(title) ? text.slice(title.length).trimStart() : text;
  return text.length >= 300 ? `${rest}…` : rest;
}

const nameOf = (row) => documents.title?.[row] || documents.id[row];

let termNumbers;
/** A group's listed words, and any others in a document that are used mostly in that group. */
function wordsOf(group, row) {
  if (group === undefined) return [];
  termNumbers ??= new Map(vocabulary.term.map((term, at) => [term, at]));
  const own = (folded(excerptOf(row)).match(/[\p{L}\p{M}]+/gu) ?? [])
    .filter((word) => usesOf(termNumbers.get(forms.get(word) ?? word)).get(group) > 50);
  return [...termsAt(group, 10), ...termsAt(group, step()), ...own];
}

function documentButton(row, group, terms) {
  const weight = documents.weights[row][documents.groups[row].indexOf(group)];
  const figure = weight === undefined ? "" : `${noun} ${groups.number[group]} · ${weightText(weight)}`;
  return element("button", { className: "document", onclick: () => openDocument(row) },
    span("top", element("b", { dir: "auto" }, nameOf(row)), span("quiet", figure)),
    element("span", { className: "text", dir: "auto" }, ...highlighted(excerptOf(row), terms)));
}

function openDocument(row) {
  const dialog = byId("document"), own = documents.groups[row], weights = documents.weights[row];
  const facts = ["id", "date", "label", "passage", "page"].filter((name) => documents[name]?.[row]);
  byId("document-title").textContent = nameOf(row);
  byId("document-about").textContent = facts.map((name) => `${name} ${documents[name][row]}`).join(" · ");
  byId("document-text").replaceChildren(...highlighted(excerptOf(row), wordsOf(own[0], row)));
  const scale = data.signed ? largest(weights) : 1;
  fill("mixture", own.map((group, at) => {
    return bar(titleOf(group), signedLength(weights[at], scale), weightText(weights[at]), () => {
      dialog.close();
      choose(group);
      moveToDetail();
    });
  }), `It has no usable words, or fits no ${noun}.`);
  fill("neighbours", documents.near[row].map((other, at) => {
    const score = documents.nearness[row][at];
    const label = documents.title?.[other] || `${documents.id[other]}: ${excerptOf(other)}`;
    return bar(label, { main: score }, score.toFixed(2), () => openDocument(other));
  }), "No document is like it.");
  if (dialog.open) byId("document-title").focus();
  else dialog.showModal();
}

let searchable;
function showFound(count = PAGE) {
  const query = folded(byId("find").value);
  if (query) {
    searchable ??= documents.id.map((id, row) =>
      folded(`${id} ${documents.title?.[row] ?? ""} ${documents.excerpt[row] ?? ""}`));
  }
  const rows = range(documents.id.length).filter((row) => !query || searchable[row].includes(query));
  fill("found", rows.slice(0, count).map((row) => {
    const [group] = documents.groups[row];
    return documentButton(row, group, query ? [query] : wordsOf(group, row));
  }));
  byId("find-status").textContent = `${counted(rows.length, "listed document")}${query ? " found" : ""}.`;
  byId("more").hidden = rows.length <= count;
  state.shown = count;
}

// The chosen group

function showWords() {
  const { group } = state, order = bars.order[group][step()];
  const [inside, overall] = [bars.inside[group], bars.overall[group]];
  // A small group's own bars would vanish beside a common word's, so those may run off the end.
  const longest = (values) => largest(order.map((place) => values[place]));
  const scale = Math.min(longest(overall), 2.5 * longest(inside));
  byId("relevance-value").textContent = `λ = ${(step() / 10).toFixed(1)}`;
  fill("words", termsAt(group, step()).map((term, at) => {
    const place = order[at], lengths = { pale: Math.min(1, overall[place] / scale), main: inside[place] / scale };
    return bar(term, lengths, percent(inside[place] / (overall[place] || 1), 0), () => {
      byId("filter").value = byId("filter").value === term ? "" : term;
      filter();
    });
  }), `This ${noun} has no words.`);
  if (!documents) return;
  fill("examples", data.examples[group].map((row) => documentButton(row, group, wordsOf(group, row))),
    `No listed document represents this ${noun}.`);
  if (!byId("doubtful")) return;
  const confidence = (row) => documents.weights[row][0];
  const doubtful = range(documents.id.length)
    .filter((row) => documents.groups[row][0] === group && confidence(row) < DOUBTFUL)
    .sort((a, b) => confidence(a) - confidence(b)).slice(0, 4);
  fill("doubtful", doubtful.map((row) => documentButton(row, group, wordsOf(group, row))),
    `None has a confidence under ${percent(DOUBTFUL, 0)}.`);
}

function choose(group) {
  state.group = group;
  markChosen(byId("groups"), buttons[group]);
  byId("heading").replaceChildren(span("badge", groups.number[group]), element("bdi", {}, groups.label[group]));
  const coherence = groups.npmi ? ` · coherence ${groups.npmi[group].toFixed(2)}` : "";
  const of = data.signed ? "the weight of all topics" : "the corpus";
  const size = groups.size ? `${counted(groups.size[group], "document")} · ` : "";
  byId("about").textContent = `${size}${percent(groups.share[group])} of ${of}${coherence}`;
  const chips = groups.related[group].map((other) =>
    element("button", { onclick: () => { choose(other); moveToDetail(); } }, titleOf(other)));
  fill("related", chips.length ? [span("quiet", "Closest"), ...chips] : []);
  showWords();
  if (trends) {
    byId("trend-about").textContent = `In orange, ${noun} ${groups.number[group]} (${groups.label[group]}); the others are grey.`;
    fill("trend-table", trends.periods.period.map((period, at) => element("tr", {},
      element("td", {}, period),
      element("td", { className: "number" }, percent(trends.shares[group][at])),
      element("td", { className: "number" }, whole(trends.periods.documents[at])))));
  }
  updateCharts();
}

// The filter

/** The percentage of a term's uses in each group that has many of them. */
function usesOf(term) {
  const pairs = vocabulary.uses[term] ?? [];
  return new Map(range(pairs.length / 2).map((at) => pairs.slice(2 * at, 2 * at + 2)));
}

let foldedTerms;
function findTerm(query) {
  foldedTerms ??= vocabulary.term.map(folded);
  const exact = foldedTerms.indexOf(forms.get(query) ?? query);
  return exact >= 0 ? exact : foldedTerms.findIndex((term) => term.startsWith(query));
}

function filter() {
  const query = folded(byId("filter").value);
  state.term = query ? findTerm(query) : -1;
  const uses = usesOf(state.term), term = vocabulary.term[state.term];
  const matches = (group) => !query || uses.has(group) || groups.words[group].includes(term)
    || folded(groups.name[group] ?? "").includes(query);
  const key = groups[byId("sort").value] ?? numbers.map((group) => -group);
  const order = [...numbers].sort((a, b) => (uses.get(b) ?? 0) - (uses.get(a) ?? 0) || key[b] - key[a]);
  state.matching = new Set(order.filter(matches));
  for (const group of numbers) buttons[group].hidden = !state.matching.has(group);
  byId("groups").append(...order.map((group) => buttons[group]));
  const shares = [...uses].map(([group, share]) => `${share}% in ${noun} ${groups.number[group]}`).join(", ");
  byId("filter-status").textContent = !query ? ""
    : shares ? `Uses of “${term}”: ${shares}.`
    : state.matching.size ? `${counted(state.matching.size, noun)} found.`
    : `No such word ${byId("vocabulary-scope").textContent}.`;
  const [first = state.group] = state.matching;
  if (state.matching.has(state.group) || first === state.group) {
    markChosen(byId("groups"), buttons[state.group]);
    updateCharts();
  } else choose(first);
}

// Charts

chart("map", (canvas) => {
  const { theme } = canvas, { x, y, radius } = groups, source = canvas.source();
  const figure = canvas.start({ bare: true, x_range: [-1.02, 1.02], y_range: [-1.02, 1.02] });
  const pixels = radius.map((size) => size * canvas.width);
  const room = (group) => Math.floor(pixels[group] / 6.2), taken = new Set();
  const caption = numbers.map((group) => {
    if (pixels[group] < 36) return "";
    if (groups.name[group]) return shortened(groups.name[group], room(group));
    // The first word that fits, and that no other group puts higher.
    const higher = (word, at) => groups.words.some((words) => words.slice(0, at).includes(word));
    return groups.words[group].find((word, at) => word.length <= room(group) && !higher(word, at)
      && !taken.has(word) && taken.add(word)) ?? "";
  });
  const circles = figure.circle({
    x: field("x"), y: field("y"), radius: field("radius"), source, line_width: 1.2,
    fill_color: field("colour"), fill_alpha: field("alpha"), line_color: field("colour"),
  });
  const y_offset = caption.map((word) => (word ? -7 : 0));
  const text_font_size = numbers.length > 50 ? "9px" : "12px";
  canvas.text({ source, text_font_size, text_font_style: "bold", text_alpha: field("ink"), y_offset: field("y_offset") });
  canvas.text({ source, text: field("caption"), text_font_size: "10px", text_alpha: field("ink"), y_offset: 7 });
  canvas.point(circles,
    (group) => `${titleOf(group)} · ${percent(groups.share[group])}\n${groups.words[group].join(", ")}`, choose);
  const text = numbers.map((group) => (pixels[group] > 11 ? String(groups.number[group]) : ""));
  return () => {
    const found = (yes, no) => numbers.map((group) => (state.matching.has(group) ? yes : no));
    const colour = found(theme.main, theme.pale), alpha = found(0.16, 0.08);
    [colour[state.group], alpha[state.group]] = [theme.chosen, 0.35];
    source.data = { x, y, radius, text, caption, y_offset, colour, alpha, ink: found(1, 0.4) };
  };
});

if (trends) chart("trend", (canvas) => {
  const { theme } = canvas, { period, documents: sizes } = trends.periods, x = period.map(Date.parse);
  const top = 1.08 * largest(trends.shares.map(largest));
  const figure = canvas.start({ x_axis_type: "datetime", y_range: [0, top] });
  const source = canvas.oneAmongMany(x, trends.shares), look = { x: field("x"), y: field("y"), source };
  canvas.percentages();
  figure.xaxes[0].formatter.setv({ days: "%d %b", months: "%b %Y" });
  canvas.point(figure.scatter({ ...look, size: 8, color: theme.chosen }), (at) =>
    `From ${period[at]}: ${percent(source.data.y[at])} of ${counted(sizes[at], "document")}`);
  return () => { source.data = { x, y: trends.shares[state.group] }; };
});

if (documents) chart("heat", (canvas) => {
  const { theme } = canvas, cells = { x: [], y: [], weight: [] }, across = data.heat.length;
  data.heat.forEach((row, column) => documents.groups[row].forEach((group, at) => {
    cells.x.push(column + 0.5);
    cells.y.push(group);
    cells.weight.push(documents.weights[row][at]);
  }));
  const margin = canvas.width < 600 ? 28 : 200, perPixel = across / (canvas.width - margin);
  const figure = canvas.start({ bare: true, x_range: [-margin * perPixel, across], y_range: [numbers.length - 0.5, -0.5] });
  const scale = largest(cells.weight), band = canvas.source();
  figure.hbar({ y: numbers, left: 0, right: across, height: 0.9, color: theme.line, alpha: 0.35, line_color: null });
  const squares = figure.rect({
    x: cells.x, y: cells.y, width: 1, height: 0.9, line_color: null,
    fill_color: cells.weight.map((weight) => (weight < 0 ? theme.chosen : theme.main)),
    fill_alpha: cells.weight.map((weight) => Math.abs(weight) / scale),
  });
  figure.hbar({ y: field("y"), left: 0, right: across, height: 0.96, fill_color: null, line_color: theme.chosen, source: band });
  const labelled = numbers.filter((group) => group % Math.ceil(12 * numbers.length / canvas.height) === 0);
  const text = labelled.map((group) => (margin > 100 ? shortened(titleOf(group), 28) : String(groups.number[group])));
  canvas.text({ x: -margin * perPixel, y: labelled, text, text_align: "left", text_font_size: "11.5px" });
  const rowOf = (cell) => data.heat[Math.floor(cells.x[cell])];
  canvas.point(squares,
    (cell) => `${nameOf(rowOf(cell))}\n${weightText(cells.weight[cell])} ${titleOf(cells.y[cell])}`,
    (cell) => openDocument(rowOf(cell)));
  return () => { band.data = { y: [state.group] }; };
});

offerChoices(buttons, choose);
byId("relevance").oninput = showWords;
byId("filter").oninput = byId("sort").onchange = filter;
if (documents) {
  byId("find").oninput = () => showFound();
  byId("more").onclick = () => showFound(state.shown + 4 * PAGE);
  byId("document").onclick = ({ target, clientX, clientY }) => {
    const { left, right, top, bottom } = target.getBoundingClientRect();
    const outside = clientX < left || clientX > right || clientY < top || clientY > bottom;
    if (target === byId("document") && outside) target.close();
  };
  showFound();
}
choose(0);
