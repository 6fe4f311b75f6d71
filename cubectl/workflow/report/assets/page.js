"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function sortBy(header) {
  const table = header.closest("table");
  const rows = [...table.tBodies[0].rows];
  const cell = (row) => row.cells[header.cellIndex];
  const isNumber = !cell(rows[0]).classList.contains("text");
  const number = (row) => Number(cell(row).dataset.value ?? cell(row).textContent);
  const before = header.getAttribute("aria-sort");
  const descends = before ? before === "ascending" : isNumber;
  const ascending = isNumber
    ? (a, b) => number(a) - number(b)
    : (a, b) => cell(a).textContent.localeCompare(cell(b).textContent);
  rows.sort((a, b) => (descends ? -1 : 1) * ascending(a, b));
  table.tBodies[0].append(...rows);
  for (const other of all("th", table)) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descends ? "descending" : "ascending");
}

for (const header of all(".sortable th")) {
  const button = document.createElement("button");
  button.append(...header.childNodes);
  header.append(button);
  header.addEventListener("click", () => sortBy(header));
}

const filter = document.getElementById("filter");
filter.hidden = false;
filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/);
  const rows = all("#ranking tbody tr");
  for (const item of [...rows, ...all(".kernel")]) {
    const name = item.querySelector(".name").title.toLowerCase();
    item.hidden = !words.every((word) => name.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("shown").textContent = filter.value ? `${shown} of ${rows.length}` : "";
});

for (const link of all("#ranking a")) {
  link.addEventListener("click", () => (document.querySelector(link.hash).open = true));
}
document.getElementById(location.hash.slice(1))?.setAttribute("open", "");

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const style = document.documentElement.style;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
});
