// One file under review: its rows, and everything that changes them. Each change is stored at once.

import {post} from "./api.js";
import {
  isBlank,
  isDone,
  isEdited,
  isPending,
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

/** Tells other tabs that show the same work, so that one does not overwrite another's rows. */
const otherTabs = new BroadcastChannel("spa-nmt");

export class Work {
  onChange = () => {}; // is given the rows that changed
  onError = () => {}; // is given an error of what runs in the background
  onAnswer = () => {}; // is called whenever the server has answered
  isClosed = false;
  #judging = null;
  #checkTimer = null;

  /** `file` is the reply of /page/open without its units, with the file's content and options. */
  constructor(id, file, rows, downloadedRevision = 0) {
    Object.assign(this, {id, file, rows, downloadedRevision});
    this.byLine = new Map(rows.map(row => [row.line, row]));
    this.revision = rows.reduce((latest, row) => Math.max(latest, row.revision), 0);
    this.editCount = 0; // of the person's changes alone
    otherTabs.onmessage = ({data}) => this.#adopt(data);
  }

  static create({units, ...file}) {
    const id = crypto.getRandomValues(new Uint32Array(2)).join("");
    const work = new Work(id, file, units.map(newRow));
    store.storeFile(id, file);
    store.storeRows(work.summary, work.rows);
    return work;
  }

  static async load(id) {
    const kept = await store.load(id);
    return kept && new Work(id, kept.file, kept.rows, kept.summary.downloadedRevision);
  }

  get languages() {
    return {source: this.file.source.code, target: this.file.target.code};
  }

  get summary() {
    return {
      id: this.id,
      name: this.file.name,
      pair: `${this.file.source.name} → ${this.file.target.name}`,
      total: this.rows.length,
      pending: this.rows.filter(isPending).length,
      done: this.rows.filter(isDone).length,
      waiting: this.rows.filter(row => row.task).length,
      downloadedRevision: this.downloadedRevision,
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
    this.onError = () => {};
    this.onAnswer = () => {};
    this.cancel();
    clearTimeout(this.#checkTimer);
    otherTabs.onmessage = null;
  }

  // What the person does

  edit(row, text) {
    Object.assign(row, {text, decision: null});
    this.editCount += 1;
    this.#changed([row]);
    clearTimeout(this.#checkTimer);
    this.#checkTimer = setTimeout(() => this.checkEdits().catch(this.onError), CHECK_DELAY);
  }

  /** Confirms a row unless something speaks against its text. Returns whether it did. */
  async confirm(row) {
    const text = row.text;
    if (needsCheck(row)) await this.checkEdits();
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

  // What the server does

  /** Checks every edit that has not been checked as it now stands. */
  async checkEdits() {
    for (;;) {
      const rows = this.#piece(this.rows.filter(needsCheck), LARGEST_PIECE);
      if (!rows.length) return;
      const units = rows.map(row => ({markup: row.markup, translation: row.text}));
      const reply = await post("check", {...this.languages, units});
      this.onAnswer();
      rows.forEach((row, place) => {
        const text = units[place].translation;
        if (row.text === text) row.check = {text, findings: reply.findings[place]};
      });
      this.#changed(rows, {isRevision: false});
    }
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
    otherTabs.postMessage({id: this.id, rows, downloadedRevision: this.downloadedRevision});
    this.onChange(rows);
  }

  #adopt({id, rows, downloadedRevision}) {
    if (id !== this.id) return;
    const changed = rows.map(row => Object.assign(this.byLine.get(row.line), row));
    this.revision = Math.max(this.revision, ...rows.map(row => row.revision));
    this.downloadedRevision = downloadedRevision;
    this.onChange(changed);
  }
}
