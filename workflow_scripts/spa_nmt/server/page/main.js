// Shows the screen that the address names: #ID is a piece of kept work, and no ID is the start.
// So Reload, Back and Forward all lead to stored work.

import {byId} from "./dom.js";
import {clearMessage, showError} from "./messages.js";
import {showReviewScreen} from "./review-screen.js";
import {setUpStartScreen, showStartScreen} from "./start-screen.js";
import {mayLoseWork, openStore} from "./store.js";
import {Work} from "./work.js";

let current = null;
let justOpened = null;

async function route() {
  const id = location.hash.slice(1);
  current?.close();
  clearMessage();
  const work = await workOf(id);
  if (id !== location.hash.slice(1)) return; // the address has moved on meanwhile
  current = work;
  byId("start").hidden = Boolean(work);
  byId("bar").hidden = !work;
  byId("review").hidden = !work;
  if (work) {
    showReviewScreen(work);
    return;
  }
  if (id) showError(new Error("This browser does not keep that work any more. Open the file again."));
  await showStartScreen();
}

/** Where the browser stores nothing, the latest work still lives as long as the page does. */
async function workOf(id) {
  if (!id) return null;
  if (justOpened?.id !== id) return Work.load(id);
  if (!justOpened.isClosed) return justOpened;
  if (!mayLoseWork()) return Work.load(id);
  justOpened = new Work(id, justOpened.file, justOpened.rows, justOpened.downloadedRevision);
  return justOpened;
}

addEventListener("hashchange", route);
addEventListener("beforeunload", event => {
  const work = current ?? justOpened;
  if (mayLoseWork() && work && !work.summary.isDownloaded) event.preventDefault();
});

// The bar covers the top of the page, so scrolling to a row must allow for its height.
new ResizeObserver(([entry]) => {
  document.documentElement.style.setProperty("--top-height", `${entry.contentRect.height}px`);
}).observe(byId("top"));

setUpStartScreen(work => {
  justOpened = work;
  location.hash = work.id;
});
await openStore();
await route();
