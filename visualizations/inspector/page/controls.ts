// What the buttons and keys do, apart from those that belong to one view.
import { byId } from "./dom.ts";
import type { Player } from "./player.ts";
import { closeRequest } from "./request-view.ts";

const TABS = ["chart", "runs", "stream", "profiles", "conversation"] as const;

export const currentTab = () => TABS.find((name) => !byId(name).hidden);

export function onClick(id: string, action: () => void): void {
  byId(id).addEventListener("click", () => byId(id).ariaDisabled !== "true" && action());
}

/** On a narrow screen the sessions are a drawer. */
function showDrawer(open: boolean): void {
  byId("drawer").ariaExpanded = String(open);
}

function toggleTheme(): void {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
}

export function showTab(shown: string): void {
  for (const name of TABS) {
    byId(name).hidden = name !== shown;
    byId(`tab-${name}`).ariaPressed = String(name === shown);
  }
}

export function bindControls(player: Player, changed: () => void): void {
  const step = (by: 1 | -1, toState = false) => player.step(by, toState ? ({ type }) => type === "state" : undefined);
  const follow = () => player.move((story) => story.follow());
  const pickTab = (name: string) => {
    showTab(name);
    changed();
  };

  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
  for (const name of TABS) onClick(`tab-${name}`, () => pickTab(name));
  onClick("back", () => step(-1));
  onClick("forward", () => step(1));
  onClick("play", () => player.toggle());
  onClick("follow", follow);
  onClick("close-request", closeRequest);
  onClick("theme", toggleTheme);
  onClick("drawer", () => showDrawer(byId("drawer").ariaExpanded !== "true"));
  for (const id of ["session-list", "view", "timeline"]) onClick(id, () => showDrawer(false));

  const keys: Record<string, (event: KeyboardEvent) => void> = {
    ArrowLeft: ({ shiftKey }) => step(-1, shiftKey),
    ArrowRight: ({ shiftKey }) => step(1, shiftKey),
    Home: () => player.rewind(),
    End: follow,
    p: () => player.toggle(),
    "?": () => byId("help").togglePopover(),
    "/": () => {
      showDrawer(true);
      byId<HTMLInputElement>("search").select();
    },
    ...Object.fromEntries(TABS.map((name, index) => [index + 1, () => pickTab(name)])),
  };
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") showDrawer(false);
    if (event.key === "Escape") closeRequest();
    const isTaken = (event.target as Element).matches("input[type=search], textarea");
    const action = keys[event.key];
    if (!action || isTaken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action(event);
  });
}
