// Draws findings and the model's doubt on the words that they concern, and keeps placeholders and
// tags reading from left to right.

import {element} from "./dom.js";

const RIGHT_TO_LEFT =
  /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}\p{sc=Rohg}]/u;
// Whatever has signs that the text around it would put in another order. It is only for display.
const CODE = /<\/?\w[ -;=?-~]*>|[%$#]?\{[!-~]*\}|&#?\w+;|[%$\\:][!-~]*[A-Za-z0-9@]/g;

/**
 * Returns a text as nodes. A <mark> lists the numbers of its findings in `data-findings`.
 * The server counts code points, where JavaScript counts UTF-16 units.
 */
export function markedText(text, side, findings, doubts = []) {
  const characters = Array.from(text);
  const spans = findings
    .map((finding, number) => ({...finding.span, number}))
    .filter(span => span.side === side);
  const codes = codesIn(text);
  const edges = [...spans, ...doubts, ...codes].flatMap(span => [span.start, span.stop]);
  const cuts = [...new Set([0, ...edges, characters.length])].sort(
    (first, second) => first - second,
  );
  return cuts.slice(1).flatMap((stop, place) => {
    const start = cuts[place];
    const covers = span => span.start <= start && stop <= span.stop;
    const part = characters.slice(start, stop).join("");
    const node = drawn(part, spans.filter(covers), doubts.find(covers));
    const code = codes.find(covers);
    if (!code) return [node];
    code.node.append(node);
    return start === code.start ? [code.node] : [];
  });
}

/** Says whether a textarea has a selection, or no right-to-left letter between caret and code. */
export function isAtCode({value, selectionStart, selectionEnd}) {
  const before = value.slice(0, selectionStart).split(RIGHT_TO_LEFT).at(-1);
  const after = value.slice(selectionStart).split(RIGHT_TO_LEFT)[0];
  const isAfterLastWord = selectionStart === value.length && /\s$/.test(before);
  const isBesideCode = !isAfterLastWord && (before + after).search(CODE) >= 0;
  return selectionStart !== selectionEnd || isBesideCode;
}

function codesIn(text) {
  if (!RIGHT_TO_LEFT.test(text)) return [];
  return Array.from(text.matchAll(CODE), match => {
    const start = Array.from(text.slice(0, match.index)).length;
    const node = element("span", {className: "code"});
    return {start, stop: start + match[0].length, node};
  });
}

/** Returns a span's start and stop as a textarea counts them. */
export function selectionOf(text, span) {
  const characters = Array.from(text);
  return [span.start, span.stop].map(place => characters.slice(0, place).join("").length);
}

function drawn(part, spans, doubt) {
  if (spans.length) {
    const mark = element("mark", {}, part);
    mark.dataset.findings = spans.map(span => span.number).join(" ");
    return mark;
  }
  if (!doubt) return part;
  const shaded = element("span", {className: "doubt"}, part);
  shaded.style.setProperty("--doubt", doubt.doubt);
  return shaded;
}
