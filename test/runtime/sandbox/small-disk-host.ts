// Eight chats in turn ask for more than the state folder's disk holds, and then another says hello.
import { statfsSync } from "node:fs";
import { createRuntime } from "../../../runtime/index.ts";

const [config = "", stateDir = ""] = process.argv.slice(2);
const runtime = await createRuntime({ config: JSON.parse(config), stateDir });
const statuses = [];
for (const [chat, prompt] of [...Array(8).fill("Fill"), "Hi"].entries()) {
  statuses.push((await runtime.session(`chat-${chat}`).send(prompt).result).status);
}
const { bavail, bsize } = statfsSync(stateDir);
console.log(JSON.stringify({ statuses, freeMb: (bavail * bsize) / 2 ** 20 }));
await runtime.close();
