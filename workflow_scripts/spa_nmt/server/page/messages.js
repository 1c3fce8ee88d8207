// The one message at the top of the page, and the field for the API key.

import {byId} from "./dom.js";

export function showSuccess(text) {
  show(text, "line success");
}

/** An error from the background must not take the focus: the person may be typing. */
export function showError(error, {isFromBackground = false} = {}) {
  show(error.message, "line error");
  if (error.status !== 403) return;
  byId("key-field").hidden = false;
  if (!isFromBackground) byId("key").focus();
}

export function clearSuccess() {
  if (byId("message").classList.contains("success")) clearMessage();
}

export function clearMessage() {
  byId("message").hidden = true;
  byId("message-text").textContent = "";
}

function show(text, className) {
  Object.assign(byId("message"), {hidden: false, className});
  byId("message-text").textContent = text;
}

/** Runs what a button asks for, once at a time, and shows its error if it fails. */
export async function whileBusy(button, action) {
  button.disabled = true;
  clearMessage();
  try {
    await action();
  } catch (error) {
    showError(error);
  } finally {
    button.disabled = false;
  }
}

byId("dismiss").onclick = clearMessage;
