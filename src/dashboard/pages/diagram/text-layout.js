// Measures and wraps text, which SVG does not do by itself.

/** The fonts of a diagram. `.diagram` in the style sheet has the same. */
export const FONTS = { body: "13px", title: "600 12px", small: "11px" };

const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));

/** No line holds more characters, so a text of any length costs the same. */
const LONGEST_LINE = 80;

let family = "";

/** @type {(words: string, font: string) => number} */
export function widthOf(words, font) {
  family ||= getComputedStyle(document.documentElement).fontFamily;
  pen.font = `${font} ${family}`;
  return pen.measureText(words).width;
}

/**
 * The longest start that fits, of at least one character.
 * @type {(words: string, width: number, font: string) => string}
 */
function fitting(words, width, font) {
  const characters = [...words.slice(0, 2 * LONGEST_LINE)].slice(0, LONGEST_LINE);
  let [low, high] = [1, characters.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (widthOf(characters.slice(0, middle).join(""), font) <= width) low = middle;
    else high = middle - 1;
  }
  return characters.slice(0, low).join("");
}

/** @type {(words: string, width: number, font: string) => string} */
export const shortened = (words, width, font) =>
  fitting(words, width, font) === words ? words : `${fitting(words, width - widthOf("…", font), font)}…`;

/**
 * Lines break at spaces where they can. What the last has no room for is cut.
 * @type {(words: string, width: number, maxLines: number) => string[]}
 */
export function wrapped(words, width, maxLines) {
  const lines = [];
  let rest = words.replace(/\s+/g, " ").trim();
  while (rest && lines.length < maxLines - 1) {
    const start = fitting(rest, width, FONTS.body);
    const space = start === rest ? -1 : rest.lastIndexOf(" ", start.length);
    const line = space > 0 ? rest.slice(0, space) : start;
    lines.push(line);
    rest = rest.slice(line.length).trimStart();
  }
  return rest ? [...lines, shortened(rest, width, FONTS.body)] : lines;
}
