// The clusters or the labels: ranked by a comparison, with the chosen one's shares. Each is known by its row.

const RANKED_A_PAGE = 12;

const differingIn = (comparison) =>
  valuesIn(comparison.table, "q").filter((q) => q < data.significant).length;

function comparisonTitle({ column, level, reference }) {
  const name = shortName(data.columns[column]);
  return reference
    ? `${name}: ${shortened(level, 40)} against ${shortened(reference, 40)}`
    : `${name}, ${level}`;
}

class Ranking {
  // `kind` is "cluster" or "label". `all` has their table, counts, comparisons and commands.
  constructor(kind, all) {
    Object.assign(this, { kind, all, names: valuesIn(all.table, kind) });
    this.totals = sampleNames.map((_, sample) => all.counts.reduce((sum, counts) => sum + counts[sample], 0));
    this.counted = [...sampleNames.keys()].filter((sample) => all.counts[0][sample] !== null);
    const titles = all.comparisons.map((own) => `${comparisonTitle(own)} (${differingIn(own)} differ)`);
    const opening = Math.max(
      0,
      all.comparisons.findIndex(({ column }) => column === data.opening),
    );
    this.rankBy = menu(`${kind}-comparison`, "Rank by", [...titles, "size"], opening, () => this.rank());
    this.groupBy = menu(`${kind}-column`, "Group by", columnNames, data.opening, () => this.showShares());
    byId(`${kind}-controls`).append(this.rankBy.label);
    byId(`${kind}-shares`).append(html("div", { class: "controls" }, this.groupBy.label));
    const onChoose = (name) => this.choose(this.names.indexOf(name));
    this.table = new Table(byId(`${kind}-table`), `the ${kind}s`, { pageRows: RANKED_A_PAGE, onChoose });
    this.volcano = new Figure(byId(`${kind}-volcano`), `the ${kind}s' volcano plot`, { hasTable: false });
    this.shares = new Figure(byId(`${kind}-shares`), `the ${kind}'s shares`);
    this.rank();
  }

  // Undefined where they are ranked by size.
  get comparison() {
    return this.all.comparisons[this.rankBy.select.selectedIndex];
  }

  get largestFirst() {
    const sizes = valuesIn(this.all.table, "reads");
    return [...sizes.keys()].sort((a, b) => sizes[b] - sizes[a]);
  }

  sharesOf(counts) {
    return counts.map((count, sample) => (this.totals[sample] ? count / this.totals[sample] : null));
  }

  rank() {
    const { comparison, kind } = this;
    const ranked = comparison?.rows ?? this.largestFirst;
    const [names, ...others] = rowsOf(this.all.table, ranked);
    const telling = others.filter(({ name }) => ["taxon", "taxon_share", "flags"].includes(name));
    const table = [names, ...(comparison?.table ?? []), ...new Set([...telling, ...others])];
    const differing = comparison ? differingIn(comparison) : 0;
    const options = {
      classOf: (row) => (row < differing ? "differs" : undefined),
      mostPrinted: Math.max(RANKED_A_PAGE, differing),
    };
    this.table.show(table, comparison ? `${kind}s_${comparisonTitle(comparison)}` : `${kind}s`, options);
    // Two labels have the same p, and their table says it all.
    byId(`${kind}-volcano`).hidden = !comparison || ranked.length <= 2;
    if (comparison) this.groupBy.select.selectedIndex = comparison.column;
    this.choose(ranked[0]);
  }

  choose(row) {
    this.chosen = row;
    this.table.choose(this.names[row]);
    if (this.comparison) this.showVolcano();
    this.showFacts();
    this.showShares();
  }

  showVolcano() {
    const { rows, table, level, reference } = this.comparison;
    const [changes, ps, qs] = table.map((column) => column.values);
    const higher = reference ? [`in ${level}`, `in ${reference}`] : ["at high values", "at low values"];
    const kinds = [
      { ...styleAt(1), label: `commoner ${higher[0]}`, count: 0 },
      { ...styleAt(0), label: `commoner ${higher[1]}`, count: 0 },
      { ...GREY, label: "no evidence", count: 0 },
    ];
    const points = rows.map((own, row) => {
      const kind = kinds[qs[row] < data.significant ? Number(changes[row] < 0) : 2];
      kind.count += 1;
      const isRinged = own === this.chosen;
      const place = {
        x: changes[row],
        y: -Math.log10(ps[row] || Number.MIN_VALUE),
        size: markSize(rows.length),
      };
      const tip = `${this.names[own]}, q = ${formats.number(qs[row])}`;
      return {
        ...kind,
        ...place,
        tip,
        isRinged,
        name: isRinged && this.names[own],
        onclick: () => this.choose(own),
      };
    });
    const title = comparisonTitle(this.comparison);
    const legend = { title: `at q < ${data.significant}`, entries: kinds.filter(({ count }) => count) };
    const figure = {
      points: points.reverse(),
      isCentred: true,
      title: `${capitalised(this.kind)}s by ${title}`,
      xTitle: "log₂ fold change",
      yTitle: "−log₁₀ p",
      legend,
    };
    this.volcano.show((width) => scatter(width, figure), `${this.kind}_volcano_${title}`);
  }

  // Of the chosen one, from a column that their table may lack.
  fact(name) {
    const column = columnIn(this.all.table, name);
    return column ? cellText(column, this.chosen) : "";
  }

  facts() {
    const where = this.fact("prevalence") && `, in ${this.fact("prevalence")} of the compared samples`;
    return [["reads", this.fact("reads") + where]];
  }

  showFacts() {
    const row = this.comparison?.rows.indexOf(this.chosen);
    const tested = (this.comparison?.table ?? []).map((column) => [column.title, cellText(column, row)]);
    const command = this.all.commands[this.chosen];
    const extraction = command
      ? [
          html("p", {}, "This writes its reads for BLAST. Run it in the folder where the run was started:"),
          html("code", {}, command),
        ]
      : html("p", {}, "Its reads cannot be extracted: with unit: joined, a window is made of many reads.");
    const title = html("h3", {}, this.names[this.chosen]);
    refill(byId(this.kind), title, factList([...this.facts(), ...tested]), extraction);
  }

  showShares() {
    const column = data.columns[this.groupBy.select.selectedIndex];
    const [name, counts] = [this.names[this.chosen], this.all.counts[this.chosen]];
    const shares = this.sharesOf(counts);
    const samples = compared.filter((sample) => shares[sample] !== null);
    const { legend, styleOf } = colouring(column, samples);
    const lookOf = (sample) => ({
      ...styleOf(sample),
      size: markSize(samples.length),
      tip: `${tipOf(sample, column)}, ${formats.share(shares[sample])}`,
    });
    const titles = {
      title: `Share of ${shortened(name, 50)} in each sample, by ${shortName(column)}`,
      legend,
    };
    const draw = (column.levels ? sharesByGroup : sharesByNumber)(column, samples, shares, lookOf, titles);
    const table = [
      columnIn(data.samples, "sample"),
      { name: "count", title: "count", format: "count", values: counts },
      { name: "share", title: "share", format: "share", values: shares },
      columnIn(data.samples, "compared"),
    ];
    const file = `${shortened(name, 50)}_by_${shortName(column)}`;
    this.shares.show(draw, file, rowsOf(withColumn(table, column, [...sampleNames.keys()]), this.counted));
  }
}

// Spreads 0, 1, 2 ... evenly between 0 and 1, by the golden ratio, and alike each time that it is drawn.
const scattered = (at) => (0.5 + 0.618034 * at) % 1;

function sharesByGroup(column, samples, shares, lookOf, titles) {
  const members = new Map([...column.levels, null].map((level) => [level, []]));
  for (const sample of samples) members.get(column.values[sample]).push(sample);
  const groups = [...members].filter(([, own]) => own.length);
  const draw = (row, middle, height, xOf) =>
    groups[row][1].map((sample, at) =>
      mark(xOf(shares[sample]), middle + 0.7 * height * (scattered(at) - 0.5), lookOf(sample)),
    );
  const figure = {
    ...titles,
    xTitle: "share of the sample",
    yTitle: column.name,
    names: groups.map(([level]) => level ?? NOT_GIVEN),
    rowHeight: groups.length < samples.length ? 80 : 22,
    most: Math.max(0, ...samples.map((sample) => shares[sample])),
    xFormat: percentTick,
    draw,
  };
  return (width) => rowChart(width, figure);
}

function sharesByNumber(column, samples, shares, lookOf, titles) {
  const known = samples.filter((sample) => column.values[sample] !== null);
  const points = known.map((sample) => ({
    x: column.values[sample],
    y: shares[sample],
    ...lookOf(sample),
  }));
  const legend = { ...titles.legend, entries: [] };
  return (width) =>
    scatter(width, {
      ...titles,
      legend,
      points,
      xTitle: shortName(column),
      yTitle: "share of the sample",
      yFormat: percentTick,
    });
}
