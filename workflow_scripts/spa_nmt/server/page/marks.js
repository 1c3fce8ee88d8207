// Draws findings and the model's doubt on the words that they concern.

import {element} from "./dom.js";

/**
 * Returns a text as nodes. A <mark> lists the numbers of its findings in `data-findings`.
 * The server counts code points, where JavaScript counts UTF-16 units.
 */
export function markedText(text, side, findings, doubts = []) {
  const characters = Array.from(text);
  const spans = findings
    .map((finding, number) => ({...finding.span, number}))
    .filter(span => span.side === side);
  const edges = [...spans, ...doubts].flatMap(span => [span.start, span.stop]);
  const cuts = [...new Set([0, ...edges, characters.length])].sort(
    (first, second) => first - second,
  );
  return cuts.slice(1).map((stop, place) => {
    const start = cuts[place];
    const covers = span => span.start <= start && stop <= span.stop;
    const part = characters.slice(start, stop).join("");
    return drawn(part, spans.filter(covers), doubts.find(covers));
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
