// Draws one function at a time from the JSON that page.rs embeds. Names and source reach the page only as text nodes.
//
// Along the lanes, each instruction is one unit wide. Lists make elements only for what is in view, so the cost of
// drawing does not grow with the function.
"use strict";

const KINDS = {
  register: ["register", "is in the register"],
  slot: ["slot", "is in the stack slot"],
  memory: ["memory", "is in memory at"],
  constant: ["constant", "is the constant"],
  "entry-value": ["entry value", "is found through the caller, as"],
  recipe: ["recipe", "is computed as"],
  pieces: ["pieces", "is in pieces, by bits:"],
  other: ["other", "is at"],
};
const ADVICE = {
  closes: "--keep-variables would close this gap.",
  narrows: "--keep-variables would narrow this gap.",
  leaves: "--keep-variables would not help.",
};
const FIRST_WINDOW = 160;
const LEAST_WINDOW = 8;
const DENSITY_COLUMNS = 600;
/** A gap can be as short as a byte, so the pointer finds one from this many pixels away. */
const REACH = 4;

const byId = (id) => document.getElementById(id);
const hex = (number) => `0x${number.toString(16)}`;
const clamp = (number, low, high) => Math.max(low, Math.min(number, high));
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** How many of `items` come before the first for which `isBefore` is false. */
function partition(items, isBefore) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = isBefore(items[middle]) ? [middle + 1, high] : [low, middle];
  }
  return low;
}

class List {
  count = 0;

  constructor(id, rowHeight, makeRow) {
    Object.assign(this, { box: byId(id), body: element("div", ""), rowHeight, makeRow });
    this.box.append(this.body);
    this.box.addEventListener("scroll", () => this.draw());
  }

  setCount(count) {
    this.count = count;
    this.body.style.height = `${count * this.rowHeight}px`;
  }

  reveal(index) {
    const { box, rowHeight } = this;
    const [top, margin] = [index * rowHeight, Math.min(rowHeight, (box.clientHeight - rowHeight) / 2)];
    if (top - margin < box.scrollTop || top + rowHeight + margin > box.scrollTop + box.clientHeight) {
      box.scrollTop = rowHeight * Math.round(index - (0.4 * box.clientHeight) / rowHeight);
    }
  }

  indexAt(event) {
    const index = Math.floor((event.clientY - this.body.getBoundingClientRect().top) / this.rowHeight);
    return event.target !== this.box && index >= 0 && index < this.count ? index : undefined;
  }

  draw() {
    const first = Math.max(0, Math.floor(this.box.scrollTop / this.rowHeight) - 2);
    const end = Math.min(this.count, first + Math.ceil(this.box.clientHeight / this.rowHeight) + 5);
    const rows = [];
    for (let index = first; index < end; index++) {
      rows.push(this.makeRow(index));
      rows.at(-1).style.top = `${index * this.rowHeight}px`;
    }
    this.body.replaceChildren(...rows);
  }
}

// The data.

const unit = JSON.parse(document.querySelector("script.module").textContent);

function readFunction(number) {
  const data = JSON.parse(document.querySelectorAll("script.function")[number].textContent);
  const instructions = data.instructions.map(([address, text, sources]) => ({ address, text, sources }));
  const indexOf = (address) => Math.max(0, partition(instructions, (each) => each.address <= address) - 1);
  const unitsOf = (address) => {
    const index = indexOf(address);
    const [start, end] = [instructions[index].address, instructions[index + 1]?.address ?? data.size];
    return index + (address - start) / (end - start);
  };
  for (const variable of data.variables) {
    variable.name ||= "(unnamed)";
    variable.spans = variable.spans.map(([start, end, kind, text, culprit, keeping]) => ({
      ...{ variable, start, end, kind, keeping, from: unitsOf(start), to: unitsOf(end) },
      ...(kind === "gap" ? { cause: unit.causes[text] } : { place: text }),
      culprit: culprit == null ? undefined : indexOf(culprit),
    }));
  }
  const linesWithCode = new Map();
  for (const [file, line] of instructions.flatMap((each) => each.sources)) {
    linesWithCode.set(file, (linesWithCode.get(file) ?? new Set()).add(line));
  }
  return { ...data, instructions, linesWithCode };
}

/** Code that was inlined more than `depth` calls deep counts as the line of its call. */
function sourceOf(index, depth) {
  const { sources } = code.instructions[index];
  const [file, line] = sources[depth] ?? sources.at(-1) ?? [];
  return line ? { file, line } : undefined;
}

/** For an instruction that has no line, the source pane shows that of the nearest one before it. */
function nearestSource(index, depth) {
  for (; index >= 0; index--) {
    if (sourceOf(index, depth)) return sourceOf(index, depth);
  }
}

/** The lines of a file that have code in these spans. */
function linesOf(spans, file, depth) {
  const lines = new Set();
  for (const { from, to } of spans) {
    for (let index = Math.floor(from); index < to; index++) {
      const source = sourceOf(index, depth);
      if (source && source.file === file) lines.add(source.line);
    }
  }
  return lines;
}

const isLoss = (span) => span.cause && span.cause.name !== "not-assigned";
const colourOf = (span) => (span.cause && !isLoss(span) ? "gap unassigned" : span.kind);
const spanAfter = (variable, units) => variable.spans[partition(variable.spans, (span) => span.to <= units)];

// What is on show. A focus is a span, if any, and the instruction that is marked for it.

let code, matching, rows, view, chosen, shown;
/** For the focus that is shown: its file and line, the lines of its span, and the first and last of its variable. */
let marks;

const lanes = new List("lanes", 24, laneRow);
const sourceList = new List("source", 20, sourceRow);
const codeList = new List("code", 20, codeRow);

const focusOn = (span) => ({ span, instruction: span.culprit ?? Math.floor(span.from) });

function openFunction(number) {
  code = readFunction(number);
  const { name, percent } = unit.functions[number];
  document.title = `${name} · limpid explain`;
  byId("name").textContent = name;
  const counts = `${plural(code.variables.length, "variable")} · ${plural(code.instructions.length, "instruction")}`;
  byId("facts").replaceChildren(element("b", "", `${percent}%`), ` of scope covered · ${counts} · ${unit.input}`);
  const causes = code.lost.map(([name, bytes]) => {
    return new Option(`Gaps: ${unit.causes[name].title} (${plural(bytes, "byte")})`, name);
  });
  byId("causes").replaceChildren(new Option("All variables", ""), ...causes);
  byId("filter").value = "";
  codeList.setCount(code.instructions.length);
  view = { first: 0, length: Math.min(code.instructions.length, FIRST_WINDOW) };
  drawLegend();
  applyFilter();
}

function isWanted(span) {
  return byId("causes").value ? span.cause?.name === byId("causes").value : Boolean(span.cause);
}

/** Starts at the most telling range: a gap with a culprit if there is one, and the longest. */
function applyFilter() {
  const text = byId("filter").value.trim().toLowerCase();
  matching = code.variables.filter((variable) => {
    const names = [variable.name, ...variable.inlined.map(([callee]) => callee)];
    const isNamed = names.some((name) => name.toLowerCase().includes(text));
    return isNamed && (!byId("causes").value || variable.spans.some(isWanted));
  });
  const spans = matching.flatMap((variable) => variable.spans);
  const isNear = (span) => span.culprit !== undefined && Math.abs(span.from - span.culprit) <= 1;
  const tiers = [(span) => isWanted(span) && isNear(span), isWanted, () => true];
  const best = tiers.map((tier) => spans.filter(tier)).find((found) => found.length);
  const longest = best?.reduce((left, right) => (right.end - right.start > left.end - left.start ? right : left));
  lanes.box.style.setProperty("--rows", Math.max(code.variables.length, 1));
  drawDensity(spans);
  choose(longest ? focusOn(longest) : { instruction: 0 });
}

function setView(first, length) {
  const total = code.instructions.length;
  length = clamp(length, Math.min(LEAST_WINDOW, total), total);
  view = { first: clamp(first, 0, total - length), length };
  rows = matching.filter((variable) => spanAfter(variable, view.first)?.from < view.first + view.length);
  lanes.setCount(Math.max(rows.length, 1));
  const [left, width] = [view.first / total, view.length / total].map((share) => `${100 * share}%`);
  Object.assign(byId("window").style, { left, width });
  byId("window").hidden = view.length === total;
}

function moveView(first, length) {
  setView(first, length);
  drawTimeline();
}

const anchorOf = ({ span, instruction }) => (span ? clamp(instruction, span.from, span.to - 0.01) : instruction);

function zoom(factor, around = clamp(anchorOf(chosen), view.first, view.first + view.length)) {
  const length = clamp(view.length * factor, LEAST_WINDOW, code.instructions.length);
  setView(around - ((around - view.first) * length) / view.length, length);
  revealLane();
  drawTimeline();
}

function revealLane() {
  const row = rows.indexOf(chosen.span?.variable);
  if (row >= 0) lanes.reveal(row);
}

/** Makes a focus the one that stays, and brings it into view. */
function choose(focus, anchor = anchorOf(focus)) {
  chosen = focus;
  const isInView = view.first <= anchor && anchor < view.first + view.length;
  setView(isInView ? view.first : anchor - 0.4 * view.length, view.length);
  revealLane();
  show(focus);
}

function show(focus) {
  shown = focus;
  const { span, instruction } = focus;
  const depth = span?.variable.inlined.length ?? focus.depth ?? Infinity;
  const { file, line } = nearestSource(instruction, depth) ?? {};
  const inScope = [...linesOf(span?.variable.spans ?? [], file, depth), span?.variable.line];
  const scope = [Math.min, Math.max].map((choose) => inScope.reduce((left, right) => choose(left, right)));
  const withCode = code.linesWithCode.get(file) ?? new Set();
  marks = { file, line, depth, scope, withCode, lines: linesOf(span ? [span] : [], file, depth) };
  document.querySelector("main").className = span ? colourOf(span) : "plain";
  const { name = "", isFound = true, lines = [] } = unit.files[file] ?? {};
  byId("file").textContent = name.split("/").slice(-3).join("/") + (isFound ? "" : " (not found)");
  byId("file").title = name;
  sourceList.setCount(lines.length);
  sourceList.reveal(partition(lines, ([number]) => number < line));
  codeList.reveal(instruction);
  drawDetail();
  drawAll();
}

// Drawing.

function drawAll() {
  drawTimeline();
  sourceList.draw();
  codeList.draw();
}

function drawLegend() {
  const used = new Set(code.variables.flatMap((variable) => variable.spans.map(colourOf)));
  const names = Object.entries(KINDS).map(([kind, [name]]) => [kind, name]);
  const entries = [...names, ["gap", "missing"], ["gap unassigned", "not yet assigned"]];
  const items = entries.map(([kind, name]) => used.has(kind) && element("li", "", element("i", `span ${kind}`), name));
  byId("legend").replaceChildren(...items.filter(Boolean));
}

/** The number of variables that are missing, along the whole function. */
function drawDensity(spans) {
  const changes = new Array(DENSITY_COLUMNS + 1).fill(0);
  const scale = DENSITY_COLUMNS / code.instructions.length;
  for (const span of spans.filter(byId("causes").value ? isWanted : isLoss)) {
    for (const [units, sign] of [[span.from, 1], [span.to, -1]]) {
      const [column, part] = [Math.floor(units * scale), (units * scale) % 1];
      changes[column] += sign * (1 - part);
      changes[Math.min(column + 1, DENSITY_COLUMNS)] += sign * part;
    }
  }
  let level = 0;
  const levels = changes.slice(0, -1).map((change) => (level += change));
  const top = Math.max(1, ...levels) * 1.15;
  byId("density").parentNode.setAttribute("viewBox", `0 ${-top} ${DENSITY_COLUMNS} ${top}`);
  byId("density").setAttribute("d", `M0 0${levels.map((each) => `V${-each.toFixed(2)}h1`).join("")}V0Z`);
}

/** Puts `box` over these units of the lanes, with as much of `text` as there is room for. */
function place(box, from, to, text = "", leastPixels = 0) {
  const scale = view.pixels / view.length;
  const [left, right] = [from, to].map((units) => clamp((units - view.first) * scale, -4, view.pixels + 4));
  box.style.left = `${Math.min(left, view.pixels - 4)}px`;
  box.style.width = `${Math.max(right - left - 1, 0)}px`;
  box.textContent = right - left >= leastPixels ? text : "";
  box.hidden = to <= view.first || from >= view.first + view.length;
  return box;
}

function drawTimeline() {
  view.pixels = byId("axis").clientWidth;
  const [ticks, end] = [[], Math.ceil(view.first + view.length)];
  const lineAt = (index) => sourceOf(index, 0)?.line;
  const unitsIn = (pixels) => (pixels * view.length) / view.pixels;
  for (let from = Math.floor(view.first), to; from < end; from = to) {
    const [text, room] = [String(lineAt(from) ?? ""), 7 * String(lineAt(from)).length + 4];
    for (to = from + 1; to < end && lineAt(to) === lineAt(from); to++);
    // Where runs are too short to label, one label stands for several.
    if (text && to - from < unitsIn(room)) to = Math.min(end, from + Math.ceil(unitsIn(room + 16)));
    if (text) ticks.push(place(element("span", "tick"), from, to, text, room));
  }
  byId("axis").replaceChildren(...ticks, cursor());
  lanes.draw();
}

const cursor = () => place(element("div", "cursor"), shown.instruction, shown.instruction + 1);

function laneRow(index) {
  const variable = rows[index];
  if (!variable) {
    return element("p", "empty", matching.length ? "No such variable is in scope here." : "No variable to show.");
  }
  const [track, { spans }] = [element("div", "track"), variable];
  const pixelOf = (units) => Math.floor(((units - view.first) * view.pixels) / view.length / 2);
  let drawn = { gap: NaN, place: NaN };
  for (let next = partition(spans, (span) => span.to <= view.first); next < spans.length; next++) {
    const [span, layer] = [spans[next], spans[next].cause ? "gap" : "place"];
    if (span.from >= view.first + view.length) break;
    // One that would lie under the last is left out.
    if (pixelOf(span.to) === drawn[layer] && span !== shown.span) continue;
    drawn[layer] = pixelOf(span.to);
    const box = element("div", `span ${colourOf(span)}${span === shown.span ? " chosen" : ""}`);
    track.append(place(box, span.from, span.to, span.place ?? span.cause.title, span.cause ? 56 : 30));
  }
  track.append(cursor());
  const callee = variable.inlined.at(-1)?.[0];
  const [name, share] = [element("code", "", variable.name), element("data", "", `${variable.percent}%`)];
  const label = element("div", "label", name, element("small", "", callee ? `in ${callee}` : ""), share);
  label.title = `${variable.name}: ${originOf(variable)}`;
  return element("div", variable === shown.span?.variable ? "lane chosen" : "lane", label, track);
}

function originOf({ isParameter, line, inlined }) {
  const calls = inlined.map(([callee, line]) => `, in ${callee} inlined at line ${line}`).reverse();
  return `${isParameter ? "parameter" : "declared"} on line ${line}${calls.join("")}`;
}

function tag() {
  const words = { overwritten: "overwrites", clobbered: "clobbers", epilogue: "releases" };
  const { cause, variable } = shown.span;
  return element("span", "tag", words[cause.name] ? `${words[cause.name]} ${variable.name}` : "paths join");
}

const isBlamed = () => shown.span?.culprit === shown.instruction;

function sourceRow(index) {
  const { lines } = unit.files[marks.file];
  const [[line, text], name] = [lines[index], shown.span?.variable.name];
  const words = text.split(/([\p{L}\p{N}_$]+)/u);
  const parts = words.includes(name) && marks.scope[0] <= line && line <= marks.scope[1] ? words : [text];
  const body = element("span", "text");
  parts.forEach((part) => body.append(part === name ? element("mark", "", part) : part));
  const row = element("div", "row", element("span", "number", String(line)), body);
  row.classList.toggle("idle", !marks.withCode.has(line));
  row.classList.toggle("resumes", index > 0 && lines[index - 1][0] !== line - 1);
  row.classList.toggle("within", marks.lines.has(line));
  row.classList.toggle("current", line === marks.line);
  return row;
}

function codeRow(index) {
  const { address, text } = code.instructions[index];
  const row = element("div", "row", element("span", "number", hex(address)), element("span", "text", text));
  if (index === shown.instruction && isBlamed()) row.append(tag());
  row.append(element("span", "aside", String(sourceOf(index, marks.depth)?.line ?? "")));
  row.classList.toggle("within", index + 1 > shown.span?.from && index < shown.span?.to);
  row.classList.toggle("current", index === shown.instruction);
  return row;
}

function drawDetail() {
  const { span } = shown;
  const line = (className, ...parts) => Object.assign(element("p", className, ...parts), { title: textOf(parts) });
  const textOf = (parts) => parts.map((part) => part.textContent ?? part).join("");
  const describe = (index) => {
    const source = sourceOf(index, marks.depth);
    return hex(code.instructions[index].address) + (source ? `, line ${source.line}` : "");
  };
  if (!span) {
    const here = matching.map((variable) => spanAfter(variable, shown.instruction));
    const inScope = here.filter((each) => each?.from <= shown.instruction);
    const missing = inScope.filter((each) => each.cause).map((each) => `${each.variable.name} (${each.cause.title})`);
    const text = element("code", "", code.instructions[shown.instruction].text);
    return byId("detail").replaceChildren(
      line("headline", text, ` at ${describe(shown.instruction)}`),
      line("", `${plural(inScope.length, "variable")} in scope.`),
      line("note", missing.length ? `Missing: ${missing.join(", ")}` : "None is missing."),
    );
  }
  const { variable, cause, culprit } = span;
  const name = element("code", "", variable.name);
  const addresses = `${hex(span.start)}..${hex(span.end)}`;
  const facts = `${addresses} · ${originOf(variable)} · ${variable.percent}% of its scope covered`;
  if (!cause) {
    const headline = line("headline", name, ` ${KINDS[span.kind][1]} `, element("code", "", span.place));
    return byId("detail").replaceChildren(headline, line("note", facts));
  }
  const blame = culprit === undefined ? [cause.title] : [`${cause.lead} `, describe(culprit)];
  if (cause.lead.endsWith("by")) blame.splice(1, 0, element("code", "", code.instructions[culprit].text), " at ");
  const advice = unit.isKeeping ? [] : [element("span", span.keeping, ADVICE[span.keeping]), " "];
  byId("detail").replaceChildren(
    line("headline", name, " is missing: ", ...blame),
    line("", cause.detail),
    line("note", ...advice, facts),
  );
}

// The pointer.

function unitsAt(event) {
  return view.first + ((event.clientX - byId("axis").getBoundingClientRect().left) * view.length) / view.pixels;
}

/** A gap marks its culprit wherever it is touched, and a location marks the instruction at `units`. */
function focusAt(span, units) {
  const instruction = clamp(Math.floor(units), Math.floor(span.from), Math.ceil(span.to) - 1);
  return span.culprit === undefined ? { span, instruction } : focusOn(span);
}

/** What the pointer is over in the lanes. A gap that is too narrow to hit wins over its neighbours. */
function focusUnder(event) {
  const [variable, units, reach] = [rows[lanes.indexAt(event)], unitsAt(event), (REACH * view.length) / view.pixels];
  if (!variable || units < view.first) return;
  const near = variable.spans.filter((span) => span.from - reach <= units && units < span.to + reach);
  const isNarrowGap = (span) => span.cause && span.to - span.from < reach;
  const distance = (span) => Math.abs((span.from + span.to) / 2 - units);
  const narrow = near.filter(isNarrowGap).sort((left, right) => distance(left) - distance(right));
  const span = narrow[0] ?? near.find((each) => each.from <= units && units < each.to) ?? near[0];
  return span && focusAt(span, units);
}

lanes.box.addEventListener("pointermove", (event) => {
  const focus = focusUnder(event);
  if (focus && (focus.span !== shown.span || focus.instruction !== shown.instruction)) show(focus);
});
lanes.box.addEventListener("pointerleave", () => shown !== chosen && show(chosen));
lanes.box.addEventListener("pointerdown", (event) => {
  const [variable, focus] = [rows[lanes.indexAt(event)], focusUnder(event)];
  if (focus) show((chosen = focus));
  else if (variable) chooseIn(variable);
  // The element under the pointer has been replaced, and cannot pass the focus on.
  if (variable) event.preventDefault();
  lanes.box.focus();
});
byId("timeline").addEventListener("wheel", (event) => {
  const { deltaX, deltaY } = event;
  const sideways = event.shiftKey ? deltaY || deltaX : Math.abs(deltaX) > Math.abs(deltaY) && deltaX;
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(clamp(deltaY, -50, 50) / 150), unitsAt(event));
  else if (sideways) moveView(view.first + (sideways * view.length) / view.pixels, view.length);
  else return;
  event.preventDefault();
}, { passive: false });
for (const type of ["pointerdown", "pointermove"]) {
  byId("overview").addEventListener(type, (event) => {
    if (event.buttons !== 1) return;
    byId("overview").setPointerCapture(event.pointerId);
    const { left, width } = byId("overview").getBoundingClientRect();
    moveView(((event.clientX - left) / width) * code.instructions.length - view.length / 2, view.length);
  });
}

function chooseLine(line) {
  const isOnLine = ([file, number]) => file === marks.file && number === line;
  const instruction = code.instructions.findIndex((each) => each.sources.some(isOnLine));
  if (instruction >= 0) choose({ instruction, depth: code.instructions[instruction].sources.findIndex(isOnLine) });
}

for (const [list, act] of [
  [codeList, (instruction) => choose({ instruction })],
  [sourceList, (index) => chooseLine(unit.files[marks.file].lines[index][0])],
]) {
  list.box.addEventListener("click", (event) => {
    // Dragging over text selects it, to be copied.
    if (list.indexAt(event) !== undefined && getSelection().isCollapsed) act(list.indexAt(event));
  });
}

// The keyboard.

/** Goes to the variable's range that is nearest to the present one, and stays at the same address if it can. */
function chooseIn(variable) {
  const units = clamp(chosen.anchor ?? anchorOf(chosen), view.first, view.first + view.length - 0.01);
  const after = spanAfter(variable, units);
  const before = variable.spans[partition(variable.spans, (span) => span.to <= units) - 1];
  const span = after?.from < view.first + view.length ? after : (before ?? after);
  choose({ ...focusAt(span, units), anchor: units }, clamp(units, span.from, span.to - 0.01));
}

function stepVariable(step) {
  const row = rows.indexOf(chosen.span?.variable);
  if (rows.length) chooseIn(rows[row < 0 ? 0 : clamp(row + step, 0, rows.length - 1)]);
}

function chooseSpan(span) {
  if (span) choose({ ...focusOn(span), anchor: span.from }, span.from);
}

function stepSpan(step) {
  if (!chosen.span) return stepVariable(0);
  const { spans } = chosen.span.variable;
  chooseSpan(spans[clamp(spans.indexOf(chosen.span) + step, 0, spans.length - 1)]);
}

function stepGap(step) {
  const spans = matching.flatMap((variable) => variable.spans).filter((span) => isWanted(span) || span === chosen.span);
  const index = spans.indexOf(chosen.span);
  chooseSpan(spans.at(index < 0 ? 0 : (index + step) % spans.length));
  lanes.box.focus();
}

function stepInstruction(step) {
  choose({ instruction: clamp(chosen.instruction + step, 0, code.instructions.length - 1) });
}

function stepLine(step) {
  const lines = [...marks.withCode].filter(Boolean).sort((left, right) => left - right);
  chooseLine(lines[clamp(lines.indexOf(marks.line) + step, 0, lines.length - 1)]);
}

const vertical = (move) => ({
  ...{ ArrowUp: () => move(-1), ArrowDown: () => move(1), PageUp: () => move(-10), PageDown: () => move(10) },
  ...{ Home: () => move(-Infinity), End: () => move(Infinity) },
});
const KEYS_IN = {
  lanes: { ...vertical(stepVariable), ArrowLeft: () => stepSpan(-1), ArrowRight: () => stepSpan(1) },
  source: vertical(stepLine),
  code: vertical(stepInstruction),
  filter: { Enter: () => lanes.box.focus(), ArrowDown: () => lanes.box.focus() },
};
const KEYS = {
  ...{ n: () => stepGap(1), p: () => stepGap(-1), "/": () => byId("filter").select() },
  ...{ "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), 0: () => zoom(Infinity) },
};

document.addEventListener("keydown", (event) => {
  const own = event.target === document.body ? KEYS_IN.lanes : KEYS_IN[event.target.id];
  const action = own?.[event.key] ?? (event.target.matches("input, select") ? undefined : KEYS[event.key]);
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});

// The controls.

byId("filter").addEventListener("input", applyFilter);
byId("causes").addEventListener("change", applyFilter);
byId("functions").addEventListener("change", (event) => openFunction(event.target.selectedIndex));
byId("zoom-in").addEventListener("click", KEYS["+"]);
byId("zoom-out").addEventListener("click", KEYS["-"]);
byId("zoom-all").addEventListener("click", KEYS[0]);
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
});
addEventListener("resize", drawAll);

for (const { name, percent } of unit.functions) byId("functions").add(new Option(`${name} (${percent}%)`));
byId(unit.functions.length === 1 ? "functions" : "name").hidden = true;
openFunction(0);
