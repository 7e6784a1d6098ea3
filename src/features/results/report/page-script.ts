/** Laying out 10,000 rows takes a browser seconds, for each key that is typed. */
export const ROWS_AT_ONCE = 200;

/** Runs in the browser. Each table sorts alone, so that no two workloads ever meet. */
export const PAGE_SCRIPT: string = String.raw`
const form = document.querySelector("form");
const inputs = [...form.elements];
const names = new Intl.Collator("en", { numeric: true });
const squeezed = (text) => text.toLowerCase().replace(/[\s_-]/g, "");
const tables = [...document.querySelectorAll("table")].map((table) => ({
  table,
  limit: ${ROWS_AT_ONCE},
  more: table.nextElementSibling,
  rows: [...table.tBodies[0].rows].map((element) => {
    const cells = [...element.cells];
    return {
      element,
      keys: cells.map((cell) => cell.dataset.key ?? cell.firstChild?.data.trim() ?? ""),
      texts: cells.map((cell) => squeezed(cell.textContent)),
    };
  }),
}));

function draw() {
  const tests = inputs.flatMap((input) => {
    const cells = input.dataset.cells.split(",");
    const words = input.value.split(/\s+/).map(squeezed).filter(Boolean);
    return words.map((word) => (row) => cells.some((cell) => row.texts[cell].includes(word)));
  });
  let [matching, all] = [0, 0];
  for (const { table, rows, limit, more } of tables) {
    const kept = rows.filter((row) => tests.every((test) => test(row)));
    const body = document.createElement("tbody");
    table.tBodies[0].replaceWith(body);
    body.className = "drawn";
    for (const row of kept.slice(0, limit)) body.append(row.element);
    more.hidden = kept.length <= limit;
    more.textContent = "Show more (" + (kept.length - limit) + " left)";
    table.closest("section").hidden = kept.length === 0;
    matching += kept.length;
    all += rows.length;
  }
  const count = matching === 0 ? "No result matches." : "Found " + matching + " of " + all + ".";
  document.querySelector("[role=status]").textContent = tests.length > 0 ? count : "";
}

for (const entry of tables) {
  const { table, rows, more } = entry;
  more.addEventListener("click", () => {
    entry.limit *= 2;
    draw();
  });
  const headings = [...table.tHead.rows[0].cells];
  for (const [column, heading] of headings.entries()) {
    const numeric = heading.classList.contains("number");
    const compare = numeric ? (a, b) => a - b : names.compare;
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => {
      const was = heading.getAttribute("aria-sort");
      const down = was ? was === "ascending" : numeric || "newest" in heading.dataset;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", down ? "descending" : "ascending");
      // What is unknown stays last, either way.
      rows.sort(({ keys: { [column]: a } }, { keys: { [column]: b } }) =>
        a === "" || b === "" ? (a === "") - (b === "") : compare(a, b) * (down ? -1 : 1));
      draw();
    });
  }
}

form.hidden = tables.length === 0;
form.addEventListener("input", draw);
form.addEventListener("submit", (event) => event.preventDefault());
// A browser may bring back what was typed before a reload.
addEventListener("pageshow", draw);
`;
