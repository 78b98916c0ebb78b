"use strict";
// Filters and sorts the table of states. Without scripts the page shows the whole table.
const table = document.getElementById("rows");
const boxes = [...table.querySelectorAll("input")];
const rows = [...table.tBodies[0].rows].map((node) => ({ node, cells: [...node.cells].map((c) => c.textContent) }));
const count = document.getElementById("count");
const BATCH = 200; // rows added to the page at a time, as laying out thousands would make typing slow
let matching = [];

const number = (text) => (text.trim() ? Number(text.replace("−", "-").replace("inf", "Infinity")) : NaN);

// A number matches by value, alone or as an action's argument; any other text matches a part of the cell.
function matcher(query) {
  const inside = (cell) => number(cell.match(/\((.*)\)$/)?.[1] ?? cell);
  const range = query.split("..").map(number);
  if (range.length <= 2 && !range.some(Number.isNaN)) {
    return (cell) => (Number.isNaN(inside(cell)) ? cell.includes(query) : range[0] <= inside(cell) && inside(cell) <= range.at(-1));
  }
  const [, relation, rest] = query.match(/^(<=|>=|<|>)?(.*)$/);
  const bound = number(rest);
  if (relation && !Number.isNaN(bound)) {
    return (cell) => (inside(cell) === bound ? relation.endsWith("=") : relation[0] === "<" ? inside(cell) < bound : inside(cell) > bound);
  }
  const plain = (text) => text.toLowerCase().replaceAll(" ", "");
  return (cell) => plain(cell).includes(plain(query));
}

function showMore(most = BATCH) {
  const shown = table.tBodies[0].rows.length;
  table.tBodies[0].append(...matching.slice(shown, shown + most).map((row) => row.node));
}

function refresh() {
  const tests = boxes.map((box) => box.value.trim()).map((query) => (query ? matcher(query) : () => true));
  matching = rows.filter((row) => tests.every((test, column) => test(row.cells[column])));
  table.tBodies[0].replaceChildren();
  showMore();
  count.value = `${matching.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows.`;
}

function sortBy(heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const words = new Intl.Collator("en", { numeric: true });
  const cell = (row) => row.cells[heading.cellIndex];
  rows.sort((a, b) => sign * (number(cell(a)) - number(cell(b)) || words.compare(cell(a), cell(b))));
  refresh();
}

table.addEventListener("input", refresh);
table.parentNode.addEventListener("scroll", ({ target }) => {
  if (target.scrollTop + 3 * target.clientHeight > target.scrollHeight) showMore();
});
for (const heading of table.tHead.rows[0].cells) heading.addEventListener("click", () => sortBy(heading));
addEventListener("beforeprint", () => showMore(rows.length));
for (const id of ["help", "filters"]) document.getElementById(id).hidden = false;
refresh();
