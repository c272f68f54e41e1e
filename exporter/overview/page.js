// Keeps the page current in place, and says so when it cannot.

const PERIOD_MS = 2000;
const PATIENCE_MS = 4000;

let heardAt = Date.now();
let title = document.title;
let failing = false;
let shownAt = Date.now();
let icon = iconOf(document);

/** @param {Document} page */
function iconOf(page) {
  return page.querySelector("link")?.getAttribute("href") ?? "";
}

/** What tells a node from its siblings. @param {Node} node */
function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.id} ${node.getAttribute("data-key") ?? ""}`;
}

/**
 * Replaces only the part that differs, so that a selection around it stays.
 * @param {CharacterData} node
 * @param {string} text
 */
function updateText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let head = 0;
  while (head < shorter && old[head] === text[head]) head++;
  let tail = 0;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

/** @param {Element} element @param {Element} fresh */
function updateAttributes(element, fresh) {
  for (const name of element.getAttributeNames()) {
    // What is unfolded is the reader's choice.
    if (name !== "open" && !fresh.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

/**
 * Makes a node like `fresh`. Nodes that can stay do, and with them the focus and the selection.
 * @param {Node} node
 * @param {Node} fresh
 */
function update(node, fresh) {
  if (node instanceof CharacterData) updateText(node, fresh.nodeValue ?? "");
  if (!(node instanceof Element && fresh instanceof Element)) return;
  updateAttributes(node, fresh);
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of node.childNodes) {
    const key = keyOf(child);
    spare.set(key, [...(spare.get(key) ?? []), child]);
  }
  const children = [...fresh.childNodes].map((wanted) => {
    const kept = spare.get(keyOf(wanted))?.shift();
    if (kept) update(kept, wanted);
    return kept ?? wanted;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = node.firstChild;
  for (const child of children) {
    // To move a node would take its selection and focus, so those in front of it move instead.
    const stays = child === next || (child.parentNode === node && isChosen(child));
    if (stays) next = child.nextSibling;
    else node.insertBefore(child, next);
  }
}

/** @param {Node} node */
function isChosen(node) {
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}

/** @param {number} seconds */
function ageText(seconds) {
  if (seconds < 120) return `${seconds.toFixed()} s`;
  return seconds < 7200 ? `${(seconds / 60).toFixed()} min` : `${(seconds / 3600).toFixed()} h`;
}

function showAge() {
  const age = Date.now() - heardAt;
  // A hidden tab asks seldom, so one that has just been shown gets time to ask again.
  const overdue = Date.now() - Math.max(heardAt, shownAt) > PERIOD_MS + PATIENCE_MS;
  const old = failing || (!document.hidden && overdue);
  const shownIcon = old ? icon.replace(/%23[0-9a-f]{6}/, "%238a94a3") : icon;
  if (iconOf(document) !== shownIcon)
    document.querySelector("link")?.setAttribute("href", shownIcon);
  document.documentElement.classList.toggle("old", old);
  document.title = old ? `No answer · ${title}` : title;
  const banner = document.getElementById("old");
  const time = document.getElementById("as-of")?.textContent;
  if (!banner || !time) return;
  banner.textContent = old
    ? `gputally does not answer. These figures are from ${time}, ${ageText(age / 1000)} ago. ` +
      "The page keeps trying."
    : "";
}

/** Browsers' extensions add styles and scripts of their own. @param {Document} page */
function codeOf(page) {
  return ["style", "script"].map((id) => page.getElementById(id)?.textContent).join();
}

async function refresh() {
  try {
    // A password in the address would make fetch refuse it; the browser sends it all the same.
    const address = location.origin + location.pathname + location.search;
    const answer = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    // A proxy's page of its own has no time.
    if (!answer.ok || !fresh.getElementById("as-of")) throw new Error(answer.statusText);
    if (codeOf(fresh) !== codeOf(document)) location.reload(); // gputally has been upgraded.
    update(document.body, fresh.body);
    icon = iconOf(fresh);
    title = fresh.title;
    heardAt = Date.now();
    failing = false;
  } catch {
    failing = true;
  }
  showAge();
  setTimeout(() => void refresh(), PERIOD_MS);
}

setTimeout(() => void refresh(), PERIOD_MS);
setInterval(showAge, 1000);
document.addEventListener("visibilitychange", () => {
  shownAt = Date.now();
});
