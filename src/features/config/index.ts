export { config, type Config, repoNamed } from "./config.ts";
