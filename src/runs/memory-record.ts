import type { LoadReport } from "../engines/engine.ts";
import type { MemoryUse } from "../model/model.ts";

/** What an engine said that it allocated in one place, at the real context. */
export interface LoadedMemory extends MemoryUse {
  /** `RAM`, or the engine's name for a device. */
  name: string;
  /** On a device, before the load. */
  freeBytes: number | null;
}

export function loadedMemory({ devices, host }: LoadReport): LoadedMemory[] {
  return [
    ...devices.map(({ name, freeBytes, use }) => ({ name, freeBytes, ...use })),
    { name: "RAM", freeBytes: null, ...host },
  ];
}
