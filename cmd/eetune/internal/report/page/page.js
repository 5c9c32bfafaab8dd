"use strict";

const [list, search, status, cause, shown, none, columns] =
  ["hosts", "search", "status", "cause", "shown", "none", "columns"].map((id) => document.getElementById(id));

const hosts = Array.from(list.children, (row) => {
  const name = row.querySelector(".name").textContent;
  const error = row.querySelector(".error")?.textContent ?? "";
  const { status, causes, before, after, saved } = row.dataset;
  return {
    row, name, status, causes: causes.trim() || undefined,
    before: before && Number(before), after: after && Number(after), saved: saved && Number(saved),
    words: [name, status, causes, error].join(" ").toLowerCase(),
  };
});

function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  let count = 0;
  for (const host of hosts) {
    const matches = words.every((word) => host.words.includes(word)) &&
      (!status.value || host.status === status.value) &&
      (!cause.value || host.causes?.split(" ").includes(cause.value));
    host.row.hidden = !matches;
    count += matches ? 1 : 0;
  }
  shown.value = `${count.toLocaleString("en")} of ${hosts.length.toLocaleString("en")} shown`;
  none.hidden = count > 0;
}

// web2 comes before web10.
const collator = new Intl.Collator("en", { numeric: true });

// Times start with the longest, and hosts without a value always come last.
function sort(button) {
  const key = button.value;
  const numeric = button.classList.contains("figure");
  const down = button.dataset.order ? button.dataset.order === "up" : numeric;
  for (const other of columns.children) {
    delete other.dataset.order;
  }
  button.dataset.order = down ? "down" : "up";

  const known = hosts.filter((host) => host[key] !== undefined);
  known.sort((a, b) => (down ? -1 : 1) * (numeric ? a[key] - b[key] : collator.compare(a[key], b[key])));
  list.replaceChildren();
  for (const host of known.concat(hosts.filter((host) => host[key] === undefined))) {
    list.append(host.row);
  }
}

for (const control of [search, status, cause]) {
  control.addEventListener("input", filter);
}
for (const button of columns.querySelectorAll("button")) {
  button.addEventListener("click", () => sort(button));
}
for (const button of document.querySelectorAll("#causes button")) {
  button.addEventListener("click", () => {
    cause.value = cause.value === button.value ? "" : button.value;
    filter();
    search.scrollIntoView();
  });
}
filter();
