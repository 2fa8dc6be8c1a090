// What `stiletto report` found between the first run and each later one.
"use strict";

const isRegression = ({ verdict }) => verdict === "slower" || verdict === "broken";

function changeColumns(changes) {
  const style = (change) => (isRegression(change) ? "bad" : ["faster", "mended"].includes(change.verdict) ? "good" : "quiet");
  const signed = (share) => `${share > 0 ? "+" : "−"}${percent(Math.abs(share))}`;
  const growth = ({ before, after }) => (before > 0 && after > 0 ? after / before - 1 : undefined);
  return [
    textColumn("Verdict", "verdict", { style }),
    { ...numberColumn("Time", growth, signed), style },
    numberColumn("Before", (change) => change.before, duration),
    numberColumn("After", (change) => change.after, duration),
    textColumn("Operation", "operation"),
    ...describingFields(changes).filter((field) => varies(field) || isSize(field)).map(fieldColumn),
    textColumn("Kernel", "kernel", { style: () => "name" }),
  ];
}

function comparisonCard(comparison, changes) {
  const title = element("h2", {}, `${comparison.source} against ${comparison.baseline}`);
  const holder = element("div", {});
  if (changes.length > 0) new Table(holder, 10).show(changeColumns(changes), changes);
  const heading = element("div", { className: "heading" }, title, element("p", {}, comparison.summary));
  return element("section", { className: "card" }, heading, holder);
}

function showChanges({ comparison: comparisons, change: changes }) {
  byId("changes").append(...comparisons.map((comparison) =>
    comparisonCard(comparison, changes.filter(({ source }) => source === comparison.source))));
}
