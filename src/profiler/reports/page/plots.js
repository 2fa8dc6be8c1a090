// What the two charts show.
"use strict";

// A CPU's rates, and those of small problems, read better in the smaller unit.
const flopUnit = (rows) => (largest(rows, flopRate) >= 2e12 ? { title: "TFLOP/s", size: 1e12 } : { title: "GFLOP/s", size: 1e9 });

function pointsOf(rows, colourOf, across, up) {
  return rows.map((row) => ({ x: across(row), y: up(row), colour: colourOf(row), row })).filter(({ x, y }) => x > 0 && y > 0);
}

const axisOver = (points, key, ...more) => logAxis(smallest(points, (point) => point[key]), largest(points, (point) => point[key]), ...more);

function excuseFor(rows, otherwise) {
  if (rows.length === 0) return "No rows.";
  return rows.some(isTimed) ? otherwise : "Nothing was timed.";
}

// The card's roofs, one for each peak rate. Where none is known, the best rates that were measured stand in.
function roofsOf(rows) {
  const peaks = new Map(rows.filter((row) => row.peak_flops > 0).map((row) => [row.peak_flops, row.peak_bytes]));
  if (peaks.size > 0) return [...peaks].map(([flops, bytes]) => ({ flops, bytes }));
  return rows.length > 1 ? [{ flops: largest(rows, flopRate), bytes: largest(rows, byteRate), isMeasured: true }] : [];
}

function roofline(rows, colourOf, unit) {
  const points = pointsOf(rows, colourOf, (row) => row.bytes > 0 && row.flops / row.bytes, (row) => flopRate(row) / unit.size);
  const roofs = roofsOf(points.map(({ row }) => row));
  const ridges = roofs.map(({ flops, bytes }) => ({ x: flops / bytes, y: flops / unit.size }));
  const surroundings = ridges.flatMap(({ x, y }) => [{ x: x / 2, y: y / 2 }, { x: x * 3, y: y * 1.3 }]);
  const framed = points.concat(surroundings);
  let note = "No limit is known here";
  if (roofs.length > 0) {
    const [{ isMeasured, flops, bytes }] = roofs;
    note = `${isMeasured ? "Dashed: the best rates seen" : "The card's limits"} (${figure(flops / unit.size)} ${unit.title}, ${figure(bytes / 1e9)} GB/s)`;
  }
  return {
    points,
    note: points.length > 0 ? note : "",
    excuse: excuseFor(rows, "These operations count no flops."),
    xTitle: "Flops per byte",
    yTitle: unit.title,
    axes: (xTicks, yTicks) => [axisOver(framed, "x", xTicks), axisOver(framed, "y", yTicks)],
    lines: ({ from, to }) => ridges.map(({ x, y }, index) => ({
      through: [[from, (y * from) / x], [x, y], [to, y]],
      isDashed: roofs[index].isMeasured,
      label: `${figure(y)} ${unit.title}`,
    })),
  };
}

function speedChoices(rows, unit) {
  return [
    { key: "flops", title: unit.title, value: (row) => flopRate(row) / unit.size },
    { key: "bytes", title: "GB/s", value: (row) => byteRate(row) / 1e9 },
    { key: "share", title: "% of limit", value: (row) => 100 * row.share },
    { key: "time", title: "Time in µs", value: (row) => row.seconds * 1e6, isTime: true },
  ].filter(({ value }) => rows.some((row) => value(row) > 0));
}

// One argument that varies by itself is the natural axis; with several, it is the work.
function sizeChoices(rows, fields) {
  const isLength = ({ field, values }) =>
    !/^-(alpha|beta|split_k_slices|swizzle_size)$/.test(field) && values.every((value) => Number.isInteger(Number(value)));
  const sizes = fields.filter((field) => varies(field) && isLength(field));
  const ofArguments = sizes.map(({ field }) => ({ key: field, title: titleOf(field), value: (row) => Number(row[field]), base: 2 }));
  const ofWork = [{ key: "flops", title: "Flops" }, { key: "bytes", title: "Bytes" }]
    .map((choice) => ({ ...choice, value: (row) => row[choice.key] }))
    .filter(({ value }) => rows.some((row) => value(row) > 0));
  return ofArguments.length === 1 ? [...ofArguments, ...ofWork] : [...ofWork, ...ofArguments];
}

// A colour's line joins its best point in each of so many stretches of the axis.
function bestLines(points, axis, isTime) {
  const stretches = 48, best = new Map();
  for (const point of points) {
    if (!best.has(point.colour)) best.set(point.colour, []);
    const line = best.get(point.colour), at = Math.floor(axis.share(point.x) * stretches);
    if (!line[at] || (isTime ? point.y < line[at].y : point.y > line[at].y)) line[at] = point;
  }
  return [...best].map(([colour, line]) => ({ colour, through: line.filter(Boolean).map(({ x, y }) => [x, y]) }));
}

function speedAgainstSize(rows, colourOf, speed, size) {
  const points = speed && size ? pointsOf(rows, colourOf, size.value, speed.value) : [];
  return {
    points,
    excuse: excuseFor(rows, "No size is above zero."),
    xTitle: size?.title ?? "size",
    yTitle: speed?.title ?? "Speed",
    axes: (xTicks, yTicks) => [
      axisOver(points, "x", xTicks, size.base),
      speed.isTime ? axisOver(points, "y", yTicks) : linearAxis(largest(points, ({ y }) => y), yTicks),
    ],
    lines: (axis) => bestLines(points, axis, speed.isTime),
  };
}
