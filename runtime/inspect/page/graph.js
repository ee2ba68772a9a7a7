// Draws a plan: a box for each kernel, which holds the graph of the operations fused into it.
// Text from the plan only ever reaches the page as text nodes.

const CHARACTER_WIDTH = 6.7;
const OPERATION_HEIGHT = 19;
const BOX = {
  narrowest: 170,
  padding: 10,
  heading: 42
};
const MOST_DRAWN_OPERATIONS = 60;
const MOST_NEAR_ROWS = 4;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat())
    if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const shortened = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);
const largest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), 0);

// ---- Layout. A box has a width, a height, and the earlier boxes that it comes `from`.

/** Each box lies below its sources, in the first row that has room. One with none lies just above its first reader. */
function intoRows(boxes, room, gap) {
  const rows = [];
  const place = (box, row) => {
    while (rows[row] && total(rows[row].map((other) => other.width + gap)) + box.width > room) ++row;
    (rows[row] ??= []).push(box);
    box.row = row;
  };
  const isRead = new Set(boxes.flatMap((box) => box.from));
  for (const box of boxes.filter((each) => each.from.length > 0 || !isRead.has(each))) {
    const below = () => largest(box.from.map((source) => (source.row ?? -1) + 1));
    for (const source of box.from.filter((each) => each.row === undefined)) place(source, Math.max(0, below() - 1));
    place(box, below());
  }
  return rows;
}

/** Sets each box's x, at its middle, and y, at its top. Returns the size of the whole, and the place of each row. */
function layOut(boxes, room, gap, rowGap) {
  const rows = [];
  let y = 0;
  for (const row of intoRows(boxes, room, gap)) {
    const pull = (box) => total(box.from.map((source) => source.x)) / (box.from.length || 1);
    row.sort((a, b) => pull(a) - pull(b));
    const width = total(row.map((box) => box.width + gap)) - gap;
    let x = -width / 2;
    for (const box of row) {
      Object.assign(box, {x: x + box.width / 2, y});
      x += box.width + gap;
    }
    rows.push({width, bottom: y + largest(row.map((box) => box.height))});
    y = rows.at(-1).bottom + rowGap;
  }
  return {rows, rowGap, width: largest(rows.map((row) => row.width)), height: y - rowGap};
}

/** Edges cross only the gaps between rows. One that skips rows passes them in a lane, at most `bend` to their side. */
function edgePath(from, to, {rows, rowGap}, bend) {
  const cross = (start, end, y) => `V${y} C${start} ${y + rowGap / 2} ${end} ${y + rowGap / 2} ${end} ${y + rowGap}`;
  const leave = `M${from.x} ${from.y + from.height}`;
  const skipped = rows.slice(from.row + 1, to.row);
  if (skipped.length === 0) return leave + cross(from.x, to.x, rows[from.row].bottom);
  const side = Math.sign(from.x + to.x) || (from.row % 2 === 0 ? -1 : 1);
  const clearance = bend * (0.3 + (0.7 * skipped.length) / (skipped.length + 6));
  const lane = side * (largest(skipped.map((row) => row.width)) / 2 + clearance);
  return leave + cross(from.x, lane, rows[from.row].bottom) + cross(lane, to.x, skipped.at(-1).bottom);
}

// ---- Within a kernel

/** Its inputs and operations. Constants are left out, and so are views that only change a shape. */
function operationBoxes({nodes, outputs}) {
  const standsFor = [];
  const boxes = [];
  for (const node of nodes) {
    const from = [...new Set((node.operands ?? []).flatMap((operand) => standsFor[operand]))];
    const isWritten = outputs.includes(node.id);
    standsFor[node.id] = from;
    if (!isWritten && ["number", "literal", "reshape", "broadcast", "barrier"].includes(node.op)) continue;
    const type = `${node.dtype}[${node.shape.join(",")}]`;
    const label = node.op === "input" ? shortened(type, 22) : node.op;
    const role = isWritten ? "written" : node.op === "input" ? "read" : "";
    const hint = `%${node.id}: ${type} = ${node.op}\n${node.call ?? ""} ${node.line ?? ""}`;
    boxes.push({from, label, role, hint, width: label.length * CHARACTER_WIDTH + 14, height: OPERATION_HEIGHT});
    standsFor[node.id] = [boxes.at(-1)];
  }
  return boxes;
}

function drawOperation({x, y, width, height, label, role, hint}) {
  return svg("g", {class: `operation ${role}`}, svg("title", {}, hint),
             svg("rect", {x: x - width / 2, y, width, height, rx: 5}), svg("text", {x, y: y + 13.5}, label));
}

function drawOperations(graph, room) {
  const bend = 26;
  const boxes = operationBoxes(graph);
  if (boxes.length > MOST_DRAWN_OPERATIONS) {
    const note = svg("text", {class: "faint", y: 12, "text-anchor": "middle"}, `${boxes.length} operations`);
    return {width: 0, height: OPERATION_HEIGHT, parts: [note]};
  }
  const layout = layOut(boxes, room - 2 * bend, 8, 14);
  const edge = (from, to) => svg("path", {class: "edge", d: edgePath(from, to, layout, bend)});
  const edges = boxes.flatMap((box) => box.from.map((source) => edge(source, box)));
  return {width: layout.width + 2 * bend, height: layout.height, parts: [...edges, ...boxes.map(drawOperation)]};
}

// ---- The whole plan

function kernelBox(kernel, isOpened, room) {
  const inside = isOpened ? drawOperations(kernel.graph, room - 2 * BOX.padding) : null;
  const width = Math.max(BOX.narrowest + (inside ? 50 : 0), (inside?.width ?? 0) + 2 * BOX.padding);
  return {kernel, inside, width, height: BOX.heading + (inside ? inside.height + BOX.padding + 2 : 0)};
}

function drawKernel({kernel, inside, x, y, width, height}, caption) {
  const length = Math.floor((width - 2 * BOX.padding) / CHARACTER_WIDTH);
  const left = -width / 2 + BOX.padding;
  return svg("g", {class: `group ${kernel.kind}`, transform: `translate(${x} ${y})`, "data-kernel": kernel.number},
             svg("title", {}, kernel.name), svg("rect", {x: -width / 2, width, height, rx: 7}),
             svg("text", {class: "title", x: left, y: 17}, shortened(`${kernel.number} ${kernel.name}`, length)),
             svg("text", {class: "faint", x: left, y: 32}, shortened(caption(kernel), length)),
             inside && svg("g", {transform: `translate(0 ${BOX.heading + 2})`}, inside.parts));
}

function drawFlow(from, to, layout, bend) {
  return svg("path", {
    class: `edge flow ${to.row - from.row > MOST_NEAR_ROWS ? "far" : ""}`,
    d: edgePath(from, to, layout, bend),
    "data-from": from.kernel.number,
    "data-to": to.kernel.number,
  });
}

function drawPlan(kernels, isOpened, paneWidth, caption) {
  const margin = 46;
  const room = paneWidth - 2 * margin;
  const boxes = kernels.map((kernel) => kernelBox(kernel, isOpened, room));
  for (const box of boxes) box.from = box.kernel.sources.map((number) => boxes[number - 1]);
  const layout = layOut(boxes, room, 14, 30);
  const [width, height] = [layout.width + 2 * margin, layout.height + 36];
  const arrow = {id: "arrow", viewBox: "0 0 8 6", refX: 4, refY: 6, markerWidth: 8, markerHeight: 6};
  return svg("svg", {width, height, viewBox: `${- width / 2} -18 ${width} ${height}`},
             svg("marker", {...arrow, markerUnits: "userSpaceOnUse"}, svg("path", {d: "M0 0H8L4 6Z"})),
             svg("g", {}, boxes.flatMap((box) => box.from.map((source) => drawFlow(source, box, layout, margin - 4)))),
             boxes.map((box) => drawKernel(box, caption)));
}
