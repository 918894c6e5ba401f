// Models call a tool by the name that they were trained on, whatever name it is offered under.
import { squash } from "../config/spelling.ts";

/** Other agents' names for tools that take the same arguments as ours, without case and punctuation. */
const HABITS = new Map([
  ...["bash", "shell", "shellcommand", "execcommand", "runshellcommand"].map((name) => [name, "exec"] as const),
  ["readfile", "read"],
  ["writefile", "write"],
  ["editfile", "edit"],
  ["multiedit", "edit"],
]);

/** What chat templates put round a name and some servers leave on: `functions.read:0`, `read<|channel|>commentary`. */
const WRAPPING = /^(?:functions|tools|default_api)[.:/]|:\d+$|<\|.*/gs;

/** The offered tool that a call of this name is meant for. In any doubt the name stays as it is, and the call fails. */
export function meantTool(called: string, offered: readonly { readonly name: string }[]): string {
  const bare = called.trim().replace(WRAPPING, "");
  const exact = offered.find(({ name }) => name === called) ?? offered.find(({ name }) => name === bare);
  if (exact) return exact.name;
  const wanted = squash(bare);
  const [alike, ...others] = offered.filter(({ name }) => squash(name) === wanted);
  if (alike) return others.length === 0 ? alike.name : called;
  return offered.find(({ name }) => name === HABITS.get(wanted))?.name ?? called;
}
