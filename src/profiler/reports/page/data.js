// The records that PageFile wrote, and questions about lists of them.
"use strict";

function readRecords() {
  const records = { head: [], row: [], comparison: [], change: [] };
  let last = {};
  for (const line of byId("records").textContent.split("\n")) {
    if (!line.startsWith("{")) continue;
    const differences = JSON.parse(line);
    last = { ...last, ...differences };
    if (Object.values(differences).includes(null))
      last = Object.fromEntries(Object.entries(last).filter(([, value]) => value !== null));
    records[last.kind].push(last);
  }
  return records;
}

const ranWell = (row) => row.result === "passed" || row.result === "not_verified";
const wentWrong = (row) => !ranWell(row) && row.result !== "not_run" && row.result !== "not_supported";
const isTimed = (row) => row.seconds > 0;
const flopRate = (row) => (isTimed(row) && row.flops > 0 ? row.flops / row.seconds : undefined);
const byteRate = (row) => (isTimed(row) && row.bytes > 0 ? row.bytes / row.seconds : undefined);
const titleOf = (field) => field.replace(/^[-#]/, "");

// Spreading a long list into Math.max would overflow the stack.
const largest = (items, value) => items.reduce((most, item) => (value(item) > most ? value(item) : most), -Infinity);
const smallest = (items, value) => -largest(items, (item) => -value(item));

function distinct(rows, field) {
  const values = new Set();
  for (const row of rows) if (row[field] !== undefined) values.add(row[field]);
  return [...values];
}

// The tags, then the arguments, each with the values that it takes.
function describingFields(rows) {
  const examples = rows.filter((row, index) => row.source !== rows[index - 1]?.source || row.order !== rows[index - 1]?.order);
  const tags = examples.flatMap((row) => Object.keys(row).filter((field) => field.startsWith("#")));
  const names = distinct(examples, "order").flatMap((order) => order.trim().split(" "));
  return [...new Set([...tags, ...names.map((name) => `-${name}`)])]
    .map((field) => ({ field, values: distinct(rows, field) }))
    .filter(({ values }) => values.length > 0)
    .map((found) => ({ ...found, isNumber: found.values.every((value) => Number.isFinite(Number(value))) }));
}

const isSize = ({ field }) => ["-m", "-n", "-k"].includes(field);
const varies = ({ values }) => values.length > 1;

// A value that only says that nothing special was asked for.
const isDull = ({ field, values }) =>
  field.startsWith("-") && /^(false|none|invalid|standard|universal|heuristic|automatic|\*|void:.*)$/.test(values[0]);

// Each word is either NAME=VALUE, or a part of any text.
function matcher(query) {
  const tests = query.split(/\s+/).filter(Boolean).map((word) => {
    const [, name, value] = word.match(/^-*(\w[\w-]*)=(.+)$/) ?? [];
    const part = word.toLowerCase();
    const isPart = (row) => {
      for (const field in row)
        if (field !== "order" && field !== "kind" && typeof row[field] === "string" && row[field].toLowerCase().includes(part))
          return true;
      return false;
    };
    return name && !value.startsWith(">") ? (row) => (row[`-${name}`] ?? row[`#${name}`] ?? row[name]) === value : isPart;
  });
  return (row) => tests.every((test) => test(row));
}
