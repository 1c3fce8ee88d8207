// Keeps work in the browser's IndexedDB. Each row is a record, so a keystroke writes little.
//
//   summaries  by id          what the list of kept work shows
//   files      by id          the file as it was opened, and how to read it
//   rows       by [id, line]
//
// The records have a version of their own, for which see migrations.js.

import {byId} from "./dom.js";

const DATABASE = "spa-nmt";
const VERSION = 1;
const STORES = ["summaries", "files", "rows"];
const DRAFT = "spa-nmt/draft/v1/";

let database = null;
let writing = 0;
let failed = false;

export async function openStore() {
  try {
    const opening = indexedDB.open(DATABASE, VERSION);
    opening.onupgradeneeded = () => STORES.forEach(name => opening.result.createObjectStore(name));
    database = await resultOf(opening);
  } catch {
    reportFailure();
  }
}

export function hasFailed() {
  return failed;
}

/** Says whether leaving the page now could lose something. */
export function mayLoseWork() {
  return failed || writing > 0;
}

export function storeWork(summary, file, rows) {
  return write(transaction => {
    transaction.objectStore("files").put(file, summary.id);
    putRows(transaction, summary, rows);
  });
}

export function storeRows(summary, rows) {
  return write(transaction => {
    transaction.objectStore("files").getKey(summary.id).onsuccess = event => {
      if (event.target.result === undefined) reportFailure(); // it was forgotten in another tab
    };
    putRows(transaction, summary, rows);
  });
}

function putRows(transaction, summary, rows) {
  transaction.objectStore("summaries").put(summary, summary.id);
  const store = transaction.objectStore("rows");
  for (const row of rows) store.put(row, [summary.id, row.line]);
}

export function forget(id) {
  return write(transaction => {
    transaction.objectStore("summaries").delete(id);
    transaction.objectStore("files").delete(id);
    transaction.objectStore("rows").delete(rowsOf(id));
  });
}

/** Returns the summaries of all kept work, the latest first. */
export async function loadSummaries() {
  if (!database) return [];
  const summaries = await resultOf(
    database.transaction("summaries").objectStore("summaries").getAll(),
  );
  return summaries.sort((first, second) => second.changedAt - first.changedAt);
}

/** Returns null for work that has been forgotten. */
export async function load(id) {
  if (!database) return null;
  const transaction = database.transaction(STORES);
  const [summary, file, rows] = await Promise.all([
    resultOf(transaction.objectStore("summaries").get(id)),
    resultOf(transaction.objectStore("files").get(id)),
    resultOf(transaction.objectStore("rows").getAll(rowsOf(id))),
  ]);
  return summary && file ? {summary, file, rows} : null;
}

/** Text that was typed before Start is in localStorage, which a reload reads at once. */
export function loadDraft(field) {
  try {
    return localStorage.getItem(`${DRAFT}${field}`) ?? "";
  } catch {
    return ""; // the browser allows no storage
  }
}

export function storeDraft(field, text) {
  try {
    if (text) localStorage.setItem(`${DRAFT}${field}`, text);
    else localStorage.removeItem(`${DRAFT}${field}`);
  } catch {
    byId("unstored").hidden = false;
  }
}

/** The write begins before this returns, so that it survives a tab that is closed at once. */
async function write(change) {
  writing += 1;
  try {
    const transaction = database.transaction(STORES, "readwrite");
    change(transaction);
    transaction.commit();
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = reject;
    });
  } catch {
    reportFailure();
  } finally {
    writing -= 1;
  }
}

function reportFailure() {
  failed = true;
  byId("unstored").hidden = false;
}

function rowsOf(id) {
  return IDBKeyRange.bound([id, 0], [id, Infinity]);
}

function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}
