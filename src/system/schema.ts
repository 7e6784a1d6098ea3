import * as v from "valibot";

export type Schema<T> = v.GenericSchema<T>;

export const count: Schema<number> = v.pipe(v.number(), v.integer(), v.minValue(0));
/** A size or an offset that someone else's file claims. */
export const safeCount: Schema<number> = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
export const positive: Schema<number> = v.pipe(v.number(), v.integer(), v.minValue(1));
export const amount: Schema<number> = v.pipe(v.number(), v.minValue(0));
export const maybeNumber: Schema<number | null> = v.nullable(v.number());
export const maybeText: Schema<string | null> = v.nullable(v.string());
export const texts: Schema<string[]> = v.array(v.string());

export const warningSchema = v.object({
  /** Stable name, such as `busy-machine`. */
  id: v.string(),
  message: v.string(),
});
