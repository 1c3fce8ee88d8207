// Shows the screen that the address names: #ID is a piece of kept work, and no ID is the start.
// So Reload, Back and Forward all lead to stored work.

import {byId} from "./dom.js";
import {clearMessage, showError} from "./messages.js";
import {showReviewScreen} from "./review-screen.js";
import {setUpStartScreen, showStartScreen} from "./start-screen.js";
import {hasFailed, mayLoseWork, openStore} from "./store.js";
import {Work} from "./work.js";

let latest = null; // the work that was opened or shown last

async function route() {
  const id = location.hash.slice(1);
  if (latest?.id !== id) latest?.close();
  clearMessage();
  const work = id ? await workOf(id) : null;
  if (id !== location.hash.slice(1)) return; // the address has moved on meanwhile
  byId("start").hidden = Boolean(work);
  byId("bar").hidden = !work;
  byId("review").hidden = !work;
  if (work) {
    latest = work;
    showReviewScreen(work);
    return;
  }
  if (id) showError(new Error("This browser does not keep that work any more."));
  await showStartScreen();
}

/** Where the browser stores nothing, the latest work still lives as long as the page does. */
async function workOf(id) {
  if (latest?.id !== id) return Work.load(id);
  if (!latest.isClosed) return latest;
  if (hasFailed()) return new Work(id, latest.file, latest.rows, latest.summary);
  return Work.load(id);
}

function hasChanges() {
  return latest !== null && !latest.summary.isDownloaded;
}

/** Returns whether the work is shown. */
function show(work) {
  const wouldDiscard = hasFailed() && hasChanges();
  if (wouldDiscard && !confirm(`Discard your work on ${latest.title}?`)) return false;
  latest = work;
  location.hash = work.id;
  return true;
}

addEventListener("hashchange", route);
addEventListener("beforeunload", event => {
  if (mayLoseWork() && hasChanges()) event.preventDefault();
});

// The bar covers the top of the page, so scrolling to a row must allow for its height.
new ResizeObserver(([entry]) => {
  document.documentElement.style.setProperty("--top-height", `${entry.contentRect.height}px`);
}).observe(byId("top"));

setUpStartScreen(show);
await openStore();
await Work.migrateAll();
await route();
