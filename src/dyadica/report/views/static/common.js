"use strict";
// What every page uses. Users' text enters the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const range = (size) => Array.from({ length: size }, (_, at) => at);
const whole = (number) => number.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const folded = (text) => text.normalize("NFKC").toLowerCase().trim();
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 1e-30);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);

function fill(id, children, otherwise = "") {
  const shown = children.length ? children : [element("p", { className: "quiet" }, otherwise)];
  byId(id).replaceChildren(...shown);
}

/** A labelled bar. `lengths` maps a class name to a length from 0 to 1, the hindmost first. */
function bar(label, lengths, figure, onclick) {
  const fills = Object.entries(lengths).map(([className, length]) =>
    element("span", { className, style: `width: ${100 * length}%` }));
  return element(onclick ? "button" : "div", { className: "bar", onclick, title: label },
    element("bdi", {}, label), span("meter", ...fills), span("quiet", figure));
}

const signedLength = (value, scale) => ({ [value < 0 ? "negative" : "main"]: Math.abs(value) / scale });

/** Mark one button of a list as chosen. It is the list's one tab stop; arrows reach the rest. */
function markChosen(list, chosen) {
  const buttons = [...list.querySelectorAll("button")];
  const stop = chosen && !chosen.hidden ? chosen : buttons.find((button) => !button.hidden);
  for (const button of buttons) {
    button.setAttribute("aria-current", button === chosen);
    button.tabIndex = button === stop ? 0 : -1;
  }
  if (!chosen || chosen.hidden) return;
  const box = list.getBoundingClientRect(), own = chosen.getBoundingClientRect();
  list.scrollTop += Math.min(own.top - box.top, 0) + Math.max(own.bottom - box.bottom, 0);
}

function walkWithArrows(list) {
  list.addEventListener("keydown", (event) => {
    const buttons = [...list.querySelectorAll("button:not([hidden])")];
    const at = buttons.indexOf(document.activeElement);
    const steps = { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1 };
    const next = buttons[{ ...steps, Home: 0, End: buttons.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.click();
  });
}

/** Bring the details into view if they are out of it, as on a phone. Arrow keys stay put. */
function reveal(event) {
  const { top } = byId("detail").getBoundingClientRect();
  if (event?.isTrusted !== false && (top < 0 || top > innerHeight * 0.6)) {
    byId("detail").scrollIntoView();
  }
}

function offerChoices(buttons, choose) {
  buttons.forEach((button, at) => { button.onclick = (event) => { choose(at); reveal(event); }; });
  walkWithArrows(byId("groups"));
}

/** As `reveal`, for a button that its own click removes: the focus must go somewhere. */
function moveToDetail() {
  reveal();
  byId("detail").focus({ preventScroll: true });
}
