/** Prints the JSON Schema of stored runs. */
import { toJsonSchema } from "@valibot/to-json-schema";
import { runSchema } from "../src/runs/schema.ts";
import {
  engineSchema as engine,
  failureSchema as failure,
  settingsSchema as settings,
  workloadSchema as workload,
} from "../src/engines/schema.ts";
import * as part from "../src/runs/schema-parts.ts";

const { hardware, model, summary, comparison, warning } = part;
const schema = toJsonSchema(runSchema, {
  definitions: {
    hardware,
    model,
    engine,
    settings,
    workload,
    summary,
    comparison,
    failure,
    warning,
  },
});
const description = "Speeds are tokens per second, sizes are bytes, and unknown is null.";
console.log(JSON.stringify({ title: "llamatach run, format 1", description, ...schema }, null, 2));
