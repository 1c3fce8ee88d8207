// Requests to the server, with errors in words that a translator can act on.

import {byId} from "./dom.js";

const TRY_AGAIN = "Your work is still here: try again when it is back.";
const SLOW = 5000; // milliseconds, after which the person may stop waiting
const PATIENCE = 60_000; // milliseconds, and one more for every BYTES_A_MILLISECOND that are sent
const BYTES_A_MILLISECOND = 20;

const slowRequests = new Set(); // their AbortControllers

/** `line` is the row at fault, and `option` the field of the form that would mend the fault. */
export class Problem extends Error {
  constructor(message, {status, line, option} = {}) {
    super(message);
    Object.assign(this, {status, line, option});
  }
}

export function get(route) {
  return watchedRequest(route, {});
}

/** A request with a `signal` has a button of its own to end it, and may take any time. */
export function post(route, fields, signal) {
  const options = {
    method: "POST",
    headers: {"Content-Type": "application/json", "X-Spa-Page": "1"}, // see origins.py
    body: JSON.stringify({...fields, api_key: byId("key").value.trim()}),
  };
  return signal ? request(route, {...options, signal}) : watchedRequest(route, options);
}

async function watchedRequest(route, options) {
  const stopper = new AbortController();
  const patience = PATIENCE + (options.body?.length ?? 0) / BYTES_A_MILLISECOND;
  const timers = [
    setTimeout(() => {
      slowRequests.add(stopper);
      byId("slow").hidden = false;
    }, SLOW),
    setTimeout(() => stopper.abort(), patience),
  ];
  try {
    return await request(route, {...options, signal: stopper.signal});
  } catch (error) {
    throw stopper.signal.aborted ? new Problem(`The server does not answer. ${TRY_AGAIN}`) : error;
  } finally {
    timers.forEach(clearTimeout);
    slowRequests.delete(stopper);
    byId("slow").hidden = !slowRequests.size;
  }
}

async function request(route, options) {
  let response;
  let text;
  try {
    response = await fetch(`page/${route}`, options);
    text = await response.text();
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new Problem(`The server cannot be reached. ${TRY_AGAIN}`);
  }
  const reply = parsed(text);
  if (response.ok && reply) return reply;
  throw new Problem(explanation(response.status, reply), {...reply, status: response.status});
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null; // such as a proxy's own page
  }
}

function explanation(status, reply) {
  if (typeof reply?.error !== "string") {
    if (status === 413)
      return "The file is too large for the proxy in front of the server. Divide it.";
    return `Something other than the server answered (status ${status}). ${TRY_AGAIN}`;
  }
  if (status !== 403) return reply.error;
  if (byId("key").value.trim())
    return "The server does not accept this API key. Correct it, and try again.";
  return "The server needs an API key. Enter it, and try again.";
}

byId("stop-waiting").onclick = () => slowRequests.forEach(stopper => stopper.abort());
