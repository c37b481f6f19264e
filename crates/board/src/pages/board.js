// Keeps the page current: asks for it again, and changes only what differs. It never makes markup from text.

const PAUSE_MS = 700;
/** A server that takes longer than this counts as lost until it answers. */
const LOST_AFTER_MS = 4000;
const GIVE_UP_MS = 35_000;
const ANNOUNCEMENT_MS = 2500;

/** @param {string} id @param {Document} page */
function part(id, page = document) {
  const found = page.getElementById(id);
  if (!found) throw new Error(`the page has no ${id}`);
  return found;
}

/** @param {Node} node */
const key = (node) => (node instanceof Element ? node.id : "");

/**
 * Makes `old` like `fresh`. Nodes that stay are not moved, so focus, selection and scroll stay too.
 * @param {Node} old @param {Node} fresh
 */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = Array.from(fresh.childNodes);
  const keys = new Set(wanted.map(key));
  for (const child of Array.from(old.childNodes)) if (key(child) && !keys.has(key(child))) child.remove();
  const spare = Array.from(old.childNodes);
  let next = old.firstChild;
  for (const child of wanted) {
    const at = spare.findIndex((own) => key(own) === key(child) && own.nodeName === child.nodeName);
    const [own] = at < 0 ? [] : spare.splice(at, 1);
    if (own && own === next) next = own.nextSibling;
    else old.insertBefore(own ?? child, next);
    if (own) morph(own, child);
  }
  for (const child of spare) child.remove();
}

/** What the reader opened or closed, by id. It outlasts a section that goes and comes back. @type {Map<string, boolean>} */
const folds = new Map();

/** Returns a function that gives the focus back, should its element have moved or gone. */
function keepFocus() {
  const focused = document.activeElement;
  if (!focused || focused === document.body) return () => {};
  /** @type {string[]} */
  const around = [];
  for (let at = focused.closest("[id]"); at; at = at.parentElement?.closest("[id]") ?? null) around.push(at.id);
  const place = Array.from(focused.closest("[id]")?.querySelectorAll(focused.localName) ?? []).indexOf(focused);
  return () => {
    if (document.activeElement === focused) return;
    const home = document.getElementById(around[0] ?? "");
    const replacement = place < 0 ? home : home?.querySelectorAll(focused.localName)[place];
    const folded = replacement?.closest("details:not([open])")?.querySelector("summary");
    for (const candidate of [replacement, folded, ...around.map((id) => document.getElementById(id))]) {
      if (candidate instanceof HTMLElement) candidate.focus({ preventScroll: true });
      if (candidate && document.activeElement === candidate) return;
    }
  };
}

let announcementTimer = 0;

/** Tells the reader, and a screen reader. @param {string} words */
function announce(words) {
  part("said").textContent = words;
  window.clearTimeout(announcementTimer);
  announcementTimer = window.setTimeout(() => part("said").replaceChildren(), ANNOUNCEMENT_MS);
}

/** @param {Document} fresh */
function show(fresh) {
  const [bar, main, standing] = ["bar", "main", "standing"].map((id) => part(id, fresh));
  if (fresh.documentElement.dataset.edition !== document.documentElement.dataset.edition) return location.reload();
  if (standing.textContent !== part("standing").textContent) announce(`Now: ${standing.textContent?.slice(1)}`);
  for (const fold of document.querySelectorAll("details")) folds.set(fold.id, fold.open);
  for (const fold of fresh.querySelectorAll("details")) fold.open = folds.get(fold.id) ?? fold.open;
  const restoreFocus = keepFocus();
  morph(part("bar"), bar);
  morph(part("main"), main);
  restoreFocus();
  document.title = fresh.title;
  document.documentElement.dataset.link = "live";
  part("lost").replaceChildren();
}

/** Silence must never look like health. */
function showDisconnected() {
  if (document.documentElement.dataset.link === "lost") return;
  document.documentElement.dataset.link = "lost";
  document.title = "NOT LIVE · Counterfoil";
  const since = part("as-of").getAttribute("datetime")?.replace("T", " ").replace("Z", " UTC");
  part("lost").textContent =
    `Not live: the board's server does not answer. This is the state at ${since}, and anything ` +
    "may have happened since. If it has stopped, run foil board and open the new address that it prints.";
}

/** Unlike `fetch`, this gives a parsed page, so that the policy can forbid every way of parsing text. */
function poll() {
  const request = new XMLHttpRequest();
  const overdue = window.setTimeout(showDisconnected, LOST_AFTER_MS);
  request.open("GET", location.pathname);
  request.responseType = "document";
  request.timeout = GIVE_UP_MS;
  request.addEventListener("loadend", () => {
    window.clearTimeout(overdue);
    window.setTimeout(poll, PAUSE_MS);
    try {
      if (request.responseXML) show(request.responseXML);
      else showDisconnected();
    } catch {
      showDisconnected();
    }
  });
  request.send();
}

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement) || !target.dataset.copy) return;
  try {
    await navigator.clipboard.writeText(target.dataset.copy);
    announce(`Copied: ${target.dataset.copy}`);
  } catch {
    getSelection()?.selectAllChildren(target.previousElementSibling ?? target);
    announce("The browser would not copy it. It is selected.");
  }
});

poll();
