export const RESULT_SORTS = ["tg", "pp", "gpu", "model", "date"] as const;
export type ResultSort = (typeof RESULT_SORTS)[number];
