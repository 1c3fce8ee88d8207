// The one message at the top of the page, and the field for the API key.

import {post} from "./api.js";
import {byId} from "./dom.js";

let isOutdated = () => false; // says whether the message no longer holds
let refusedAction = null; // what the server last refused for want of a key

export function showSuccess(text, until) {
  show(text, "success", until);
}

export function showWarning(text, until) {
  show(text, "warning", until);
}

/**
 * An error from the background must not take the focus: the person may be typing.
 * `retry` is what Enter in the key's field does, if the error is about the key.
 */
export function showError(error, {isFromBackground = false, retry = null, until} = {}) {
  show(error.message, "error", until);
  if (error.status !== 403) return;
  refusedAction = retry;
  byId("key-field").hidden = false;
  if (!isFromBackground) byId("key").focus();
}

export function clearIfOutdated() {
  if (isOutdated()) clearMessage();
}

export function clearMessage() {
  byId("message").hidden = true;
  byId("message-text").textContent = "";
  isOutdated = () => false;
  refusedAction = null;
}

/** The message goes when `until` first returns true. */
function show(text, kind, until = () => false) {
  Object.assign(byId("message"), {hidden: false, className: `line ${kind}`});
  byId("message-text").textContent = text;
  isOutdated = until;
}

/** Runs what a button asks for, once at a time. `onError` shows the error, if it fails. */
export async function whileBusy(button, action, onError = showError) {
  button.disabled = true;
  clearMessage();
  try {
    await action();
  } catch (error) {
    onError(error, {retry: () => button.click()});
  } finally {
    button.disabled = false;
  }
}

async function tryKey() {
  const retry = refusedAction;
  try {
    await post("key", {});
  } catch (error) {
    showError(error, {retry});
    return;
  }
  clearMessage();
  if (retry) retry();
  else showSuccess("The server accepts this key.", () => true);
}

byId("dismiss").onclick = clearMessage;
byId("key-field").onsubmit = event => {
  event.preventDefault();
  tryKey();
};
