// What the status page carries inside itself. A state is always a word too, never only a colour.

export const STYLE = `
:root { color-scheme: light dark; --ink: #1f2328; --dim: #59636e; --paper: #fff; --line: #d8dee4;
  --good: #e6f6ea; --warn: #fff1c2; --bad: #ffd8d3; }
@media (prefers-color-scheme: dark) { :root { --ink: #e6edf3; --dim: #9aa4af; --paper: #0d1117; --line: #30363d;
  --good: #12261b; --warn: #4a3a08; --bad: #5e1d1d; } }
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { display: flex; flex-direction: column; gap: 12px; height: 100vh; margin: 0; padding: 16px 20px 10px;
  color: var(--ink); background: var(--paper); font: 14px/1.4 system-ui, sans-serif; }
header { display: flex; flex-wrap: wrap; align-items: baseline; gap: 8px 14px; }
h1 { margin: 0; font-size: 20px; }
header p { flex: 1 1 80%; margin: 0; }
time, small, output, footer, .why { color: var(--dim); }
footer { font-size: 12px; }
#filter { flex: 0 1 30em; padding: 6px 10px; border: 1px solid var(--line); border-radius: 6px; font: inherit; }
#stages { flex: none; display: flex; gap: 10px; margin: 0; padding: 0; overflow-x: auto; list-style: none; }
#stages li { flex: 0 1 24em; min-width: 12em; padding: 8px 12px; border: 1px solid var(--line); border-radius: 6px;
  overflow-wrap: anywhere; }
#notices { flex: none; display: grid; grid-template-columns: auto fit-content(30%) 1fr; gap: 4px 12px; align-items: baseline;
  max-height: 28vh; margin: 0; padding: 0; overflow: auto; overflow-wrap: anywhere; }
#notices:empty { display: none; }
#notices li { display: contents; }
.state { padding: 1px 8px; border-radius: 10px; font-size: 12px; text-align: center; white-space: nowrap; }
.why { white-space: pre-line; }
code { display: inline-block; padding: 0 6px; border: 1px solid var(--line); border-radius: 4px; color: var(--ink);
  font-size: 12px; user-select: all; }
main { flex: 0 1 auto; align-self: flex-start; max-width: 100%; min-height: 80px; overflow: auto;
  border: 1px solid var(--line); border-radius: 6px; }
table { border-spacing: 0; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 10px; border: solid var(--line); border-width: 0 1px 1px 0; text-align: left; white-space: nowrap; }
th { position: sticky; background: var(--paper); font-weight: 600; }
thead th { top: 0; z-index: 1; vertical-align: bottom; }
th:first-child { left: 0; }
thead th:first-child { z-index: 2; }
small { font-size: 11px; font-weight: 400; }
thead small { display: block; }
td small { margin-left: 6px; color: inherit; }
.good { background: var(--good); }
.warn { background: var(--warn); }
.bad, .unknown th { background: var(--bad); }
.unknown td { background: none; color: var(--dim); }
`;

/** A cell shows if it, or its cluster, has every word of the filter. Rows and columns without one are hidden. */
export const SCRIPT = `
const [filter, unready, count] = ['filter', 'unready', 'count'].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll('tbody tr')];
function update() {
  const terms = filter.value.toLowerCase().split(/\\s+/).filter(Boolean);
  const has = (words) => terms.every((term) => words.toLowerCase().includes(term));
  const columns = new Set([0]);
  for (const row of rows) {
    const isUnknown = row.className === 'unknown';
    const cells = [...row.querySelectorAll('td[data-words]')].filter((cell) =>
      has(row.dataset.words + ' ' + cell.dataset.words) && (!unready.checked || cell.className !== 'good'));
    for (const cell of cells) columns.add(cell.cellIndex);
    row.hidden = cells.length === 0 && !(has(row.dataset.words) && (isUnknown || !unready.checked));
  }
  for (const row of document.querySelectorAll('tr')) {
    if (!row.hidden) [...row.cells].forEach((cell, index) => (cell.hidden = !columns.has(index)));
  }
  for (const notice of document.querySelectorAll('#notices li')) notice.hidden = !has(notice.dataset.words);
  count.textContent = rows.filter((row) => !row.hidden).length + ' of ' + rows.length + ' clusters';
}
filter.addEventListener('input', update);
unready.addEventListener('change', update);
update();
`;
