// The first screen, with the form that opens a file or typed text.

import {get, post, Problem} from "./api.js";
import {byId, counted, formatted, readBase64} from "./dom.js";
import {drawKeptWork} from "./kept-work.js";
import {clearIfOutdated, clearMessage, showError, whileBusy} from "./messages.js";
import {loadDraft, storeDraft} from "./store.js";
import {Work} from "./work.js";

/** The field that mends an error, by the error's `option`. */
const FIELDS = {
  source: "source",
  target: "target",
  task: "task",
  translation: "translation",
  sheet: "sheet",
  columns: "source-column",
  separator: "separator",
  encoding: "encoding",
};

const NO_OUTLINE = {sheets: [], columns: []};
const FEWEST_NUMBERED_COLUMNS = 10;
const DRAFTED = ["text", "translation"]; // fields that outlast a reload

let settings = null;
let outline = NO_OUTLINE; // of the chosen table
let hasHadFile = false; // whether the form's choices were made for a file

/** `onOpened` is given the new work, and returns whether it shows it. */
export function setUpStartScreen(onOpened) {
  byId("form").onsubmit = event => {
    event.preventDefault();
    const start = async () => {
      const work = await withFieldFocus(open);
      if (onOpened(work)) clearForm(work.file.typed);
    };
    whileBusy(byId("go"), start, (error, options) =>
      showError(error, {...options, until: () => error.status !== 403}),
    );
  };
  byId("form").oninput = clearIfOutdated;
  for (const id of DRAFTED) {
    byId(id).value = loadDraft(id);
    byId(id).oninput = () => storeDraft(id, byId(id).value);
  }
  byId("file").onchange = chooseFile;
  byId("no-file").onclick = () => {
    byId("file").value = "";
    chooseFile();
  };
  for (const id of ["sheet", "separator", "encoding"]) byId(id).onchange = outlineTable;
  byId("header").onchange = drawOutline;
  acceptDrops();
}

export async function showStartScreen() {
  document.title = "spa-nmt";
  await drawKeptWork();
  drawFileFields();
  await loadSettings().catch(showError);
}

async function loadSettings() {
  settings = await get("settings");
  if (settings.key_required) byId("key-field").hidden = false;
  const pairs = settings.pairs.map(({source, target}) => `${source.name} into ${target.name}`);
  const translates = pairs.length ? `, and translates ${pairs.join(", ")}` : "";
  byId("abilities").textContent = `This server reviews any language pair${translates}.`;
  byId("formats").textContent = settings.formats;
  byId("translation-label").textContent = pairs.length
    ? "Its translation, if you have one"
    : "Its translation";
  for (const side of ["source", "target"]) {
    const served = new Map(settings.pairs.map(pair => [pair[side].code, pair[side]]));
    const others = settings.languages.filter(({code}) => !served.has(code));
    const choices = [...served.values(), ...others].map(({code, name}) => [code, name]);
    fillSelect(byId(side), [["", "Automatic"], ...choices]);
  }
  drawFileFields();
}

/** Keeps the choice, if it is still among the choices. */
function fillSelect(select, choices) {
  const chosen = select.value;
  select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  if (choices.some(([value]) => value === chosen)) select.value = chosen;
}

function chosenFile() {
  return byId("file").files[0];
}

function hasSuffix(suffixes) {
  const name = chosenFile()?.name.toLowerCase() ?? "";
  return (suffixes ?? []).some(suffix => name.endsWith(suffix));
}

function drawFileFields() {
  const hasFile = Boolean(chosenFile());
  const isTable = hasSuffix(settings?.table_suffixes);
  const isWorkbook = hasSuffix(settings?.workbook_suffixes);
  const namesItsEncoding = isWorkbook || (hasSuffix(settings?.suffixes) && !isTable);
  byId("typed").hidden = hasFile;
  byId("no-file").hidden = !hasFile;
  byId("task-field").hidden = !hasFile || !settings?.pairs.length;
  byId("file-fields").hidden = !hasFile || (namesItsEncoding && !isTable);
  byId("sheet-field").hidden = !isWorkbook;
  byId("header-field").hidden = !isTable;
  byId("source-column-field").hidden = !isTable;
  byId("target-column-field").hidden = !isTable;
  byId("separator-field").hidden = !isTable || isWorkbook;
  byId("encoding-field").hidden = namesItsEncoding;
}

/** Nothing that was chosen for one piece of work holds for the next. */
function clearForm(wasTyped) {
  byId("file").value = "";
  resetChoices(byId("form"));
  hasHadFile = false;
  for (const id of wasTyped ? DRAFTED : []) {
    byId(id).value = "";
    storeDraft(id, "");
  }
}

function resetChoices(fields) {
  for (const select of fields.querySelectorAll("select")) select.selectedIndex = 0;
  outline = NO_OUTLINE;
  drawOutline();
}

/** Languages that were chosen before any file are meant for this one. */
function chooseFile() {
  resetChoices(byId(hasHadFile ? "form" : "file-fields"));
  hasHadFile = Boolean(chosenFile());
  drawFileFields();
  return outlineTable();
}

/** Offers the sheets and the columns that a table has. */
async function outlineTable() {
  clearMessage();
  if (!hasSuffix(settings?.table_suffixes)) return;
  const file = chosenFile();
  try {
    const fields = {...(await fileFields(file)), ...readingOptions(), columns: [], header: null};
    const reply = await withFieldFocus(() => post("outline", fields));
    if (file !== chosenFile()) return;
    outline = reply;
    drawOutline();
  } catch (error) {
    showError(error, {retry: outlineTable});
  }
}

function hasHeader() {
  return !byId("header").value;
}

function drawOutline() {
  const named = names => names.map(name => [name, name]);
  const length = Math.max(outline.columns.length, FEWEST_NUMBERED_COLUMNS);
  const numbered = Array.from({length}, (_, place) => [`${place + 1}`, `Column ${place + 1}`]);
  const columns = hasHeader() ? [["", "Automatic"], ...named(outline.columns)] : numbered;
  fillSelect(byId("sheet"), [["", "All that have the columns"], ...named(outline.sheets)]);
  fillSelect(byId("source-column"), columns);
  fillSelect(byId("target-column"), columns);
  if (!hasHeader()) byId("target-column").value = "2";
}

function readingOptions() {
  const columns = [byId("source-column").value, byId("target-column").value].filter(Boolean);
  return {
    sheet: byId("sheet").value,
    separator: byId("separator").value,
    encoding: byId("encoding").value,
    columns: hasHeader() ? columns : columns.map(Number),
    header: hasHeader() ? null : false,
  };
}

async function fileFields(file) {
  if (file.size > settings.file_limit) {
    throw new Problem(
      `${file.name} has ${counted(file.size, "byte")}, and the limit is ` +
        `${formatted(settings.file_limit)}. Divide it, or use the command line.`,
    );
  }
  return {name: file.name, file: await readBase64(file)};
}

async function open() {
  if (!settings) await loadSettings();
  const languages = {source: byId("source").value, target: byId("target").value};
  const file = chosenFile();
  if (!file) {
    const typed = {text: byId("text").value, translation: byId("translation").value};
    if (!typed.text.trim()) {
      byId("text").focus();
      throw new Problem("Choose a file, or type some text first.");
    }
    const opened = await post("open-text", {...typed, ...languages});
    return Work.create({...opened, typed: true, options: {}, task: "translate"});
  }
  if (byId("target-column").value && !byId("source-column").value) {
    throw new Problem("Choose the source column too.", {option: "columns"});
  }
  const fields = await fileFields(file);
  const options = readingOptions();
  const task = byId("task").value;
  const opened = await post("open", {...fields, ...options, ...languages, task});
  return Work.create({...opened, ...fields, options, task});
}

/** If the action fails for want of a choice, the field for that choice gets the focus. */
async function withFieldFocus(action) {
  try {
    return await action();
  } catch (error) {
    byId(FIELDS[error.option])?.focus();
    throw error;
  }
}

function acceptDrops() {
  const screen = byId("start");
  screen.ondragover = event => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.add("over");
  };
  screen.ondragleave = () => byId("drop").classList.remove("over");
  screen.ondrop = event => {
    byId("drop").classList.remove("over");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    byId("file").files = event.dataTransfer.files;
    chooseFile();
  };
}
