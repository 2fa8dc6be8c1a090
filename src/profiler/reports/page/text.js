// Numbers and elements. The data's text enters the page only as text nodes and attribute values, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function dot(colour) {
  const made = element("span", { className: "dot" });
  made.style.background = colour;
  return made;
}

const count = (value) => value.toLocaleString("en-US");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const times = (ratio) => `${ratio.toFixed(2)}×`;

// Three significant digits, but all of those before the point.
const figure = (value) => (value >= 999.5 ? count(Math.round(value)) : value.toPrecision(3));

function duration(seconds) {
  if (seconds >= 1) return `${figure(seconds)} s`;
  return seconds >= 1e-3 ? `${figure(seconds * 1e3)} ms` : `${figure(seconds * 1e6)} µs`;
}

function tickText(value) {
  if (value >= 1e15 || (value > 0 && value < 1e-4)) return value.toExponential(0).replace("+", "");
  const [unit, suffix] = [[1e12, "T"], [1e9, "G"], [1e6, "M"]].find(([least]) => value >= least) ?? [1, ""];
  return (value / unit).toLocaleString("en-US", { maximumSignificantDigits: 6 }) + suffix;
}

function offer(select, choices) {
  const before = select.value;
  select.replaceChildren(...choices.map(([value, text]) => element("option", { value }, text)));
  if (choices.some(([value]) => value === before)) select.value = before;
}
