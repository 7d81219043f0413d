// A real server and a real browser. Every page that a test opens is watched for errors and for other hosts.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { chromium } from "playwright-core";

const RUNFACTS = process.env.RUNFACTS ?? assert.fail("set RUNFACTS to the path of the runfacts binary");
const ADDRESSES = ["--listen", "127.0.0.1:0", "--grpc-listen", "127.0.0.1:0"];
const PATIENCE_MS = 60_000;

export async function eventually(check) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

async function start(args, isReady) {
  const child = spawn(RUNFACTS, [...args, ...ADDRESSES]);
  const server = { output: "", stop: () => child.kill() && once(child, "exit") };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (server.output += text));
  await eventually(() => assert.ok(child.exitCode !== null || isReady.test(server.output), server.output));
  assert.equal(child.exitCode, null, server.output);
  server.url = server.output.match(/http:\/\/127\.0\.0\.1:\d+/)[0];
  server.call = async (path, body, key) => {
    const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
    const reply = await fetch(server.url + path, {
      method: body ? "POST" : "GET",
      body: JSON.stringify(body),
      headers,
    });
    assert.ok(reply.ok, `${path}: ${await reply.clone().text()}`);
    return reply.json();
  };
  server.api = (path, body, key) => server.call(`/api/v1${path}`, body, key);
  return server;
}

export async function demo() {
  const server = await start(["demo"], /Ctrl-C/);
  /** The run and the action that the tour names under a title. */
  server.incident = (title) => {
    const [, run, action] = server.output.match(new RegExp(`${title}.*\\n.*/runs/(\\w+)\\n(?:.*/actions/(\\w+))?`));
    return { run, action };
  };
  return server;
}

/** An empty server, which is stopped and removed after the test. */
export async function serve(t, config = "") {
  const folder = mkdtempSync(join(tmpdir(), "runfacts-browser-"));
  writeFileSync(join(folder, "config.toml"), config);
  const data = ["--data", join(folder, "data")];
  const server = await start(["serve", ...data, "--config", join(folder, "config.toml")], /OTLP\/gRPC/);
  server.key = (role) =>
    `${execFileSync(RUNFACTS, ["key", "create", ...data, "--tenant", "default", "--role", role], { stdio: "pipe" })}`.trim();
  t.after(async () => {
    await server.stop();
    rmSync(folder, { recursive: true });
  });
  return server;
}

export function launch() {
  const executablePath = process.env.CHROMIUM ?? `${execFileSync("sh", ["-c", "command -v chromium"])}`.trim();
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  return chromium.launch({ executablePath, args });
}

/**
 * Runs `steps` on a fresh page, and then fails on any console error, policy violation or request to another host.
 * `refusals` is how many replies of 4xx the steps ask for, which the browser also reports on the console.
 */
export async function visit(browser, server, steps, { refusals = 0, ...options } = {}) {
  const context = await browser.newContext({ baseURL: server.url, viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS / 2);
  const problems = [];
  context.on("console", (message) => {
    const isExpected = /status of 4\d\d/.test(message.text()) && refusals-- > 0;
    if (message.type() === "error" && !isExpected) problems.push(`${message.location().url}: ${message.text()}`);
  });
  context.on("weberror", (error) => problems.push(error.error().stack));
  context.on("dialog", (dialog) => problems.push(`a script ran: ${dialog.message()}`) && dialog.dismiss());
  await context.route(
    (url) => url.origin !== server.url,
    (route) => problems.push(`another host: ${route.request().url()}`) && route.abort(),
  );
  await context.addInitScript(() =>
    document.addEventListener("securitypolicyviolation", (event) => console.error(`CSP: ${event.violatedDirective}`)),
  );
  try {
    await steps(await context.newPage());
    assert.deepEqual(problems, []);
  } finally {
    await context.close();
  }
}

/** Waits until the element's text has each of the parts. */
export async function shows(locator, ...parts) {
  await eventually(async () => {
    const text = (await locator.innerText()).replace(/\s+/g, " ");
    for (const part of parts)
      assert.ok(part.test?.(text) ?? text.includes(part), `no ${part} in: ${text.slice(0, 2000)}`);
  });
}

/** The events of a run with one write. `steps` follow its proposal, each as a name and its fields. */
export function runWithWrite(id, steps, run = {}) {
  const began = Date.now() - 60_000;
  const action = { action_id: `${id}-action` };
  const events = [
    ["run.admitted", { task_type: "refund", agent: "clerk", ...run }],
    ["action.proposed", { ...action, tool: "pay", effect_class: "write", amount: 12, currency: "EUR" }],
    ...steps.map(([name, fields]) => [`action.${name}`, { ...action, ...fields }]),
    ["state.transition", { to: "COMPLETED" }],
  ];
  const time = (at) => new Date(began + 2000 * at).toISOString();
  return events.map(([name, fields], at) => ({ event_name: `agent.${name}`, run_id: id, time: time(at), ...fields }));
}

export const TIMED_OUT = [
  ["decided", { decision: "allow" }],
  ["started", { idempotency_key: "key-1", system: "bank" }],
  ["finished", { result: "timeout" }],
];
