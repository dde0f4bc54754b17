// The job of test_runtimes.py on Node, which also uses SIGSEGV for WebAssembly's bounds checks.
const { spawn, spawnSync } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

const THREADS = 4;
const SHARE = 64 << 20;

// (module (memory 1) (func (export "f") (param i32) (result i32) (i32.load (local.get 0))))
const LOADER = "0061736d0100000001060160017f017f030201000503010001070501016600000a0901070020002802000b";

const descend = (depth) => descend(depth + 1) + 1;

function countThrown(kind, action) {
  let count = 0;
  for (let i = 0; i < 200; i++) {
    try {
      action();
    } catch (error) {
      count += error instanceof kind;
    }
  }
  return count;
}

function churn() {
  const recent = new Map();
  let sum = 0;
  for (let i = 0; i < 1e6; i++) sum += recent.set(i % 1000, [`${i}`]).get(i % 1000)[0].length;
  const load = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(LOADER, "hex"))).exports.f;
  sum += countThrown(WebAssembly.RuntimeError, () => load(1 << 20));
  return sum + countThrown(RangeError, () => descend(0));
}

async function main() {
  const workers = Array.from({ length: THREADS }, () => new Worker(__filename));
  const sums = await Promise.all(workers.map((worker) => once(worker, "message")));
  console.log("sums", sums.flat());
  // The workers' heaps are part of the peak, so they stay until it has been seen.
  workers.forEach((worker) => worker.postMessage("fill"));
  const held = await Promise.all(workers.map((worker) => once(worker, "message")));

  const child = spawn("dd", ["if=/dev/zero", "bs=64M", "count=1", "status=none"]);
  const closed = once(child, "close");
  await once(child.stdout, "readable");
  fs.writeFileSync("status", fs.readFileSync("/proc/self/status"));
  await sleep(500);
  await Promise.all(workers.map((worker) => worker.terminate()));
  let bytes = 0;
  for await (const chunk of child.stdout) bytes += chunk.length;
  console.log("child", bytes, await closed);
  console.log("held", held.flat().reduce((sum, part) => sum + part));

  const caught = once(process, "SIGUSR2");
  const alive = setInterval(() => {}, 1000);
  const shell = (script) => spawnSync("sh", ["-c", script]);
  console.log("shell", shell("kill -USR2 $PPID; exit 3").status, shell("kill $$").signal);
  await caught;
  clearInterval(alive);
  console.log("done");
  process.exitCode = 7;
}

if (isMainThread) {
  main();
} else {
  parentPort.postMessage(churn());
  parentPort.on("message", () => {
    globalThis.gc();
    globalThis.held = Buffer.alloc(SHARE, 1);
    parentPort.postMessage(globalThis.held.length);
  });
}
