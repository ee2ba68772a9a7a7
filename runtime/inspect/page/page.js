// The page's three panes: the list of kernels, their graph, and the chosen one's details. The address after "#" names
// the plan, the kernel and the tab, so a view can be linked to.

const byId = (id) => document.getElementById(id);
const dump = JSON.parse(byId("data").textContent);

const MOST_OPENED_KERNELS = 20;
const LONGEST_COLOURED_LISTING = 300_000;
const TAB_TITLES = {
  ops: "Operations",
  kir: "Kernel IR",
  cu: "CUDA",
  ptx: "PTX",
  hip: "HIP",
  amdgcn: "AMD assembly",
  comp: "GLSL",
  spvasm: "SPIR-V",
  wgsl: "WGSL",
  mlir: "MLIR",
  s: "Assembly",
};
const KIND_OF_PRIMITIVE = [
  ["product", /^matmul$/],
  ["update", /^scatter/],
  ["scan", /^cum/],
  ["sort", /^argsort$/],
  ["reduction", /^(sum|prod|reduce_m..|argm..)$/],
];

const view = {plan: null, kernel: null, tab: "ops", launch: 0};

// ---- Figures

function scaled(amount, base, units) {
  let unit = 0;
  for (; amount >= base && unit + 1 < units.length; ++unit) amount /= base;
  return `${Number(amount.toPrecision(3))} ${units[unit]}`;
}
const bytesText = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const timeText = (seconds) => scaled(seconds * 1e6, 1000, ["µs", "ms", "s"]);
const rateText = (rate) => scaled(rate / 1e6, 1000, ["MB/s", "GB/s", "TB/s"]);
const speedText = (rate) => scaled(rate / 1e9, 1000, ["GFLOP/s", "TFLOP/s"]);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function productOperations({nodes}) {
  const of = (node) => 2 * node.shape.reduce((a, b) => a * b) * nodes[node.operands[0]].shape.at(-1);
  return total(nodes.filter((node) => node.op === "matmul").map(of));
}

function complete(kernel, kernels) {
  kernel.sources ??= [];
  for (const reader of new Set(kernel.writes.flatMap((write) => write.readers))) {
    (kernels[reader - 1].sources ??= []).push(kernel.number);
  }
  const primitives = kernel.computes.flatMap((work) => work.primitives);
  const [kind] = KIND_OF_PRIMITIVE.find(([, pattern]) => primitives.some((name) => pattern.test(name))) ?? [];
  kernel.kind = kind ?? "elementwise";
  kernel.bytes = kernel.bytes_read + kernel.bytes_written;
  kernel.seconds = total(kernel.parts.map((part) => part.seconds ?? 0));
  kernel.words = [
    kernel.name, kernel.kind, ...primitives, ...kernel.computes.flatMap((work) => [work.call, work.line])
  ].join(" ").toLowerCase();
}

const caption = (kernel) => bytesText(kernel.bytes) + (kernel.seconds ? ` in ${timeText(kernel.seconds)}` : "");

function planTitle({kernels, where}, index) {
  const line = kernels.at(-1).computes.at(-1)?.line;
  const title = `Plan ${index + 1} of ${dump.plans.length}: ${counted(kernels.length, "kernel")} on ${where}`;
  return line ? `${title}, ${line}` : title;
}

function planSummary({kernels}) {
  const seconds = total(kernels.map((kernel) => kernel.seconds));
  const parts = kernels.flatMap((kernel) => kernel.parts);
  const distinct = new Set(parts.map((part) => part.code)).size;
  const facts = [
    `${parts.length} ${parts.length === 1 ? "launch" : "launches"} of ${counted(distinct, "distinct kernel")}`,
    `${bytesText(total(kernels.map((kernel) => kernel.bytes)))} moved`,
    seconds ? `${timeText(seconds)}, each launch timed alone` : "not run",
    dump.plans_left_out ? `${counted(dump.plans_left_out, "later plan")} left out` : "",
  ];
  return facts.filter(Boolean).join(" · ");
}

// ---- The list and the graph

const isShown = (kernel) => kernel.words.includes(byId("filter").value.trim().toLowerCase());

function showList() {
  const {kernels} = view.plan;
  const order = byId("order").value;
  const measure = order !== "bytes" && kernels.some((kernel) => kernel.seconds) ? "seconds" : "bytes";
  const most = largest(kernels.map((kernel) => kernel[measure]));
  const shown = kernels.filter(isShown);
  if (order !== "number") shown.sort((a, b) => b[measure] - a[measure]);
  const row = (kernel) =>
      html("button", {class: `row ${kernel.kind}`, "data-kernel": kernel.number, title: kernel.name},
           html("span", {class: "faint"}, `${kernel.number}`), html("span", {class: "name"}, kernel.name),
           html("span", {class: "faint"}, measure === "seconds" ? timeText(kernel.seconds) : bytesText(kernel.bytes)),
           html("span", {class: "share", style: `width: ${(100 * kernel[measure]) / most}%`}));
  byId("list").replaceChildren(
      ...(shown.length ? shown.map(row) : [html("p", {class: "faint"}, "No kernel matches.")]));
}

function showGraph() {
  byId("graph").replaceChildren(
      drawPlan(view.plan.kernels, byId("opened").checked, byId("graph").clientWidth - 16, caption));
}

function mark() {
  const number = `${view.kernel.number}`;
  for (const node of document.querySelectorAll("[data-kernel]")) {
    node.classList.toggle("chosen", node.dataset.kernel === number);
    node.classList.toggle("filtered", !isShown(view.plan.kernels[node.dataset.kernel - 1]));
  }
  for (const edge of document.querySelectorAll(".flow")) {
    const isChosen = edge.classList.toggle("chosen", edge.dataset.from === number || edge.dataset.to === number);
    if (isChosen) edge.parentNode.append(edge);  // on top of the others in its lane
  }
}

function revealChosen() {
  for (const pane of [byId("list"), byId("graph")]) {
    const [inner, outer] =
        [pane.querySelector("[data-kernel].chosen"), pane].map((node) => node?.getBoundingClientRect());
    if (!inner || (inner.top >= outer.top && inner.top + Math.min(inner.height, 60) <= outer.bottom)) continue;
    pane.scrollTop += inner.top - outer.top - Math.max(20, (outer.height - inner.height) / 2);
  }
}

// ---- One kernel

function coloured(text, tab) {
  if (text.length > LONGEST_COLOURED_LISTING) return [text];
  const comment = {s: "#.*", spvasm: ";.*", amdgcn: "(?:;|//).*"}[tab] ?? "//.*";
  const words = "if|else|for|while|loop|return|yield|const|let|var|fn|void|extern|struct|kernel|__\\w+__|Op[A-Z]\\w+";
  const pattern = new RegExp(`(${comment})|\\b(${words})\\b|(?<![\\w%.$])(0[xf][\\dA-Fa-f]+|\\d[\\w.]*)`);
  const classes = [null, "comment", "word", "number"];
  return text.split(pattern).map((part, i) => (part && i % 4 ? html("span", {class: classes[i % 4]}, part) : part));
}

function drawListing(text, tab) {
  const numbers = text.trimEnd().split("\n").map((_, i) => i + 1).join("\n");
  return html("div", {class: "listing"}, html("pre", {class: "lines"}, numbers),
              html("pre", {class: "code"}, coloured(text, tab)));
}

function drawFigures(kernel, code) {
  const registers = code?.listings.usage?.match(/(\d+) (?:vector )?registers/)?.[1];
  const operations = productOperations(kernel.graph);
  const figures = [
    [kernel.seconds && timeText(kernel.seconds), "time"],
    [kernel.seconds && rateText(kernel.bytes / kernel.seconds), "bandwidth"],
    [kernel.seconds && operations && speedText(operations / kernel.seconds), "products"],
    [bytesText(kernel.bytes_read), "read"],
    [bytesText(kernel.bytes_written), "written"],
    [registers, "registers"],
    [code?.workgroup_size > 1 && code.workgroup_bytes && bytesText(code.workgroup_bytes), "workgroup memory"],
  ];
  const figure = ([amount, label]) =>
      amount && html("div", {}, html("b", {}, amount), html("span", {class: "faint"}, label));
  return html("div", {class: "figures"}, figures.map(figure));
}

function links(lead, numbers) {
  return numbers.flatMap((number, i) => [i ? ", " : lead, html("a", {href: address({number})}, `${number}`)]);
}

function drawWrite({value, is_result, readers, reason}) {
  return html("div", {}, html("code", {}, value), is_result && ", a result", links(", for kernel ", readers),
              reason && html("div", {class: "faint"}, `Not fused: ${reason}.`));
}

function drawWork({call, line, primitives}) {
  return html("div", {}, html("code", {}, `${line} `, html("b", {}, call)),
              html("span", {class: "faint"}, ` ${primitives.join(", ")}`));
}

function launchText(part, code) {
  const threads = code?.workgroup_size > 1 ? ` of ${code.workgroup_size} threads` : "";
  const size = counted(part.workgroups, code?.workgroup_size === 1 ? "task" : "workgroup") + threads;
  return size + (part.seconds ? `; ${timeText(part.seconds)}, the best of ${counted(part.runs, "run")}` : "");
}

function drawFacts(kernel, part, code) {
  const facts = [
    ["Computes", kernel.computes.map(drawWork)],
    ["Reads", kernel.sources.length && links("from kernel ", kernel.sources)],
    ["Writes", kernel.writes.map(drawWrite)],
    ["Update", kernel.update],
    ["Next", kernel.apart && `Kernel ${kernel.number + 1} reads none of that, and ${kernel.apart}.`],
    ["Schedule", kernel.schedule],
    ["Launch", part && launchText(part, code)],
    ["Resources", code?.listings.usage],
    ["Files", code && html("code", {}, `${code.file}.*`)],
  ];
  return html("dl", {},
              facts.flatMap(([label, content]) => (content ? [html("dt", {}, label), html("dd", {}, content)] : [])));
}

function drawLaunchChoice(parts) {
  const option = (part, i) =>
      html("option", i === view.launch ? {selected: ""} : {}, `${i + 1}: ${dump.codes[part.code]?.name ?? "launch"}`);
  const choice = html("select", {"aria-label": "Launch"}, parts.map(option));
  choice.onchange = () => {
    view.launch = choice.selectedIndex;
    showDetail();
  };
  return choice;
}

function showDetail() {
  const {kernel} = view;
  const part = kernel.parts[view.launch];
  const code = part && dump.codes[part.code];
  const listings = {...code?.listings, ops: kernel.operations};
  const tabs = Object.keys(TAB_TITLES).filter((tab) => tab in listings);
  const shown = tabs.includes(view.tab) ? view.tab : "ops";
  const button = (tab) => html("button", {class: tab === shown ? "chosen" : "", "data-tab": tab}, TAB_TITLES[tab]);
  byId("detail").replaceChildren(
      html("h2", {}, `${kernel.number} ${kernel.name}`), drawFigures(kernel, code), drawFacts(kernel, part, code),
      html("div", {class: "tabs"}, tabs.map(button), kernel.parts.length > 1 && drawLaunchChoice(kernel.parts)),
      drawListing(listings[shown], shown));
}

// ---- Getting about

function address({plan = view.plan, number = view.kernel.number, tab = view.tab}) {
  return `#${dump.plans.indexOf(plan) + 1}/${number}/${tab}`;
}

function showPlan(plan) {
  view.plan = plan;
  byId("plans").selectedIndex = dump.plans.indexOf(plan);
  byId("summary").textContent = planSummary(plan);
  byId("opened").checked = plan.kernels.length <= MOST_OPENED_KERNELS;
  const kinds = new Set(plan.kernels.map((kernel) => kernel.kind));
  byId("legend").replaceChildren(...[...kinds].map((kind) => html("span", {class: kind}, kind)));
  showList();
  showGraph();
}

function followAddress() {
  const [planNumber, number, tab] = location.hash.slice(1).split("/");
  const longest = dump.plans.reduce((best, plan) => (plan.kernels.length >= best.kernels.length ? plan : best));
  const plan = dump.plans[planNumber - 1] ?? longest;
  if (plan !== view.plan) showPlan(plan);
  const kernel = plan.kernels[number - 1] ?? plan.kernels[0];
  Object.assign(view, {kernel, tab: tab ?? "ops", launch: kernel === view.kernel ? view.launch : 0});
  showDetail();
  mark();
  revealChosen();
}

function onClick({target}) {
  const {kernel: number, tab} = target.closest("[data-kernel], [data-tab]")?.dataset ?? {};
  if (number || tab) location.hash = address({number, tab});
}

function onKey(event) {
  const step = {ArrowDown: 1, ArrowUp: -1, j: 1, k: -1}[event.key];
  if (!step || event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const chosen = byId("list").querySelector(".chosen");
  (chosen ? chosen[step > 0 ? "nextSibling" : "previousSibling"] : byId("list").firstChild)?.click();
  event.preventDefault();
}

function start() {
  for (const {kernels} of dump.plans) kernels.forEach((kernel) => complete(kernel, kernels));
  fill(byId("plans"), {}, dump.plans.map((plan, i) => html("option", {}, planTitle(plan, i))));
  byId("plans").onchange = ({target}) => (location.hash = address({plan: dump.plans[target.selectedIndex], number: 1}));
  byId("filter").oninput = byId("order").onchange = () => {
    showList();
    mark();
    byId("list").scrollTop = 0;
  };
  byId("opened").onchange = window.onresize = () => {
    showGraph();
    mark();
    revealChosen();
  };
  window.onhashchange = followAddress;
  document.onclick = onClick;
  document.onkeydown = onKey;
  followAddress();
}

if (dump.plans.length > 0) start();
else byId("summary").textContent = "No kernels were needed.";
