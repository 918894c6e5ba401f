// Writes GGUF version 3, the model file of llama.cpp and Ollama: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md

/** A whole number is stored as unsigned, any other as a float. */
export type Metadata = Record<string, string | number | boolean | readonly string[] | Int32Array | Float32Array>;

/** A vector of 32-bit floats, or a matrix given by its rows. */
export type Tensor = Float32Array | readonly Float32Array[];

const TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const FLOAT_TENSOR = 0;
const ALIGNMENT = 32;

class Writer {
  readonly pieces: Uint8Array[] = [];
  length = 0;

  bytes({ buffer, byteOffset, byteLength }: ArrayBufferView) {
    this.pieces.push(new Uint8Array(buffer, byteOffset, byteLength));
    this.length += byteLength;
    return this;
  }

  uint32(value: number) {
    return this.bytes(new Uint32Array([value]));
  }

  uint64(value: number) {
    return this.uint32(value).uint32(0);
  }

  string(value: string) {
    return this.uint64(Buffer.byteLength(value)).bytes(Buffer.from(value));
  }

  align() {
    return this.bytes(new Uint8Array(-this.length & (ALIGNMENT - 1)));
  }

  value(value: Metadata[string]) {
    switch (typeof value) {
      case "string":
        return this.uint32(TYPE.string).string(value);
      case "boolean":
        return this.uint32(TYPE.bool).bytes(new Uint8Array([value ? 1 : 0]));
      case "number":
        if (Number.isInteger(value)) return this.uint32(TYPE.uint32).uint32(value);
        return this.uint32(TYPE.float32).bytes(new Float32Array([value]));
    }
    const array = (type: number) => this.uint32(TYPE.array).uint32(type).uint64(value.length);
    if (value instanceof Int32Array) return array(TYPE.int32).bytes(value);
    if (value instanceof Float32Array) return array(TYPE.float32).bytes(value);
    return value.reduce((writer, text) => writer.string(text), array(TYPE.string));
  }
}

export function gguf(metadata: Metadata, tensors: Record<string, Tensor>): Buffer {
  const [pairs, named] = [Object.entries(metadata), Object.entries(tensors)];
  const header = new Writer().bytes(Buffer.from("GGUF")).uint32(3).uint64(named.length).uint64(pairs.length);
  for (const [key, value] of pairs) header.string(key).value(value);

  const data = new Writer();
  for (const [name, tensor] of named) {
    header.string(name);
    if (tensor instanceof Float32Array) header.uint32(1).uint64(tensor.length);
    else header.uint32(2).uint64(tensor[0].length).uint64(tensor.length);
    header.uint32(FLOAT_TENSOR).uint64(data.align().length);
    for (const row of [tensor].flat()) data.bytes(row);
  }
  return Buffer.concat([...header.align().pieces, ...data.pieces]);
}
