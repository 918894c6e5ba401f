import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { paint } from "../../visualizations/paint.ts";
import { printableLine } from "../../visualizations/printable.ts";

const GAP = "  ";
const NARROWEST_LAST_COLUMN = 20;

/** The terminal's width. A pipe gets whole lines. */
const screenWidth = () => (process.stdout.isTTY && process.stdout.columns) || Number.POSITIVE_INFINITY;

/**
 * Aligned columns on stdout. The first row is the heading, and `numeric` names the columns that are set to the right.
 * In a terminal the last column wraps within itself.
 */
export function printTable(rows: readonly (readonly string[])[], numeric: readonly string[] = []): void {
  const cells = rows.map((row) => row.map((cell) => printableLine(cell)));
  const [names = []] = cells;
  const widths = names.map((_, column) =>
    cells.reduce((most, row) => Math.max(most, visibleWidth(row[column] ?? "")), 0),
  );
  const [heading = "", ...lines] = cells.map((row) => {
    const padded = row.map((cell, column) => {
      const padding = " ".repeat((widths[column] ?? 0) - visibleWidth(cell));
      return numeric.includes(names[column] ?? "") ? padding + cell : cell + padding;
    });
    const last = padded.pop() ?? "";
    return hanging(padded.map((cell) => cell + GAP).join(""), last.trimEnd());
  });
  process.stdout.write(`${[paint("bold", heading), ...lines].join("\n")}\n`);
}

/** `text` after `lead`, wrapped in a terminal so that its lines start under each other. */
export function hanging(lead: string, text: string): string {
  const indent = visibleWidth(lead);
  const room = screenWidth() - indent;
  const wraps = room >= NARROWEST_LAST_COLUMN && visibleWidth(text) > room;
  const lines = wraps ? wrapTextWithAnsi(text, room) : text.split("\n");
  return (lead + lines.join(`\n${" ".repeat(indent)}`)).trimEnd();
}

/** One line, cut at the terminal's edge, or in a pipe at `most` columns. */
export function cutToScreen(line: string, most: number): string {
  // pi-tui ends what it cuts with a colour reset.
  return truncateToWidth(line, Math.min(most, screenWidth()), "…").replaceAll("\u001b[0m", "");
}
