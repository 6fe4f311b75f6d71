"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

const data = JSON.parse(byId("data").textContent);

// Children that are strings stay text.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const linkTo = (words, anchor) =>
  make("a", { className: "name", ...(anchor && { href: `#${anchor}` }) }, words);

// As `format_duration` and `format_size` write them.
function duration(ns) {
  for (const [unit, scale] of [["s", 1e9], ["ms", 1e6], ["µs", 1e3]]) {
    const size = Math.abs(ns / scale);
    if (size >= 0.9995) return (ns / scale).toFixed(size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2) + unit;
  }
  return `${ns.toFixed(0)}ns`;
}

function size(bytes) {
  const power = [3, 2, 1].find((one) => bytes >= 1024 ** one);
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${" KMG"[power]}iB` : `${bytes} B`;
}

const count = (number) => number.toLocaleString("en");
const percent = (share) => `${(100 * share).toFixed(1)}%`;

// Tables

function sortBy(header) {
  const table = header.closest("table");
  const rows = [...table.tBodies[0].rows];
  const cell = (row) => row.cells[header.cellIndex];
  const isNumber = !header.classList.contains("text") || "value" in cell(rows[0]).dataset;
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
  header.append(make("button", {}, ...header.childNodes));
  header.addEventListener("click", () => sortBy(header));
}

for (const box of all(".rows:has(tbody tr:nth-child(15))")) {
  const onclick = ({ target }) => {
    target.textContent = box.classList.toggle("folded") ? "Show all" : "Show fewer";
  };
  box.classList.add("folded");
  box.append(make("button", { className: "unfold", onclick }, "Show all"));
}

// Names

async function copy(text, button) {
  try {
    await navigator.clipboard.writeText(text);
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1500);
  } catch {
    prompt("The whole name:", text); // A page that is served over HTTP has no clipboard.
  }
}

for (const holder of all("[data-name]")) {
  const button = make("button", { className: "copy" });
  button.title = button.ariaLabel = "Copy the whole name";
  button.addEventListener("click", () => copy(holder.dataset.name, button));
  holder.querySelector(".name, code").after(button);
}

// The filter

const filter = byId("filter");
const rankingRows = all("#ranking tbody tr");

function searchedText(row) {
  const section = byId(row.querySelector("a")?.hash.slice(1));
  const operations = all(".variants .ops", section ?? row).map((one) => one.textContent);
  return [row.cells[0].textContent, row.dataset.name, row.dataset.hashes, ...operations].join(" ").toLowerCase();
}

const searched = new Map(rankingRows.map((row) => [row, searchedText(row)]));

function applyFilter() {
  const words = filter.value.toLowerCase().split(/[\s…]+|(?=~|_[0-9a-f]{8}\b)/);
  for (const [row, text] of searched) row.hidden = !words.every((word) => text.includes(word));
  const shown = rankingRows.filter((row) => !row.hidden).length;
  byId("shown").textContent = filter.value ? `${shown} of ${rankingRows.length}` : "";
}

filter.addEventListener("input", applyFilter);

// The address names a kernel, a line or a step, and Back returns to where a link was followed.

const followed = [];

function notify(words) {
  byId("notice").hidden = !words;
  byId("notice").textContent = words;
}

function reveal(target) {
  if (target.matches(".kernel")) for (const one of all(".kernel")) one.hidden = one !== target;
  for (let at = target; (at = at.closest("details")); at = at.parentElement) at.open = true;
}

async function restore() {
  filter.value = history.state?.filter ?? filter.value;
  applyFilter();
  const id = location.hash.slice(1);
  const step = /^step-(\d+)$/.exec(id);
  const target = step
    ? await openStep(Number(step[1]))
    : (byId(id) ?? byId(id.replace(/_[0-9a-f]{8}$/, "")));
  notify(id && !target ? `This report has no ${id.replace("-", " ")}.` : "");
  if (target) reveal(target);
  const link = followed[history.state?.link];
  if (link?.isConnected) {
    reveal(link);
    link.focus();
  } else if (target) {
    target.scrollIntoView({ block: step ? "nearest" : target.matches(".line") ? "center" : "start" });
    target.querySelector(":scope > :is(summary, [tabindex])")?.focus({ preventScroll: true });
  }
}

addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (!link) return;
  const isHere = link.hash === location.hash;
  history.replaceState({ filter: filter.value, link: isHere ? null : followed.push(link) - 1 }, "");
  if (isHere) restore();
});
addEventListener("pagehide", () => history.replaceState({ filter: filter.value }, ""));
addEventListener("hashchange", restore);
addEventListener("pageshow", restore);
byId("notice").addEventListener("click", () => notify(""));

// The theme. A sandbox may refuse storage.

const darkness = matchMedia("(prefers-color-scheme: dark)");
const rootStyle = document.documentElement.style;

function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

rootStyle.colorScheme = stored((storage) => storage.getItem("cubectl-theme")) ?? "";
byId("theme").addEventListener("click", () => {
  const isDark = rootStyle.colorScheme ? rootStyle.colorScheme === "dark" : darkness.matches;
  rootStyle.colorScheme = isDark ? "light" : "dark";
  stored((storage) => storage.setItem("cubectl-theme", rootStyle.colorScheme));
  dispatchEvent(new Event("theme"));
});
darkness.addEventListener("change", () => dispatchEvent(new Event("theme")));
