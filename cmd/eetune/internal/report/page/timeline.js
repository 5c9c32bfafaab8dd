
// The user's input: searching, choosing, pointing and the keyboard.
const search = byId("search"), tip = byId("tip"), cursor = byId("cursor");
const allTasks = data.groups.flatMap(group => group.tasks), allHosts = [...new Set(data.groups.flatMap(group => group.hosts))];
const LISTED = 100;
// picked is the run or band that is being read, with its row.
let picked = null, queued = false;

const words = ms => ms < 1000 ? Math.round(ms) + " ms" : (ms / 1000).toFixed(ms < 10000 ? 2 : 1) + " s";
const counted = (n, word) => `${n.toLocaleString("en")} ${word}${n === 1 ? "" : "s"}`;
const prefix = group => group.label ? group.label + ": " : "";
const element = (tag, className, textContent) => Object.assign(document.createElement(tag), {className, textContent});
const clamp = (value, low, high) => Math.max(Math.min(value, high), low);

function show(start, end) {
  const span = clamp(end - start, 20, Math.max(data.wall, 20));
  view.from = clamp(start, 0, data.wall - span);
  view.to = view.from + span;
  if (!queued) {
    requestAnimationFrame(() => {
      queued = false;
      draw();
      placeCursor();
    });
  }
  queued = true;
}

function zoom(factor, around = (view.from + view.to) / 2) {
  show(around - (around - view.from) * factor, around + (view.to - around) * factor);
}

const move = time => show(view.from + time, view.to + time);

function showTasks(tasks) {
  const start = tasks.reduce((t, task) => Math.min(t, task.start), Infinity), end = tasks.reduce((t, task) => Math.max(t, task.end), 0);
  const margin = (end - start) / 20;
  start <= end ? show(start - margin, end + margin) : show(0, data.wall);
}

// total gives the tasks' share of the wall time, for each recording by itself.
function total(tasks) {
  return data.groups.map(group => [group, tasks.filter(task => task.group === group)]).filter(([, own]) => own.length)
    .map(([group, own]) => `${prefix(group)}${counted(own.length, "task")}, ${words(own.reduce((sum, task) => sum + task.wall, 0))}`)
    .join("; ");
}

function describe({item, row}) {
  if (row.bands && row.name !== "task") return `${item.name}: ${total(item.tasks)}`;
  const task = item.task ?? item.tasks[0], named = `${task.name} (${task.where})`;
  if (row.bands) return `${prefix(row.group)}${named}, ${task.skipped ? "skipped, " : ""}${words(task.wall)}`;
  const parts = KINDS.map((kind, i) => item.parts[i] ? `${kind} ${words(item.parts[i])}` : "").filter(Boolean).join(", ");
  return `${prefix(row.group)}${row.name}: ${named}, ${item.status}, ${words(item.end - item.start)}${parts && ": " + parts}` +
    (item.critical ? "; on the critical path" : "");
}

// placeCursor outlines what is picked, and puts its text beside the pointer or else beside the outline, within the window.
function placeCursor() {
  cursor.hidden = tip.hidden = !picked || picked.item.end < view.from || picked.item.start > view.to;
  if (tip.hidden) return;
  const {item, row, pointer} = picked, frame = canvas.getBoundingClientRect();
  const left = Math.max(xAt(item.start), labelWidth()), right = Math.min(xAt(item.end), canvas.clientWidth);
  Object.assign(cursor.style, {left: left + "px", top: row.y + "px", width: Math.max(right - left, 2) + "px", height: row.height + "px"});
  const [x, y] = pointer ?? [left, row.y + row.height];
  const below = frame.top + y + 14, fits = below + tip.offsetHeight < innerHeight;
  tip.style.left = clamp(frame.left + x + 12, 4, document.documentElement.clientWidth - tip.offsetWidth - 4) + "px";
  tip.style.top = (fits ? below : below - 28 - tip.offsetHeight - (pointer ? 0 : row.height)) + "px";
}

function read(found) {
  picked = found;
  tip.textContent = found ? describe(found) : "";
  placeCursor();
}

// goTo reads a run, and brings it into view.
function goTo(run) {
  if (!run) return;
  if (run.start < view.from || run.end > view.to) move((run.start + run.end - view.from - view.to) / 2);
  read({item: run, row: run.row});
  cursor.scrollIntoView({block: "nearest"});
  placeCursor();
}

function listMatches(tasks) {
  const longest = [...tasks].sort((a, b) => b.wall - a.wall).slice(0, LISTED);
  byId("matches").replaceChildren(...longest.map(task => {
    const item = element("li"), button = element("button", "", "");
    button.append(element("b", "figure", words(task.wall)), element("span", "", prefix(task.group) + task.name), element("span", "quiet", task.where));
    button.addEventListener("click", () => {
      const runs = view.rows.flatMap(row => row.runs?.filter(run => run.task === task) ?? []);
      showTasks([task]);
      canvas.focus({preventScroll: true});
      goTo(runs.find(run => run.critical) ?? runs[0]);
    });
    item.append(button);
    return item;
  }));
  byId("matches").hidden = !longest.length;
}

// select keeps the rows of some hosts, and fades all but some tasks. Either may be null, for all.
function select(hosts, tasks) {
  const kept = new Set(hosts ?? allHosts);
  layOut(name => kept.has(name));
  view.matched = tasks && new Set(tasks);
  byId("shown").value = `${kept.size} of ${counted(allHosts.length, "host")}, ${(tasks ?? allTasks).length} of ${counted(allTasks.length, "task")}`;
  byId("total").textContent = !tasks ? "" : !tasks.length ? "No task matches." :
    `Matches: ${total(tasks)}.${tasks.length > LISTED ? ` The ${LISTED} longest are listed.` : ""}`;
  listMatches(tasks ?? []);
  read(null);
  showTasks(tasks ?? []);
}

// Each word must match. A word is about hosts if it is a host's whole name, or if only hosts have it.
function find() {
  let hosts = null, tasks = null;
  for (const word of search.value.toLowerCase().split(/\s+/).filter(Boolean)) {
    const inHost = name => name.toLowerCase().includes(word);
    const inTask = task => (task.text ??= [task.name, task.where, task.role, task.play, task.action, task.skipped ? "skipped" : ""]
      .join("\n").toLowerCase()).includes(word);
    if (allHosts.some(name => name.toLowerCase() === word) || allHosts.some(inHost) && !allTasks.some(inTask)) {
      hosts = (hosts ?? allHosts).filter(inHost);
    } else {
      tasks = (tasks ?? allTasks).filter(inTask);
    }
  }
  byId("chosen").hidden = true;
  select(hosts, tasks);
}

function choose({label, host, tasks}) {
  search.value = "";
  Object.assign(byId("chosen"), {hidden: false, textContent: label + " \u00d7"});
  select(host ? [label] : null, host ? null : data.groups.flatMap((group, i) => tasks[i].map(position => group.tasks[position])));
  search.scrollIntoView();
}

// along returns the run that is a number of steps from the picked one, among those that are not faded.
function along(steps) {
  const row = picked?.row.runs ? picked.row : view.rows.find(row => row.runs?.some(run => isMatched(run.task)));
  const runs = row?.runs.filter(run => isMatched(run.task) || run === picked?.item) ?? [], at = runs.indexOf(picked?.item);
  if (at < 0 && Number.isFinite(steps)) return runs.find(run => run.end >= view.from);
  return runs[clamp(at + steps, 0, runs.length - 1)];
}

// across returns the same task's run on a neighbouring host, or else the one nearest in time.
function across(steps) {
  if (!picked?.row.runs) return along(0);
  const hosts = view.rows.filter(row => row.runs?.length), {runs} = hosts[hosts.indexOf(picked.row) + steps] ?? picked.row;
  const gap = run => run.task === picked.item.task ? -1 : Math.abs(run.start - picked.item.start);
  return runs.reduce((best, run) => gap(run) < gap(best) ? run : best);
}

const zoomOnPicked = factor => zoom(factor, picked ? clamp((picked.item.start + picked.item.end) / 2, view.from, view.to) : undefined);
const keys = {
  ArrowRight: shift => shift ? move((view.to - view.from) / 4) : goTo(along(1)),
  ArrowLeft: shift => shift ? move((view.from - view.to) / 4) : goTo(along(-1)),
  ArrowDown: () => goTo(across(1)),
  ArrowUp: () => goTo(across(-1)),
  Home: () => goTo(along(-Infinity)),
  End: () => goTo(along(Infinity)),
  "+": () => zoomOnPicked(.5),
  "=": () => zoomOnPicked(.5),
  "-": () => zoomOnPicked(2),
  Escape: () => read(null),
};
canvas.addEventListener("keydown", event => {
  if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  keys[event.key](event.shiftKey);
});

function point(event) {
  const found = pick(event.offsetX, event.offsetY, event.pointerType === "touch" ? 14 : 5);
  read(found && {...found, pointer: [event.offsetX, event.offsetY]});
}

// A press is a tap until it has moved a few pixels, and then a drag.
let press = null;
canvas.addEventListener("pointerdown", event => {
  press = {x: event.clientX, from: view.from};
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", event => {
  if (!press) return point(event);
  if (press.dragged ||= Math.abs(event.clientX - press.x) > 4) {
    read(null);
    move(press.from - (event.clientX - press.x) * perPixel() - view.from);
  }
});
canvas.addEventListener("pointerup", event => {
  if (!press?.dragged) point(event);
  press = null;
});
canvas.addEventListener("pointercancel", () => press = null);
canvas.addEventListener("pointerleave", event => event.pointerType === "mouse" && picked?.pointer && read(null));
canvas.addEventListener("blur", () => read(null));
canvas.addEventListener("wheel", event => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(event.deltaY > 0 ? 1.25 : .8, timeAt(event.offsetX));
}, {passive: false});

search.addEventListener("input", find);
byId("chosen").addEventListener("click", find);
byId("zoom-in").addEventListener("click", () => zoom(.5));
byId("zoom-out").addEventListener("click", () => zoom(2));
byId("zoom-all").addEventListener("click", () => show(0, data.wall));
for (const button of document.querySelectorAll(".find")) {
  button.addEventListener("click", event => {
    event.preventDefault();
    choose(data.choices[button.value - 1]);
  });
}
addEventListener("scroll", placeCursor);
addEventListener("resize", () => move(0));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => move(0));
find();
