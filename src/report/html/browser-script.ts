/**
 * Code that runs in a page is TypeScript in a folder named `browser`. tsconfig.browser.json checks
 * it against the DOM, without Node's types, and compiles it with all that it imports.
 */
import { readFileSync } from "node:fs";

/** The same folder from src/ and from dist/, so a checkout must have been built. */
const COMPILED: URL = new URL("../../../dist/browser/", import.meta.url);
// The compiler writes each import on one line.
const IMPORT = /^import (\{.*\}) from "(\..*)";$/gm;
const EXPORTED = /^export (?:const|function|class) (\w+)/gm;

/**
 * One script to put inside a page or an SVG file, which can load no module. `entry` is a source
 * file's path under src/. Each module keeps its own scope, and may use only named imports and exports.
 */
export function browserScript(entry: string): string {
  const variables = new Map<string, string>();
  const modules: string[] = [];
  const add = (url: URL): string => {
    const known = variables.get(url.href);
    if (known) return known;
    const variable = `module${variables.size}`;
    variables.set(url.href, variable);
    const source = readFileSync(url, "utf8");
    const exported = [...source.matchAll(EXPORTED)].map(([, name]) => name).join(", ");
    const body = source
      // A policy's hash is of the text as the browser parses it, which has no carriage returns.
      .replaceAll("\r", "")
      .replace(IMPORT, (_, names: string, path: string) => {
        return `const ${names.replaceAll(" as ", ": ")} = ${add(new URL(path, url))};`;
      })
      .replace(/^export /gm, "");
    modules.push(`const ${variable} = (() => {\n${body}return { ${exported} };\n})();\n`);
    return variable;
  };
  add(new URL(entry.replace(/\.ts$/, ".js"), COMPILED));
  return `(() => {\n"use strict";\n${modules.join("")}})();\n`;
}
