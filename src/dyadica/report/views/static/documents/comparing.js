// How the chosen group differs by a column.

const column = control("by", comparisons[0]?.name);
const figure = (value) => value?.toLocaleString("en", { maximumSignificantDigits: 4 }) ?? "?";

function betweenGroups({ rows: all }, own) {
  const scale = largest(own.map((row) => all.high[row] ?? all.share[row]));
  const findings = ["more", "less"].flatMap((finding) => {
    const names = own.filter((row) => all.finding[row] === finding).map((row) => all.group[row]);
    const whom = names.length > 6 ? `${names.length} groups` : names.join(", ");
    return names.length ? [`It takes ${finding} than elsewhere for ${whom}.`] : [];
  });
  const cells = (row) => {
    const [share, low, high] = [all.share[row] ?? 0, all.low[row] ?? 0, all.high[row] ?? 0];
    const name = span("", bdi(all.group[row]), " ", all.finding[row] ? span(`finding ${all.finding[row]}`, all.finding[row]) : "");
    return [name, measured(meter({ main: share / scale, interval: [low / scale, high / scale] }), percent(share)),
      `${percent(low)} to ${percent(high)}`, `${whole(all.documents[row])} of ${whole(all.total[row])}`];
  };
  return [element("p", {}, findings.join(" ") || "No group differs from the others beyond chance."),
    ...table(["Group", "Share", "95% interval", `Main ${noun} of`], own.map(cells))];
}

function alongNumbers({ name, rows: all }, [row]) {
  const finding = all.finding[row] ? `It goes with a ${all.finding[row]} ${name}.` : `It does not change with ${name} beyond chance.`;
  return [element("p", {}, `${finding} The mean of its ${counted(all.documents[row], "document")} is `
    + `${figure(all.mean[row])} (${figure(all.low[row])} to ${figure(all.high[row])}).`)];
}

function showComparison() {
  const compared = comparisons.find(({ name }) => name === column()), number = groups.number[chosenGroup()];
  if (compared.reason || number === undefined) return fill("comparison", [], compared.reason);
  const own = range(compared.rows.number.length).filter((row) => compared.rows.number[row] === number);
  const left = data.total - compared.documents;
  fill("comparison", [...(compared.rows.group ? betweenGroups : alongNumbers)(compared, own),
    remark(`Findings allow for the number of tests.${left ? ` Left out: ${counted(left, "document")} with no ${compared.name} or no ${noun}.` : ""}`)]);
}

if (comparisons.length) follow(() => [chosenGroup(), column()], showComparison);
