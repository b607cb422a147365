// "Can I trust the samples?" and "Do the groups differ?" A sample is known by its row in their table.

const sampleNames = valuesIn(data.samples, "sample");
const sampleFlags = valuesIn(data.samples, "flags");
const sampleRows = new Map(sampleNames.map((name, row) => [name, row]));
const compared = [...sampleNames.keys()].filter((row) => valuesIn(data.samples, "compared")[row] === "yes");
const columnNames = data.columns.map((column) => column.name);
const MOST_NAMED = 12; // unless the reader asks for all

const shortName = (column) => shortened(column.name, 50);
const markSize = (count) => (count > 200 ? 3 : count > 40 ? 4.5 : 5.5);
const tipOf = (sample, column) =>
  column.name === "sample"
    ? sampleNames[sample]
    : `${sampleNames[sample]}, ${column.name}: ${column.values[sample] ?? NOT_GIVEN}`;

const testText = (test, name) => (test === null ? "" : cellText(columnIn(data.tests, name), test));

// The table, with the column's value for each of its samples.
function withColumn(table, column, samples) {
  const name = columnIn(table, column.name) ? `sheet_${column.name}` : column.name;
  const values = samples.map((sample) => column.values[sample]);
  return column.name === "sample"
    ? table
    : table.toSpliced(1, 0, { name, title: column.name, format: "text", values });
}

// An ordination or a map of reads. `lookOf` gives the point of a row its style.
function mapOf({ table, shares }, axisName, lookOf, titles) {
  const [xs, ys] = ["PC1", "PC2"].map((name) => valuesIn(table, name));
  const [xTitle, yTitle] = shares.map((share, at) => `${axisName} ${at + 1} (${formats.share(share)})`);
  const points = xs
    .map((x, row) => ({ x, y: ys[row], layer: 0, ...lookOf(row) }))
    .sort((a, b) => a.layer - b.layer);
  return (width) => scatter(width, { points, isMap: true, xTitle, yTitle, ...titles });
}

// For rowChart: a bar for each of `samples`, with a piece for each of `parts`, which are columns with a colour.
function stackedBars(samples, parts, legendTitle) {
  const draw = (place, middle, height, xOf) => {
    const [row, thickness] = [samples[place], height > 10 ? 0.7 * height : height];
    let before = 0;
    return parts
      .filter((part) => part.values[row])
      .map((part) => {
        const [x, end] = [xOf(before), xOf((before += part.values[row]))];
        const bar = {
          x,
          y: middle - thickness / 2,
          width: end - x,
          height: thickness,
          fill: part.colour,
          "shape-rendering": "crispEdges",
        };
        return svg(
          "rect",
          bar,
          svg("title", {}, `${sampleNames[row]}, ${part.title}: ${cellText(part, row)}`),
        );
      });
  };
  const entries = parts.map(({ title, colour }) => ({ label: title, colour, shape: "square" }));
  const names = samples.map((row) => sampleNames[row]);
  return { yTitle: "sample", legend: { title: legendTitle, entries }, names, rowHeight: 18, draw };
}

function showSamples() {
  const classOf = (row) => (sampleFlags[row] ? "flagged" : undefined);
  new Table(byId("sample-table"), "the samples").show(data.samples, "samples", { classOf });

  const fates = data.fates.slice(1).map((fate, at) => ({ ...fate, colour: COLOURS[at % COLOURS.length] }));
  const totals = valuesIn(data.samples, "reads_in");
  const order = [...totals.keys()].sort((a, b) => totals[b] - totals[a]);
  const figure = {
    title: "What became of each sample's reads",
    xTitle: "reads",
    most: Math.max(...totals),
    xFormat: countTick,
    ...stackedBars(order, fates, "reads"),
  };
  new Figure(byId("fates"), "the reads' fates").show(
    (width) => rowChart(width, figure),
    "read_fates",
    data.fates,
  );
}

function showGroups() {
  const samples = valuesIn(data.ordination.table, "sample").map((name) => sampleRows.get(name));
  const namings = {
    "no samples": () => false,
    "flagged samples": (sample) => sampleFlags[sample],
    "all samples": () => true,
  };
  const flagged = samples.filter((sample) => sampleFlags[sample]);
  const naming = samples.length <= MOST_NAMED ? 2 : Number(flagged.length <= MOST_NAMED);
  const colourBy = menu("ordination-column", "Colour by", columnNames, data.opening, update);
  const named = menu("ordination-names", "Name", Object.keys(namings), naming, update);
  const figure = new Figure(byId("ordination"), "the ordination");
  byId("ordination-controls").append(colourBy.label, named.label);

  function update() {
    const column = data.columns[colourBy.select.selectedIndex];
    const { legend, styleOf } = colouring(column, samples);
    const lookOf = (row) => ({
      ...styleOf(samples[row]),
      size: markSize(samples.length),
      tip: tipOf(samples[row], column),
      name: namings[named.select.value](samples[row]) && sampleNames[samples[row]],
    });
    const [r2, p] = ["r2", "p"].map((name) => testText(column.test, name));
    const tested = p && ` (PERMANOVA R² = ${r2}, p = ${p})`;
    const titles = { title: `Bray-Curtis distances, by ${shortName(column)}${tested}`, legend };
    const table = withColumn(data.ordination.table, column, samples);
    figure.show(
      mapOf(data.ordination, "principal coordinate", lookOf, titles),
      `ordination_${shortName(column)}`,
      table,
    );
    showStatistics(column);
  }
  update();

  const ps = valuesIn(data.tests, "p");
  const classOf = (row) => (ps[row] !== null && ps[row] < data.significant ? "differs" : undefined);
  new Table(byId("test-table"), "the tests").show(data.tests, "permanova", { classOf });
}

function showStatistics({ name, test, finding }) {
  const shown = ["samples", "r2", "f", "p", "dispersion_p"];
  const caveats = html(
    "ul",
    {},
    finding.caveats.map((caveat) => html("li", {}, caveat)),
  );
  const facts = factList(shown.map((own) => [columnIn(data.tests, own).title, testText(test, own)]));
  refill(
    byId("statistics"),
    html("h3", {}, name),
    facts,
    html(
      "div",
      { class: "finding" },
      html("p", {}, html("b", {}, finding.headline), ` ${finding.details}`),
      caveats,
    ),
  );
}
