// A sortable table that holds one page of its rows at a time, so that their number does not matter.
"use strict";

// A column has a `title` and a `value` for each row. It may have `show` (a value's text or nodes), `style` and `hint`
// (a row's class and tooltip), and `isNumber`.
class Table {
  constructor(holder, pageSize) {
    Object.assign(this, { holder, pageSize, order: null });
  }

  show(columns, rows) {
    this.columns = columns.filter((column) => rows.some((row) => column.value(row) !== undefined));
    this.rows = rows;
    this.sort();
  }

  sortBy({ title, isNumber }) {
    const isFalling = this.order?.title === title ? !this.order.isFalling : Boolean(isNumber);
    this.order = { title, isFalling };
    this.sort();
    this.holder.querySelector("th[aria-sort] button").focus({ preventScroll: true });
  }

  // Rows without a value come last either way.
  sort() {
    const column = this.columns.find(({ title }) => title === this.order?.title);
    this.sorted = this.rows;
    if (column) {
      const sign = this.order.isFalling ? -1 : 1;
      const keyed = this.rows.map((row) => [column.value(row), row]);
      const known = keyed.filter(([key]) => key !== undefined).sort(([a], [b]) => sign * ((a > b) - (a < b)));
      this.sorted = known.concat(keyed.filter(([key]) => key === undefined)).map(([, row]) => row);
    }
    this.draw(0);
  }

  draw(first) {
    if (this.rows.length === 0) return this.holder.replaceChildren(element("p", { className: "empty" }, "No rows."));
    const lines = this.sorted.slice(first, first + this.pageSize).map((row) =>
      element("tr", {}, ...this.columns.map((column) => this.cell(column, row))));
    const head = element("thead", {}, element("tr", {}, ...this.columns.map((column) => this.title(column))));
    const table = element("table", {}, head, element("tbody", {}, ...lines));
    this.holder.replaceChildren(element("div", { className: "scroll" }, table));
    if (this.rows.length > this.pageSize) this.holder.append(this.pager(first));
  }

  title(column) {
    const button = element("button", { type: "button", onclick: () => this.sortBy(column) }, column.title);
    const cell = element("th", { scope: "col", className: column.isNumber ? "number" : "" }, button);
    if (column.title === this.order?.title) cell.setAttribute("aria-sort", this.order.isFalling ? "descending" : "ascending");
    return cell;
  }

  cell(column, row) {
    const value = column.value(row);
    const className = `${column.isNumber ? "number" : ""} ${column.style?.(row) ?? ""}`.trim();
    const content = value === undefined ? "" : column.show?.(value, row) ?? String(value);
    const cell = element("td", { className }, ...[content].flat());
    const hint = column.hint?.(row) ?? (cell.textContent.length > 30 ? cell.textContent : "");
    if (hint) cell.title = hint;
    return cell;
  }

  pager(first) {
    const total = this.rows.length, last = Math.floor((total - 1) / this.pageSize) * this.pageSize;
    const targets = { First: 0, Previous: Math.max(first - this.pageSize, 0), Next: Math.min(first + this.pageSize, last), Last: last };
    const buttons = Object.entries(targets).map(([text, target], index) => {
      const onclick = () => {
        this.draw(target);
        this.holder.querySelectorAll(".pager button")[index].focus({ preventScroll: true });
      };
      return element("button", { type: "button", disabled: target === first, onclick }, text);
    });
    const place = `${count(first + 1)}–${count(Math.min(first + this.pageSize, total))} of ${count(total)}`;
    return element("div", { className: "pager" }, element("span", {}, place), ...buttons);
  }
}

const textColumn = (title, field, more = {}) => ({ title, value: (row) => row[field], ...more });
const numberColumn = (title, value, show) => ({ title, value, show, isNumber: true });

function fieldColumn({ field, isNumber }) {
  if (!isNumber) return textColumn(titleOf(field), field);
  return numberColumn(titleOf(field), (row) => (row[field] === undefined ? undefined : Number(row[field])), (_, row) => row[field]);
}
