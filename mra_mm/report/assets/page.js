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
function scoreSource({ scored, scored_checkpoint: checkpoint, scored_data: data }) {
  if (!scored) return "scores from no log";
  const of = checkpoint ? `, of ${checkpoint} on ${data ?? "unnamed data"}` : ", which does not record their checkpoint";
  return `scores from the log folder ${scored}${of}`;
}

const sources = runs.map((run) =>
  html(
    "p",
    {},
    `${run.name}: weights from ${run.checkpoint ?? "no checkpoint"}, ${scoreSource(run)}.`,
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
