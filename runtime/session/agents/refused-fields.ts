import type { ModelSpec } from "../../models/model.ts";

/** A server knows these or does not. Any other field, `tools` above all, may be refused for one of its models only. */
const OF_THE_SERVER = new Set(["store", "stream_options", "max_completion_tokens"]);

type Endpoint = Pick<ModelSpec, "api" | "baseUrl" | "id">;

/** The optional request fields that one agent's servers turned out not to support. */
export class RefusedFields {
  readonly #byPlace = new Map<string, ReadonlySet<string>>();

  of(model: Endpoint): string[] {
    return [serverOf(model), placeOf(model)].flatMap((place) => [...(this.#byPlace.get(place) ?? [])]);
  }

  /** Call it after a success, since only that shows that the fields were what was refused. */
  remember(model: Endpoint, fields: readonly string[]): void {
    // The next run has another schema.
    for (const field of fields.filter((name) => name !== "output_schema")) {
      const place = OF_THE_SERVER.has(field) ? serverOf(model) : placeOf(model);
      this.#byPlace.set(place, new Set(this.#byPlace.get(place)).add(field));
    }
  }
}

const serverOf = ({ api, baseUrl }: Endpoint) => `${api} ${baseUrl}`;
const placeOf = (model: Endpoint) => `${serverOf(model)} ${model.id}`;
