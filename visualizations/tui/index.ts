// The terminal UI: a conversation, an editor and a status line.
import {
  CombinedAutocompleteProvider,
  Editor,
  getCapabilities,
  isKeyRelease,
  matchesKey,
  ProcessTerminal,
  type SelectItem,
  setCapabilities,
  type TUI,
  TuiMainScreen,
} from "@earendil-works/pi-tui";
import type { ThinkLevel } from "../../machines/failure.ts";
import { Chat } from "./chat.ts";
import { COMMANDS, type Controls, isCommand, runCommand } from "./commands.ts";
import { fitted } from "./fitted.ts";
import type { TuiHost } from "./host.ts";
import { Picker } from "./picker.ts";
import { bold, editorTheme } from "./theme.ts";

export interface TuiOptions {
  readonly sessionKey: string;
  readonly model?: string;
  readonly thinkLevel?: ThinkLevel;
  /** Shown above the first prompt. */
  readonly notes: readonly string[];
  /** Ends it as quitting does. */
  readonly signal: AbortSignal;
}

/** Takes over the process's terminal until the user quits, and then aborts the run under way. */
export async function runTui(host: TuiHost, options: TuiOptions): Promise<void> {
  // A terminal's own links would let a model hide where one leads.
  setCapabilities({ ...getCapabilities(), hyperlinks: false, images: null });
  const tui = new TuiMainScreen(new ProcessTerminal());
  const chat = new Chat(host, options.sessionKey, () => tui.requestRender());
  await Promise.all([chat.open(), chat.chooseModel(options.model)]);
  chat.chooseThinking(options.thinkLevel);
  for (const note of options.notes) chat.note(note);
  const warnings = host.warnings$.subscribe((text) => chat.note(text, "notice"));

  const restore = () => tui.stop();
  process.once("exit", restore);
  await new Promise<void>((quit) => {
    options.signal.addEventListener("abort", () => quit());
    if (options.signal.aborted) quit();
    new Screen(tui, chat, quit).start();
  });
  // An abort would also refuse the calls that wait for approval, which can be decided another day.
  if (chat.isBusy) await chat.session.abort();
  chat.close();
  warnings.unsubscribe();
  await tui.terminal.drainInput();
  process.off("exit", restore);
  restore();
}

class Screen implements Controls {
  readonly #editor: Editor;
  #picker?: Picker;
  private readonly tui: TUI;
  readonly chat: Chat;
  readonly quit: () => void;

  constructor(tui: TUI, chat: Chat, quit: () => void) {
    this.tui = tui;
    this.chat = chat;
    this.quit = quit;
    this.#editor = new Editor(tui, editorTheme, { paddingX: 2, autocompleteMaxVisible: COMMANDS.length });
    this.#editor.onSubmit = (text) => this.#submit(text.trim());
    const completion = new CombinedAutocompleteProvider([...COMMANDS], process.cwd());
    this.#editor.setAutocompleteProvider({
      // Commands only: the files here are not the agent's.
      getSuggestions: async (...at) => (/^\/[a-z]*$/i.test(at[0].join("\n")) ? completion.getSuggestions(...at) : null),
      applyCompletion: (...choice) => completion.applyCompletion(...choice),
    });
  }

  start(): void {
    const { tui } = this;
    tui.addChild({ render: (width) => this.#render(width), invalidate: () => this.chat.conversation.invalidate() });
    tui.setFocus(this.#editor);
    tui.addInputListener((data) => {
      if (isKeyRelease(data) || !this.#press(data)) return undefined;
      tui.requestRender();
      return { consume: true };
    });
    tui.start();
  }

  readonly pick = async (title: string, items: readonly SelectItem[], current?: string) => {
    if (items.length === 0) throw new Error("There is nothing to choose from yet.");
    const value = await new Promise<string | undefined>((done) => this.#show(new Picker(title, items, done, current)));
    this.#show(undefined);
    return value;
  };

  #show(picker: Picker | undefined): void {
    this.#picker = picker;
    this.chat.status.hint = picker && "Type to filter · Enter choose · Esc cancel";
    this.tui.setFocus(picker ?? this.#editor);
    this.tui.requestRender();
  }

  #render(columns: number): string[] {
    const { conversation, status } = this.chat;
    const input = this.#picker ?? this.#editor;
    return [
      ...fitted(columns, () => [bold("  pi-reactor")]),
      ...conversation.render(columns),
      ...fitted(columns, (width) => ["", ...input.render(width), ...status.render(width)]),
    ];
  }

  /** Says whether the key was ours. */
  #press(data: string): boolean {
    const { chat } = this;
    const editor = this.#editor;
    const isEscape = matchesKey(data, "escape") && !editor.isShowingAutocomplete();
    const isInterrupt = matchesKey(data, "ctrl+c");
    const isEmpty = editor.getText() === "";
    if (matchesKey(data, "ctrl+o")) chat.conversation.toggleFolds();
    else if ((isEscape || isInterrupt) && this.#picker) this.#picker.done();
    else if (isInterrupt && !isEmpty) editor.setText("");
    else if ((isEscape || isInterrupt) && chat.isBusy) this.#report(chat.session.abort());
    else if (isInterrupt || (matchesKey(data, "ctrl+d") && isEmpty)) this.quit();
    else return false;
    return true;
  }

  #submit(text: string): void {
    if (text === "") return;
    this.#editor.addToHistory(text);
    if (isCommand(text)) this.#report(runCommand(this, text));
    else this.chat.send(text);
  }

  #report(work: Promise<void>): void {
    work.then(
      () => this.tui.requestRender(),
      (error: Error) => this.chat.note(error.message, "error"),
    );
  }
}
