// The two downloads: the file as it stands on screen, and the corrections as labels.

import {post, Problem} from "./api.js";
import {counted, formatted, saveBase64} from "./dom.js";
import {
  findingsOf,
  isBlank,
  isEdited,
  isPending,
  isVouchedFor,
  obstacleOf,
  statusOf,
} from "./rows.js";

/** Saves the file, and returns the sentences that confirm it. */
export async function downloadFile(work) {
  for (;;) {
    await work.checkEdits();
    const {editCount, revision, summary} = work;
    refuseObstacles(work.rows);
    const {name, file, options, task} = work.file;
    const rows = work.rows.map(writtenForm).filter(Boolean);
    const reply = await post("write", {name, file, ...options, ...work.languages, task, rows});
    if (work.editCount !== editCount) continue; // that file is no longer what is on screen
    saveBase64(reply.name, reply.file);
    work.noteDownload(revision);
    return [`Downloaded ${reply.name}.`, ...whatIsLeft(summary), ...reply.notes].join(" ");
  }
}

export async function downloadLabels(work) {
  await work.checkEdits();
  const rows = work.rows
    .filter(row => isVouchedFor(row) && row.proposal.trim())
    .map(row => ({source: row.source, translation: row.proposal, post_edit: row.text}));
  if (!rows.length)
    throw new Problem("There are no labels yet. Confirm or correct some rows first.");
  const reply = await post("labels", {name: work.file.name, rows});
  saveBase64(reply.name, reply.file);
  return [`Downloaded ${reply.name}.`, ...reply.notes].join(" ");
}

function refuseObstacles(rows) {
  const row = rows.find(obstacleOf);
  if (!row) return;
  const message = `Nothing was downloaded. Row #${row.line}: ${obstacleOf(row).message}.`;
  throw new Problem(message, {line: row.line});
}

/** Returns what the server must do to a row's unit, or null to leave it as the file has it. */
function writtenForm(row) {
  if (isBlank(row) || (!row.verdict && !row.decision && !isEdited(row))) return null;
  const form = {line: row.line, translation: row.text};
  if (isVouchedFor(row)) return {...form, state: "confirmed"};
  const findings = findingsOf(row)
    .filter(({code}) => code !== "already_marked")
    .map(({code, message}) => ({code, message}));
  if (isEdited(row) || row.decision) return {...form, state: "unfinished", findings};
  const {machine, risk, error_score, quality} = row.verdict;
  const needs_review = statusOf(row) === "approved" ? row.verdict.needs_review : isPending(row);
  return {
    ...form,
    state: machine ? "translated" : "judged",
    findings,
    needs_review,
    risk,
    error_score,
    quality,
  };
}

function whatIsLeft({pending, waiting}) {
  const sentences = [
    pending ? `${formatted(pending)} left to review.` : "Nothing is left to review.",
  ];
  if (waiting) sentences.push(`${counted(waiting, "row")} had not been worked on yet.`);
  return sentences;
}
