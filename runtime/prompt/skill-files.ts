// pi's loader is not used: it opens files itself, and would follow a symbolic link out of the workspace.
import { basename } from "node:path";
import type { Skill } from "./skills.ts";

type Parse = typeof import("yaml").parse;

/** Reads the front matter of `SKILL.md` files that are already in hand. Each problem is a sentence that names its file. */
export async function loadSkills(files: readonly { readonly path: string; readonly text: string }[]) {
  const { parse } = await import("yaml");
  const skills = new Map<string, Skill>();
  const problems: string[] = [];
  for (const { path, text } of files) {
    const field = fieldsOf(text, parse);
    if (/^(?:true|yes)$/i.test(field("disable-model-invocation"))) continue;
    const name = (field("name") || basename(path.replace(/(?:\/SKILL)?\.md(?:\.txt)?$/i, ""))).slice(0, 64);
    const description = field("description");
    const taken = skills.get(name);
    const leaveOut = (why: string) => problems.push(`The skill ${path} is left out: ${why}.`);
    if (!description) leaveOut('it must begin with a "description:" between two "---" lines');
    else if (taken) leaveOut(`${taken.path} has the same name`);
    else skills.set(name, { name, description, path });
  }
  return { skills: [...skills.values()], problems };
}

/**
 * Front matter is typed by hand and is often not YAML: `description: Use when: …`, `argument-hint: [a] [b]`.
 * So each field is read by itself, and one that is no YAML text is taken as it stands.
 */
function fieldsOf(text: string, parse: Parse): (key: string) => string {
  const [, matter = ""] = /^---[ \t]*\n(.*?)\n[ \t]*---/s.exec(text) ?? [];
  const indent = /^[ \t]*(?=\S)/m.exec(matter)?.[0] ?? "";
  const fields = `\n${matter}`.replaceAll(`\n${indent}`, "\n").split(/\n(?=["']?[\w.-]+["']?[ \t]*:)/);
  return (key) => {
    const start = new RegExp(`^["']?${key}["']?[ \\t]*:[ \\t]*`, "i");
    const field = fields.find((one) => start.test(one)) ?? "";
    const typed = field.replace(start, "").replace(/^#.*/gm, "");
    // In a description, " #general" is meant as words. To YAML it would start a comment.
    const isPlain = key === "description" && !/^\s*["'|>]/.test(typed);
    return ((isPlain ? undefined : yamlText(typed, parse)) ?? typed).replace(/\s+/g, " ").trim();
  };
}

function yamlText(typed: string, parse: Parse): string | undefined {
  try {
    const { value } = parse(`value: ${typed}`, { schema: "failsafe", logLevel: "error" });
    return typeof value === "object" ? undefined : String(value);
  } catch {
    return undefined;
  }
}
