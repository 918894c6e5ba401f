// A program: a PDF comes in on stdin, and its text goes out as JSON. A small PDF can unpack to gigabytes outside the
// JavaScript heap, so a thread parses it while the main one watches the memory of the whole process.
import { buffer } from "node:stream/consumers";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";

const MAX_MEMORY_BYTES = 768 * 1024 * 1024;

export type PdfResult = { readonly text: string; readonly isWhole: boolean } | { readonly fault: string };

async function read({ data, maxChars }: { data: Uint8Array; maxChars: number }): Promise<PdfResult> {
  const { extractFormFields, extractText, getDocumentProxy } = await import("unpdf");
  const pdf = await getDocumentProxy(data, { verbosity: 0 });
  const fields = (await extractFormFields(pdf)).filter(({ value }) => value?.toString());
  let text = fields.map(({ name, value }) => `[Form field ${name}] ${value}\n`).join("");
  let page = 1;
  for (; page <= pdf.numPages && text.length < maxChars; page++) {
    const [words] = (await extractText(pdf, { pages: [page] })).text;
    if (words?.trim()) text += `[Page ${page} of ${pdf.numPages}]\n${words}\n`;
  }
  return { text: text.slice(0, maxChars), isWhole: page > pdf.numPages && text.length <= maxChars };
}

if (isMainThread) {
  const given = { data: new Uint8Array(await buffer(process.stdin)), maxChars: Number(process.argv[2]) };
  const worker = new Worker(import.meta.filename, { workerData: given, stdout: true });
  worker.on("message", (result) => process.stdout.write(JSON.stringify(result), () => process.exit()));
  setInterval(() => process.memoryUsage.rss() > MAX_MEMORY_BYTES && process.kill(process.pid, "SIGKILL"), 20).unref();
} else {
  const faultOf = ({ name }: Error) => (name === "PasswordException" ? "it needs a password" : "it is damaged");
  parentPort?.postMessage(await read(workerData).catch((error) => ({ fault: faultOf(error) })));
}
