export { dynoMeasurement, dynoReport } from "./dyno.ts";
export { renderReport } from "./render.ts";
export { report, type ReportOptions } from "./report.ts";
