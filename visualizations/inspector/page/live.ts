// The page's copy of what the server knows.
import type { Greeting, Profile, SessionName, SessionRow, Update, WaitingCall } from "../protocol.ts";
import { Connection } from "./connection.ts";
import { isSameSession, Story } from "./story.ts";

const STORIES_KEPT = 20;

export class Live {
  readonly connection: Connection;
  readonly rows = new Map<number, SessionRow>();
  greeting?: Greeting;
  profiles: readonly Profile[] = [];
  approvals: readonly WaitingCall[] = [];
  warnings: readonly string[] = [];
  /** The watched session's. After a restart it has none until the new process has listed it. */
  row?: SessionRow;
  /** Those of the sessions that were watched, the current one first. Only here do they outlive their process. */
  #stories: Story[] = [];
  #wanted?: SessionName;
  #heardAt = 0;
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
    this.connection = new Connection((update) => this.#apply(update), changed);
  }

  get story(): Story | undefined {
    return this.#stories[0];
  }

  /** It is shown as soon as it is listed. Until one is, the most recently active session is. */
  watch(session: SessionName): void {
    this.#wanted = session;
    this.#catchUp();
  }

  #apply({ now, greeting, rows, gone, history, profiles, approvals, warnings }: Update): void {
    if (greeting) {
      if (greeting.instance !== this.greeting?.instance)
        for (const story of this.#stories) story.restart(this.#heardAt);
      this.greeting = greeting;
      this.rows.clear();
    }
    this.#heardAt = now;
    for (const id of gone) {
      this.#stories = this.#stories.filter(({ session }) => !isSameSession(session, this.rows.get(id)));
      this.rows.delete(id);
    }
    for (const row of rows) this.rows.set(row.id, row);
    this.profiles = profiles ?? this.profiles;
    this.approvals = approvals ?? this.approvals;
    this.warnings = warnings ?? this.warnings;
    const { story } = this;
    if (history && story && isSameSession(story.session, this.rows.get(history.id)) && history.from === story.nextSeq) {
      story.append(history.entries, history.oldest);
    }
    this.#catchUp();
  }

  #catchUp(): void {
    const rowOf = (session: SessionName | undefined) => this.rows.values().find((row) => isSameSession(row, session));
    this.row = rowOf(this.#wanted) ?? (this.story ? rowOf(this.story.session) : this.rows.values().next().value);
    const { row } = this;
    if (row && !isSameSession(row, this.story?.session)) {
      const story = this.#stories.find(({ session }) => isSameSession(session, row)) ?? new Story(row);
      this.#stories = [story, ...this.#stories.filter((other) => other !== story)].slice(0, STORIES_KEPT);
    }
    this.connection.send({ watch: row?.id, from: this.story?.nextSeq });
    this.#changed();
  }
}
