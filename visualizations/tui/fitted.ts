import { truncateToWidth, visibleWidth } from "@earendil-works/pi-tui";

/** pi-tui's editor recurses without end if a character cannot fit a line, so a narrower terminal sees the left of this. */
const NARROWEST_LAYOUT = 16;

/** Lays lines out and cuts any that is too wide, over which pi-tui would end the process. */
export function fitted(columns: number, layOut: (width: number) => string[]): string[] {
  const lines = layOut(Math.max(columns, NARROWEST_LAYOUT));
  return lines.map((line) => (visibleWidth(line) > columns ? truncateToWidth(line, columns, "") : line));
}
