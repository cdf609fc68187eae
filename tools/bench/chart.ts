import { element, picture, text } from "../../test/support/svg.js";
import { figure } from "./measure.js";

const [LEFT, BAR_WIDTH, ROW_HEIGHT, TOP] = [230, 340, 48, 52];

/** A pair of bars for each row. The rates span five powers of ten, so each row has its own scale. */
export function chartOf(results) {
  const rows = results.map(({ work, peer, ours, theirs, ratio }, at) => {
    const top = TOP + at * ROW_HEIGHT;
    const bar = (y, rate, name, fill) => {
      const width = (BAR_WIDTH * rate) / Math.max(ours, theirs);
      return [
        element("rect", { x: LEFT, y, width, height: 15, fill }),
        text(LEFT + width + 6, y + 12, `${figure(rate)}  ${name}`),
      ];
    };
    return [
      text(16, top + 12, work),
      text(16, top + 29, `${figure(ratio)} ×`, { "font-weight": "bold" }),
      bar(top, ours, "ticketd", "#1f6feb"),
      bar(top + 17, theirs, peer, "#a8b1bb"),
    ];
  });
  return picture(
    800,
    TOP + rows.length * ROW_HEIGHT,
    "IDs a second, each row to its own scale",
    rows,
  );
}
