import { expect, test } from "vitest";
import { formatTime } from "../../src/system/units.ts";

test.for([
  [0, "0 s"],
  [4.2e-10, "0.420 ns"],
  [8.03e-5, "80.3 µs"],
  [-0.0123, "-12.3 ms"],
  [0.9994, "999 ms"],
  [0.9996, "1.00 s"],
  [1234.5, "1235 s"],
])("a time of %d seconds reads %s", ([seconds, text]) => {
  expect(formatTime(seconds)).toBe(text);
});
