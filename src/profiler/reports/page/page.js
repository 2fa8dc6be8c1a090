// Puts the page together, and draws it again when a control changes.
"use strict";

function summaryFigures(records) {
  const rows = records.row, figures = [];
  const add = (title, value, detail, className = "") =>
    figures.push(element("div", {}, element("p", {}, title), element("strong", { className }, value), element("p", {}, detail)));
  const known = (field) => rows.map((row) => row[field]).filter((value) => value > 0).sort((a, b) => a - b);

  const wrong = rows.filter(wentWrong).length, passed = rows.filter(({ result }) => result === "passed").length;
  add("Results", count(rows.length), `${count(passed)} passed verification`);
  if (wrong > 0) add("Wrong or failed", count(wrong), "sort by Result to see them", "bad");
  const unit = flopUnit(rows), flops = largest(rows, flopRate), bytes = largest(rows, byteRate);
  if (flops > 0) add("Fastest", figure(flops / unit.size), unit.title);
  if (bytes > 0) add("Most bandwidth", figure(bytes / 1e9), "GB/s");
  const shares = known("share"), speedups = known("speedup");
  if (shares.length > 0) add("Of the limit", percent(shares[shares.length >> 1]), `median; at best ${percent(shares.at(-1))}`);
  if (speedups.length > 0) {
    const mean = Math.exp(speedups.reduce((sum, speedup) => sum + Math.log(speedup), 0) / speedups.length);
    add("Speed-up over peers", times(mean), `geometric mean of ${count(speedups.length)}`);
  }
  if (records.comparison.length > 0) {
    const regressions = records.change.filter(isRegression).length;
    const matched = records.comparison.reduce((sum, comparison) => sum + comparison.matched, 0);
    add("Regressions", count(regressions), `in ${counted(matched, "matched problem")}`, regressions > 0 ? "bad" : "");
  }
  return figures;
}

class Page {
  constructor(records) {
    this.rows = records.row;
    this.hasSources = distinct(this.rows, "source").length > 1;
    this.hidden = new Set();
    this.table = new Table(byId("results"), 25);
    this.charts = ["roofline", "speeds"].map((id) => new Chart(byId(id), (point) => this.describe(point)));

    const operations = distinct(this.rows, "operation");
    const places = [...distinct(this.rows, "device").slice(0, 3), ...distinct(this.rows, "source")];
    byId("subject").textContent = [operations.join(", "), ...places].filter(Boolean).join(" · ");
    byId("program").textContent = records.head[0].program;
    byId("command").textContent = records.head[0].command ?? "";
    byId("figures").append(...summaryFigures(records));
    showChanges(records);

    offer(byId("operation"), [["", "all"], ...operations.map((operation) => [operation, operation])]);
    byId("operation").parentElement.hidden = operations.length < 2;
    byId("operation").onchange = () => this.chooseOperation();
    byId("colour").onchange = () => this.chooseColours();
    byId("search").oninput = () => this.filter();
    byId("speed").onchange = byId("size").onchange = window.onresize = () => this.drawCharts();
    this.chooseOperation();
  }

  chooseOperation() {
    const operation = byId("operation").value;
    this.chosen = this.rows.filter((row) => !operation || row.operation === operation);
    this.fields = describingFields(this.chosen);
    this.unit = flopUnit(this.chosen);
    this.hasOperations = distinct(this.chosen, "operation").length > 1;

    const constants = this.fields.filter((field) => !varies(field) && !isSize(field) && !isDull(field));
    byId("constants").replaceChildren(...constants.map(({ field, values }) => element("code", {}, `${titleOf(field)}=${values[0].slice(0, 120)}`)));
    const others = [...this.fields, ...["operation", "kernel"].map((field) => ({ field, values: distinct(this.chosen, field) }))];
    const groupings = others.filter((field) => varies(field) && field.values.length <= this.palette().length);
    offer(byId("colour"), [["", "provider"], ...groupings.map(({ field }) => [field, titleOf(field)])]);
    // With one provider, the types say more.
    const isAlone = !this.hasSources && distinct(this.chosen, "provider").length === 1;
    if (isAlone && !byId("colour").value) byId("colour").value = groupings.find(({ isNumber, field }) => !isNumber && field !== "kernel")?.field ?? "";
    this.chooseColours();
  }

  palette() {
    return themeValue("--series").split(" ");
  }

  chooseColours() {
    const field = byId("colour").value;
    this.seriesOf = field ? (row) => row[field] ?? "none" : (row) => (this.hasSources ? `${row.provider} in ${row.source}` : row.provider);
    this.hidden.clear();
    this.paint();
  }

  paint() {
    const palette = this.palette(), names = [...new Set(this.chosen.map(this.seriesOf))];
    const colours = new Map(names.map((name, index) => [name, palette[index % palette.length]]));
    this.colourOf = (row) => colours.get(this.seriesOf(row));
    byId("legend").replaceChildren(...names.map((name) => {
      const button = element("button", { type: "button", ariaPressed: !this.hidden.has(name) }, dot(colours.get(name)), name);
      button.onclick = () => {
        if (!this.hidden.delete(name)) this.hidden.add(name);
        button.ariaPressed = !this.hidden.has(name);
        this.filter();
      };
      return button;
    }));
    this.filter();
  }

  filter() {
    const matches = matcher(byId("search").value);
    this.shown = this.chosen.filter((row) => !this.hidden.has(this.seriesOf(row)) && matches(row));
    this.table.show(this.columns(), this.shown);
    this.drawCharts();
  }

  drawCharts() {
    const pick = (id, choices) => {
      offer(byId(id), choices.map(({ key, title }) => [key, title]));
      return choices.find(({ key }) => key === byId(id).value);
    };
    const speed = pick("speed", speedChoices(this.chosen, this.unit)), size = pick("size", sizeChoices(this.chosen, this.fields));
    byId("speed").parentElement.hidden = !speed;
    const roofs = roofline(this.shown, this.colourOf, this.unit);
    byId("roof-note").textContent = roofs.note;
    this.charts[0].show(roofs);
    this.charts[1].show(speedAgainstSize(this.shown, this.colourOf, speed, size));
  }

  shownFields() {
    return this.fields.filter((field) => varies(field) || isSize(field));
  }

  columns() {
    const meter = (share) => {
      const bar = element("span", { className: "meter" });
      bar.style.setProperty("--share", percent(share));
      return [percent(share), bar];
    };
    return [
      textColumn("Provider", "provider", { show: (provider, row) => [dot(this.colourOf(row)), provider] }),
      ...(this.hasSources ? [textColumn("Run", "source")] : []),
      ...(this.hasOperations ? [textColumn("Operation", "operation")] : []),
      ...this.shownFields().map(fieldColumn),
      textColumn("Result", "result", { style: (row) => (wentWrong(row) ? "bad" : row.result === "passed" ? "good" : "quiet"), hint: (row) => row.note }),
      numberColumn("Time", (row) => row.seconds, duration),
      numberColumn(this.unit.title, flopRate, (rate) => figure(rate / this.unit.size)),
      numberColumn("GB/s", byteRate, (rate) => figure(rate / 1e9)),
      numberColumn("Of limit", (row) => row.share, meter),
      { ...numberColumn("Speed-up", (row) => row.speedup, times), style: (row) => (row.speedup >= 1 ? "good" : "bad") },
      textColumn("Kernel", "kernel", { style: () => "name" }),
    ];
  }

  describe({ row, colour }) {
    const values = this.shownFields().filter(({ field }) => field in row).map(({ field }) => `${titleOf(field)}=${row[field].slice(0, 60)}`);
    const rates = [duration(row.seconds)];
    if (row.flops > 0) rates.push(`${figure(flopRate(row) / this.unit.size)} ${this.unit.title}`);
    if (row.bytes > 0) rates.push(`${figure(byteRate(row) / 1e9)} GB/s`);
    return [
      element("p", {}, dot(colour), element("strong", {}, row.provider), ` ${row.operation}${this.hasSources ? ` in ${row.source}` : ""}`),
      element("p", {}, values.join(" ")),
      element("p", {}, rates.join(" · ")),
      element("p", { className: "name quiet" }, row.kernel ?? ""),
    ];
  }
}

const systemTheme = matchMedia("(prefers-color-scheme: dark)");
const setTheme = (isDark) => (document.documentElement.dataset.theme = isDark ? "dark" : "light");
setTheme(systemTheme.matches);

addEventListener("DOMContentLoaded", () => {
  const page = new Page(readRecords());
  const changeTheme = (isDark) => {
    setTheme(isDark);
    page.paint();
  };
  systemTheme.onchange = () => changeTheme(systemTheme.matches);
  byId("theme").onclick = () => changeTheme(document.documentElement.dataset.theme !== "dark");
});
