// The page for parts of pictures, cubes and tables.

const { groups, pictures, spectra, bands, loadings, rebuilt } = data;

/** Its number, or -1. */
const chosenPart = () => groups.part.findIndex((own) => String(own) === (view.part ?? "0"));

function showPart() {
  const part = chosenPart();
  markChosen({ part });
  sayNothing(part < 0 ? `This page has no part ${view.part}. It shows parts 0 to ${groups.part.length - 1}.` : null);
  if (part < 0) return;
  byId("heading").textContent = `Part ${part}`;
  byId("about").textContent = dotted(`${percent(groups.share[part])} of the ${data.signed ? "variance" : "data"}`,
    ...["row", "column"].map((side) => groups[side] && `${side} ${groups[side][part]}`),
    spectra && `peak at band ${bands[spectra[part].indexOf(Math.max(...spectra[part]))]}`);
  if (byId("picture")) byId("picture").src = pictures[part];
  if (loadings) {
    const values = loadings.values[part];
    fill("loadings", table(["Column", "Loading"], loadings.names[part].map((name, at) =>
      [bdi(name), measured(signedMeter(values[at], largest(values)), String(values[at]))])), "This part is empty.");
  }
  if (groups.examples) {
    fill("examples", groups.examples[part].map((id, at) => element("div", {},
      ...(rebuilt ? [element("img", { src: rebuilt[part][at], alt: "" })] : []), bdi(id))), "None.");
  }
}

if (spectra) chart("spectra", (canvas) => {
  const { theme } = canvas, figure = canvas.start({ x_axis_label: "band", y_axis_label: "share of the peak" });
  const source = canvas.source(), look = { x: field("x"), y: field("y"), source };
  figure.multi_line({ xs: spectra.map(() => bands), ys: spectra, line_color: theme.pale, line_width: spectra.length > 8 ? 1 : 1.5 });
  figure.line({ ...look, line_color: theme.chosen, line_width: 2.5 });
  canvas.point(figure.scatter({ ...look, size: 8, alpha: 0 }), (at) => `Band ${bands[at]}: ${source.data.y[at]}`);
  return () => { source.data = { x: bands, y: spectra[Math.max(0, chosenPart())] }; };
}, chosenPart);

if (pictures) choices.querySelectorAll("img").forEach((picture, part) => { picture.src = pictures[part]; });
follow(() => view.part, showPart);
start();
