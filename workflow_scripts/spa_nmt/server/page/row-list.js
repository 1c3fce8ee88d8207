// The rows that the filter lets through, a page at a time, so that a long file stays quick.
//
// The list is chosen anew only when the person asks. A row that they confirm stays in its place,
// and rows that arrive join the end: nothing moves under their hands. If that spoils the order,
// the bar says so, and offers to sort.

import {byId, counted, formatted} from "./dom.js";
import {RowView} from "./row-view.js";
import {isDone, isEdited, isPending, matches, worstFirst} from "./rows.js";

const PAGE_SIZE = 50;
const FILTERS = {pending: isPending, done: isDone, all: () => true};
const inFileOrder = (first, second) => first.line - second.line;

export class RowList {
  #listed = [];
  #members = new Set();
  #views = new Map(); // by row, for this page
  #page = 0;
  #order = "risk"; // the one that was asked for

  constructor(work) {
    this.work = work;
    byId("filter").onchange = () => this.refresh();
    byId("order").onchange = () => {
      this.#order = byId("order").value;
      this.refresh();
    };
    byId("sort").onclick = () => this.refresh();
    byId("search").oninput = () => this.refresh();
    byId("previous").onclick = () => this.#turnTo(this.#page - 1);
    byId("next").onclick = () => this.#turnTo(this.#page + 1);
    this.show("pending");
  }

  /** Chooses a filter, with no search. */
  show(filter) {
    byId("filter").querySelector(`[value=${filter}]`).checked = true;
    byId("search").value = "";
    this.refresh();
  }

  refresh() {
    this.#showOrder(this.#order);
    this.#listed = this.work.rows.filter(this.#wanted());
    if (this.#order === "risk") this.#listed.sort(worstFirst);
    this.#members = new Set(this.#listed);
    this.#turnTo(0);
  }

  update(rows) {
    for (const row of rows) this.#views.get(row)?.update();
    const arrived = rows.filter(row => !this.#members.has(row)).filter(this.#wanted());
    for (const row of arrived) this.#members.add(row);
    this.#listed.push(...arrived);
    this.#fillPage();
  }

  /** Rows that the person has dealt with stay where they are, and so do not count. */
  noteArrivals() {
    const untouched = this.#listed.filter(row => !row.decision && !isEdited(row));
    const compare = this.#order === "risk" ? worstFirst : inFileOrder;
    if (untouched.some((row, place) => place && compare(untouched[place - 1], row) > 0))
      this.#showOrder("arrival");
  }

  #showOrder(order) {
    byId("order").value = order;
    byId("sort").hidden = order !== "arrival";
  }

  /** Brings a row into view whatever the filter, with a remark on it. */
  reveal(line, hint) {
    const row = this.work.byLine.get(line);
    if (!row) return;
    if (!this.#members.has(row)) this.show("all");
    this.#focus(this.#listed.indexOf(row));
    const view = this.#views.get(row);
    view.item.scrollIntoView({block: "center"}); // clear of the message
    view.showHint(hint);
  }

  get #filter() {
    return byId("filter").querySelector(":checked").value;
  }

  get #query() {
    return byId("search").value.trim().toLowerCase();
  }

  #wanted() {
    const passesFilter = FILTERS[this.#filter];
    const query = this.#query;
    return row => passesFilter(row) && (!query || matches(row, query));
  }

  #turnTo(page) {
    this.#page = page;
    this.#views.clear();
    byId("rows").replaceChildren();
    this.#fillPage();
    scrollTo(0, 0);
  }

  #fillPage() {
    const first = this.#page * PAGE_SIZE;
    const stop = Math.min(first + PAGE_SIZE, this.#listed.length);
    for (const row of this.#listed.slice(first + this.#views.size, stop)) {
      const view = new RowView(this.work, row, (step, afterConfirming) =>
        this.#moveOn(row, step, afterConfirming),
      );
      this.#views.set(row, view);
      byId("rows").append(view.item);
    }
    byId("pages").hidden = this.#listed.length <= PAGE_SIZE;
    byId("previous").disabled = first === 0;
    byId("next").disabled = stop === this.#listed.length;
    byId("page-text").textContent =
      `${formatted(first + 1)} to ${formatted(stop)} of ${formatted(this.#listed.length)}`;
    byId("nothing").hidden = this.#listed.length > 0;
    if (!this.#listed.length) byId("nothing").textContent = this.#whyEmpty();
  }

  #whyEmpty() {
    if (this.#query) return "No row here matches the search.";
    if (this.#filter !== "pending") return "No row is done yet.";
    const {left} = this.work.summary;
    if (left) return `Nothing to review so far. Still to be worked on: ${counted(left, "row")}.`;
    return "Nothing is left to review. “All” shows every row.";
  }

  /** After a confirmation in "To review", the next row is the next that is still pending. */
  #moveOn(row, step, afterConfirming) {
    const place = this.#listed.indexOf(row);
    let next = place + step;
    if (afterConfirming && this.#filter === "pending") {
      next = this.#listed.findIndex((other, otherPlace) => otherPlace > place && isPending(other));
      if (next < 0) next = this.#listed.findIndex(isPending);
    }
    if (this.#listed[next]) this.#focus(next);
    else if (afterConfirming) byId("download").focus();
  }

  #focus(place) {
    const page = Math.floor(place / PAGE_SIZE);
    if (page !== this.#page) this.#turnTo(page);
    this.#views.get(this.#listed[place]).focus();
  }
}
