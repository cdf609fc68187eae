const escaped = (text) => String(text).replace(/[<>&"]/g, (c) => `&#${c.charCodeAt(0)};`);

/** One element. Numbers are rounded, to keep the file small. */
export function element(name, attributes, text = "") {
  const pairs = Object.entries(attributes).map(
    ([key, value]) => `${key}="${escaped(typeof value === "number" ? +value.toFixed(1) : value)}"`,
  );
  return `<${name} ${pairs.join(" ")}>${escaped(text)}</${name}>`;
}

export const text = (x, y, content, attributes) =>
  element("text", { x, y, ...attributes }, content);

/** On white, so that it reads on a dark page too. */
export function picture(width, height, title, elements) {
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="sans-serif" font-size="12" fill="#222">`,
    `<title>${escaped(title)}</title>`,
    element("rect", { width, height, fill: "#fff" }),
    text(16, 26, title, { "font-size": 15, "font-weight": "bold" }),
    ...elements.flat(Infinity),
    "</svg>\n",
  ].join("\n");
}
