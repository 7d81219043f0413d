// The server writes times in UTC. This shows them in the reader's zone, unless they chose UTC.
import { on, remember } from "./regions.js";

/** A time further from now than this is given with its year. */
const RECENT_MS = 180 * 24 * 3600 * 1000;

let isUtc = false;
try {
  isUtc = localStorage.getItem("zone") === "utc";
} catch {
  // Without storage, times are local.
}

const formats = new Map();

function partsOf(date) {
  if (!formats.has(isUtc)) {
    const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
    const day = { year: "numeric", month: "short", day: "numeric" };
    const zone = { timeZone: isUtc ? "UTC" : undefined, timeZoneName: "short" };
    formats.set(isUtc, new Intl.DateTimeFormat("en-US", { ...day, ...clock, ...zone }));
  }
  return Object.fromEntries(
    formats
      .get(isUtc)
      .formatToParts(date)
      .map(({ type, value }) => [type, value]),
  );
}

/** `precision` is day, clock, minute or second. */
export function format(date, precision) {
  const { year, month, day, hour, minute, second } = partsOf(date);
  const calendar = Math.abs(Date.now() - date) < RECENT_MS ? `${month} ${day}` : `${month} ${day}, ${year}`;
  const clock = `${hour}:${minute}`;
  if (precision === "day") return `${month} ${day}`;
  if (precision === "clock") return clock === "00:00" ? `${month} ${day}` : clock;
  return precision === "minute" ? `${calendar} ${clock}` : `${calendar} ${clock}:${second}`;
}

/** A tick that stands for a day is moved to that day's midnight in the zone shown. */
function placeDay(tick) {
  const { from, to } = tick.ownerSVGElement.dataset;
  const utc = new Date(Number(tick.dataset.time));
  const midnight = isUtc ? utc : new Date(utc.getUTCFullYear(), utc.getUTCMonth(), utc.getUTCDate());
  const share = (midnight - from) / (to - from);
  tick.setAttribute("x", `${100 * share}%`);
  tick.textContent = share >= 0 && share <= 1 ? format(midnight, "day") : "";
}

function show() {
  for (const time of document.querySelectorAll("time")) {
    time.textContent = format(new Date(time.dateTime), time.closest("[data-precision]")?.dataset.precision);
    time.title = time.dateTime;
  }
  for (const tick of document.querySelectorAll("text[data-time]")) {
    if (tick.dataset.precision === "day") placeDay(tick);
    else tick.textContent = format(new Date(Number(tick.dataset.time)), "clock");
  }
  const button = document.getElementById("zone");
  if (button) button.textContent = isUtc ? "UTC" : `Local (${partsOf(new Date()).timeZoneName})`;
}

on("click", "#zone", () => {
  isUtc = !isUtc;
  remember("zone", isUtc ? "utc" : "local");
  show();
});

document.addEventListener("refreshed", show);
show();
