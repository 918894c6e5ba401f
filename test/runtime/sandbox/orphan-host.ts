// A host that leaves a command in the background and never closes. It lives until its input ends.
import { rigIn } from "../tools/toolbox-rig.ts";

const [folder, defaults, command] = process.argv.slice(2) as [string, string, string];
await rigIn(folder, { defaults: JSON.parse(defaults) }).call("exec", { command, background: true });
process.stdin.resume();
