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
  mistakeTable,
  operatingPoint,
  confusionMatrix,
  mostConfused,
  reliability,
  (run) => weightMap(run),
  (run) => weightMap(run, true),
].map((chart) => runs.map(chart));
const rows =
  runs.length === 1
    ? [[...distributions, groupScores(), ...againstCount, ...others.flat(), lossCurves(), ...validationCurves()]]
    : [[...distributions, groupScores(), ...validationCurves(), lossCurves()], againstCount, ...others];

function source({ name, checkpoint, scored, scored_checkpoint: weights, scored_data: data }) {
  if (!scored) return `${name} has not been validated yet.`;
  if (!weights) return `${name}: the scores in ${scored}, which do not record their checkpoint and data.`;
  const stale = weights === checkpoint ? "" : ` ${checkpoint ?? "The last checkpoint"} has no scores.`;
  return `${name}: ${weights}, scored on ${data ?? "unnamed data"}.${stale}`;
}

const UNLIKE = "These runs were scored on different data, so their scores do not compare.";
document.title = runs.map((run) => run.name).join(" · ");
document
  .querySelector("main")
  .replaceChildren(
    html("h1", {}, document.title),
    html("header", {}, ...runs.map((run) => html("p", {}, source(run)))),
    sameSet ? "" : html("p", { class: "warning" }, UNLIKE),
    rowOf([scoreTable()]),
    ...rows.map(rowOf),
    rowOf(runs.map(likelyWrongLabels)),
    html("div", { class: "row" }, classTable()),
    chosenClass,
  );
