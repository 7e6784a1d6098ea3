/** Frames that stand for what a profile does not hold. */

export const UNKNOWN = "[unknown]";
export const OTHER_STACKS = "[other stacks]";
export const OTHER_FUNCTIONS = "[other functions]";
export const FRAMES_LEFT_OUT = "[frames left out]";
