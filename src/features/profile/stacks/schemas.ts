export { storedProfile } from "./stored.ts";
