// "Which clusters?"

class Clusters extends Ranking {
  constructor() {
    super("cluster", data.clusters);
    if (data.readMap) {
      this.colourBy = menu(
        "read-map-column",
        "Colour by",
        [...columnNames, "the chosen cluster"],
        data.opening,
        () => this.showReads(),
      );
      byId("read-map-controls").append(this.colourBy.label);
      this.reads = new Figure(byId("read-map"), "the map of reads");
      this.showReads();
    }
  }

  choose(cluster) {
    super.choose(cluster);
    if (this.colourBy?.select.selectedIndex === columnNames.length) this.showReads();
  }

  facts() {
    const flags = valuesIn(this.all.table, "flags")[this.chosen].split(";").filter(Boolean);
    const support = this.fact("taxon_share") && ` (${this.fact("taxon_share")} of its examined reads)`;
    const unnamed = columnIn(this.all.table, "taxon")
      ? "too few reads to name it"
      : "not named, since the run had no taxonomy database";
    return [
      ["taxon", this.fact("taxon") + support || unnamed],
      ["flags", flags.map((flag) => `${flag} (${data.clusterFlags[flag]})`).join(", ") || "none"],
      ...super.facts(),
      ["GC", this.fact("gc")],
    ];
  }

  showReads() {
    const { table } = data.readMap;
    const column = data.columns[this.colourBy.select.selectedIndex];
    const samples = valuesIn(table, "sample").map((name) => sampleRows.get(name));
    const [name, clusters] = [this.names[this.chosen], valuesIn(table, "cluster")];
    const kinds = [
      { ...styleAt(5), label: name, size: 3.5 },
      { ...GREY, label: "all others" },
    ];
    const { legend, styleOf } = column
      ? colouring(column, [...new Set(samples)])
      : { legend: { title: "cluster", entries: kinds } };
    const lookOf = (row) => ({
      size: 2,
      ...(column ? styleOf(samples[row]) : kinds[Number(clusters[row] !== name)]),
      tip: `${sampleNames[samples[row]]}, ${clusters[row]}`,
      // In the table's order, the last sample would cover all others.
      layer: column ? scattered(row) : Number(clusters[row] === name),
    });
    const by = column ? shortName(column) : name;
    const titles = {
      title: `A draw of ${formats.count(samples.length)} vectors, by ${by}`,
      legend: { ...legend, entries: legend.entries.map((entry) => ({ ...entry, count: 0 })) },
    };
    this.reads.show(
      mapOf(data.readMap, "principal component", lookOf, titles),
      `read_map_${by}`,
      column ? withColumn(table, column, samples) : table,
    );
  }
}
