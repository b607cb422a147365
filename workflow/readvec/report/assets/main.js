showSamples();
if (data.ordination) showGroups();
if (data.labels) new Labels();
if (data.clusters.counts.length) new Clusters();
new Table(byId("settings"), "the settings").show(data.settings, "settings");
new Table(byId("speed"), "speed and hardware", { pageRows: 12 }).show(data.speed, "speed");
