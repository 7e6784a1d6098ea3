export { type Submission, submit, type SubmitOptions } from "./submit.ts";
