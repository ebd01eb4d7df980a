// node perfetto.mjs UI_FOLDER TRACE SQL...
// Prints one line for each query, which selects one text, as Perfetto's trace processor answers it.

import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

const [folder, trace, ...queries] = process.argv.slice(2);

const varint = (number) => (number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)]);
const field = (number, bytes) =>
  Buffer.concat([Buffer.from([...varint((number << 3) | 2), ...varint(bytes.length)]), bytes]);

// The contents of a message's fields that have this number. The answers hold no fixed-width ones.
function fields(bytes, wanted) {
  let at = 0;
  const next = () => (bytes[at] < 128 ? bytes[at++] : (bytes[at++] & 127) + 128 * next());
  const found = [];
  while (at < bytes.length) {
    const [key, length] = [next(), next()];
    if ((key & 7) !== 2) continue;
    if (key >> 3 === wanted) found.push(bytes.subarray(at, at + length));
    at += length;
  }
  return found;
}

// The bundle expects to be a web worker.
const worker = {
  console: { log() {}, warn() {}, error: console.error },
  ...{ performance, TextDecoder, URL, Uint8Array, crypto, setTimeout },
  WorkerGlobalScope: Object,
  importScripts() {},
  location: { href: "" },
  XMLHttpRequest: class {
    open(_, name) {
      this.response = readFileSync(`${folder}/${name}`);
    }
    send() {}
  },
};
worker.self = worker;
runInNewContext(readFileSync(`${folder}/engine_bundle.js`, "utf8"), worker);
await new Promise((resolve) => setTimeout(resolve));

const replies = [];
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
worker.onmessage({ data: port });
let sequence = 0;
function call(method, content = Buffer.alloc(0)) {
  const request = Buffer.concat([Buffer.from([8, ...varint(sequence++), 16, method]), content]);
  port.onmessage({ data: new Uint8Array(field(1, request)) });
  return fields(Buffer.concat(replies.splice(0)), 1);
}

const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
call(APPEND, field(101, readFileSync(trace)));
call(FINALIZE);
for (const query of queries) {
  const results = call(QUERY, field(103, field(1, Buffer.from(query)))).flatMap((reply) => fields(reply, 203));
  for (const error of results.flatMap((result) => fields(result, 2))) throw new Error(error.toString());
  const texts = results.flatMap((result) => fields(result, 3)).flatMap((batch) => fields(batch, 5));
  console.log(Buffer.concat(texts).toString().slice(0, -1));
}
