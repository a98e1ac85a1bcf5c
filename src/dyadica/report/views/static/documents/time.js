// The chosen group's share over time.

const period = control("period", trends?.default);
const current = () => trends.by_period[period()];

function trendInWords(group) {
  const { periods, movements, share, low, high } = current(), at = movements.number.indexOf(groups.number[group]);
  const halves = `${percent(movements.earlier[at])} of the earlier half of the documents, and ${percent(movements.later[at])} of the later`;
  const trend = movements.trend[at] ? `It is ${movements.trend[at]}: ${halves}.` : `It neither rises nor falls beyond chance: ${halves}.`;
  const peak = movements.peak[at];
  if (peak === null) return trend;
  const when = `${period() === "day" ? "on" : "in"} ${periods.name[peak]}`;
  const size = `${percent(share[group][peak])} of ${counted(periods.documents[peak], "document")}`
    + ` (${percent(low[group][peak])} to ${percent(high[group][peak])})`;
  return movements.clear_peak[at] ? `${trend} It peaks ${when}, at ${size}.`
    : `${trend} Its surest high is ${when}, at ${size}, which may be chance.`;
}

function showTrend() {
  const group = chosenGroup(), { periods, share, low, high } = current();
  if (group < 0) return;
  const strays = periods.name.filter((_, at) => periods.stray[at]);
  byId("trend-about").textContent = trendInWords(group);
  byId("trend-strays").textContent = strays.length
    ? `Far from all other dates, and so only in the table: ${shortened(strays.join(", "), 200)}.` : "";
  fill("trend-table", table([capital(period()), "Share", "95% interval", "Documents"], periods.name.map((name, at) =>
    [capital(name), percent(share[group][at]), `${percent(low[group][at])} to ${percent(high[group][at])}`, whole(periods.documents[at])])));
}

/** The chart's points. Its height suits the periods that have enough documents to go by. */
function trendPoints(group) {
  const { periods, share, low, high } = current(), shown = range(periods.name.length).filter((at) => !periods.stray[at]);
  const sizeable = shown.filter((at) => periods.sizeable[at]);
  const highest = (values) => largest((sizeable.length ? sizeable : shown).map((at) => values[group][at]));
  const top = Math.max(0.01, Math.min(highest(high), 2 * highest(share) + 0.01));
  const capped = (values) => shown.map((at) => Math.min(values[group][at], top));
  return {
    top,
    points: {
      at: shown, x: shown.map((at) => Date.parse(periods.period[at])), y: capped(share), low: capped(low), high: capped(high),
      marker: shown.map((at) => (share[group][at] > top ? "triangle" : "circle")),
      alpha: shown.map((at) => (periods.sizeable[at] ? 1 : 0)),
    },
  };
}

/** Runs of points with no empty period between them. */
function stretches({ at, x, y }) {
  const starts = range(at.length).filter((point) => point === 0 || !current().periods.follows[at[point]]);
  const cut = (values) => starts.map((start, run) => values.slice(start, starts[run + 1]));
  return { xs: cut(x), ys: cut(y) };
}

if (trends) {
  follow(() => [chosenGroup(), period()], showTrend);
  chart("trend", (canvas) => {
    const { theme } = canvas, source = canvas.source(), lines = canvas.source(), x = field("x");
    const figure = canvas.start({ x_axis_type: "datetime", x_range: [0, 1], y_range: [0, 1] });
    canvas.percentages("0.[0]%");
    figure.xaxes[0].formatter.setv({ days: "%d %b", months: "%b %Y" });
    const intervals = figure.segment({ x0: x, x1: x, y0: field("low"), y1: field("high"), source, line_color: theme.pale });
    figure.multi_line({ xs: field("xs"), ys: field("ys"), source: lines, line_color: theme.chosen, line_width: 2 });
    const dots = figure.scatter({ x, y: field("y"), source, marker: field("marker"), color: theme.chosen, fill_alpha: field("alpha") });
    canvas.point(dots, (point) => {
      const { periods, share } = current(), at = source.data.at[point];
      return `${capital(periods.name[at])}: ${percent(share[chosenGroup()][at])} of ${counted(periods.documents[at], "document")}`;
    });
    return () => {
      const { top, points } = trendPoints(Math.max(0, chosenGroup())), [first, last] = [points.x[0], points.x.at(-1)];
      const margin = Math.max(0.03 * (last - first), 43_200_000), crowded = points.x.length > canvas.width / 12;
      figure.x_range.setv({ start: first - margin, end: last + margin });
      figure.y_range.setv({ start: 0, end: 1.06 * top });
      [dots.glyph.size, intervals.glyph.line_width] = crowded ? [4, 1.5] : [8, 4];
      [source.data, lines.data] = [points, stretches(points)];
    };
  }, () => [chosenGroup(), period()]);
}
