// Brings work that an earlier version of the page kept into today's form.

import {isEdited, isVouchedFor} from "./rows.js";

export const WORK_VERSION = 2; // a kept file's `version`, which the first version lacks

const CONFIRM_AGAIN =
  "Edits now count only when they are confirmed. Your earlier edits are all here, and those " +
  "that you had not confirmed are under “To review”.";
const PERHAPS_UNJUDGED = "an earlier version gave it a risk of 0, as it did to all that it skipped";

/** Returns the file and the rows of kept work in today's form. */
export function migrated({file, rows}) {
  if (file.version >= WORK_VERSION) return {file, rows};
  const isPlainText = rows.every(row => !row.id && !row.file_line);
  const hasOpenEdits = rows.some(row => isEdited(row) && !isVouchedFor(row));
  return {
    file: {
      ...file,
      version: WORK_VERSION,
      options: {...file.options, interactive: false}, // so that its columns stay as they were
      columns_read: [],
      holds_line_breaks: !isPlainText,
      warnings: hasOpenEdits ? [...file.warnings, CONFIRM_AGAIN] : file.warnings,
    },
    rows: rows.map(row => ({
      ...row,
      previous_source: "",
      text: isPlainText && isEdited(row) ? row.text.replaceAll("\n", " ") : row.text,
      verdict: row.verdict?.risk === 0 ? withoutRisk(row.verdict) : row.verdict,
      check: null, // it did not cover meaning
    })),
  };
}

function withoutRisk(verdict) {
  return {...verdict, risk: null, unjudged: PERHAPS_UNJUDGED};
}
