type Child = Node | string | false | undefined;

/** Makes an element from `tag.class.class`. Strings become text nodes: nothing on this page is ever parsed as HTML. */
export function h(selector: string, ...children: readonly Child[]): HTMLElement {
  const [tag = "div", ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.filter((child) => child !== false && child !== undefined));
  return element;
}

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no #${id}.`);
  return element as T;
}

/** Leaves text that has not changed alone, and with it the reader's selection. */
export function setText(element: Element, text: string): void {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * The same for children. What is there already is changed in place, never replaced, so a click on a row that grows
 * between press and release still lands, and the focus, an open `<details>` and a scrolled pane stay as they are.
 */
export function setChildren(parent: Node, children: readonly Node[]): void {
  for (const [index, child] of children.entries()) {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(child);
    else if (old.nodeName !== child.nodeName) old.replaceWith(child);
    else if (!old.isEqualNode(child)) update(old, child);
  }
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

function update(old: Node, fresh: Node): void {
  if (!(old instanceof HTMLElement && fresh instanceof HTMLElement)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    // The content security policy forbids setting it as an attribute.
    if (name === "style") old.style.cssText = value ?? "";
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  setChildren(old, [...fresh.childNodes]);
}

/** Elements are reused for other content, so they carry data and no listeners. `onPick` hears their clicks. */
export function withData(element: HTMLElement, data: Record<string, string | number>): HTMLElement {
  Object.assign(element.dataset, data);
  return element;
}

export function onPick(parent: HTMLElement, name: string, pick: (value: string) => void): void {
  parent.addEventListener("click", ({ target }) => {
    const value = (target as Element).closest<HTMLElement>(`[data-${name}]`)?.dataset[name];
    if (value !== undefined) pick(value);
  });
}

/** Where each pane was last put. One that is still there was not scrolled by the reader, though it may have shrunk. */
const putAt = new WeakMap<HTMLElement, number>();

/** Keeps a pane at its end while `change` adds to it, unless the reader has scrolled away from there. */
export function keepAtEnd(pane: HTMLElement, change: () => void): void {
  const follows = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 2 || pane.scrollTop === putAt.get(pane);
  change();
  putAt.delete(pane);
  if (!follows) return;
  pane.scrollTop = pane.scrollHeight;
  putAt.set(pane, pane.scrollTop);
}

export function emptyState(title: string, hint: string): HTMLElement {
  return h("div.empty", h("strong", title), h("p", hint));
}

export function download(name: string, json: string): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([json], { type: "application/json" }));
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
