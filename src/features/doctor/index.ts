export { doctor } from "./doctor.ts";
export type { DoctorRun, Finding, Gain } from "./kind.ts";
export type { DoctorOptions, DoctorSubject } from "./options.ts";
export { doctorDocument } from "./report.ts";
