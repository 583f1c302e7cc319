// What runner.c does, for the WebAssembly modules in cases.json.
import { readFileSync, writeSync } from "node:fs";

const [WROTE_PAST_A_BUFFER, GAP, PAINT] = [-1, 64, 0xff];
let given = readFileSync("arguments");

for (const { name, args, sizes } of JSON.parse(readFileSync("cases.json"))) {
  const env = { wootz_random_bytes: (at, count) => crypto.getRandomValues(bytes.subarray(at, at + count)) };
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(readFileSync(`${name}.wasm`)), { env });
  const memory = exports["wootz.memory"];
  let next = exports["wootz.free"].value;
  const take = (size) => [next, (next += Math.ceil(size / 64) * 64 + GAP)][0];
  const [table, ...buffers] = [4 * sizes.length, ...sizes].map(take);
  memory.grow(Math.ceil(next / 65536));

  const bytes = new Uint8Array(memory.buffer).fill(PAINT, table, next);
  new Uint32Array(memory.buffer, table).set(buffers);
  for (let i = 0; i < args; i++) {
    bytes.set(given.subarray(0, sizes[i]), buffers[i]);
    given = given.subarray(sizes[i]);
  }
  const status = exports[`${name}_run`](table, 0);
  const after = (at, i) => bytes.subarray(at + sizes[i], at + sizes[i] + GAP);
  const isWhole = buffers.every((at, i) => after(at, i).every((byte) => byte === PAINT));
  writeSync(1, Int32Array.of(isWhole ? status : WROTE_PAST_A_BUFFER));
  for (let i = args; i + 1 < sizes.length; i++) writeSync(1, bytes, buffers[i], sizes[i]);
}
