/** Sorts and filters the results page. Each table sorts alone, so that no two workloads ever meet. */

interface Row {
  element: HTMLTableRowElement;
  /** For each cell: what it sorts by, and what a filter looks in. */
  keys: string[];
  texts: string[];
}

const form = document.querySelector("form") as HTMLFormElement;
const statusLine = document.querySelector("[role=status]") as HTMLElement;
const collator = new Intl.Collator("en", { numeric: true });
const tables = [...document.querySelectorAll("table")].map((table) => {
  const more = table.nextElementSibling as HTMLButtonElement;
  const rows = [...(table.tBodies[0]?.rows ?? [])].map(readRow);
  return { table, more, rows, limit: Number(more.dataset.rows) };
});

function normalised(text: string): string {
  return text.toLowerCase().replace(/[\s_-]/g, "");
}

function readRow(element: HTMLTableRowElement): Row {
  const cells = [...element.cells];
  return {
    element,
    keys: cells.map((cell) => cell.dataset.key ?? cell.firstChild?.nodeValue?.trim() ?? ""),
    texts: cells.map((cell) => normalised(cell.textContent)),
  };
}

function draw(): void {
  const tests = [...form.querySelectorAll("input")].flatMap((input) => {
    const cells = input.dataset.cells?.split(",").map(Number) ?? [];
    const words = input.value.split(/\s+/).map(normalised).filter(Boolean);
    return words.map((word) => (row: Row) => cells.some((cell) => row.texts[cell]?.includes(word)));
  });
  let [matching, all] = [0, 0];
  for (const { table, rows, limit, more } of tables) {
    const kept = rows.filter((row) => tests.every((test) => test(row)));
    const body = document.createElement("tbody");
    table.tBodies[0]?.replaceWith(body);
    body.className = "drawn";
    for (const row of kept.slice(0, limit)) body.append(row.element);
    more.hidden = kept.length <= limit;
    more.textContent = `Show more (${kept.length - limit} left)`;
    table.closest("section")?.toggleAttribute("hidden", kept.length === 0);
    matching += kept.length;
    all += rows.length;
  }
  const count = matching === 0 ? "No result matches." : `Found ${matching} of ${all}.`;
  statusLine.textContent = tests.length > 0 ? count : "";
}

function sortBy(heading: HTMLTableCellElement, rows: Row[]): void {
  const numeric = heading.classList.contains("number");
  const was = heading.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : numeric || "newest" in heading.dataset;
  heading.parentElement?.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const column = heading.cellIndex;
  rows.sort((one, other) => {
    const [a = "", b = ""] = [one.keys[column], other.keys[column]];
    // What is unknown stays last, either way.
    if (a === "" || b === "") return Number(a === "") - Number(b === "");
    return (numeric ? Number(a) - Number(b) : collator.compare(a, b)) * (descending ? -1 : 1);
  });
  draw();
}

for (const entry of tables) {
  entry.more.addEventListener("click", () => {
    entry.limit *= 2;
    draw();
  });
  for (const heading of entry.table.querySelectorAll("th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    button.addEventListener("click", () => sortBy(heading, entry.rows));
  }
}
form.hidden = tables.length === 0;
form.addEventListener("input", draw);
form.addEventListener("submit", (event) => event.preventDefault());
// A browser may bring back what was typed before a reload.
addEventListener("pageshow", draw);
