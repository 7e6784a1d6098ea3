/** Prints the JSON Schema of stored runs. */
import { toJsonSchema } from "@valibot/to-json-schema";
import { KINDS } from "../src/features/runs/kind.ts";
import {
  engineSchema as engine,
  failureSchema as failure,
  settingsSchema as settings,
  workloadSchema as workload,
} from "../src/engines/schema.ts";
import { hardwareSchema as hardware } from "../src/hardware/schema.ts";
import { storedModelSchema as model } from "../src/model/schema.ts";
import { summarySchema as summary } from "../src/measure/stats/summary.ts";
import { comparisonSchema as comparison } from "../src/measure/stats/comparison.ts";
import { warningSchema as warning } from "../src/system/schema.ts";
import { schemaOf } from "../src/runs/kind.ts";

const schema = toJsonSchema(schemaOf(KINDS), {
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
