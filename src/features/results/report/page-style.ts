/** Laying out 10,000 rows takes a browser seconds, for each key that is typed. */
export const ROWS_AT_ONCE = 200;

/** On a narrow screen each row becomes a card, and the headings a line of buttons. */
export const PAGE_CSS: string = `
main { max-width: 76rem; }
[hidden] { display: none !important; }
form { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: .75rem; max-width: 52rem; }
label { display: grid; gap: .2rem; font-size: .85rem; font-weight: 600; }
input { width: 100%; padding: .45rem .6rem; border: 1px solid var(--dim); border-radius: 6px;
  background: var(--page); font-size: 1rem; font-weight: 400; }
input::placeholder { color: var(--dim); }
[role=status] { min-height: 1.5em; margin: .5rem 0 0; color: var(--dim); font-size: .9rem; }
h2 { margin: 0; padding: 0; border: 0; }
section { margin: .5rem 0 2.5rem; }
table { table-layout: fixed; }
th { position: sticky; top: 0; background: var(--page); box-shadow: 0 1px var(--line); white-space: nowrap; }
th:nth-child(1), th:nth-child(2) { width: 18%; }
th:nth-child(3), th:nth-child(7) { width: 7rem; }
th.number { width: 7.75rem; }
th:first-child, td:first-child { padding-left: 0; }
th button { padding: .2rem 0; border: 0; background: none; cursor: pointer; }
th button::after { content: " \\2195" / ""; opacity: .5; }
th[aria-sort], th button:hover { color: var(--accent); }
th[aria-sort=ascending] button::after { content: " \\2191" / ""; opacity: 1; }
th[aria-sort=descending] button::after { content: " \\2193" / ""; opacity: 1; }
td { overflow-wrap: anywhere; }
td.number { font-weight: 600; }
td:last-child { color: var(--dim); }
small { display: block; color: var(--dim); font-size: .78rem; font-weight: 400; white-space: normal; }
.note { color: var(--warn); }
section > button { margin-top: 1rem; padding: .45rem .9rem; border: 1px solid var(--dim); border-radius: 6px;
  background: var(--panel); cursor: pointer; }
@media (scripting: enabled) {
  tbody:not(.drawn) tr:nth-child(n + ${ROWS_AT_ONCE + 1}) { display: none; }
}
@media (max-width: 64rem) {
  label:last-child { grid-column: 1 / -1; }
  table, thead, tbody { display: block; }
  thead tr { display: flex; flex-wrap: wrap; gap: .35rem; margin: .6rem 0; }
  thead tr th:nth-child(n) { position: static; width: auto; padding: 0; border: 0; box-shadow: none; }
  thead tr:not(:has(button)) { display: none; }
  th button { padding: .35rem .55rem; font-size: .8rem; border: 1px solid var(--line); border-radius: 1rem; }
  tbody tr { display: grid; grid-template: "gpu tg" "model tg" "quant pp" "engine pp" 1fr "engine date" / 1fr 6.75rem;
    gap: .15rem .75rem; padding: .7rem 0; border-top: 1px solid var(--line); }
  td { padding: 0; border: 0; }
  td:nth-child(1) { grid-area: gpu; font-weight: 600; }
  td:nth-child(2) { grid-area: model; }
  td:nth-child(3) { grid-area: quant; }
  td:nth-child(4) { grid-area: engine; }
  td:nth-child(5) { grid-area: pp; }
  td:nth-child(6) { grid-area: tg; }
  td:nth-child(7) { grid-area: date; align-self: end; text-align: right; font-size: .78rem; }
  td.number::before { color: var(--dim); font-weight: 400; }
  td:nth-child(5)::before { content: "pp "; }
  td:nth-child(6)::before { content: "tg "; }
}
`;
