// The layout: what the runs share comes first, then each kind of chart with the runs side by side.
const rowOf = (cards) => (cards.some(Boolean) ? html("div", { class: "row" }, ...cards.filter(Boolean)) : "");
const sameData = runs.every(({ classes }) =>
  ["count", "group"].every((key) => `${classes[key]}` === `${runs[0].classes[key]}`),
);
const distributions = sameData
  ? [distribution(runs[0])]
  : runs.map((run) => distribution(run, titled("Class distribution", run)));
const [againstCount, ...others] = [
  scoreAgainstCount,
  confusionMatrix,
  mostConfused,
  reliability,
  (run) => weightMap(run),
  (run) => weightMap(run, true),
].map((chart) => runs.map(chart));
const rows =
  runs.length === 1
    ? [[...distributions, groupScores(), ...againstCount, ...others.flat(), lossCurves(), validationCurves()]]
    : [[...distributions, groupScores(), validationCurves(), lossCurves()], againstCount, ...others];
const sources = runs.map(({ name, checkpoint, scored }) =>
  html(
    "p",
    {},
    `${name}: weights from ${checkpoint ?? "no checkpoint"}, scores from ${scored ? `the log folder ${scored}` : "no log"}.`,
  ),
);

document.title = runs.map((run) => run.name).join(" · ");
document
  .querySelector("main")
  .replaceChildren(
    html("h1", {}, document.title),
    rowOf([scoreTable()]),
    ...rows.map(rowOf),
    rowOf([classTable()]),
    html("footer", {}, ...sources),
  );
