// The page for parts of pictures, cubes and tables.

const { groups, pictures, spectra, bands, loadings, rebuilt } = data;
const buttons = [...byId("groups").children];
let chosen = 0;

function choose(part) {
  chosen = part;
  markChosen(byId("groups"), buttons[part]);
  byId("heading").textContent = `Part ${part}`;
  const origins = ["row", "column"].filter((side) => groups[side]).map((side) => `${side} ${groups[side][part]}`);
  const peak = spectra ? [`peak at band ${bands[spectra[part].indexOf(Math.max(...spectra[part]))]}`] : [];
  byId("about").textContent = [`${percent(groups.share[part])} of the ${data.signed ? "variance" : "data"}`,
    ...origins, ...peak].join(" · ");
  if (byId("picture")) byId("picture").src = pictures[part];
  if (loadings) {
    const values = loadings.values[part];
    fill("loadings", loadings.names[part].map((name, at) =>
      bar(name, signedLength(values[at], largest(values)), String(values[at]))), "This part is empty.");
  }
  if (groups.examples) {
    fill("examples", groups.examples[part].map((id, at) => element("div", {},
      ...(rebuilt ? [element("img", { src: rebuilt[part][at], alt: "" })] : []), element("bdi", {}, id))), "None.");
  }
  updateCharts();
}

if (spectra) chart("spectra", (canvas) => {
  const figure = canvas.start({ x_axis_label: "band", y_axis_label: "share of the peak" });
  const source = canvas.oneAmongMany(bands, spectra), look = { x: field("x"), y: field("y"), source };
  canvas.point(figure.scatter({ ...look, size: 8, alpha: 0 }), (at) => `Band ${bands[at]}: ${spectra[chosen][at]}`);
  return () => { source.data = { x: bands, y: spectra[chosen] }; };
});

if (pictures) buttons.forEach((button, part) => { button.querySelector("img").src = pictures[part]; });
offerChoices(buttons, choose);
choose(0);
