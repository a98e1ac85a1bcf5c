// The view lives in the address. Links and controls only change that, and the page follows it.

const CHOICES = ["topic", "cluster", "item", "community", "node", "part"];
const LEFT_BEHIND = { section: null, document: null, passage: null };
const NO_CHOICE = Object.fromEntries(CHOICES.map((key) => [key, null]));
const parsed = (hash) => Object.fromEntries(new URLSearchParams(hash.slice(1)));
const addressOf = (keys) =>
  `#${new URLSearchParams(Object.entries(keys).filter(([, value]) => (value ?? "") !== ""))}`;
const followers = [];
let view = parsed(location.hash), lastRun;

/** Call `show` at the start, and whenever what `inputs` returns has changed. */
const follow = (inputs, show) => followers.push({ inputs, show });

function render() {
  for (const follower of followers) {
    const inputs = JSON.stringify([follower.inputs()]);
    if (inputs !== follower.seen) follower.show();
    follower.seen = inputs;
  }
}

function remember(method, address) {
  try {
    history[method]("seen", "", address);
  } catch { /* A preview pane may have no history. The page works without one. */ }
}

/** Change some keys. Changes of one `run`, such as the letters of a word, are one step for Back. */
function go(changes, run) {
  const address = addressOf({ ...view, ...changes });
  if (address === addressOf(view)) return;
  remember(run && run === lastRun ? "replaceState" : "pushState", address);
  [view, lastRun] = [parsed(address), run];
  render();
}

const choiceIn = (keys) => CHOICES.some((key) => key in keys);

/** Go where a link leads. A choice takes the place of the last one. */
function visit(changes, run) {
  go({ ...LEFT_BEHIND, ...(choiceIn(changes) && NO_CHOICE), ...changes }, run);
}

/** Bring what some keys name into view. Returns it, and whether the page had to move. */
function reveal(keys) {
  const target = keys.section ? byId(keys.section) : choiceIn(keys) ? byId("detail") : null;
  const top = target?.getBoundingClientRect().top;
  const moved = Boolean(target) && (Boolean(keys.section) || top < 0 || top > innerHeight / 2);
  if (moved) target.scrollIntoView();
  return { target, moved };
}

/** As a click on `source` does: go there, and take the reader's eye and the focus along. */
function travel(changes, source) {
  visit(changes);
  const { target, moved } = reveal(changes);
  if (moved || !source?.matches("#choices *")) target?.focus({ preventScroll: true });
}

const link = (keys, properties, ...children) => element("a", { href: addressOf(keys), ...properties }, ...children);

/** Keep a control and the key of the same name in step. A value that it lacks gives the usual one. */
function control(key, usual, also = () => ({})) {
  const input = byId(key);
  if (!input) return () => usual;
  const offers = (value) => (input.options ? [...input.options].some((option) => option.value === value)
    : input.type === "range" ? +value >= +input.min && +value <= +input.max : value !== undefined);
  const value = () => (offers(view[key]) ? view[key] : usual);
  const show = () => { if (input.value !== value()) input.value = value(); };
  input.oninput = () => go({ [key]: input.value === usual ? null : input.value, ...also(input.value) },
    input.options ? undefined : key);
  follow(value, show);
  addEventListener("pageshow", show); // a browser may bring back what the control held before
  return value;
}

/** Show what the address names. If it was seen before, the browser knows how far to scroll. */
function start() {
  [view, lastRun] = [parsed(location.hash), undefined];
  render();
  if (!history.state) reveal(view);
  remember("replaceState");
}

addEventListener("popstate", start);

// The second click of a double click would land on whatever the first has put in its place.
addEventListener("click", (event) => {
  if (event.detail < 2 || !event.target.closest("a, button, summary, dialog")) return;
  event.preventDefault();
  event.stopPropagation();
}, { capture: true });

addEventListener("click", (event) => {
  const source = event.target.closest("a[href^='#']");
  if (!source || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  travel(parsed(source.hash), source);
});
