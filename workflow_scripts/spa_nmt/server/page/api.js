// Requests to the server, with errors in words that a translator can act on.

import {byId} from "./dom.js";

const TRY_AGAIN = "Your work is still here: try again when it is back.";

/** `line` is the row at fault, and `option` the field of the form that would mend the fault. */
export class Problem extends Error {
  constructor(message, {status, line, option} = {}) {
    super(message);
    Object.assign(this, {status, line, option});
  }
}

export function get(route) {
  return request(route, {});
}

export function post(route, fields, signal) {
  const body = JSON.stringify({...fields, api_key: byId("key").value});
  return request(route, {
    method: "POST",
    headers: {"Content-Type": "application/json"},
    body,
    signal,
  });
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
  if (byId("key").value)
    return "The server does not accept this API key. Correct it, and try again.";
  return "The server needs an API key. Enter it, and try again.";
}
