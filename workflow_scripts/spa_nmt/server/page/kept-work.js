// The list of work that this browser keeps, and forgetting it.

import {byId, counted, element, formatted} from "./dom.js";
import * as store from "./store.js";

/** Asks first. Returns whether the work was forgotten. */
export async function forgetIfWanted(summary, beforeForgetting = () => {}) {
  const {id, name, isDownloaded, unsavedLabels} = summary;
  const sentences = [`Forget ${name} in this browser?`];
  if (!isDownloaded) sentences.push("It has changes that you have not downloaded.");
  if (unsavedLabels) {
    sentences.push(
      `${counted(unsavedLabels, "label")} would be lost, since the file does not hold the text ` +
        "that you corrected. To keep them, first choose “Download corrections as labels”.",
    );
  }
  if (!confirm(sentences.join(" "))) return false;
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
    `${formatted(summary.left)} left of ${counted(summary.total, "row")}`,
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
      element("strong", {}, element("bdi", {}, summary.name)),
      element("span", {className: "note"}, facts.join(" · ")),
    ),
    element("a", {className: "button primary", href: `#${summary.id}`}, "Continue"),
    element("button", {onclick}, "Forget"),
  );
}
