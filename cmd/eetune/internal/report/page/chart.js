"use strict";
// The chart: what is drawn, and what lies at a point of it. timeline.js, which follows, handles the user's input.
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = byId("timeline"), pen = canvas.getContext("2d");
const NUMBERS = 9, AXIS = 22, BAND = 17, GAP = 8, KINDS = ["controller", "connection", "modules", "waits"];

// bandsOf joins neighbouring tasks that have one name under a key.
function bandsOf(tasks, key) {
  const bands = [];
  for (const task of tasks) {
    const last = bands.at(-1);
    if (key !== "name" && last?.name === task[key]) {
      last.end = Math.max(last.end, task.end);
      last.tasks.push(task);
    } else {
      bands.push({name: task[key], start: task.start, end: task.end, tasks: [task]});
    }
  }
  return bands.filter(band => band.name);
}

for (const group of data.groups) {
  group.rows = group.hosts.map(name => ({group, name, runs: []}));
  for (const task of group.tasks) {
    Object.assign(task, {group, start: Infinity, end: 0, skipped: true});
    for (let i = 0; i < task.runs.length; i += NUMBERS) {
      const [host, number, critical, start, end, ...parts] = task.runs.slice(i, i + NUMBERS);
      const row = group.rows[host], status = data.statuses[number];
      row.runs.push({task, row, status, critical, start, end, parts});
      task.start = Math.min(task.start, start);
      task.end = Math.max(task.end, end);
      task.skipped &&= status === "skipped";
    }
  }
  for (const row of group.rows) row.runs.sort((a, b) => a.start - b.start);
  const ordered = group.tasks.filter(task => task.runs.length).sort((a, b) => a.start - b.start);
  group.bands = [["role", "role"], ["file", "file"], ["task", "name"]]
    .map(([name, key]) => ({group, name, bands: bandsOf(ordered, key)})).filter(row => row.bands.length);
}

// The view: the times at the two edges, the rows that show, each with its y and height, and the tasks that are not faded.
const view = {from: 0, to: data.wall, rows: [], height: 0, matched: null};

const labelWidth = () => Math.min(150, Math.round(canvas.clientWidth / 4));
const plotWidth = () => canvas.clientWidth - labelWidth() - 8;
const perPixel = () => (view.to - view.from) / plotWidth();
const timeAt = x => view.from + (x - labelWidth()) * perPixel();
const xAt = time => labelWidth() + (time - view.from) / perPixel();
const isMatched = task => !view.matched || view.matched.has(task);

// layOut gives a place to each group's bands, and to the hosts that pass a test.
function layOut(showsHost) {
  const hosts = data.groups.map(group => group.rows.filter(row => showsHost(row.name)));
  const hostHeight = Math.min(Math.max(Math.floor(620 / hosts.flat().length), 2), 30);
  view.rows = [];
  view.height = AXIS;
  data.groups.forEach((group, i) => {
    const heading = group.label ? [{heading: true, name: group.label}] : [];
    for (const row of [...heading, ...group.bands, ...hosts[i]]) {
      view.rows.push(Object.assign(row, {y: view.height, height: row.runs ? hostHeight : BAND}));
      view.height += row.height;
    }
    view.height += GAP;
  });
}

// fitted shortens a text to a width, and shows that it did.
function fitted(text, width) {
  const cut = n => text.slice(0, n) + "\u2026", whole = pen.measureText(text).width;
  if (whole <= width) return text;
  let n = Math.floor(text.length * width / whole);
  while (n > 2 && pen.measureText(cut(n)).width > width) n--;
  return n > 2 ? cut(n) : "";
}

// label writes within the part of a band that is in view. A path that is too long loses its folders first.
function label(text, x, width, y, isPath) {
  const left = Math.max(x, labelWidth()), room = Math.min(x + width, canvas.clientWidth) - left - 8;
  if (isPath && pen.measureText(text).width > room) text = text.slice(text.lastIndexOf("/") + 1);
  if (room > 24) pen.fillText(fitted(text, room), left + 4, y);
}

function drawAxis(colours) {
  const rough = 90 * perPixel(), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(n => n * power >= rough);
  for (let t = Math.ceil(view.from / step) * step; t <= view.to; t += step) {
    pen.fillStyle = colours.line;
    pen.fillRect(xAt(t), AXIS - 4, 1, view.height);
    pen.fillStyle = colours.quiet;
    pen.fillText(+(t / 1000).toFixed(3) + " s", xAt(t) + 3, 10);
  }
}

function drawBands(row, colours, place) {
  row.bands.forEach((band, i) => {
    if (band.end < view.from || band.start > view.to) return;
    const [x, width] = place(band);
    pen.globalAlpha = band.tasks.some(isMatched) ? 1 : .25;
    pen.fillStyle = band.tasks.every(task => task.skipped) ? colours.skipped : i % 2 ? colours.band : colours["other-band"];
    pen.fillRect(x, row.y, width > 3 ? width - 1 : width, BAND - 2);
    pen.fillStyle = colours.ink;
    if (width > 32) label(band.name, x, width, row.y + BAND / 2 - 1, row.name === "file");
  });
}

function drawRuns(row, colours, place) {
  const bar = row.height > 5 ? row.height - 3 : row.height, marks = [];
  let painted = -1;
  for (const run of row.runs) {
    if (run.end < view.from || run.start > view.to) continue;
    const [x, width] = place(run), found = isMatched(run.task), failed = run.status === "failed" || run.status === "unreachable";
    if (found && run.critical) marks.push([colours.critical, x, row.y + bar - Math.min(3, bar), width, 3]);
    if (found && failed) marks.push([colours.ink, x, row.y, Math.max(width, 3), Math.max(bar / 4, 2)]);
    // Many short runs share one pixel, which needs painting only once.
    if (width === 1 && Math.floor(x) === painted && !(view.matched && found)) continue;
    painted = Math.floor(x);
    pen.globalAlpha = found ? 1 : .15;
    if (run.status === "skipped") {
      pen.fillStyle = colours.skipped;
      pen.fillRect(x, row.y + bar / 2, width, bar / 2);
      continue;
    }
    const total = run.parts.reduce((a, b) => a + b) || 1, largest = run.parts.indexOf(Math.max(...run.parts));
    let left = x;
    run.parts.forEach((part, kind) => {
      const share = width < 4 ? +(kind === largest) : part / total;
      pen.fillStyle = colours[KINDS[kind]];
      pen.fillRect(left, row.y, width * share, bar);
      left += width * share;
    });
  }
  pen.globalAlpha = 1;
  for (const [colour, ...box] of marks) {
    pen.fillStyle = colour;
    pen.fillRect(...box);
  }
}

function drawNames(colours) {
  pen.clearRect(0, 0, labelWidth(), view.height);
  let free = 0;
  for (const row of view.rows) {
    if (row.y < free) continue;
    free = row.y + 13;
    pen.fillStyle = row.bands ? colours.quiet : colours.ink;
    pen.font = (row.heading ? "bold " : "") + "11px system-ui, sans-serif";
    pen.fillText(fitted(row.name, labelWidth() - 12), 8, row.y + Math.max(row.height - 3, 10) / 2);
  }
}

function draw() {
  const style = getComputedStyle(canvas);
  const names = [...KINDS, "critical", "skipped", "band", "other-band", "ink", "quiet", "line"];
  const colours = Object.fromEntries(names.map(name => [name, style.getPropertyValue("--" + name)]));
  canvas.style.height = view.height + "px";
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = view.height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  // Asking for the canvas's width is slow, so it is done once for all the bars.
  const left = labelWidth(), scale = 1 / perPixel();
  const place = ({start, end}) => [left + (start - view.from) * scale, Math.max((end - start) * scale, 1)];
  drawAxis(colours);
  for (const row of view.rows) {
    if (row.bands) drawBands(row, colours, place);
    if (row.runs) drawRuns(row, colours, place);
  }
  pen.globalAlpha = 1;
  drawNames(colours);
  canvas.dataset.view = Math.round(view.from) + "-" + Math.round(view.to);
}

// pick returns the run or band nearest to a point, with its row. One that is highlighted wins over a faded one that is nearer.
function pick(x, y, reach) {
  const at = timeAt(x), scale = 1 / perPixel();
  let best = null, least = Infinity;
  for (const row of x < labelWidth() ? [] : view.rows) {
    const down = Math.max(row.y - y, y - (row.y + row.height - 1), 0);
    for (const item of down > reach ? [] : row.runs ?? row.bands ?? []) {
      const distance = Math.hypot(Math.max(item.start - at, at - item.end, 0) * scale, down);
      const rank = distance + ((item.tasks ?? [item.task]).some(isMatched) ? 0 : 2 * reach);
      if (distance <= reach && rank < least) [best, least] = [{item, row}, rank];
    }
  }
  return best;
}
