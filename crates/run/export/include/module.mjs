/** A call failed. `status` is the C function's. */
export class WootzError extends Error {
  constructor(status, message) {
    super(message);
    this.name = "WootzError";
    this.status = status;
  }
}

const [PAGE, LINE, FIRST_CHECK] = [65536, 64, 256];
const MESSAGES = {
  2: "a custom call failed, or the program uses a feed",
  7: "the .wasm file has other arguments or results than this module was made for",
  9: "a size is past its bound, or is one that the program does not allow",
};

/** Fetches and starts the library. Each result of this has its own memory and variables. */
export async function load({ source = new URL(FILE, import.meta.url), customCalls = {} } = {}) {
  const env = { wootz_random_bytes: (at, count) => crypto.getRandomValues(view(Uint8Array, at, count)) };
  for (const name of CUSTOM_CALLS) {
    if (!customCalls[name]) throw new TypeError(`customCalls must have the function ${name}`);
    env[name] = (_out, _in, call) => serve(customCalls[name], call);
  }
  const started = await WebAssembly.instantiate(await read(source), { env });
  const { exports } = started.instance ?? started;
  const memory = exports["wootz.memory"];
  const view = (Type, at, count) => new Type(memory.buffer, at >>> 0, count);
  const distances = (at, count) => Array.from(view(BigUint64Array, at, count), Number);
  const room = (array) => array.most * array.Type.BYTES_PER_ELEMENT;

  // Variables come first. The entries then share the rest, since one runs at a time.
  let next = exports["wootz.free"].value;
  const take = (bytes) => [next, (next += Math.ceil(bytes / LINE) * LINE)][0];
  const places = VARIABLES.map((variable) => take(room(variable)));
  const shared = next;
  const entries = ENTRIES.map((entry) => {
    const facts = exports[`${entry.symbol}_wootz_facts`]?.();
    if (facts === undefined || view(BigUint64Array, facts, 1)[0] !== entry.signature) throw new WootzError(7, MESSAGES[7]);
    next = shared;
    const [inputs, outputs] = [entry.inputs, entry.outputs].map((all) => all.map((array) => take(room(array))));
    const [state, written] = [entry.variables, entry.written].map((all) => all.map((index) => places[index]));
    const sizes = entry.sizes.length ? [take(4 * entry.sizes.length)] : [];
    const buffers = [...inputs, ...state, ...outputs, ...written, ...sizes, take(distances(facts, 2)[1])];
    return { entry, facts, inputs, outputs, sizes, buffers, table: take(4 * buffers.length), end: next };
  });
  // Memory never grows again, so views of it stay valid.
  memory.grow(Math.max(0, Math.ceil((Math.max(...entries.map(({ end }) => end)) - memory.buffer.byteLength) / PAGE)));

  const variables = {};
  VARIABLES.forEach(({ name, Type, most, initial }, index) => {
    variables[name] = view(Type, places[index], most);
    if (initial) variables[name].set(view(Type, entries[initial.entry].facts + initial.distance, most));
  });

  let isRunning = false;
  let thrown;

  // An exception must not leave through the library, whose stack would stay as it was.
  function serve(customCall, call) {
    const fields = view(Uint32Array, call, 8);
    const tensor = (at) => {
      const [data, bytes, , , type] = view(Uint32Array, at, 5);
      const Type = TYPES[type] ?? Uint8Array;
      return view(Type, data, bytes / Type.BYTES_PER_ELEMENT);
    };
    const list = (field) => Array.from({ length: fields[field + 1] }, (_, index) => tensor(fields[field] + 24 * index));
    try {
      customCall(list(1), list(3));
    } catch (error) {
      [thrown, fields[7]] = [{ error }, 1];
    }
  }

  function message(facts, status) {
    const [, , , checks, texts] = distances(facts, 5);
    if (status < FIRST_CHECK) return MESSAGES[status] ?? `status ${status}`;
    const text = view(Uint8Array, facts + distances(facts + texts, checks)[status - FIRST_CHECK]);
    return new TextDecoder().decode(text.subarray(0, text.indexOf(0)));
  }

  function call({ entry, facts, inputs, outputs, sizes, buffers, table }, given) {
    if (isRunning) throw new Error("a custom call cannot call the library that called it");
    const expected = entry.sizes.length + entry.inputs.length;
    if (given.length !== expected) throw new TypeError(`${entry.name} takes ${expected} arguments, not ${given.length}`);
    const chosen = given.slice(0, entry.sizes.length);
    entry.sizes.forEach(({ name, bound }, index) => {
      if (Number.isInteger(chosen[index]) && chosen[index] >= 0 && chosen[index] <= bound) return;
      throw new RangeError(`${name} must be a whole number from 0 to ${bound}, not ${chosen[index]}`);
    });
    entry.inputs.forEach(({ name, Type, count, isBool }, index) => {
      const value = given[chosen.length + index];
      const values = typeof value === "object" ? value : [value];
      const length = count(...chosen);
      if (values?.length !== length) throw new RangeError(`${name} must have ${length} numbers, not ${values?.length}`);
      view(Type, inputs[index], length).set(isBool ? Array.from(values, Boolean) : values);
    });
    sizes.forEach((at) => view(Uint32Array, at).set(chosen));
    view(Uint32Array, table).set(buffers);

    [isRunning, thrown] = [true, undefined];
    const status = exports[`${entry.symbol}_run`](table, 0);
    isRunning = false;
    if (thrown) throw thrown.error;
    if (status !== 0) throw new WootzError(status, message(facts, status));
    const result = ({ name, Type, count, isScalar }, index) => {
      const values = view(Type, outputs[index], count(...chosen));
      return [name, isScalar ? values[0] : values.slice()];
    };
    return Object.fromEntries(entry.outputs.map(result));
  }

  const methods = entries.map((placed) => [placed.entry.name, (...given) => call(placed, given)]);
  return { ...Object.fromEntries(methods), variables };
}

async function read(source) {
  if (source instanceof URL && source.protocol === "file:") {
    const files = "node:fs/promises";
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ files)).readFile(source);
  }
  if (!(source instanceof URL) && typeof source !== "string") return source;
  const response = await fetch(source);
  if (!response.ok) throw new Error(`cannot fetch ${source}: status ${response.status}`);
  return response.arrayBuffer();
}
