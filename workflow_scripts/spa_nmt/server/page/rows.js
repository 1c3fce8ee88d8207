// What a row holds, and what follows from that. Both the screen and the download ask these
// functions, so they cannot disagree.

const HIGH_RISK = 0.6; // a single word that is surely wrong reaches this
const EMPTY = {
  code: "empty",
  message: "the translation is empty",
  span: null,
  severity: "unwritable",
};

/** Makes a row from a unit of the file, as /page/open gives it. */
export function newRow(unit) {
  return {
    ...unit, // its `task` says what the server still has to do: "translate", "score" or null
    proposal: unit.translation, // the text before any edit: the file's, or else the model's
    verdict: null, // the server's judgement of the proposal
    text: unit.translation, // what is on screen
    check: null, // the findings on the latest edit that was checked, with its text
    decision: null, // the person's: "confirmed", "reopened" or null
    revision: 0,
  };
}

export function isEdited(row) {
  return row.text !== row.proposal;
}

export function isBlank(row) {
  return !row.text.trim();
}

/** Says whether a row is blank though the file or the model had a text for it. */
function wasEmptied(row) {
  return isBlank(row) && Boolean(row.translation.trim() || row.proposal.trim());
}

/** A mark goes with a translation that the model replaces. One on an empty unit stays. */
function keepsEarlierMark(row) {
  return row.marked && !(row.verdict?.machine && row.translation);
}

export function needsCheck(row) {
  return isEdited(row) && !isBlank(row) && row.check?.text !== row.text;
}

export function statusOf(row) {
  if (row.decision === "confirmed") return "confirmed";
  if (row.decision === "reopened") return "pending";
  if (isBlank(row)) {
    if (wasEmptied(row)) return "pending";
    return row.task ? "waiting" : "untranslated";
  }
  if (isEdited(row)) {
    if (needsCheck(row)) return "checking";
    return findingsOf(row).length ? "pending" : "corrected";
  }
  if (row.task === "translate") return "waiting";
  if (keepsEarlierMark(row)) return "pending";
  if (!row.verdict?.machine) {
    if (row.approved) return "approved";
    if (row.confirmed) return "confirmed";
  }
  if (row.task) return "waiting";
  return row.verdict?.needs_review ? "pending" : "passed";
}

export function isPending(row) {
  return ["pending", "checking", "untranslated"].includes(statusOf(row));
}

export function isDone(row) {
  return !isPending(row) && statusOf(row) !== "waiting";
}

/** Says whether the person vouched for this row's text during this work. */
export function isVouchedFor(row) {
  return row.decision === "confirmed" || statusOf(row) === "corrected";
}

/** Returns the findings on the text that is on screen. */
export function findingsOf(row) {
  if (wasEmptied(row)) return [EMPTY];
  if (isEdited(row)) {
    if (isBlank(row)) return [];
    const findings = row.check?.findings ?? [];
    // Until the new check comes, the last one stays in sight, but its places no longer hold.
    return needsCheck(row) ? findings.map(finding => ({...finding, span: null})) : findings;
  }
  const findings = row.verdict?.findings ?? [];
  if (!keepsEarlierMark(row)) return findings;
  const shown = new Set(findings.map(finding => finding.message));
  const earlier = row.mark_reasons.filter(reason => !shown.has(reason));
  const message = `already marked in the file${earlier.length ? `: ${earlier.join("; ")}` : ""}`;
  return [...findings, {code: "already_marked", message, span: null, severity: "doubt"}];
}

/**
 * Returns the findings that Enter does not pass over: any on a correction, and on other text those
 * that would break the program that shows it.
 */
export function objectionsTo(row) {
  return findingsOf(row).filter(finding => isEdited(row) || finding.severity !== "doubt");
}

/** Returns the finding that makes a text impossible to write into the file, if there is one. */
export function obstacleOf(row) {
  return findingsOf(row).find(finding => finding.severity === "unwritable");
}

/** Returns "high", "medium" or "low", or null for a text that has not been judged. */
export function riskLevel(row) {
  if (isEdited(row) || (row.verdict?.risk ?? null) === null) return null;
  if (!row.verdict.needs_review) return "low";
  return row.verdict.risk >= HIGH_RISK ? "high" : "medium";
}

export function worstFirst(first, second) {
  const risk = row => row.verdict?.risk ?? -1;
  return (
    isPending(second) - isPending(first) || risk(second) - risk(first) || first.line - second.line
  );
}

export function matches(row, query) {
  const searched = [row.source, row.text, row.id, row.context, ...row.comments];
  return searched.some(text => text?.toLowerCase().includes(query));
}
