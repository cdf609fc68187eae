import { element, picture, text } from "../../test/support/svg.js";
import { grouped } from "./screen.js";
import { SLICE_MS } from "./traffic.js";

const [WIDTH, LEFT, RIGHT, TOP, PANEL, GAP] = [880, 70, 860, 96, 120, 44];
const BOTTOM = TOP + 2 * PANEL + GAP;

/** The next 1, 2 or 5 times a power of ten. */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, value)));
  return unit * [1, 2, 5, 10].find((factor) => factor * unit >= value);
}

/** Throughput above latency, with a band for each fault: `{ label, fromMs, toMs }`. */
export function timelineOf(title, slices, faults) {
  const totalMs = slices.length * SLICE_MS;
  const x = (ms) => LEFT + ((RIGHT - LEFT) * Math.min(ms, totalMs)) / totalMs;
  const panel = (top, name, series) => {
    const most = roundUp(Math.max(...series.flatMap(({ values }) => values)));
    const y = (value) => top + PANEL * (1 - value / most);
    return [
      text(LEFT, top - 8, name, { "font-weight": "bold" }),
      [0, most / 2, most].map((value) => [
        element("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value), stroke: "#0002" }),
        text(LEFT - 6, y(value) + 4, grouped(value), { "text-anchor": "end" }),
      ]),
      series.map(({ values, stroke }) => {
        const points = values.map(
          (v, at) => `${Math.round(x((at + 0.5) * SLICE_MS))},${Math.round(y(v))}`,
        );
        return element("polyline", {
          points: points.join(" "),
          fill: "none",
          stroke,
          "stroke-width": 1.5,
        });
      }),
    ];
  };
  const perSecond = (field) => slices.map((slice) => (1000 * slice[field]) / SLICE_MS);
  const bands = faults.map(({ label, fromMs, toMs }, at) => {
    const top = 40 + 16 * (at % 2);
    const box = { x: x(fromMs), y: top, width: x(toMs) - x(fromMs), height: BOTTOM - top };
    return [
      element("rect", { ...box, fill: "#e8590c", opacity: "0.14" }),
      text(box.x + 4, top + 13, label),
    ];
  });
  const seconds = Array.from({ length: totalMs / 5000 + 1 }, (_, at) =>
    text(x(at * 5000), BOTTOM + 18, `${at * 5} s`, { "text-anchor": "middle" }),
  );
  return picture(WIDTH, BOTTOM + 32, title, [
    bands,
    panel(TOP, "IDs a second (blue) and failed calls (red)", [
      { values: perSecond("ids"), stroke: "#1f6feb" },
      { values: perSecond("failed"), stroke: "#cf222e" },
    ]),
    panel(TOP + PANEL + GAP, "The longest wait of any call, ms", [
      { values: slices.map(({ waitMs }) => waitMs), stroke: "#8250df" },
    ]),
    seconds,
  ]);
}
