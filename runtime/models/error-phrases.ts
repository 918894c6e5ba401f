// The notation in which the tables of error wording are written.
//
//   a | b     either
//   a/b       either of two single words
//   a … b     b at most four words after a
//   a + b     both in one sentence, in any order. It binds loosest: `a | b + c | d` is one of each pair
//   exceed*   any ending
//   #         a number
//
// A line break counts as a space.

/** Sentences of plain lower-case words, in which `ContextLengthExceeded` and "context length exceeded" read alike. */
export function sentencesOf(text: string): string[] {
  return text
    .replace(/([a-z])([A-Z])/g, "$1 $2")
    .toLowerCase()
    .replace(/\bcan(?:not|['’]t)/g, "can not")
    .replace(/n['’]t\b/g, " not")
    .replace(/['’]s\b|["'`‘’“”]/g, "")
    .split(/[.!?](?:\s|$)|[。\n]/)
    .map((sentence) => sentence.replace(/[\s_:;,=()[\]{}]+/g, " ").trim())
    .filter(Boolean);
}

/** A test of whether any of the sentences has any of the phrases. Every gap is bounded, so it takes linear time. */
export function anyOf(phrases: readonly string[]): (sentences: readonly string[]) => boolean {
  let compiled: RegExp[][] | undefined;
  return (sentences) => {
    compiled ??= phrases.map((phrase) => phrase.replace(/\s+/g, " ").split(" + ").map(compile));
    return compiled.some((parts) => sentences.some((sentence) => parts.every((part) => part.test(sentence))));
  };
}

function compile(part: string): RegExp {
  const choices = part.split(" | ").map((choice) => choice.split(" … ").map(run).join("(?: \\S+){0,4} "));
  return new RegExp(choices.join("|"));
}

const run = (words: string) =>
  words
    .split(" ")
    .map((word) => `(?:${word.split("/").map(pattern).join("|")})`)
    .join("[ -]");

function pattern(word: string): string {
  if (word === "#") return "\\d[\\d.]*";
  const stem = RegExp.escape(word.replace(/\*$/, ""));
  // Chinese puts no spaces between words.
  if (!/^\w/.test(word)) return stem;
  return `(?<![a-z])${stem}${word.endsWith("*") ? "[a-z]*" : "(?![a-z])"}`;
}
