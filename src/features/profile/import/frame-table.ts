/** Gives each distinct frame a number. */
import type { Frame } from "../stacks/profile.ts";
import { OTHER_FUNCTIONS } from "../stacks/stand-ins.ts";
import { MAX_FUNCTIONS, MAX_NAME_CHARS, MAX_NAMES_CHARS } from "./limits.ts";

export class FrameTable {
  readonly frames: Frame[] = [];
  overflowed = false;
  private readonly libraries = new Map<string | null, Map<string, number>>();
  private chars = 0;

  number(frame: Frame): number {
    const { library, known } = frame;
    const name = shortened(frame.name);
    const found = this.libraries.get(library)?.get(name);
    if (found !== undefined) return found;
    if (this.frames.length < MAX_FUNCTIONS && this.chars < MAX_NAMES_CHARS)
      return this.add({ name, library, known });
    this.overflowed = true;
    return this.standIn(OTHER_FUNCTIONS);
  }

  /** These have room even in a full table. */
  standIn(name: string): number {
    return this.libraries.get(null)?.get(name) ?? this.add({ name, library: null, known: true });
  }

  private add(frame: Frame): number {
    const names = this.libraries.get(frame.library) ?? new Map<string, number>();
    this.libraries.set(frame.library, names.set(frame.name, this.frames.length));
    this.chars += frame.name.length + (frame.library?.length ?? 0);
    return this.frames.push(frame) - 1;
  }
}

export function shortened(name: string): string {
  if (name.length <= MAX_NAME_CHARS) return name;
  // Through bytes, since a slice would keep the long string alive.
  return Buffer.from(`${name.slice(0, MAX_NAME_CHARS - 1)}…`).toString();
}
