// Parts of a page that are fetched again: live lists, and the details of a selection.

/** Listens on whatever matches the selector, now or after a refresh. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  });
}

export function remember(name, value) {
  try {
    localStorage.setItem(name, value);
  } catch {
    // Without storage, the choice lasts for this page.
  }
}

async function load(address) {
  const reply = await fetch(address);
  if (reply.status === 401) location.reload();
  if (!reply.ok) throw new Error(`the server answered ${reply.status}`);
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/** Puts the parts of another copy of the page in place. If it lacks one, the page has become another. */
function replace(ids, page) {
  const focused = document.activeElement?.id;
  for (const id of ids) {
    const [old, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (!fresh) return location.reload();
    const scrolled = [...old.querySelectorAll(".scroll")].map((box) => [box.scrollLeft, box.scrollTop]);
    old.replaceWith(fresh);
    fresh.querySelectorAll(".scroll").forEach((box, at) => box.scrollTo(...(scrolled[at] ?? [0, 0])));
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.dispatchEvent(new Event("refreshed"));
}

/** Shows another page's HTML under this address. */
export function become(html, focusId) {
  document.body.replaceWith(new DOMParser().parseFromString(html, "text/html").body);
  document.dispatchEvent(new Event("refreshed"));
  document.getElementById(focusId)?.focus();
}

let selections = 0;

on("click", "a[data-select]", async (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const turn = ++selections;
  const region = link.dataset.select;
  for (const other of document.querySelectorAll(`a[data-select="${region}"]`)) other.removeAttribute("aria-current");
  link.setAttribute("aria-current", "true");
  history.replaceState(null, "", link.href);
  try {
    const page = await load(link.href);
    if (turn !== selections) return;
    replace([region], page);
    if (event.detail > 0) document.getElementById(region).scrollIntoView({ block: "nearest" });
  } catch {
    location.reload();
  }
});

/** The least time between updates, and how many times as long as one took the server is left alone. */
const PERIOD_MS = 3000;
const REST = 20;

/** Rows stay put for so long after the pointer moved over them, so that a click hits the row that it was meant for. */
const AIMING_MS = 1500;
let aimed = -Infinity;
on("pointermove", "[data-live] tbody", () => (aimed = performance.now()));

/** An update would take away something that the reader has opened, selected or focused. */
const isBusy = () =>
  document.hidden ||
  performance.now() - aimed < AIMING_MS ||
  getSelection().toString() ||
  document.querySelector(":popover-open, .brush, [data-live] :is(details[open], :focus-visible:not([id]))");

async function keepLive() {
  const ids = [...document.querySelectorAll("[data-live]")].map((region) => region.id);
  if (ids.length === 0) return;
  const began = performance.now();
  if (!isBusy()) {
    try {
      const page = await load(location.href);
      if (!isBusy()) replace(ids, page);
      document.body.classList.remove("offline");
    } catch {
      document.body.classList.add("offline");
    }
  }
  setTimeout(keepLive, Math.min(10 * PERIOD_MS, Math.max(PERIOD_MS, REST * (performance.now() - began))));
}

setTimeout(keepLive, PERIOD_MS);
