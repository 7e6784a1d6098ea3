import { execSync } from "node:child_process";

/** Tests run the code in `dist`, so it must be that of the source. */
export function setup() {
  execSync("npm run --silent build", { stdio: "inherit" });
}
