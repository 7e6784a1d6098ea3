export interface Forecast {
  /** Of the model, the first one included. */
  loads: number;
  trials: number;
  /** Confirming rounds; fewer than the mode's when the budget is short. */
  pairs: number;
  /** The whole tune from its start, and the least and the most that it may take. */
  seconds: { expected: number; low: number; high: number };
  /** What the one real load measured. */
  loadSeconds: number;
  pp: number;
  tg: number;
}
