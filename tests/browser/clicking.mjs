// Steps that the tests of the settings share.
import assert from "node:assert/strict";

import axe from "axe-core";

import { eventually, runWithWrite, serve } from "./support.mjs";

export const MARKUP = `<img src=x onerror="alert(1)">`;
const DENIED = [["decided", { decision: "deny" }]];

export const main = (page) => page.locator("main");
export const row = (page, text) => page.getByRole("row").filter({ hasText: text });
export const dialog = (page) => page.locator(":popover-open");
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).click();
export const field = (within, name) => within.locator(`[name="${name}"]`);

/** Presses a button after which the page is loaded again. */
export async function submit(page, within, name) {
  await page.waitForLoadState();
  await Promise.all([page.waitForEvent("load"), press(within, name)]);
}

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), follow(page, name)]);
  return file.path();
}

/** The page as it now stands has no fault that axe finds, and fits a phone. */
export async function isSound(page) {
  await page.waitForLoadState();
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate("axe.run({ preload: false, resultTypes: ['violations'] })");
  assert.deepEqual(violations.map(({ id, nodes }) => `${page.url()} ${id}: ${nodes[0].html}`), []);
  const size = page.viewportSize();
  await page.setViewportSize({ width: 390, height: 800 });
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 390, page.url());
  await page.setViewportSize(size);
}

export async function signIn(page, key, path) {
  await page.goto(path);
  await field(page, "key").fill(key);
  await submit(page, page, "Sign in with this key");
}

export async function withRuns(t, runs) {
  const server = await serve(t);
  await server.api("/events", Object.entries(runs).flatMap(([id, run]) => runWithWrite(id, DENIED, run)));
  await eventually(async () => assert.equal((await server.api("/runs")).runs.length, Object.keys(runs).length));
  return server;
}
