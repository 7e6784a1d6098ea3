import { TREE_SCRIPT } from "./tree-script.ts";
import { VIEW_SCRIPT } from "./view-script.ts";

/** Runs in the browser: zoom, search, inversion and the keys, for every flamegraph in the document. */
export const FLAME_SCRIPT: string = String.raw`{
${TREE_SCRIPT}${VIEW_SCRIPT}
function start(still) {
  const data = JSON.parse([...still.querySelectorAll("metadata")].map((part) => part.textContent).join(""));
  const stacks = readStacks(data);
  if (stacks.length === 0) return;
  const { search, only, invert, before, reset, found, plot, details, axis, keyboard } = makePanel(still, data);
  const on = { invert: data.inverted, only: false, before: false };
  const side = () => (on.before ? "before" : "after");
  const sum = (chosen) => chosen.reduce((total, stack) => total + stack[side()], 0);
  let [tree, trail, boxes, current, matches, whole, width] = [];

  function rebuild() {
    const chosen = on.only ? stacks.filter((stack) => stack.match) : stacks;
    whole = sum(stacks);
    tree = makeTree(data, sum(chosen) > 0 ? chosen : stacks, on.invert, side());
    for (const [name, button] of Object.entries({ invert, only, before })) button.setAttribute("aria-pressed", on[name]);
    axis.data = data.axisLabels[Number(on.invert)];
    zoom([tree.root]);
  }

  function zoom(to) {
    trail = to;
    width = plot.clientWidth;
    const drawn = drawBoxes(data, tree, trail, Math.max(width, 1), on.invert);
    boxes = drawn.boxes;
    plot.replaceChildren(drawn.picture);
    reset.disabled = trail.length === 1;
    highlight();
    point(boxes[trail.length - 1]);
    const callers = Math.max(0, trail.length - 3) / (boxes.at(-1).row + 1) * plot.scrollHeight;
    plot.scrollTop = on.invert ? callers : plot.scrollHeight - plot.clientHeight - callers;
  }

  function zoomTo(box) {
    const nodes = [];
    for (let one = box; one; one = one.caller) nodes.unshift(one.node);
    zoom(nodes);
  }

  function point(box) {
    current?.element.classList.remove("current");
    (current = box).element.classList.add("current");
    const facts = detailsOf(data, tree, box.node, whole, on.invert);
    details.replaceChildren(make(HTML, "b", {}, nameOf(data, box.node)), " " + facts);
  }

  // A bundle of narrow calls is marked if it hides a match.
  function highlight() {
    const hides = (callee) => callee.stacks.some((stack) => stack.match);
    plot.firstChild.classList.toggle("searching", Boolean(matches));
    for (const { element, node } of boxes) {
      const match = matches && (node.frame === -2 ? node.callees.some(hides) : matches[node.frame]);
      element.classList.toggle("match", Boolean(match));
    }
    only.disabled = !matches?.includes(true);
    const used = matches && sum(stacks.filter((stack) => stack.match));
    found.textContent = !matches ? "" : used > 0 ? "Matched: " + percent(used / whole) : "No match";
  }

  function find() {
    const [text, base] = [search.value.trim(), data.roles.length];
    matches = text ? matchingFrames(data.names, text) : null;
    const matching = (mark) => matches[Math.floor(mark / base)];
    for (const stack of stacks) stack.match = Boolean(matches) && stack.marks.some(matching);
    if (!on.only) return highlight();
    on.only = Boolean(matches);
    rebuild();
  }

  function toggle(name) {
    on[name] = !on[name];
    rebuild();
  }

  function neighbour(key) {
    if (key === (on.invert ? "ArrowDown" : "ArrowUp")) return current.above[0];
    if (key === (on.invert ? "ArrowUp" : "ArrowDown")) return current.caller;
    const next = boxes[boxes.indexOf(current) + (key === "ArrowRight" ? 1 : -1)];
    return next?.row === current.row ? next : null;
  }

  function pressed({ key, target, ctrlKey, metaKey, altKey }) {
    const typing = target === search;
    if (altKey || ((ctrlKey || metaKey) && key !== "f")) return false;
    if (ctrlKey || metaKey || (key === "/" && !typing)) {
      search.focus();
      search.select();
    } else if (key === "Escape") {
      if (typing || trail.length === 1) {
        search.value = "";
        find();
      } else zoom([tree.root]);
      plot.focus();
    } else if (typing) {
      if (key !== "Enter" || only.disabled) return false;
      toggle("only");
    } else if (key === "i") toggle("invert");
    else if (target.localName === "button") return false;
    else if (key === "Enter" || key === " ") zoomTo(current);
    else if (key.startsWith("Arrow")) {
      point(neighbour(key) ?? current);
      current.element.scrollIntoView({ block: "nearest" });
    } else return false;
    return true;
  }

  const boxUnder = (event) => event.target.closest("g")?.box;
  plot.addEventListener("click", (event) => boxUnder(event) && zoomTo(boxUnder(event)));
  plot.addEventListener("pointermove", (event) => {
    const box = boxUnder(event);
    if (box && box !== current) point(box);
  });
  search.addEventListener("input", find);
  reset.addEventListener("click", () => {
    zoom([tree.root]);
    plot.focus();
  });
  for (const [name, button] of Object.entries({ invert, only, before })) button.addEventListener("click", () => toggle(name));
  keyboard.addEventListener("keydown", (event) => pressed(event) && event.preventDefault());
  rebuild();
  new ResizeObserver(() => requestAnimationFrame(() => plot.clientWidth === width || zoom(trail))).observe(plot);
}

for (const still of document.querySelectorAll("svg.flamegraph")) start(still);
}`;
