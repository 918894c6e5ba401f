// From a query to the patterns that find its words in a text, in their other forms too.
import { DatabaseSync } from "node:sqlite";

const MAX_QUERY_CHARS = 2000;
const MAX_WORDS = 32;

/** Scripts that have no spaces between words, or that join particles to them. */
const UNSPACED = /[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]/u;
const UNSPACED_RUNS = new RegExp(`(?:(?=[\\p{L}\\p{M}])${UNSPACED.source})+`, "gu");

export interface SearchTerm {
  /** For a text that is folded. */
  readonly pattern: RegExp;
  readonly weight: number;
}

/** Without case or accents. */
export function fold(text: string): string {
  return text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .normalize()
    .toLowerCase();
}

/** A word as it was written matches more terms than its other forms do, and so ranks higher. */
export function termsOf(query: string): SearchTerm[] {
  const text = fold(query.slice(0, MAX_QUERY_CHARS));
  const segments = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(text)];
  const found = segments.filter(({ isWordLike }) => isWordLike).map(({ segment }) => segment.replace(/['’]s$/, ""));
  const words = [...new Set(found)].slice(0, MAX_WORDS);
  const stems = englishStems(words.filter((word) => /^[a-z]+$/.test(word)));

  const weights = new Map<string, number>();
  const add = (source: string, weight: number) => weights.set(source, Math.max(weight, weights.get(source) ?? 0));
  for (const word of words) {
    if (UNSPACED.test(word)) {
      add(RegExp.escape(word), 1);
      continue;
    }
    add(formsOf(word, stems.get(word)), 1);
    add(`(?<![a-z])${RegExp.escape(word)}(?![a-z])`, 0.25);
  }
  // A dictionary may cut the query where the note's words do not end, so neighbouring characters count too.
  const runs = Array.from(text.matchAll(UNSPACED_RUNS), ([run]) => [...run]);
  const pairs = runs.flatMap((run) => run.slice(1).map((character, at) => run[at] + character));
  for (const pair of pairs.slice(0, MAX_WORDS)) add(pair, 0.5);
  return Array.from(weights, ([source, weight]) => ({ pattern: new RegExp(source), weight }));
}

/** The pattern of how a word's forms begin. */
function formsOf(word: string, stem: string | undefined): string {
  // Most languages inflect a word's last letters.
  if (stem === undefined) {
    const start = /^[\p{L}\p{M}]{5,}$/u.test(word) ? word.slice(0, Math.max(4, word.length - 2)) : word;
    return (start.length <= 4 ? "(?<![a-z])" : "") + RegExp.escape(start);
  }
  // Porter's stems of "allergy" and "allergic" are "allergi" and "allerg", and that of "baking" is "bake".
  const start = word.length > 3 && stem.length > 3 ? stem.replace(/[eiy]$/, "") : stem.length < 3 ? word : stem;
  if (start.length > 4) return start;
  const ending = start === stem || start === word ? "" : stem.endsWith("e") ? "(?:e|ing)" : "[iy]";
  // A short one must begin a word: "cat" is not in "education".
  return `(?<![a-z])(?:${start}${ending}|${word})`;
}

/** By SQLite's Porter stemmer, which is reached only through an index. */
function englishStems(words: readonly string[]): Map<string | undefined, string> {
  using database = new DatabaseSync(":memory:");
  database.exec(`
    CREATE VIRTUAL TABLE words USING fts5(word, tokenize = 'porter ascii');
    CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)`);
  database.prepare("INSERT INTO words VALUES (?)").run(words.join(" "));
  const rows = database.prepare("SELECT offset, term FROM stems").all();
  return new Map(rows.map(({ offset, term }) => [words[Number(offset)], String(term)]));
}
