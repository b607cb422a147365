// The report's data, and its values as words.

const data = JSON.parse(document.getElementById("data").textContent);

const byName = new Intl.Collator("en", { numeric: true }).compare;
const isMissing = (value) => value === null || value === "";
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${formats.count(count)} ${noun}${count === 1 ? "" : "s"}`;

const wholeNumbers = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

const formats = {
  text: String,
  list: (items) => items.replaceAll(";", ", "),
  drops: (items) =>
    formats.list(
      items.replace(/(\w+)=(\d+)/g, (_, why, reads) => `${data.drops[why] ?? why}: ${formats.count(reads)}`),
    ),
  count: wholeNumbers.format,
  number: (value) =>
    value && Math.abs(value) < 0.001 ? value.toExponential(1) : value.toFixed(Math.abs(value) < 10 ? 3 : 1),
  share: (share) =>
    `${share && share < 0.01 ? Number((100 * share).toPrecision(2)) : (100 * share).toFixed(1)}%`,
};

// A table is a list of columns, each with a name, a title, a format and its values.
const columnIn = (table, name) => table.find((column) => column.name === name);
const valuesIn = (table, name) => columnIn(table, name).values;
const rowsOf = (table, rows) =>
  table.map((column) => ({ ...column, values: rows.map((row) => column.values[row]) }));

function cellText(column, row) {
  const value = column.values[row];
  if (isMissing(value)) return "";
  return value === "inf" && column.format === "number" ? "∞" : formats[column.format](value);
}

// Long names often differ only at their end, so the middle goes.
function shortened(text, most) {
  const letters = [...text];
  const half = Math.floor((most - 1) / 2);
  return letters.length <= most
    ? text
    : `${letters.slice(0, half).join("")}…${letters.slice(-half).join("")}`;
}
