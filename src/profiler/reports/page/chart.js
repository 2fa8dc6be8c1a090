// Points and lines on a canvas, which stays quick with as many points as SVG could not bear.
"use strict";

const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

// An axis has `from` and `to`, its `ticks`, and `share`, which gives a value's place on it from 0 to 1.
function logAxis(least, most, mostTicks, base = 10) {
  const margin = Math.max((most / least) ** 0.04, most / least < 4 ? Math.sqrt((4 * least) / most) : 1);
  const [from, to] = [least / margin, most * margin];
  const power = (value) => Math.log(value) / Math.log(base);
  const ticksAt = (factors, stride) => {
    const ticks = [];
    for (let exponent = Math.floor(power(from) / stride) * stride; exponent <= power(to); exponent += stride)
      ticks.push(...factors.map((factor) => factor * base ** exponent));
    return ticks.filter((tick) => tick >= from && tick <= to);
  };
  const plans = [...(base === 10 ? [[[1, 2, 3, 5, 7], 1], [[1, 2, 5], 1], [[1, 3], 1]] : []), ...[1, 2, 3, 4, 6, 12, 100].map((stride) => [[1], stride])];
  const ticks = plans.map((plan) => ticksAt(...plan)).find((found) => found.length <= mostTicks) ?? [];
  return { from, to, ticks, share: (value) => Math.log(value / from) / Math.log(to / from) };
}

function linearAxis(most, mostTicks) {
  const rough = (1.05 * most) / (mostTicks - 1), unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const steps = Math.ceil((1.05 * most) / step), to = steps * step;
  return { from: 0, to, ticks: Array.from({ length: steps + 1 }, (_, index) => index * step), share: (value) => value / to };
}

// A plot has `points` ({x, y, colour, row}), `xTitle`, `yTitle`, `axes(xTicks, yTicks)`, and `lines(xAxis)`, each of
// which has `through` and perhaps `colour`, `isDashed` and `label`. One without points has an `excuse`.
class Chart {
  constructor(holder, describe) {
    Object.assign(this, { holder, describe });
    this.canvas = element("canvas", { role: "img", onpointermove: (event) => this.point(event), onpointerleave: () => this.highlight() });
    [this.excuse, this.ring, this.tip] = ["empty", "ring", "tip"].map((className) => element("div", { className, hidden: true }));
    holder.append(this.canvas, this.excuse, this.ring, this.tip);
  }

  show(plot) {
    this.points = plot.points;
    this.highlight();
    Object.assign(this.excuse, { hidden: plot.points.length > 0, textContent: plot.excuse });
    this.canvas.setAttribute("aria-label", `${plot.yTitle} against ${plot.xTitle}: ${counted(plot.points.length, "point")}`);

    const { clientWidth: width, clientHeight: height } = this.holder;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    if (plot.points.length === 0) return;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${getComputedStyle(this.holder).fontFamily}`;

    const [x, y] = plot.axes(Math.max(3, Math.floor(width / 75)), 8);
    const left = 32 + largest(y.ticks, (tick) => pen.measureText(tickText(tick)).width);
    const box = { left, right: width - 16, top: 10, bottom: height - 44 };
    const place = (across, up) => [
      box.left + x.share(across) * (box.right - box.left),
      box.bottom - y.share(up) * (box.bottom - box.top),
    ];
    this.drawAxes(pen, box, plot, x.ticks.map((tick) => [tick, place(tick, y.to)[0]]), y.ticks.map((tick) => [tick, place(x.to, tick)[1]]));
    for (const point of plot.points) [point.left, point.top] = place(point.x, point.y);
    this.drawPoints(pen);
    this.drawLines(pen, box, plot.lines(x), place);
  }

  drawAxes(pen, box, plot, xTicks, yTicks) {
    pen.fillStyle = themeValue("--line");
    for (const [, left] of xTicks) pen.fillRect(Math.round(left), box.top, 1, box.bottom - box.top);
    for (const top of [box.bottom, ...yTicks.map((tick) => tick[1])]) pen.fillRect(box.left, Math.round(top), box.right - box.left, 1);

    Object.assign(pen, { fillStyle: themeValue("--quiet"), textBaseline: "middle", textAlign: "right" });
    for (const [tick, top] of yTicks) pen.fillText(tickText(tick), box.left - 8, top);
    pen.textAlign = "center";
    for (const [tick, left] of xTicks) pen.fillText(tickText(tick), left, box.bottom + 14);
    pen.fillText(plot.xTitle, (box.left + box.right) / 2, box.bottom + 35);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(plot.yTitle, -(box.top + box.bottom) / 2, 8);
    pen.restore();
  }

  // A pixel gets one point of each colour.
  drawPoints(pen) {
    const total = this.points.length, radius = total > 5000 ? 1.5 : total > 300 ? 2.5 : 4;
    const drawn = new Set();
    pen.globalAlpha = total > 5000 ? 0.35 : total > 300 ? 0.6 : 0.85;
    for (const { left, top, colour } of this.points) {
      const spot = `${Math.round(left)} ${Math.round(top)} ${colour}`;
      if (drawn.has(spot)) continue;
      drawn.add(spot);
      pen.fillStyle = colour;
      pen.beginPath();
      pen.arc(left, top, radius, 0, 2 * Math.PI);
      pen.fill();
    }
    pen.globalAlpha = 1;
  }

  drawLines(pen, box, lines, place) {
    pen.beginPath();
    pen.rect(box.left, box.top - 8, box.right - box.left, box.bottom - box.top + 8);
    pen.clip();
    Object.assign(pen, { lineJoin: "round", lineWidth: 1.75, textAlign: "right", fillStyle: themeValue("--quiet") });
    for (const line of lines) {
      pen.strokeStyle = line.colour ?? themeValue("--quiet");
      pen.setLineDash(line.isDashed ? [5, 5] : []);
      pen.beginPath();
      for (const corner of line.through) pen.lineTo(...place(...corner));
      pen.stroke();
      if (!line.label) continue;
      const [left, top] = place(...line.through.at(-1));
      pen.fillText(line.label, left - 4, top - 9);
    }
  }

  point({ offsetX, offsetY }) {
    let nearest, least = 24 ** 2;
    for (const point of this.points) {
      const distance = (point.left - offsetX) ** 2 + (point.top - offsetY) ** 2;
      if (distance < least) [nearest, least] = [point, distance];
    }
    this.highlight(nearest);
  }

  highlight(point) {
    this.ring.hidden = this.tip.hidden = !point;
    if (!point) return;
    this.tip.replaceChildren(...this.describe(point));
    const left = Math.max(0, Math.min(point.left - this.tip.offsetWidth / 2, this.holder.clientWidth - this.tip.offsetWidth));
    const top = point.top > this.holder.clientHeight / 2 ? point.top - this.tip.offsetHeight - 14 : point.top + 14;
    Object.assign(this.ring.style, { left: `${point.left}px`, top: `${point.top}px` });
    Object.assign(this.tip.style, { left: `${left}px`, top: `${top}px` });
  }
}
