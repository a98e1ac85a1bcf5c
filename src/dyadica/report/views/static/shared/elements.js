"use strict";
// Numbers as text, and the pieces of a page. Users' text enters only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const range = (size) => Array.from({ length: size }, (_, at) => at);
const whole = (number) => number.toLocaleString("en");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const dotted = (...facts) => facts.filter(Boolean).join(" · ");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 1e-30);

/** A function that works its value out when it is first called, so that the page opens sooner. */
function lazy(make) {
  let value;
  return () => (value ??= make());
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);
const bdi = (...children) => element("bdi", {}, ...children);
const remark = (text) => element("p", { className: "quiet" }, text);

function fill(id, children, otherwise = "") {
  byId(id).replaceChildren(...(children.length || !otherwise ? children : [remark(otherwise)]));
}

/** `lengths` maps a class name to a length from 0 to 1, or to a pair of ends; the hindmost first. */
function meter(lengths) {
  return span("meter", ...Object.entries(lengths).map(([className, length]) => {
    const [start, end] = Array.isArray(length) ? length : [0, length];
    return element("span", { className, style: `left: ${100 * start}%; width: ${100 * (end - start)}%` });
  }));
}

const signedMeter = (value, scale) => meter({ [value < 0 ? "negative" : "main"]: Math.abs(value) / scale });

/** A cell with a figure after a bar. */
const measured = (bar, figure) => span("measured", bar, span("", figure));

/** A table in a list, or nothing without rows. The first column names, and the others are figures. */
function table(heads, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = element("tbody", {}, ...rows.map((cells) => line("td", cells)));
  return rows.length ? [element("table", {}, element("thead", {}, line("th", heads)), body)] : [];
}

/** Show the first of many rows, with a button for more. `make` turns some rows into elements. */
function paged(id, rows, make, step, otherwise, count = step) {
  fill(id, make(rows.slice(0, count)), otherwise);
  if (count >= rows.length) return;
  function onclick() {
    paged(id, rows, make, step, otherwise, count + Math.max(step, 18));
    const entries = byId(id).querySelectorAll(":scope > a, tbody a");
    entries[count]?.focus();
  }
  byId(id).append(element("button", { className: "plain more", onclick },
    `Show more (${whole(count)} of ${whole(rows.length)})`));
}
