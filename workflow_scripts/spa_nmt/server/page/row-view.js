// One row on screen.

import {byId, element} from "./dom.js";
import {markedText, selectionOf} from "./marks.js";
import {showError} from "./messages.js";
import {
  findingsOf,
  isBlank,
  isEdited,
  objectionsTo,
  obstacleOf,
  riskLevel,
  statusOf,
} from "./rows.js";

const STATUS_NAMES = {
  pending: "To review",
  untranslated: "Not translated",
  checking: "Not checked yet",
  waiting: "Waiting",
  passed: "Not marked",
  corrected: "✓ Corrected",
  confirmed: "✓ Confirmed",
  approved: "✓ Approved",
};
const RISK_NAMES = {high: "High risk", medium: "Medium risk", low: "Low risk"};
const ACTION_NAMES = {confirm: "Confirm", overrule: "Confirm anyway", reopen: "Reopen"};
const touchScreen = matchMedia("(pointer: coarse)");

export class RowView {
  #drawn = {}; // what each part shows, since redrawing it for nothing would lose the focus

  /** `moveOn(step, afterConfirming)` takes the focus to a later or an earlier row. */
  constructor(work, row, moveOn) {
    Object.assign(this, {work, row, moveOn});
    this.item = byId("row-template").content.firstElementChild.cloneNode(true);
    this.item.dataset.line = row.line;
    this.box = this.#part("textarea");
    this.#drawFacts();
    this.box.oninput = () => this.#edit(this.box.value);
    this.box.onkeydown = event => this.#onKey(event);
    this.#part(".decide").onclick = event =>
      this.#act(event.target.dataset.action, event.detail === 0);
    // Marks in the source are pointed at or tapped. In the translation, the caret does that.
    this.#part(".source").onpointerover = event => this.#choose(event.target.dataset.findings);
    this.box.onclick = () => this.#chooseAtCaret();
    this.box.onkeyup = () => this.#chooseAtCaret();
    this.update();
  }

  update() {
    const {row} = this;
    this.item.dataset.status = statusOf(row);
    this.#part(".status").textContent = STATUS_NAMES[statusOf(row)];
    // A textarea turns each line break into \n. Setting it again would move the caret.
    if (this.box.value !== row.text.replace(/\r\n?/g, "\n")) this.box.value = row.text;
    this.#drawRisk();
    this.#drawFindings();
    this.#drawChoices();
    const action = this.#action();
    this.#part(".decide").dataset.action = action;
    this.#part(".decide").textContent = ACTION_NAMES[action];
  }

  focus() {
    this.box.focus({preventScroll: true});
    this.item.scrollIntoView({block: "nearest"});
  }

  showHint(text) {
    this.#part(".hint").textContent = text;
  }

  #part(selector) {
    return this.item.querySelector(selector);
  }

  // Drawing

  #drawFacts() {
    const {row} = this;
    const {source, target} = this.work.file;
    Object.assign(this.#part(".source"), {lang: source.code, dir: source.direction});
    Object.assign(this.#part(".editor"), {lang: target.code, dir: target.direction});
    this.box.setAttribute("aria-label", `Translation of row ${row.line}`);
    this.#part(".findings").id = `findings-${row.line}`;
    this.box.setAttribute("aria-describedby", `findings-${row.line}`);
    this.#part(".number").textContent = `#${row.line}`;
    const facts = {
      ID: row.id,
      Context: row.context,
      "Plural form": row.plural_form,
      Line: row.file_line,
    };
    for (const [name, value] of Object.entries(facts)) {
      if (value)
        this.#part(".details").append(element("span", {}, `${name} `, element("bdi", {}, value)));
    }
    this.#part(".comments").append(...row.comments.map(text => element("li", {dir: "auto"}, text)));
  }

  #drawRisk() {
    const level = riskLevel(this.row);
    const badge = this.#part(".risk");
    badge.hidden = !level;
    if (!level) return;
    badge.dataset.level = level;
    badge.textContent = RISK_NAMES[level] + (this.row.verdict.repaired ? ", after a repair" : "");
    badge.title = `risk ${this.row.verdict.risk.toFixed(2)}`;
  }

  #drawFindings() {
    const {row} = this;
    const findings = findingsOf(row);
    const doubts = isEdited(row) ? [] : (row.verdict?.doubts ?? []);
    this.#redraw(".source", findings, () => markedText(row.source, "source", findings));
    this.#redraw(".backdrop", [row.text, findings, doubts], () =>
      markedText(row.text, "translation", findings, doubts),
    );
    this.#redraw(".findings", findings, () =>
      findings.map((finding, number) => this.#listed(finding, number)),
    );
  }

  #listed(finding, number) {
    if (!finding.span) return element("li", {}, element("span", {}, finding.message));
    const button = element("button", {}, finding.message);
    button.dataset.findings = number;
    button.onfocus = () => this.#choose(`${number}`);
    button.onpointerenter = button.onfocus;
    button.onblur = () => this.#choose();
    button.onpointerleave = button.onblur;
    button.onclick = () => {
      this.box.focus();
      if (finding.span.side === "translation") {
        this.box.setSelectionRange(...selectionOf(this.row.text, finding.span));
      }
      this.#choose(`${number}`);
    };
    return element("li", {}, button);
  }

  /** Offers the model's other hypotheses, and the way back from an edit. */
  #drawChoices() {
    const {row} = this;
    const choices = (row.verdict?.alternatives ?? []).map(text => ({label: "Or: ", text}));
    if (isEdited(row) && row.proposal.trim())
      choices.unshift({label: "Back to: ", text: row.proposal});
    const offered = choices.filter(choice => choice.text !== row.text);
    const {code, direction} = this.work.file.target;
    this.#redraw(".choices", offered, () =>
      offered.map(({label, text}) => {
        const onclick = () => {
          this.#edit(text);
          this.box.focus();
        };
        return element(
          "button",
          {onclick},
          label,
          element("bdi", {lang: code, dir: direction}, text),
        );
      }),
    );
  }

  #redraw(selector, content, makeChildren) {
    const key = JSON.stringify(content);
    if (this.#drawn[selector] === key) return;
    this.#drawn[selector] = key;
    this.#part(selector).replaceChildren(...makeChildren());
  }

  /** Lights up some findings and their words. `numbers` has spaces between them. */
  #choose(numbers = "") {
    const chosen = numbers.split(" ");
    for (const node of this.item.querySelectorAll("[data-findings]")) {
      const isChosen = node.dataset.findings.split(" ").some(number => chosen.includes(number));
      node.classList.toggle("chosen", isChosen);
    }
  }

  #chooseAtCaret() {
    const caret = this.box.selectionStart;
    const numbers = findingsOf(this.row).flatMap(({span}, number) => {
      if (span?.side !== "translation") return [];
      const [start, stop] = selectionOf(this.row.text, span);
      return start <= caret && caret <= stop ? [number] : [];
    });
    if (numbers.length) this.#choose(numbers.join(" "));
  }

  // Acting

  #action() {
    const {row} = this;
    if (["confirmed", "corrected"].includes(statusOf(row))) return "reopen";
    const canOverrule = statusOf(row) !== "checking" && !isBlank(row) && !obstacleOf(row);
    return canOverrule && objectionsTo(row).length ? "overrule" : "confirm";
  }

  #edit(text) {
    this.showHint("");
    this.work.edit(this.row, text);
  }

  #onKey(event) {
    if (event.isComposing || event.keyCode === 229) return; // Enter belongs to the input method
    if (event.altKey && ["ArrowDown", "ArrowUp"].includes(event.key)) {
      event.preventDefault();
      this.moveOn(event.key === "ArrowDown" ? 1 : -1, false);
      return;
    }
    // A touch keyboard has no Shift+Enter, so its Enter starts a line.
    const confirms = event.ctrlKey || event.metaKey || !touchScreen.matches;
    if (event.key !== "Enter" || event.shiftKey || !confirms) return;
    event.preventDefault();
    if (event.repeat) return; // a key that is held down must not confirm rows unread
    const isSettled = ["confirmed", "approved"].includes(statusOf(this.row));
    if (isSettled) this.moveOn(1, true);
    else this.#act("confirm", true);
  }

  async #act(action, byKeyboard) {
    const {work, row} = this;
    this.showHint("");
    if (action === "reopen") {
      work.reopen(row);
      return;
    }
    try {
      const isConfirmed = action === "overrule" ? work.overrule(row) : await work.confirm(row);
      if (!isConfirmed) this.showHint(this.#refusal());
      else if (byKeyboard && this.item.contains(document.activeElement)) this.moveOn(1, true);
    } catch (error) {
      showError(error);
    }
  }

  #refusal() {
    if (isBlank(this.row)) return "Type a translation first.";
    if (obstacleOf(this.row)) return "The file cannot hold this text. Mend it first.";
    const isObjectedTo = this.#action() === "overrule";
    return isObjectedTo ? "Mend it, or choose “Confirm anyway”." : "";
  }
}
