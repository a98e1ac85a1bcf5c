// The map of the groups, and the heat map of the documents.

/** A word or two for each bubble, of so many pixels, that has room. */
function captions(pixels) {
  const taken = new Set();
  return places.map((group) => {
    const room = Math.floor(pixels[group] / 6.2), name = nameOf(group);
    if (pixels[group] < 36) return "";
    if (ownName(group) || name.length <= room) return shortened(name, room);
    // The first word that fits, and that no other group puts higher.
    const higher = (word, at) => groups.words.some((words) => words.slice(0, at).includes(word));
    return groups.words[group].find((word, at) => word.length <= room && !higher(word, at)
      && !taken.has(word) && taken.add(word)) ?? "";
  });
}

chart("map", (canvas) => {
  const { theme } = canvas, { x, y, radius } = groups, source = canvas.source();
  const figure = canvas.start({ bare: true, x_range: [-1.02, 1.02], y_range: [-1.02, 1.02] });
  const pixels = radius.map((size) => size * canvas.width);
  const ties = canvas.source();
  figure.multi_line({ xs: field("xs"), ys: field("ys"), source: ties, line_color: theme.chosen, line_alpha: 0.5, line_dash: "dotted", line_width: 1.5 });
  const circles = figure.circle({
    x: field("x"), y: field("y"), radius: field("radius"), source, line_width: 1.2,
    fill_color: field("colour"), fill_alpha: field("alpha"), line_color: field("colour"),
  });
  const text_font_size = places.length > 50 ? "9px" : "12px";
  canvas.text({ source, text_font_size, text_font_style: "bold", text_alpha: field("ink"), y_offset: field("y_offset") });
  canvas.text({ source, text: field("caption"), text_font_size: "10px", text_alpha: field("ink"), y_offset: 7 });
  canvas.point(circles,
    (group) => `${titleOf(group)} · ${percent(groups.share[group])}\n${groups.words[group].join(", ")}`,
    (group) => visit(keysOf(group)));
  const text = places.map((group) => (pixels[group] > 11 ? String(groups.number[group]) : ""));
  return () => {
    const matching = new Set(matches()), chosen = chosenGroup(), related = groups.related[chosen] ?? [];
    const found = (yes, no) => places.map((group) => (matching.has(group) ? yes : no));
    const caption = captions(pixels), y_offset = caption.map((word) => (word ? -7 : 0));
    ties.data = { xs: related.map((other) => [x[chosen], x[other]]), ys: related.map((other) => [y[chosen], y[other]]) };
    const colour = found(theme.main, theme.pale), alpha = found(0.16, 0.08);
    if (chosen >= 0) [colour[chosen], alpha[chosen]] = [theme.chosen, 0.35];
    source.data = { x, y, radius, text, caption, y_offset, colour, alpha, ink: found(1, 0.4) };
  };
}, () => [chosenGroup(), query(), typedNames]);

if (documents) chart("heat", (canvas) => {
  const { theme } = canvas, cells = { x: [], y: [], weight: [] }, across = data.heat.length;
  data.heat.forEach((row, column) => documents.groups[row].forEach((group, at) => {
    cells.x.push(column + 0.5);
    cells.y.push(group);
    cells.weight.push(documents.weights[row][at]);
  }));
  const margin = canvas.width < 600 ? 28 : 200, perPixel = across / (canvas.width - margin);
  const figure = canvas.start({ bare: true, x_range: [-margin * perPixel, across], y_range: [places.length - 0.5, -0.5] });
  const scale = largest(cells.weight), band = canvas.source(), labels = canvas.source();
  figure.hbar({ y: places, left: 0, right: across, height: 0.9, color: theme.line, alpha: 0.35, line_color: null });
  const squares = figure.rect({
    x: cells.x, y: cells.y, width: 1, height: 0.9, line_color: null,
    fill_color: cells.weight.map((weight) => (weight < 0 ? theme.chosen : theme.main)),
    fill_alpha: cells.weight.map((weight) => Math.abs(weight) / scale),
  });
  figure.hbar({ y: field("y"), left: 0, right: across, height: 0.96, fill_color: null, line_color: theme.chosen, source: band });
  const labelled = places.filter((group) => group % Math.ceil(12 * places.length / canvas.height) === 0);
  const label = (group) => (margin > 100 ? shortened(titleOf(group), 28) : String(groups.number[group]));
  canvas.text({ x: -margin * perPixel, source: labels, text_align: "left", text_font_size: "11.5px" });
  const rowOf = (cell) => data.heat[Math.floor(cells.x[cell])];
  canvas.point(squares,
    (cell) => `${headingOf(rowOf(cell))}\n${weightText(cells.weight[cell])} ${titleOf(cells.y[cell])}`,
    (cell) => visit(documentKeys(rowOf(cell))));
  return () => {
    band.data = { y: [chosenGroup()] };
    labels.data = { y: labelled, text: labelled.map(label) };
  };
}, () => [chosenGroup(), typedNames]);
