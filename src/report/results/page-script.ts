/** Runs in the browser. Each table sorts alone, so that no two workloads ever meet. */
export const PAGE_SCRIPT: string = String.raw`
const form = document.querySelector("form");
const inputs = [...form.elements];
const names = new Intl.Collator("en", { numeric: true });
const squeezed = (text) => text.toLowerCase().replace(/[\s_-]/g, "");
const tables = [...document.querySelectorAll("table")].map((table) => ({
  table,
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
  let [shown, all] = [0, 0];
  for (const { table, rows } of tables) {
    const kept = rows.filter((row) => tests.every((test) => test(row)));
    const body = document.createElement("tbody");
    table.tBodies[0].replaceWith(body);
    for (const row of kept) body.append(row.element);
    table.closest("section").hidden = kept.length === 0;
    shown += kept.length;
    all += rows.length;
  }
  const count = shown === 0 ? "No result matches." : "Showing " + shown + " of " + all + ".";
  document.querySelector("[role=status]").textContent = tests.length > 0 ? count : "";
}

for (const { table, rows } of tables) {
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
addEventListener("pageshow", () => inputs.some((input) => input.value) && draw());
`;
