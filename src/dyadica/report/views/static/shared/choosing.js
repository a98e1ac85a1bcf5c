// The list of choices at the side, and the panel that shows the chosen one.

const choices = byId("choices");
const listed = () => [...choices.querySelectorAll("a:not([hidden])")];
let marked;

/** A row of the list. */
function choice(keys, badge, name, figures) {
  return link(keys, { className: "choice single" },
    span("badge", badge), element("bdi", { className: "name" }, name), span("figures", figures));
}

/** Mark the row that leads to these keys. It is the list's one tab stop; arrows reach the rest. */
function markChosen(keys) {
  marked = keys;
  const rows = listed(), chosen = keys && rows.find((row) => row.hash === addressOf(keys));
  for (const row of choices.querySelectorAll("a")) {
    row.setAttribute("aria-current", row === chosen);
    row.tabIndex = row === (chosen || rows[0]) ? 0 : -1;
  }
  if (!chosen) return;
  const box = choices.getBoundingClientRect(), own = chosen.getBoundingClientRect();
  choices.scrollTop += Math.min(own.top - box.top, 0) + Math.max(own.bottom - box.bottom, 0);
}

/** Empty the panel and say why; or, without a reason, show it again. */
function sayNothing(reason) {
  byId("nothing").textContent = reason ?? "";
  document.body.classList.toggle("nothing", Boolean(reason));
}

function focusRow(row) {
  visit(parsed(row.hash), "arrows");
  row.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

/** The search box. While it has text, its best match is chosen; when cleared, `chosen()` stays. */
function searchBox(chosen) {
  const query = control("find", "", (text) => ({ ...NO_CHOICE, ...(!text.trim() && chosen()) }));
  byId("find")?.addEventListener("keydown", (event) => {
    const [first] = listed();
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter") travel({ ...NO_CHOICE, ...chosen() });
    else if (first) focusRow(first);
  });
  return () => query().trim();
}

choices.addEventListener("click", ({ target }) => {
  if (!target.matches(".more")) return;
  markChosen(marked);
  document.activeElement.scrollIntoView({ block: "nearest" });
});

choices.addEventListener("keydown", (event) => {
  const rows = listed(), at = rows.indexOf(document.activeElement);
  const steps = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1 };
  const next = rows[{ ...steps, Home: 0, End: rows.length - 1 }[event.key]];
  if (!next || event.altKey || event.metaKey) return; // those go back and forward
  event.preventDefault();
  focusRow(next);
});
