/** A word that may come next. One that ends in `/` or `=` is only the start of a word. */
export interface Offer {
  word: string;
  meaning?: string;
}
