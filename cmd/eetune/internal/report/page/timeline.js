"use strict";
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = byId("timeline"), pen = canvas.getContext("2d");
const NUMBERS = 9, LABELS = 130, AXIS = 22, KINDS = ["controller", "connection", "modules", "waits"];

const runsOf = data.hosts.map(() => []);
for (const task of data.tasks) {
  for (let i = 0; i < task.runs.length; i += NUMBERS) {
    const [host, status, critical, start, end, ...parts] = task.runs.slice(i, i + NUMBERS);
    runsOf[host].push({task, host, status, critical, start, end, parts});
  }
}

// The view: the times at the two edges, the hosts that have a row, and the tasks that a search has matched.
let from = 0, to = data.wall, rows = [], matched = null, rowHeight = 0, queued = false;

const words = ms => ms < 1000 ? Math.round(ms) + " ms" : (ms / 1000).toFixed(ms < 10000 ? 2 : 1) + " s";
const plotWidth = () => canvas.clientWidth - LABELS - 8;
const timeAt = x => from + (x - LABELS) / plotWidth() * (to - from);

function drawAxis(colour, xOf, height) {
  const rough = (to - from) / Math.max(plotWidth() / 90, 1), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(n => n * power >= rough);
  for (let t = Math.ceil(from / step) * step; t <= to; t += step) {
    pen.fillStyle = colour("line");
    pen.fillRect(xOf(t), AXIS - 4, 1, height);
    pen.fillStyle = colour("quiet");
    pen.fillText(+(t / 1000).toFixed(3) + " s", xOf(t) + 3, 10);
  }
}

function draw() {
  queued = false;
  const width = canvas.clientWidth, height = AXIS + rows.length * rowHeight + 6, style = getComputedStyle(canvas);
  const colour = name => style.getPropertyValue("--" + name), colours = KINDS.map(colour), ink = colour("card");
  canvas.style.height = height + "px";
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const scale = plotWidth() / (to - from), xOf = t => LABELS + (t - from) * scale;
  const bar = rowHeight > 5 ? rowHeight - 3 : rowHeight, critical = [];
  drawAxis(colour, xOf, height);

  rows.forEach((host, row) => {
    const y = AXIS + row * rowHeight;
    let painted = -1;
    for (const run of runsOf[host]) {
      if (run.end < from || run.start > to) continue;
      const x = xOf(run.start), w = Math.max((run.end - run.start) * scale, 1), found = !matched || matched.has(run.task);
      if (run.critical) critical.push([x, y, w]);
      // Many short runs share one pixel, which needs painting only once.
      if (w === 1 && Math.floor(x) === painted && !(matched && found)) continue;
      painted = Math.floor(x);
      pen.globalAlpha = found ? 1 : .15;
      const total = run.parts.reduce((a, b) => a + b) || 1;
      let left = x;
      run.parts.forEach((part, kind) => {
        const share = w < 4 ? +(part === Math.max(...run.parts)) : part / total;
        pen.fillStyle = colours[kind];
        pen.fillRect(w < 4 ? x : left, y, w * share, bar);
        left += w * share;
      });
      if (w > 50 && bar > 12) {
        pen.fillStyle = ink;
        pen.fillText(run.task.name.slice(0, (w - 8) / 6.2), Math.max(x, LABELS) + 4, y + bar / 2 - 1);
      }
    }
  });
  pen.globalAlpha = 1;
  pen.fillStyle = colour("critical");
  for (const [x, y, w] of critical) pen.fillRect(x, y + bar - Math.min(3, bar), w, 3);

  pen.clearRect(0, 0, LABELS, height);
  pen.fillStyle = colour("ink");
  const every = Math.ceil(13 / rowHeight);
  rows.forEach((host, row) => {
    if (row % every === 0) pen.fillText(data.hosts[host].slice(0, 19), 8, AXIS + row * rowHeight + Math.max(bar, 10) / 2);
  });
  canvas.dataset.view = Math.round(from) + "-" + Math.round(to);
}

function show(start, end) {
  const span = Math.min(Math.max(end - start, 20), Math.max(data.wall, 20));
  from = Math.min(Math.max(start, 0), Math.max(data.wall - span, 0));
  to = from + span;
  if (!queued) requestAnimationFrame(draw);
  queued = true;
}

function zoom(factor, around = (from + to) / 2) {
  show(around - (around - from) * factor, around + (to - around) * factor);
}

// A search for a host keeps only its row. A search for a task fades the others.
function search() {
  const text = byId("search").value.trim().toLowerCase(), has = value => value.toLowerCase().includes(text);
  const all = data.hosts.map((_, host) => host), hosts = all.filter(host => has(data.hosts[host]));
  const tasks = data.tasks.filter(task => has(task.name) || has(task.where));
  rows = hosts.length ? hosts : all;
  matched = hosts.length ? null : new Set(tasks);
  rowHeight = Math.min(Math.max(Math.floor(620 / rows.length), 2), 30);
  byId("shown").value = `${rows.length} of ${all.length} hosts, ${matched ? matched.size : data.tasks.length} of ${data.tasks.length} tasks`;
  show(from, to);
}

function describe(event) {
  const host = rows[Math.floor((event.offsetY - AXIS) / rowHeight)], at = timeAt(event.offsetX), slack = (to - from) / plotWidth();
  const run = runsOf[host]?.find(run => run.start - slack <= at && at <= run.end + slack);
  if (!run) return;
  const parts = KINDS.map((kind, i) => run.parts[i] ? `${kind} ${words(run.parts[i])}` : "").filter(Boolean).join(", ");
  byId("detail").textContent = `${data.hosts[host]}: ${run.task.name} (${run.task.where}), ${data.statuses[run.status]}, ` +
    `${words(run.end - run.start)}: ${parts}${run.critical ? "; on the critical path" : ""}`;
}

byId("search").addEventListener("input", search);
byId("zoom-in").addEventListener("click", () => zoom(.5));
byId("zoom-out").addEventListener("click", () => zoom(2));
byId("zoom-all").addEventListener("click", () => show(0, data.wall));
canvas.addEventListener("wheel", event => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : .8, timeAt(event.offsetX));
}, {passive: false});
canvas.addEventListener("pointermove", event => {
  const shift = event.buttons ? event.movementX / plotWidth() * (to - from) : 0;
  shift ? show(from - shift, to - shift) : describe(event);
});
for (const button of document.querySelectorAll(".find")) {
  button.addEventListener("click", event => {
    event.preventDefault();
    byId("search").value = button.value;
    search();
    byId("search").scrollIntoView();
  });
}
addEventListener("resize", () => show(from, to));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => show(from, to));
search();
