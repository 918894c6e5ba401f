// Reads a session's current transcript. A spot is the number of a line, and the first line is the header.
import { EntryTree } from "../entry-tree.ts";
import type { Located, Spot, TranscriptParts, TranscriptStamp } from "../stores.ts";
import type { Entry, Transcript } from "../transcript.ts";
import type { Database } from "./database.ts";

interface Row {
  readonly line: number;
  readonly body: string;
}

export class TranscriptRows implements TranscriptParts {
  private readonly database: Database;
  private readonly id: string;

  constructor(database: Database, id: string) {
    this.database = database;
    this.id = id;
  }

  async read(): Promise<Transcript | undefined> {
    return transcriptOf(await this.#select());
  }

  async archives(): Promise<Transcript[]> {
    const { schema } = this.database;
    const rows = await this.database.query<Row & { generation: number }>(
      `SELECT generation, line, body FROM ${schema}.transcript_lines
       WHERE session = $1 AND generation < (SELECT generation FROM ${schema}.sessions WHERE id = $1)
       ORDER BY generation, line`,
      [this.id],
    );
    return [...Map.groupBy(rows, (row) => row.generation).values()].flatMap((lines) => transcriptOf(lines) ?? []);
  }

  async stamp(): Promise<TranscriptStamp | undefined> {
    const { schema } = this.database;
    // Generations count from 1 again after a deletion, so the transaction that wrote the header tells them apart.
    const [stamp] = await this.database.query<TranscriptStamp>(
      `SELECT lines AS size, (
         SELECT xmin::text FROM ${schema}.transcript_lines WHERE session = id AND generation = sessions.generation AND line = 1
       ) AS edition
       FROM ${schema}.sessions WHERE id = $1 AND transcript_id IS NOT NULL`,
      [this.id],
    );
    return stamp;
  }

  async all(): Promise<Located> {
    return mended(await this.#select("AND line > 1"));
  }

  async from(spot: Spot): Promise<Located> {
    const rows = await this.#select("AND line >= $2", spot.from);
    const entries = rows.map(({ body }): Entry => JSON.parse(body));
    return { entries, spots: rows.map(({ line }, place) => spotOf(line, entries[place]?.id)) };
  }

  async at(spots: readonly Spot[]): Promise<(Entry | undefined)[]> {
    const lines = spots.map(({ from }) => from);
    // Without the bounds, the planner may walk all of a session's lines to find these.
    const among = "AND line BETWEEN $2 AND $3 AND line = ANY($4::integer[])";
    const rows = await this.#select(among, lines[0], lines.at(-1), lines);
    const entries = new Map<number, Entry>(rows.map(({ line, body }) => [line, JSON.parse(body)]));
    return lines.map((line) => entries.get(line));
  }

  #select(condition = "", ...values: unknown[]): Promise<Row[]> {
    const { schema } = this.database;
    return this.database.query<Row>(
      `SELECT line, body FROM ${schema}.transcript_lines
       WHERE session = $1 AND generation = (SELECT generation FROM ${schema}.sessions WHERE id = $1) ${condition}
       ORDER BY line`,
      [this.id, ...values],
    );
  }
}

function transcriptOf([first, ...rest]: readonly Row[]): Transcript | undefined {
  return first && { header: JSON.parse(first.body), entries: mended(rest).entries, damage: [] };
}

/** No row is ever torn, but an append that failed may have left the next one without its parent. */
function mended(rows: readonly Row[]): Located {
  const tree = new EntryTree(true);
  const spots: Spot[] = [];
  for (const { line, body } of rows) {
    const record = JSON.parse(body);
    spots[tree.entries.length] = spotOf(line, record.id);
    tree.add(record, line);
  }
  return { entries: tree.entries, spots };
}

function spotOf(line: number, storedId: unknown): Spot {
  return { from: line, to: line + 1, storedId };
}
