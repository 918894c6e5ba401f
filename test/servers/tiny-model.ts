// A one-layer Llama whose weights are computed from a script, so that a real server says what a test expects.
// Everything but the weights is the server's own work. Each byte of a prompt is one token.
//
// The output matrix is a table from each token to the next. Attention does one thing: at the line break that opens an
// answer, it finds the strongest cue in the prompt and puts that in the line break's place.
import { gguf } from "./gguf.ts";

export interface Answer {
  /** Given when this text is anywhere in the prompt. Of several such answers, the last in the script wins. */
  readonly cue?: string;
  /** One token each. A token has one successor, so no two answers may share one unless they end alike. */
  readonly says: readonly string[];
  /** In place of ending, it starts over, or goes on with random letters. */
  readonly afterwards?: "repeats" | "rambles";
}

/** The cue that a tool has answered. */
export const TOOL_RESULT = "<tool_response>";

export const toolCall = (name: string, args: object) => [
  "<tool_call>",
  `\n{"name": "${name}", "arguments": ${JSON.stringify(args)}}\n`,
  "</tool_call>",
];

const [OPEN, CLOSE] = ["<|im_start|>", "<|im_end|>"];
/** As a successor, any small letter or a space. */
const LETTER = "<letter>";
const WIDTH = 32;
/** Rotary position encoding leaves the last dimension all but still, so a cue is found at any distance. */
const STILL = WIDTH - 1;
const KIND = { normal: 1, unknown: 2, control: 3, whole: 4, byte: 6 };

/** ChatML, with Hermes's form of tool calls. */
const JINJA_TEMPLATE = [
  `{% if tools %}${OPEN}system\n<tools>{{ tools | tojson }}</tools>${CLOSE}\n{% endif %}`,
  `{% for message in messages %}${OPEN}{{ message.role + "\\n" }}`,
  `{% if message.role == "tool" %}${TOOL_RESULT}{% endif %}`,
  "{% if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}",
  "{{ message.content or '' }}",
  "{% for call in message.tool_calls or [] %}<tool_call>\n",
  '{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}\n',
  `</tool_call>{% endfor %}${CLOSE}\n{% endfor %}`,
  `{% if add_generation_prompt %}${OPEN}assistant\n{% endif %}`,
].join("");

/** The same for Ollama, which tells what a model can do from the fields that its template uses. */
export function ollamaTemplate({ tools = false, thinking = false }) {
  const calls = '<tool_call>\n{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}\n</tool_call>';
  return [
    tools && `{{ if .Tools }}${OPEN}system\n<tools>{{ .Tools }}</tools>${CLOSE}\n{{ end }}`,
    `{{ range .Messages }}${OPEN}{{ .Role }}\n{{ if eq .Role "tool" }}${TOOL_RESULT}{{ end }}`,
    thinking && "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}",
    "{{ .Content }}",
    tools && `{{ if .ToolCalls }}{{ range .ToolCalls }}${calls}{{ end }}{{ end }}`,
    `${CLOSE}\n{{ end }}${OPEN}assistant\n`,
  ]
    .filter(Boolean)
    .join("");
}

function successorsOf(script: readonly Answer[]) {
  const successors = new Map<string, string>();
  for (const { cue = "\n", says, afterwards } of script) {
    const chain = [cue, ...says, afterwards ? { repeats: says[0], rambles: LETTER }[afterwards] : CLOSE];
    for (const [at, token] of chain.slice(0, -1).entries()) {
      if (successors.getOrInsert(token, chain[at + 1]) !== chain[at + 1]) throw new Error(`${token} is used twice.`);
    }
  }
  if (successors.size >= WIDTH) throw new Error(`A script may have ${WIDTH - 1} tokens.`);
  return successors;
}

/** A vector that is zero but for these dimensions. */
function vector(...entries: (readonly [dimension: number, value: number])[]) {
  const values = new Float32Array(WIDTH);
  for (const [dimension, value] of entries) values[dimension] = value;
  return values;
}

const square = (row: (dimension: number) => Float32Array | false) =>
  Array.from({ length: WIDTH }, (_, dimension) => row(dimension) || vector());

/** The model's file. The script's answer with no cue is the usual one. */
export function tinyModel(script: readonly Answer[], { name = "tiny", contextLength = 65_536 } = {}): Buffer {
  const successors = successorsOf(script);
  const cues = script.flatMap(({ cue }) => cue ?? []);
  // Dimension 0 stands for every token that is not in the script.
  const dimensionOf = (token: string) => [...successors.keys()].indexOf(token) + 1;

  const word = (text: string, kind: number) => ({ text, kind, spelling: text });
  const vocabulary = [
    word("<unk>", KIND.unknown),
    word(OPEN, KIND.control),
    word(CLOSE, KIND.control),
    ...Array.from({ length: 256 }, (_, code) => ({
      text: String.fromCharCode(code),
      kind: KIND.byte,
      spelling: `<0x${Buffer.of(code).toString("hex").toUpperCase()}>`,
    })),
    word("▁", KIND.normal),
    ...successors.keys().flatMap((text) => (text === "\n" ? [] : [word(text, KIND.whole)])),
  ];
  const afterOthers = script.some(({ afterwards }) => afterwards === "rambles") ? LETTER : CLOSE;
  const predecessorsOf = (text: string) =>
    [afterOthers, ...successors.values()].flatMap((successor, dimension) =>
      (successor === LETTER ? /^[a-z ]$/.test(text) : successor === text) ? [dimension] : [],
    );

  const unchanged = new Float32Array(WIDTH).fill(1);
  const nothing = square(() => false);
  const cueDimensions = cues.map(dimensionOf);
  return gguf(
    {
      "general.architecture": "llama",
      "general.name": name,
      "general.file_type": 0,
      "llama.block_count": 1,
      "llama.context_length": contextLength,
      "llama.embedding_length": WIDTH,
      "llama.feed_forward_length": WIDTH,
      "llama.attention.head_count": 1,
      "llama.attention.head_count_kv": 1,
      "llama.attention.layer_norm_rms_epsilon": 0.00001,
      "llama.rope.freq_base": 1e9 + 0.5,
      "tokenizer.chat_template": JINJA_TEMPLATE,
      "tokenizer.ggml.model": "llama",
      "tokenizer.ggml.tokens": vocabulary.map(({ spelling }) => spelling),
      "tokenizer.ggml.token_type": new Int32Array(vocabulary.map(({ kind }) => kind)),
      "tokenizer.ggml.scores": new Float32Array(vocabulary.length),
      "tokenizer.ggml.bos_token_id": 1,
      "tokenizer.ggml.eos_token_id": 2,
      "tokenizer.ggml.add_bos_token": false,
      "tokenizer.ggml.add_space_prefix": false,
    },
    {
      "token_embd.weight": vocabulary.map(({ text }) => vector([dimensionOf(text), 1])),
      "blk.0.attn_norm.weight": unchanged,
      "blk.0.attn_q.weight": square((row) => row === STILL && vector([dimensionOf("\n"), 2])),
      "blk.0.attn_k.weight": square(
        (row) => row === STILL && vector(...cueDimensions.map((cue, rank) => [cue, 2 * (rank + 1)] as const)),
      ),
      "blk.0.attn_v.weight": square((row) => cueDimensions.includes(row) && vector([row, 0.5])),
      "blk.0.attn_output.weight": square((row) => vector([row, 1])),
      "blk.0.ffn_norm.weight": unchanged,
      "blk.0.ffn_gate.weight": nothing,
      "blk.0.ffn_up.weight": nothing,
      "blk.0.ffn_down.weight": nothing,
      "output_norm.weight": unchanged,
      "output.weight": vocabulary.map(({ text }) => vector(...predecessorsOf(text).map((from) => [from, 16] as const))),
    },
  );
}
