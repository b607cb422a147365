// "Which labels?" Only a classifier's run has them.

const DOMINANT = 0.9; // beside a label with more of every sample, the others would be slivers

class Labels extends Ranking {
  constructor() {
    super("label", data.labels);
    this.showMix();
  }

  facts() {
    return [...super.facts(), ["mean share", this.fact("mean_share")]];
  }

  // The largest labels have a colour each.
  showMix() {
    const { counts } = this.all;
    const sharesOf = (labels) =>
      this.sharesOf(
        sampleNames.map((_, sample) => labels.reduce((sum, own) => sum + counts[own][sample], 0)),
      );
    const part = (title, labels, colour) => ({
      name: title,
      title,
      colour,
      format: "share",
      values: sharesOf(labels),
    });
    const labels = this.largestFirst;
    const samples = compared.filter((sample) => this.totals[sample]); // a blank could set the scale
    const largest = part(this.names[labels[0]], [labels[0]]);
    const isDominant = samples.length > 0 && samples.every((sample) => largest.values[sample] > DOMINANT);
    const drawn = labels.slice(Number(isDominant));
    const parts = drawn.slice(0, COLOURS.length).map((own, at) => part(this.names[own], [own], COLOURS[at]));
    const others = drawn.slice(COLOURS.length);
    if (others.length) parts.push(part(counted(others.length, "other label"), others, GREY.colour));

    const drawnShares = sharesOf(drawn);
    const beside = isDominant ? `; the rest is ${shortened(largest.title, 50)}` : "";
    const figure = {
      title: `The labels of each compared sample${beside}`,
      xTitle: "share of the sample",
      most: Math.max(0, ...samples.map((sample) => drawnShares[sample])),
      xFormat: percentTick,
      ...stackedBars(samples, parts, "label"),
    };
    const table = [columnIn(data.samples, "sample"), ...(isDominant ? [largest] : []), ...parts];
    new Figure(byId("label-mix"), "each sample's labels").show(
      (width) => rowChart(width, figure),
      "label_shares",
      rowsOf(table, this.counted),
    );
  }
}
