// The list of work that this browser keeps, and forgetting it.

import {byId, counted, element, formatted} from "./dom.js";
import * as store from "./store.js";

/** Asks first. Returns whether the work was forgotten. */
export async function forgetIfWanted({id, name, isDownloaded}, beforeForgetting = () => {}) {
  const warning = isDownloaded ? "" : " It has changes that you have not downloaded.";
  if (!confirm(`Forget ${name} in this browser?${warning}`)) return false;
  beforeForgetting();
  await store.forget(id);
  return true;
}

export async function drawKeptWork() {
  const summaries = await store.loadSummaries();
  byId("kept").hidden = !summaries.length;
  byId("kept-list").replaceChildren(...summaries.map(keptItem));
}

function keptItem(summary) {
  const when = new Date(summary.changedAt).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const facts = [
    summary.pair,
    `${formatted(summary.pending)} left of ${counted(summary.total, "row")}`,
    when,
  ];
  if (!summary.isDownloaded) facts.push("not downloaded");
  const onclick = async () => {
    if (await forgetIfWanted(summary)) await drawKeptWork();
  };
  return element(
    "li",
    {className: "line"},
    element(
      "div",
      {},
      element("strong", {}, summary.name),
      element("span", {className: "note"}, facts.join(" · ")),
    ),
    element("a", {className: "button primary", href: `#${summary.id}`}, "Continue"),
    element("button", {onclick}, "Forget"),
  );
}
