// The screen on which a file is reviewed: the bar, the notices and the list.

import {byId, counted, element, formatted} from "./dom.js";
import {downloadFile, downloadLabels} from "./downloads.js";
import {forgetIfWanted} from "./kept-work.js";
import {clearIfOutdated, showError, showSuccess, showWarning, whileBusy} from "./messages.js";
import {RowList} from "./row-list.js";
import {findingsOf, needsCheck, statusOf} from "./rows.js";

export function showReviewScreen(work) {
  const list = new RowList(work);
  let answers = 0; // from the server

  /** Each of these returns a test of whether something has happened since. */
  const untilAnswered = () => {
    const before = answers;
    return () => answers !== before;
  };
  const untilAnyEdit = () => {
    const before = work.editCount;
    return () => work.editCount !== before;
  };
  const untilMended = rows => {
    const texts = rows.map(row => row.text);
    return () => rows.every((row, place) => row.text !== texts[place] && isSound(row));
  };
  const goOn = () => {
    work.checkInBackground();
    if (work.summary.waiting) judge(work, list);
  };

  work.onChange = rows => {
    clearIfOutdated();
    list.update(rows);
    drawBar(work);
  };
  work.onArrival = () => list.noteArrivals();
  work.onError = error =>
    showError(error, {isFromBackground: true, retry: goOn, until: untilAnswered()});
  work.onAnswer = () => {
    answers += 1;
    clearIfOutdated();
  };

  const download = async save => {
    const {text, brokenRows} = await save(work);
    if (!brokenRows.length) {
      showSuccess(text, untilAnyEdit());
      return;
    }
    showWarning(text, untilMended(brokenRows));
    list.reveal(brokenRows[0].line, "");
  };
  const explain = (error, options) => {
    const row = work.byLine.get(error.line);
    const tests = [untilAnswered(), untilAnyEdit()];
    const until = row ? untilMended([row]) : () => tests.some(test => test());
    showError(error, {...options, until});
    list.reveal(error.line, "Mend this row, and download again.");
  };
  for (const [id, save] of Object.entries({download: downloadFile, labels: downloadLabels}))
    byId(id).onclick = () => whileBusy(byId(id), () => download(save), explain);
  byId("key").onchange = () => work.checkInBackground();
  byId("cancel").onclick = () => work.cancel();
  byId("resume").onclick = () => judge(work, list);
  byId("forget").onclick = async () => {
    if (await forgetIfWanted(work.summary, () => work.close())) location.hash = "";
  };

  byId("name").textContent = work.title;
  byId("pair").textContent = work.summary.pair;
  byId("columns-read").textContent = work.file.columns_read.join(" ");
  byId("line-break-key").hidden = !work.file.holds_line_breaks;
  drawNotices(work);
  drawBar(work);
  work.checkInBackground();
  if (work.revision === 0) judge(work, list);
}

function isSound(row) {
  return !needsCheck(row) && findingsOf(row).every(finding => finding.severity === "doubt");
}

async function judge(work, list) {
  const {editCount} = work;
  await work.judge();
  if (work.isClosed) return;
  drawNotices(work);
  const isBeingRead =
    work.editCount !== editCount || scrollY > 0 || byId("rows").contains(document.activeElement);
  if (isBeingRead) return;
  // Typed text is there to be read, whether or not it is doubtful.
  if (work.file.typed) list.show("all");
  else list.refresh();
}

function drawBar(work) {
  const {name, total, left, waiting, isDownloaded, downloadedRevision} = work.summary;
  document.title = `(${left}) ${name} · spa-nmt`;
  byId("left").textContent = `${formatted(left)} left`;
  byId("done-count").textContent = formatted(total - left);
  byId("all-count").textContent = formatted(total);
  byId("downloaded").hidden = !downloadedRevision;
  byId("downloaded").textContent = isDownloaded ? "Downloaded" : "Changed since the download";

  byId("progress").hidden = !waiting;
  Object.assign(byId("progress").querySelector("progress"), {max: total, value: total - waiting});
  const position = `${formatted(total - waiting)} of ${counted(total, "row")}`;
  byId("progress-text").textContent = work.isJudging ? position : `Stopped at ${position}`;
  byId("cancel").hidden = !work.isJudging;
  byId("resume").hidden = work.isJudging;
}

function drawNotices(work) {
  const notices = [...work.file.warnings];
  const doubted = work.rows.filter(
    row => statusOf(row) === "approved" && row.verdict?.needs_review,
  );
  if (doubted.length) {
    const rows = counted(doubted.length, "approved row");
    notices.push(`There are findings on ${rows}. Approvals are kept: see “Done”.`);
  }
  if (work.rows.some(row => statusOf(row) === "unjudged")) {
    notices.push(
      "Some rows could not be judged. Only the plain checks have seen them, so they count as " +
        "left until you confirm them.",
    );
  }
  byId("notices").replaceChildren(...notices.map(text => element("li", {}, text)));
}
