// The screen on which a file is reviewed: the bar, the notices and the list.

import {byId, counted, element, formatted} from "./dom.js";
import {downloadFile, downloadLabels} from "./downloads.js";
import {forgetIfWanted} from "./kept-work.js";
import {clearMessage, clearSuccess, showError, showSuccess, whileBusy} from "./messages.js";
import {RowList} from "./row-list.js";
import {statusOf} from "./rows.js";

export function showReviewScreen(work) {
  const list = new RowList(work);
  let editCount = work.editCount;
  let isCutOff = false; // whether the message is an error that the server's next answer outdates

  work.onChange = rows => {
    if (work.editCount !== editCount) clearSuccess();
    editCount = work.editCount;
    list.update(rows);
    drawBar(work);
  };
  work.onError = error => {
    isCutOff = true;
    showError(error, {isFromBackground: true});
  };
  work.onAnswer = () => {
    if (isCutOff) clearMessage();
    isCutOff = false;
  };

  const download = (button, save) =>
    whileBusy(button, async () => {
      isCutOff = false;
      try {
        showSuccess(await save(work));
      } catch (error) {
        isCutOff = !error.line;
        showError(error);
        list.reveal(error.line, "Mend this row, and download again.");
      }
    });
  byId("download").onclick = () => download(byId("download"), downloadFile);
  byId("labels").onclick = () => download(byId("labels"), downloadLabels);
  byId("key").onchange = () => work.checkEdits().catch(work.onError);
  byId("cancel").onclick = () => work.cancel();
  byId("resume").onclick = () => judge(work, list);
  byId("forget").onclick = async () => {
    if (await forgetIfWanted(work.summary, () => work.close())) location.hash = "";
  };

  byId("name").textContent = work.file.name;
  byId("pair").textContent = work.summary.pair;
  drawNotices(work);
  drawBar(work);
  work.checkEdits().catch(work.onError);
  if (work.revision === 0) judge(work, list);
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
  const {name, total, pending, done, waiting, isDownloaded, downloadedRevision} = work.summary;
  document.title = `(${pending}) ${name} · spa-nmt`;
  byId("left").textContent = `${formatted(pending)} left`;
  byId("done-count").textContent = formatted(done);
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
  byId("notices").replaceChildren(...notices.map(text => element("li", {}, text)));
}
