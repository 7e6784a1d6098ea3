/** For the SVG file and for a page alike. The still picture uses no variables, which viewers lack. */
export const FLAME_CSS: string = `
svg.flamegraph { display: block; }
main svg.flamegraph { width: 100%; height: auto; }
.still .faint { fill: #59626d; }
.flame { --paper: #fff; --panel: #f5f6f8; --edge: #c5cad2; --ink: #1b1f24; --faint: #59626d; --ring: #1a63c9;
  color-scheme: light dark; display: flex; flex-direction: column; gap: 8px; box-sizing: border-box; margin: 1rem 0;
  background: var(--paper); color: var(--ink); font: 13px/1.4 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; }
.flame.alone { height: 100vh; margin: 0; padding: 12px; }
.flame [hidden] { display: none; }
.flame .heading { font-size: 17px; font-weight: 650; overflow-wrap: anywhere; }
.flame .faint { color: var(--faint); }
.flame .tools, .flame .keys { display: flex; flex-wrap: wrap; align-items: center; gap: 6px; }
.flame .keys { gap: 1px 14px; font-size: 12px; }
.flame .keys i { display: inline-block; width: 11px; height: 11px; margin: 0 4px -1px 0; print-color-adjust: exact; }
.flame input, .flame button { box-sizing: border-box; height: 30px; padding: 0 10px; border: 1px solid var(--edge);
  border-radius: 5px; background: var(--panel); color: var(--ink); font: inherit; }
.flame input { flex: 1 1 12em; min-width: 0; max-width: 26em; }
.flame button:enabled { cursor: pointer; }
.flame button:disabled { color: var(--faint); background: none; }
.flame button[aria-pressed="true"] { border-color: var(--ink); background: var(--ink); color: var(--paper); }
.flame :focus-visible { outline: 2px solid var(--ring); outline-offset: 1px; }
.flame .plot { min-height: 54px; max-height: 75vh; overflow: hidden auto; scrollbar-gutter: stable; }
.flame.alone .plot { max-height: none; }
.flame .plot svg { display: block; cursor: pointer; fill: #14171b; font: 12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
.flame .caller rect, .flame .searching g:not(.match) rect { fill: var(--panel); stroke: var(--edge); stroke-width: .5; }
.flame .caller text, .flame .searching g:not(.match) text { fill: var(--faint); }
.flame .plot g.match rect { fill: #f06bf0; }
.flame .plot g.match text { fill: #14171b; }
.flame .plot svg g.box.current rect { stroke: var(--ink); stroke-width: 2; }
.flame .details { flex: none; height: 2.8em; overflow: auto; overflow-wrap: anywhere; }
.flame .details b { font: 600 12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
.flame .help { font-size: 12px; }
@media (max-width: 30rem) { .flame .details { height: 4.2em; } }
@media (hover: none) { .flame .help span { display: none; } }
@media (prefers-color-scheme: dark) {
  .still .paper { fill: #101317; }
  .still .ink { fill: #e6e9ed; }
  .still .faint { fill: #9aa5b1; }
  .flame { --paper: #101317; --panel: #1a1f26; --edge: #3d4652; --ink: #e6e9ed; --faint: #9aa5b1; --ring: #6cabff; }
}
`;
