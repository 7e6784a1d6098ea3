/*
 * Copies node-llama-cpp, and the packages that it imports, into dist/node_modules, where Node finds
 * them and npm does not look. As a dependency it would bring 540 MB of CUDA builds, and a package
 * cannot turn those off: `overrides` holds only in a clone, and npm 12 ignores a shrinkwrap. Its
 * other builds are our own optionalDependencies, and it finds a CUDA build that the user adds.
 * In a clone, `overrides` swaps each CUDA build for the RISC-V one, which npm skips on other CPUs.
 */
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

/** Only its own compiling uses these, which llamatach never asks for. */
const UNUSED = ["cmake-js", "node-addon-api"];
/** Each start of the engine loads the first, and the second in a process of its own. */
const ENTRIES = ["index.js", "bindings/utils/testBindingBinary.js"];
const STAMP = "dist/node_modules/versions.json";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
// A copy would hide these from llamatach, and with them the fixes that npm installs.
const own = Object.keys(manifestOf(".").dependencies).map((name) => join("node_modules", name));
const versions = {};

/** Adds the package that an import of `name` in the folder `from` gets, and all that it needs. */
function add(name, from) {
  const folder = join(from, "node_modules", name);
  if (from !== "." && !existsSync(folder)) return add(name, dirname(from));
  if (folder in versions || own.includes(folder) || UNUSED.includes(name)) return;
  const { version, dependencies = {} } = manifestOf(folder);
  versions[folder] = version;
  for (const needed of Object.keys(dependencies)) add(needed, folder);
}

/** Joins a file with the hundreds that it imports, which Node takes half a second to load one by one. */
async function bundle(entry) {
  const file = join("dist/node_modules/node-llama-cpp/dist", entry);
  // A module finds its data from where its own file is, and that file stays.
  const handler = (code, id) => {
    const own = JSON.stringify(relative(dirname(file), id).replaceAll(sep, "/"));
    return code.replaceAll("import.meta.url", `new URL(${own}, import.meta.url).href`);
  };
  await build({
    input: file,
    platform: "node",
    external: [/^@(node-llama-cpp|reflink)\//, "electron"],
    plugins: [{ name: "own-url", transform: { filter: { id: /node_modules/ }, handler } }],
    output: { file, codeSplitting: false },
  });
}

add("node-llama-cpp", ".");
const stamp = JSON.stringify(versions, null, 2);
if (!existsSync(STAMP) || readFileSync(STAMP, "utf8") !== stamp) {
  rmSync(dirname(STAMP), { recursive: true, force: true });
  const filter = (path) => !/^node_modules$|\.(map|[cm]?ts)$/.test(basename(path));
  for (const folder of Object.keys(versions))
    cpSync(folder, join("dist", folder), { recursive: true, dereference: true, filter });
  for (const entry of ENTRIES) await bundle(entry);
  writeFileSync(STAMP, stamp);
}
