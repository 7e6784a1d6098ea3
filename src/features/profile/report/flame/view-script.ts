import { DEEPEST } from "../../stacks/call-tree.ts";
import { NAMESPACE } from "../../../../report/document/lines.ts";
import { MOST_BOXES, NARROW_COLOUR, PX } from "./still.ts";

/** Runs in the browser: draws a tree, and says what a box is. Names only ever become text nodes. */
export const VIEW_SCRIPT: string = String.raw`
const [SVG, HTML] = ["http://www.w3.org/2000/svg", "http://www.w3.org/1999/xhtml"];
function make(space, tag, attributes, ...children) {
  const element = document.createElementNS(space, tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  element.append(...children);
  return element;
}
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : (100 * share).toFixed(1) + "%");
const counted = (count, noun) => Math.round(count).toLocaleString("en") + " " + noun + (count === 1 ? "" : "s");

function nameOf(data, { frame, callees }) {
  return frame === -2 ? counted(callees.length, "narrower call") : (data.names[frame] ?? "all");
}

function labelOf(name, room) {
  let rest = name;
  for (let outer; rest.length + (rest !== name) > room && (outer = ${String(NAMESPACE)}.exec(rest)); ) rest = rest.slice(outer[0].length);
  const text = rest === name ? name : "\u2026" + rest;
  return text.length <= room ? text : text.slice(0, room - 1) + "\u2026";
}

function changeOf({ noise, changes }, { before, after }) {
  if ((after - before) ** 2 <= noise[0] * before + noise[1] * after) return null;
  return changes.find(({ under }) => after / before < under) ?? changes.at(-1);
}

function detailsOf(data, tree, node, whole, inverted) {
  const { before, after, frame } = node;
  const facts = [percent(node[tree.side] / whole) + " of all"];
  if (!data.noise) facts.unshift(counted(node.samples, "sample"));
  if (frame >= 0 && !inverted) facts.push(percent(node.self / whole) + " in itself");
  if (data.noise) {
    const change = before === 0 ? "new" : after === 0 ? "gone" : (after / before).toFixed(2) + "x as much as before";
    facts.push(change + (changeOf(data, node) ? "" : ", within noise"));
  }
  return [...facts, tree.roleOf(node).label, data.libraries[frame]].filter(Boolean).join(", ");
}

// "trail" runs from the root to the node that fills the width.
function drawBoxes(data, tree, trail, width, inverted) {
  let boxes = null;
  for (let least = ${PX.narrowest}; !boxes; least *= 2) {
    boxes = tree.boxesOf(trail, width, least, ${MOST_BOXES}, ${DEEPEST});
  }
  const rows = boxes.at(-1).row + 1;
  const picture = make(SVG, "svg", { width, height: rows * ${PX.row}, "aria-hidden": true });
  for (const box of boxes) {
    const { node, x, row } = box;
    const y = ${PX.row} * (inverted ? row : rows - 1 - row);
    const look = data.noise ? (changeOf(data, node) ?? data.roles[0]) : tree.roleOf(node);
    const fill = node.frame === -2 ? "${NARROW_COLOUR}" : look.colour;
    const [name, room] = [nameOf(data, node), Math.floor((box.width - 6) / ${PX.char})];
    box.element = make(SVG, "g", { class: row < trail.length - 1 ? "box caller" : "box" },
      make(SVG, "title", {}, name),
      make(SVG, "rect", { x, y, width: box.width > 3 ? box.width - 1 : box.width, height: ${PX.row - 1}, fill }));
    if (room >= 3) box.element.append(make(SVG, "text", { x: x + 3, y: y + 13 }, labelOf(name, room)));
    box.element.box = box;
    picture.append(box.element);
  }
  return { picture, boxes };
}

// Puts the controls in place of the still picture, in a page or in a file of its own.
function makePanel(still, data) {
  const alone = still === document.documentElement;
  const div = (name, ...children) => make(HTML, "div", { class: name }, ...children);
  const button = (label) => make(HTML, "button", { type: "button" }, label);
  const parts = {
    search: make(HTML, "input", { type: "search", placeholder: "Search functions", "aria-label": "Search functions", spellcheck: false }),
    only: button("Only matches"),
    invert: button("Invert"),
    before: button("Widths before"),
    reset: button("Reset zoom"),
    found: make(HTML, "span", { class: "found", role: "status" }),
    plot: make(HTML, "div", { class: "plot", tabindex: 0, role: "application", "aria-label": "Flamegraph. Arrow keys move, Enter zooms, Escape resets." }),
    details: make(HTML, "div", { class: "details", "aria-live": "polite" }),
    axis: document.createTextNode(""),
  };
  parts.before.hidden = !data.noise;
  const keys = data.legend.map(({ label, colour }) => {
    const swatch = make(HTML, "i", {});
    swatch.style.background = colour;
    return make(HTML, "span", {}, swatch, label);
  });
  const panel = div(alone ? "flame alone" : "flame",
    ...(data.title ? [div("", div("heading", data.title), div("faint", data.subtitle))] : []),
    div("tools", parts.search, parts.only, parts.invert, parts.before, parts.reset, parts.found),
    div("keys", ...keys), parts.plot, parts.details,
    div("help faint", parts.axis, make(HTML, "span", {}, " Click or Enter zooms, arrows move, Esc resets, / searches, i inverts.")));
  if (alone) {
    for (const name of ["viewBox", "role", "aria-label"]) still.removeAttribute(name);
    for (const name of ["width", "height"]) still.setAttribute(name, "100%");
    still.querySelector(".still").replaceWith(make(SVG, "foreignObject", { width: "100%", height: "100%" }, panel));
  } else still.replaceWith(panel);
  return { ...parts, keyboard: alone ? document : panel };
}
`;
