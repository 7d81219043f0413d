// The server is down, hangs, or refuses; the agent exits, throws or is killed.

import assert from "node:assert/strict";
import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, test } from "node:test";
import { gunzipSync } from "node:zlib";
import * as runfacts from "runfacts";
import {
  attribute,
  eventually,
  freeAddress,
  listen,
  mockBackend,
  PATIENCE_MS,
  realServer,
  scratch,
  script,
} from "./support/servers.mjs";

process.env.OTEL_EXPORTER_OTLP_PROTOCOL = "http/json";
beforeEach((t) => t.mock.method(console, "warn", () => {}));
afterEach(runfacts.shutdown);

const EVENTS_IN_A_RUN = 3;
const emit = (count) => Array.from({ length: count }, (_, at) => runfacts.receipt("confirmed", { idempotencyKey: at }));
const distinct = (events) => new Set(events.map((event) => attribute(event, "runfacts.event_id"))).size;
const reportedLost = (events) => events.reduce((sum, one) => sum + Number(attribute(one, "runfacts.dropped") ?? 0), 0);
const spooledBytes = (folder) => readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
const setup = (options) => `runfacts.setup("agent", ${JSON.stringify({ exitTimeoutMs: PATIENCE_MS, ...options })});`;

test("events leave while the run is still open, with no flush", async (t) => {
  const backend = await mockBackend(t);
  runfacts.setup("agent", { endpoint: `${backend.url}/` });
  await runfacts.run("task", () => eventually(() => assert.equal(backend.events[0].eventName, "agent.run.admitted")));
});

for (const [ending, code, exitCode] of [
  ["the end of the script", `runfacts.run("task", () => {});`, 0],
  ["process.exit", `runfacts.run("task", () => {}); process.exit(3);`, 3],
  ["an uncaught error", `await runfacts.run("task", async () => { throw new Error("boom"); });`, 1],
]) {
  test(`all is sent at ${ending}`, async (t) => {
    const backend = await mockBackend(t);
    const agent = await script(setup({ endpoint: backend.url }) + code);
    assert.deepEqual([agent.code, backend.events.length, backend.spans.length], [exitCode, EVENTS_IN_A_RUN, 1]);
    assert.doesNotMatch(agent.stderr, /runfacts:/);
  });
}

for (const answer of ["down", "hang", 503]) {
  test(`with the server at "${answer}", the agent does its work and the process ends`, async (t) => {
    const backend = answer === "down" ? { url: `http://${await freeAddress()}` } : await mockBackend(t, answer);
    // Only a server that is down may be given all the time in the world. No request times out before the test does.
    const options = { endpoint: backend.url, exitTimeoutMs: answer === "down" ? 10 * PATIENCE_MS : 200 };
    const code = `${setup(options)}
      let paid = 0;
      for (let i = 0; i < 3000; i++) runfacts.run("task", (run) => run.propose("pay", {}).execute(() => paid++));
      console.log(paid, await runfacts.flush(300), runfacts.dropped().events > 0);`;
    const agent = await script(code, { OTEL_EXPORTER_OTLP_TIMEOUT: String(10 * PATIENCE_MS) });
    assert.deepEqual([agent.stdout, agent.code, agent.signal], ["3000 false true", 0, null]);
    assert.match(agent.stderr, /not sent in time/);
  });
}

for (const answer of ["down", "hang", 503]) {
  test(`after the server was at "${answer}", each event has arrived or is reported lost`, async (t) => {
    const address = await freeAddress();
    const start = (status) => mockBackend(t, status, Number(address.split(":")[1]));
    let backend = answer === "down" ? undefined : await start(answer);
    process.env.OTEL_EXPORTER_OTLP_TIMEOUT = "1000";
    runfacts.setup("agent", { endpoint: `http://${address}`, queueSize: 10 });
    delete process.env.OTEL_EXPORTER_OTLP_TIMEOUT;
    emit(5);
    assert.equal(await runfacts.flush(100), false);
    await eventually(() => assert.ok(!backend || backend.requests.length > 0));
    emit(25);

    backend ??= await start(200);
    backend.answer = 200;
    await eventually(() => assert.equal(distinct(backend.events), 15));
    assert.deepEqual([reportedLost(backend.events.slice(-10)), runfacts.dropped().events], [15, 15]);
  });
}

test("the last quarter of the queue is kept for actions", async (t) => {
  const backend = await mockBackend(t);
  runfacts.setup("agent", { endpoint: backend.url.replace("http://", ""), queueSize: 8 });
  for (let task = 0; task < 20; task++) runfacts.outcome(task, "accepted");
  emit(2);
  assert.ok(await runfacts.flush(PATIENCE_MS));
  const receipts = backend.events.filter(({ eventName }) => eventName === "agent.action.receipt");
  assert.deepEqual([receipts.length, reportedLost(backend.events)], [2, 14]);
});

for (const sourceFilter of [undefined, false]) {
  test(`with sourceFilter ${sourceFilter}, content ${sourceFilter === false ? "leaves" : "stays"}`, async (t) => {
    const backend = await mockBackend(t);
    runfacts.setup("agent", { endpoint: backend.url, sourceFilter });
    runfacts.run("task", { actor: "CANARY" }, (run) => run.span("step", { "app.note": "CANARY" }, () => {}));
    assert.ok(await runfacts.flush(PATIENCE_MS));
    const leaks = [backend.events, backend.spans].map((sent) => JSON.stringify(sent).includes("CANARY"));
    assert.deepEqual(leaks, Array(2).fill(sourceFilter === false));
  });
}

test("a blank field costs nothing, and a rejection is reported", async (t) => {
  const server = await realServer(t);
  runfacts.setup("agent", { endpoint: server.url, sourceFilter: false });
  const pay = runfacts.run("task", { taskId: "" }, (run) => run.propose("pay", {}, { currency: "", resource: " " }));
  assert.ok(await runfacts.flush(PATIENCE_MS));
  assert.deepEqual([(await server.get(`actions/${pay.id}`)).tool, console.warn.mock.callCount()], ["pay", 0]);
  pay.decide("maybe");
  assert.ok(await runfacts.flush(PATIENCE_MS));
  assert.match(console.warn.mock.calls[0].arguments[0], /rejected some records/);
});

test("Retry-After is obeyed", async (t) => {
  const backend = await mockBackend(t, 503);
  backend.headers = { "retry-after": "1" };
  runfacts.setup("agent", { endpoint: backend.url, exitTimeoutMs: 0 });
  emit(1);
  await eventually(() => assert.ok(backend.requests.length > 1));
  assert.ok(backend.requests[1].at - backend.requests[0].at > 950);
});

test("an endless answer is cut off, and not asked for again", async (t) => {
  const endpoint = await listen(t, (_, response) => response.writeHead(503).write(Buffer.alloc(5 << 20)));
  runfacts.setup("agent", { endpoint, exitTimeoutMs: 0 });
  emit(1);
  await eventually(() => assert.equal(runfacts.dropped().events, 1));
});

test("a refusal is not retried, names its remedy, and is reported with the next event", async (t) => {
  const backend = await mockBackend(t, 401);
  runfacts.setup("agent", { endpoint: backend.url });
  emit(4);
  await runfacts.flush(PATIENCE_MS);
  assert.match(console.warn.mock.calls[0].arguments[0], /401; set RUNFACTS_API_KEY/);
  backend.answer = 200;
  emit(1);
  assert.ok(await runfacts.flush(PATIENCE_MS));
  assert.deepEqual([backend.requests.length, reportedLost(backend.events)], [2, 4]);
});

test("losses that no later event reports are reported at the end", async (t) => {
  const backend = await mockBackend(t, 500);
  runfacts.setup("agent", { endpoint: backend.url, exitTimeoutMs: PATIENCE_MS });
  emit(4);
  await runfacts.flush(PATIENCE_MS);
  backend.answer = 200;
  await runfacts.shutdown();
  assert.deepEqual([backend.events.length, reportedLost(backend.events)], [1, 3]);
});

test("the standard variables are followed", async (t) => {
  const backend = await mockBackend(t);
  await script(`${setup()} runfacts.run("task", { actor: "jane@example.com" }, () => {});`, {
    OTEL_EXPORTER_OTLP_ENDPOINT: ` ${backend.url}/base `,
    OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: `${backend.url}/own`,
    OTEL_EXPORTER_OTLP_HEADERS: "X-Team=a%20b",
    OTEL_EXPORTER_OTLP_COMPRESSION: "gzip",
    OTEL_SERVICE_NAME: "renamed",
    RUNFACTS_API_KEY: "key-1\n",
  });
  assert.deepEqual([...new Set(backend.requests.map(({ request }) => request.url))].sort(), [
    "/base/v1/traces",
    "/own",
  ]);
  for (const { request, body } of backend.requests) {
    assert.deepEqual([request.headers["x-team"], request.headers.authorization], ["a b", "Bearer key-1"]);
    assert.match(String(gunzipSync(body)), /"renamed"/);
    assert.doesNotMatch(String(gunzipSync(body)), /jane/);
  }
});

test("with no setup, a bad one or OTEL_SDK_DISABLED, the agent still works, and pauses", async (t) => {
  const backend = await mockBackend(t);
  const file = join(scratch(t), "file");
  writeFileSync(file, "");
  const code = `const token = runfacts.run("task", (run) => run.pause(run.propose("pay", {})));
    runfacts.resume(token, (run, action) => action.execute(() => console.log(runfacts.currentRun() === run)));`;
  for (const [first, env, warning] of [
    ["", {}, /^$/],
    [setup({ endpoint: backend.url }), { OTEL_SDK_DISABLED: "true" }, /^$/],
    [setup({ endpoint: backend.url.replace("http", "ftp"), spool: file }), {}, /not a URL[^]*spool folder/],
  ]) {
    const agent = await script(first + code, env);
    assert.deepEqual([agent.stdout, agent.code], ["true", 0]);
    assert.match(agent.stderr, warning);
  }
  assert.equal(backend.requests.length, 0);
});

test("an action that was under way at a crash reaches the server from the spool", async (t) => {
  const [server, spool] = [await realServer(t), scratch(t)];
  const crashed = await script(`${setup({ endpoint: `http://${await freeAddress()}`, spool })}
    runfacts.run("task", { actor: "jane@example.com" }, (run) => {
      const pay = run.propose("pay", { note: "CANARY" }, { effectClass: "write" });
      pay.execute({ idempotencyKey: "k-1" }, () => process.kill(process.pid, "SIGKILL"));
    });`);
  assert.equal(crashed.signal, "SIGKILL");
  const file = join(spool, readdirSync(spool)[0]);
  assert.doesNotMatch(readFileSync(file, "utf8"), /CANARY|jane/);
  assert.equal(statSync(file).mode & 0o077, 0);
  const [actionId] = /act_\w+/.exec(readFileSync(file, "utf8"));
  appendFileSync(file, '{"eventName":"agent.action.fini');

  await script(setup({ endpoint: server.url, spool }), { OTEL_EXPORTER_OTLP_PROTOCOL: "http/protobuf" });
  const action = await server.get(`actions/${actionId}`);
  assert.deepEqual([action.tool, action.effect], ["pay", "in_flight"]);
  assert.deepEqual(readdirSync(spool), []);
  const { runs } = await eventually(async () => {
    const found = await server.get("runs?actor=jane@example.com");
    assert.equal(found.runs.length, 1);
    return found;
  });
  assert.ok((await server.get(`runs/${runs[0].id}`)).gaps.includes("dropped_events"));
});

test("the spool carries more than the queue through an outage", async (t) => {
  const [backend, spool] = [await mockBackend(t, 503), scratch(t)];
  runfacts.setup("agent", { endpoint: backend.url, spool, queueSize: 10 });
  emit(1000);
  assert.equal(await runfacts.flush(100), false);
  backend.answer = 200;
  assert.ok(await runfacts.flush(PATIENCE_MS));
  assert.deepEqual([distinct(backend.events), runfacts.dropped().events, readdirSync(spool)], [1000, 0, []]);
});

test("the spool is bounded, and keeps what a wrong key had refused", async (t) => {
  const [backend, spool] = [await mockBackend(t, 401), scratch(t)];
  runfacts.setup("agent", { endpoint: backend.url, spool, spoolBytes: 10_000 });
  emit(200);
  await runfacts.flush(PATIENCE_MS);
  const lost = runfacts.dropped().events;
  await runfacts.shutdown();
  assert.ok(spooledBytes(spool) > 9000 && spooledBytes(spool) <= 10_000);

  backend.answer = 200;
  await script(setup({ endpoint: backend.url, spool }));
  assert.deepEqual([distinct(backend.events) + lost, spooledBytes(spool)], [200, 0]);
});

test("a process that shares the spool takes nothing from one that is still writing", async (t) => {
  const [stuck, backend, spool] = [await mockBackend(t, 503), await mockBackend(t), scratch(t)];
  runfacts.setup("agent", { endpoint: stuck.url, spool, exitTimeoutMs: 0 });
  for (const total of [5, 10]) {
    emit(5);
    await script(setup({ endpoint: backend.url, spool }));
    assert.equal(distinct(backend.events), total);
  }
});
