// BokehJS charts. Each is drawn when it nears the screen, and again at a new width or theme.

let chartCount = 0;
const libraryReady = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve))
  .then(() => Bokeh.logger.set_level("warn"));

function currentTheme() {
  const style = getComputedStyle(document.body);
  const names = ["card", "ink", "quiet", "line", "main", "wash", "pale", "chosen"];
  const colours = names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
  return { ...Object.fromEntries(colours), font: style.fontFamily };
}

/** `build(canvas)` adds the glyphs. It may return a function to call when the `inputs` change. */
function chart(id, build, inputs = () => null) {
  const host = byId(id);
  let plot, update, drawn, near = false, queue = libraryReady;
  async function draw() {
    const theme = currentTheme(), state = `${host.clientWidth} ${theme.card}`;
    if (!near || !host.clientWidth || state === drawn) return;
    drawn = state;
    plot?.remove();
    const canvas = new Canvas(host, theme);
    update = build(canvas);
    update?.();
    plot = await Bokeh.Plotting.show(canvas.figure, host);
    host.dataset.drawn = theme.card;
  }
  const redraw = () => (queue = queue.then(draw));
  const approach = () => { near = true; redraw(); };
  new IntersectionObserver((seen) => seen.some((entry) => entry.isIntersecting) && approach(),
    { rootMargin: "300px" }).observe(host);
  new ResizeObserver(redraw).observe(host);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  setTimeout(approach, 1500 + 300 * chartCount++); // in the end all are drawn, ready to print
  follow(inputs, () => update?.());
}

const field = (name) => ({ field: name });

class Canvas {
  constructor(host, theme) {
    Object.assign(this, { host, theme, width: host.clientWidth, height: host.clientHeight });
  }

  /** Start the figure. A `bare` one has no axes and no margins. */
  start({ bare = false, ...options }) {
    const { theme, width, height } = this;
    const margins = bare ? { x_axis_type: null, y_axis_type: null, min_border: 0 } : { min_border_right: 18 };
    this.figure = Bokeh.Plotting.figure({
      width, height, tools: [], toolbar_location: null, outline_line_color: null,
      background_fill_color: null, border_fill_color: null, ...margins, ...options,
    });
    for (const axis of this.figure.axes) {
      axis.setv({
        axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null,
        major_label_text_color: theme.quiet, major_label_text_font: theme.font,
        axis_label_text_color: theme.quiet, axis_label_text_font: theme.font,
        axis_label_text_font_style: "normal", axis_label_text_font_size: "12px",
      });
    }
    for (const axis of this.figure.xaxes) {
      axis.ticker.desired_num_ticks = Math.max(3, Math.floor(width / 110));
    }
    for (const grid of this.figure.center) {
      grid.grid_line_color = grid.dimension === 1 ? theme.line : null;
    }
    return this.figure;
  }

  source(columns = {}) {
    return new Bokeh.ColumnDataSource({ data: columns });
  }

  percentages(format = "0%") {
    this.figure.yaxes[0].formatter = new Bokeh.NumeralTickFormatter({ format });
  }

  text(options) {
    return this.figure.text({
      x: field("x"), y: field("y"), text: field("text"), text_align: "center",
      text_baseline: "middle", text_color: this.theme.ink, text_font: this.theme.font,
      text_font_size: "12px", ...options,
    });
  }

  /** Show `describe(row)` over a glyph, and call `choose(row)` when it is clicked or tapped. */
  point(renderer, describe, choose, options = {}) {
    const { theme, host } = this, renderers = [renderer];
    const tooltips = (_, { index }) => element("div",
      { style: `max-width: 260px; font: 12px ${theme.font}; white-space: pre-line` }, describe(index));
    this.figure.add_tools(new Bokeh.HoverTool({ renderers, tooltips, limit: 1, ...options }));
    if (!choose) return;
    const callback = (_, { source }) => choose(source.inspected.indices[0]);
    this.figure.add_tools(new Bokeh.TapTool({ renderers, behavior: "inspect", callback }));
    host.style.cursor = "pointer";
  }
}

data.curves.forEach(({ points }, at) => chart(`curve-${at}`, (canvas) => {
  const figure = canvas.start({ x_axis_label: "iteration", y_axis_label: "loss" });
  const look = { x: field("iteration"), y: field("loss"), source: canvas.source(points) };
  figure.xaxes[0].ticker.min_interval = 1;
  if (largest(points.loss) >= 1e5) {
    figure.yaxes[0].formatter = new Bokeh.NumeralTickFormatter({ format: "0.[000]a" });
  }
  figure.line({ ...look, line_color: canvas.theme.main, line_width: 2 });
  canvas.point(figure.scatter({ ...look, size: 8, alpha: 0 }),
    (row) => `Iteration ${points.iteration[row]}: ${points.loss[row].toPrecision(6)}`);
}));
