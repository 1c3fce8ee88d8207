// Small helpers for the document. Users' text only ever enters it as text, never as HTML.

export function byId(id) {
  return document.getElementById(id);
}

/** Makes an element. Children that are strings become text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function formatted(number) {
  return number.toLocaleString("en");
}

/** Returns "1 row" or "1,200 rows". */
export function counted(number, noun) {
  return `${formatted(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function readBase64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

/** Hands a file to the browser as a download. */
export function saveBase64(name, content) {
  const bytes = Uint8Array.from(atob(content), letter => letter.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], {type: "application/octet-stream"}));
  element("a", {href, download: name}).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
