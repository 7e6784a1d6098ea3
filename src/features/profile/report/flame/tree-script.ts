/**
 * Runs in the browser: `scriptData` to a tree. A node's callees are grouped when it is first drawn,
 * so a view costs what it shows, and the inverted tree needs no data of its own.
 */
export const TREE_SCRIPT: string = String.raw`
function readStacks({ stacks: flat, noise }) {
  const stacks = [];
  let marks = [];
  for (let at = 0; at < flat.length; ) {
    const [shared, more] = [flat[at], flat[at + 1]];
    marks = marks.slice(0, shared).concat(flat.slice(at + 2, (at += 2 + more)));
    stacks.push({ marks, samples: flat[at++], after: flat[at++], before: noise ? flat[at++] : 0, match: false });
  }
  return stacks;
}

// "side" names the weight that gives the widths.
function makeTree(data, stacks, inverted, side) {
  const base = data.roles.length;
  const skipped = data.phased ? 1 : 0;
  const markAt = ({ marks }, depth) =>
    marks[inverted && depth >= skipped ? marks.length - 1 - depth + skipped : depth];
  const nodeOf = (frame, depth) =>
    ({ frame, depth, stacks: [], samples: 0, after: 0, before: 0, self: 0, callees: null, role: null });
  const add = (node, stack) => {
    node.stacks.push(stack);
    node.samples += stack.samples;
    node.after += stack.after;
    node.before += stack.before;
    if (stack.marks.length === node.depth) node.self += side === "after" ? stack.after : stack.before;
  };
  const root = nodeOf(-1, 0);
  for (const stack of stacks) add(root, stack);

  function calleesOf(node) {
    if (node.callees) return node.callees;
    const groups = new Map();
    for (const stack of node.stacks) {
      if (stack.marks.length === node.depth) continue;
      const frame = Math.floor(markAt(stack, node.depth) / base);
      let group = groups.get(frame);
      if (!group) groups.set(frame, (group = nodeOf(frame, node.depth + 1)));
      add(group, stack);
    }
    const bySize = node.depth >= skipped;
    return (node.callees = [...groups.values()]
      .filter((callee) => callee[side] > 0)
      .sort((a, b) => (bySize && b[side] - a[side]) || a.frame - b.frame));
  }

  function roleOf(node) {
    if (node.frame < 0) return data.roles[0];
    if (node.role) return node.role;
    const weights = data.roles.map(() => 0);
    for (const stack of node.stacks) weights[markAt(stack, node.depth - 1) % base] += stack[side];
    return (node.role = data.roles[weights.indexOf(Math.max(...weights))]);
  }

  // One node for callees that are each too narrow to draw. Zooming to it spreads them out.
  function bundle(callees, caller) {
    const node = { ...nodeOf(-2, caller.depth), callees };
    for (const key of ["samples", "after", "before"]) for (const one of callees) node[key] += one[key];
    return node;
  }

  // Gives null if there would be more than "most" boxes.
  function boxesOf(trail, width, least, most, deepest) {
    const boxes = [];
    const scale = width / trail.at(-1)[side];
    const put = (node, x, wide, caller) => {
      const box = { node, x, width: wide, row: caller ? caller.row + 1 : 0, caller, above: [] };
      caller?.above.push(box);
      boxes.push(box);
      return box;
    };
    const focus = trail.reduce((caller, node) => put(node, 0, width, caller), null);
    for (let index = focus.row; index < boxes.length; index++) {
      const box = boxes[index];
      if (boxes.length > most + trail.length) return null;
      if ((box.node.frame === -2 && box !== focus) || box.row - focus.row >= deepest) continue;
      let [x, narrow] = [box.x, []];
      const flush = () => {
        const rest = bundle(narrow, box.node);
        if (rest[side] * scale >= least) put(rest, x, rest[side] * scale, box);
        [x, narrow] = [x + rest[side] * scale, []];
      };
      let pending = 0;
      for (const callee of calleesOf(box.node)) {
        const wide = callee[side] * scale;
        if (wide >= least) {
          put(callee, x, wide, box);
          x += wide;
          continue;
        }
        narrow.push(callee);
        // No bundle fills the view, so each click on one gets closer.
        if ((pending += wide) < width / 8) continue;
        flush();
        pending = 0;
      }
      if (narrow.length > 0) flush();
    }
    return boxes;
  }

  return { root, side, calleesOf, roleOf, boxesOf };
}

// Text is taken as it is, unless no name holds it and it looks like a regular expression.
function matchingFrames(names, text) {
  const wanted = text.toLowerCase();
  const literal = names.map((name) => name.toLowerCase().includes(wanted));
  if (literal.includes(true) || !/[|^$\\*+?]/.test(text)) return literal;
  try {
    const pattern = new RegExp(text, "i");
    return names.map((name) => pattern.test(name));
  } catch {
    return literal;
  }
}
`;
