/** The shell of every page: one file that works offline, in light and dark. */
import { createHash } from "node:crypto";
import { VERSION } from "../../system/version.ts";
import { Html, html } from "../markup.ts";

export interface Page {
  title: string;
  body: Html;
  /** Our own text, never a user's. The policy forbids `style` and `on...` attributes. */
  css?: string;
  script?: string;
}

const SHARED_CSS = `
:root { color-scheme: light dark; --page: #fff; --panel: #f5f6f8; --line: #d9dde3; --text: #1b1f24;
  --dim: #59626d; --accent: #1a63c9; --good: #15753a; --warn: #8f5a00; --bad: #c0282d; }
@media (prefers-color-scheme: dark) {
  :root { --page: #101317; --panel: #1a1f26; --line: #323a45; --text: #e6e9ed;
    --dim: #9aa5b1; --accent: #6cabff; --good: #58c97d; --warn: #e2ad45; --bad: #ff8582; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text);
  font: 16px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif; }
main { max-width: 60rem; margin: 0 auto; padding: 2rem 1rem 3rem; }
h1 { margin: 0; font-size: 1.75rem; line-height: 1.2; }
h2 { margin: 2.5rem 0 1rem; padding-bottom: .4rem; border-bottom: 1px solid var(--line); font-size: 1.2rem; }
h1, p, li, dd { overflow-wrap: anywhere; }
a { color: var(--accent); }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
code, pre { font: .875rem/1.55 ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; }
pre { padding: .8rem 1rem; border: 1px solid var(--line); border-radius: 6px; background: var(--panel);
  white-space: pre-wrap; overflow-wrap: anywhere; }
button, input, select { color: inherit; font: inherit; }
.dim { color: var(--dim); }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem .6rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th { color: var(--dim); font-weight: 600; vertical-align: bottom; }
.number { text-align: right; }
td.number { white-space: nowrap; }
`;

export function htmlPage({ title, body, css = "", script }: Page): string {
  const style = SHARED_CSS + css;
  const policy = [
    "default-src 'none'",
    `style-src ${allowed(style)}`,
    script && `script-src ${allowed(script)}`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.filter(Boolean).join("; ")}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="llamatach ${VERSION}">
<link rel="icon" href="data:,">
<title>${title}</title>
<style>${new Html(style)}</style>
</head>
<body>
<main>
${body}
</main>
${script && html`<script>${new Html(script)}</script>\n`}</body>
</html>
`.markup;
}

function allowed(source: string): string {
  return `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
}
