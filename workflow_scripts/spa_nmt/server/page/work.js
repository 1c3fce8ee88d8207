// One file under review: its rows, and everything that changes them. Each change is stored at once.

import {post} from "./api.js";
import {migrated, WORK_VERSION} from "./migrations.js";
import {
  isBlank,
  isDone,
  isEdited,
  isLabel,
  needsCheck,
  newRow,
  objectionsTo,
  obstacleOf,
} from "./rows.js";
import * as store from "./store.js";

const CHECK_DELAY = 250; // milliseconds after the last keystroke
const PIECE_TIME = 1500; // milliseconds that a request for verdicts should take
const FIRST_PIECE = 8; // rows
const LARGEST_PIECE = 256;
const LONGEST_TITLE = 40; // characters

/** Tells other tabs that show the same work, so that one does not overwrite another's rows. */
const otherTabs = new BroadcastChannel("spa-nmt");

export class Work {
  onChange = () => {}; // is given the rows that changed
  onArrival = () => {}; // is called when waiting rows have got their verdicts
  onError = () => {}; // is given an error of what runs in the background
  onAnswer = () => {}; // is called whenever the server has answered
  isClosed = false;
  #judging = null;
  #checkTimer = null;
  #checking = Promise.resolve();

  /**
   * `file` is the reply of /page/open without its units, with the file's content and options.
   * The two revisions are those that the latest downloads of the file and of the labels had.
   */
  constructor(id, file, rows, {downloadedRevision = 0, labelledRevision = 0} = {}) {
    Object.assign(this, {id, file, rows, downloadedRevision, labelledRevision});
    this.byLine = new Map(rows.map(row => [row.line, row]));
    this.revision = rows.reduce((latest, row) => Math.max(latest, row.revision), 0);
    this.editCount = 0; // of the person's changes alone
    otherTabs.onmessage = ({data}) => this.#adopt(data);
  }

  static create({units, ...file}) {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("");
    const work = new Work(id, {...file, version: WORK_VERSION}, units.map(newRow));
    store.storeWork(work.summary, work.file, work.rows);
    return work;
  }

  static async load(id) {
    const kept = await store.load(id);
    if (!kept) return null;
    const {file, rows} = migrated(kept);
    return new Work(id, file, rows, kept.summary);
  }

  /** Rewrites whatever an earlier version of the page kept. */
  static async migrateAll() {
    for (const {id, version} of await store.loadSummaries()) {
      const kept = version >= WORK_VERSION ? null : await store.load(id);
      if (!kept) continue;
      const {file, rows} = migrated(kept);
      const work = new Work(id, file, rows, kept.summary);
      await store.storeWork({...work.summary, changedAt: kept.summary.changedAt}, file, rows);
      work.close();
    }
  }

  /** Typed text has no name of its own, so its first words stand for one. */
  get title() {
    if (!this.file.typed) return this.file.name;
    const characters = Array.from(this.rows[0].source.trim());
    const ellipsis = characters.length > LONGEST_TITLE ? "…" : "";
    return characters.slice(0, LONGEST_TITLE).join("") + ellipsis;
  }

  get languages() {
    return {source: this.file.source.code, target: this.file.target.code};
  }

  get summary() {
    const labels = this.rows.filter(isLabel);
    return {
      id: this.id,
      version: WORK_VERSION,
      name: this.title,
      pair: `${this.file.source.name} → ${this.file.target.name}`,
      total: this.rows.length,
      left: this.rows.filter(row => !isDone(row)).length,
      waiting: this.rows.filter(row => row.task).length,
      downloadedRevision: this.downloadedRevision,
      labelledRevision: this.labelledRevision,
      unsavedLabels: labels.filter(row => row.revision > this.labelledRevision).length,
      isDownloaded: this.downloadedRevision >= this.revision,
      changedAt: Date.now(),
    };
  }

  get isJudging() {
    return this.#judging !== null;
  }

  /** Stops everything that runs in the background. */
  close() {
    this.isClosed = true;
    this.onChange = () => {};
    this.onArrival = () => {};
    this.onError = () => {};
    this.onAnswer = () => {};
    this.cancel();
    clearTimeout(this.#checkTimer);
    otherTabs.onmessage = null;
  }

  // What the person does

  edit(row, text) {
    row.text = text;
    if (row.decision === "confirmed") row.decision = null;
    this.editCount += 1;
    this.#changed([row]);
    clearTimeout(this.#checkTimer);
    this.#checkTimer = setTimeout(() => this.checkInBackground(), CHECK_DELAY);
  }

  /** Confirms a row unless something speaks against its text. Returns whether it did. */
  async confirm(row) {
    const text = row.text;
    if (needsCheck(row)) await this.#check([row]);
    if (row.text !== text || objectionsTo(row).length) return false;
    return this.overrule(row);
  }

  /** Confirms a row in spite of its findings, if its text can be written at all. */
  overrule(row) {
    if (isBlank(row) || obstacleOf(row)) return false;
    this.#decide(row, "confirmed");
    return true;
  }

  /** Takes back a confirmation. The text stays as it is. */
  reopen(row) {
    this.#decide(row, "reopened");
  }

  noteDownload(revision) {
    this.downloadedRevision = revision;
    this.#changed([]);
  }

  noteLabels(revision) {
    this.labelledRevision = revision;
    this.#changed([]);
  }

  // What the server does

  /** Has every edit judged that has not been judged as it now stands. */
  async checkEdits() {
    while (!this.isClosed) {
      const rows = this.#piece(this.rows.filter(needsCheck), FIRST_PIECE);
      if (!rows.length) return;
      await this.#check(rows);
    }
  }

  /** One request at a time, so that typing does not pile them up on a slow model. */
  checkInBackground() {
    this.#checking = this.#checking
      .then(() => this.checkEdits())
      .catch(error => this.onError(error));
  }

  async #check(rows) {
    const units = rows.map(row => ({markup: row.markup, translation: row.text}));
    const reply = await post("check", {...this.languages, units});
    this.onAnswer();
    rows.forEach((row, place) => {
      const text = units[place].translation;
      if (row.text === text) row.check = {...reply.verdicts[place], text};
    });
    this.#changed(rows, {isRevision: false});
  }

  /** Has the waiting rows translated or judged, a piece at a time, unless it is cancelled. */
  async judge() {
    if (this.isJudging) return;
    this.#judging = new AbortController();
    const {signal} = this.#judging;
    this.onChange([]);
    try {
      let size = FIRST_PIECE;
      for (;;) {
        const rows = this.#piece(
          this.rows.filter(row => row.task),
          size,
        );
        if (!rows.length) break;
        const started = performance.now();
        await this.#judgePiece(rows, signal);
        const fitting = Math.floor((rows.length * PIECE_TIME) / (performance.now() - started));
        size = Math.max(FIRST_PIECE, Math.min(fitting, 2 * size, LARGEST_PIECE));
      }
    } catch (error) {
      if (!signal.aborted) this.onError(error);
    } finally {
      this.#judging = null;
      this.onChange([]);
    }
  }

  cancel() {
    this.#judging?.abort();
  }

  async #judgePiece(rows, signal) {
    const units = rows.map(row => ({
      markup: row.markup,
      translation: row.proposal,
      task: row.task,
    }));
    const reply = await post("judge", {...this.languages, units}, signal);
    this.onAnswer();
    rows.forEach((row, place) => {
      const {translation, ...verdict} = reply.verdicts[place];
      if (verdict.machine) {
        // What the person typed or decided while this was on its way comes first.
        if (!isEdited(row) && !row.decision) row.text = translation;
        row.proposal = translation;
      }
      Object.assign(row, {verdict, task: null});
    });
    this.#changed(rows);
    this.onArrival();
  }

  /** Returns the first rows, as many as one request may hold. */
  #piece(rows, size) {
    let characters = 0;
    const piece = [];
    for (const row of rows.slice(0, size)) {
      characters +=
        row.markup.segment.text.length + Math.max(row.text.length, row.proposal.length) + 2;
      if (piece.length && characters > this.file.character_limit) break;
      piece.push(row);
    }
    return piece;
  }

  // Keeping it

  #decide(row, decision) {
    row.decision = decision;
    this.editCount += 1;
    this.#changed([row]);
  }

  #changed(rows, {isRevision = true} = {}) {
    if (this.isClosed) return; // a late answer must not bring back work that has been forgotten
    if (isRevision && rows.length) {
      this.revision += 1;
      for (const row of rows) row.revision = this.revision;
    }
    store.storeRows(this.summary, rows);
    const {id, downloadedRevision, labelledRevision} = this;
    otherTabs.postMessage({id, rows, downloadedRevision, labelledRevision});
    this.onChange(rows);
  }

  #adopt({id, rows, downloadedRevision, labelledRevision = 0}) {
    if (id !== this.id) return;
    const changed = rows.map(row => Object.assign(this.byLine.get(row.line), row));
    this.revision = Math.max(this.revision, ...rows.map(row => row.revision));
    Object.assign(this, {downloadedRevision, labelledRevision});
    this.onChange(changed);
  }
}
