// Why the classes fail: mistakes by kind, the operating point, and one class in detail.
const RATES = ["precision", "recall", "F1"];
const gallery = (pictures) =>
  html(
    "div",
    { class: "pictures" },
    ...pictures.map(([src, words]) =>
      html("figure", {}, html("img", { src, alt: words ?? "" }), html("figcaption", {}, words ?? "")),
    ),
  );
const grid = (header, rows, attributes) =>
  table(header, html("tbody", {}, ...rows.map((cells) => row("td", cells))), attributes);

function mistakeTable(run) {
  const { kinds, errors, costs, proposal_recall: recall } = run.samples ?? {};
  if (!costs?.all) return null;
  const groups = Object.keys(errors);
  const cell = (group, kind) =>
    html("td", {}, whole(errors[group][kind]), html("small", {}, percent(costs[group][kind])));
  const rows = kinds.map((name, kind) => [name, ...groups.map((group) => cell(group, kind))]);
  if (recall) rows.push(["proposal recall, %", ...groups.map((group) => percent(recall[group]))]);
  const note =
    "Each kind's number, among detections of any score, and below it the AP50 that mending it would gain. " +
    (recall ? "Proposal recall is the share of objects that the first stage finds." : "");
  return card(titled("Mistakes", run), note, grid(["", ...groups], rows, { class: "mistakes" }));
}

function operatingPoint(run) {
  const { rates, point } = run.samples ?? {};
  if (!rates?.all) return null;
  const rows = Object.entries(rates).map(([group, own]) => [group, ...own.map(percent)]);
  const warmed = point.temperature ? ` At the temperature ${point.temperature}, ECE is ${percent(point.ece)}.` : "";
  const at = run.confusion ? `Of each image's best class.${warmed}` : "At each class's threshold.";
  const note = `${at}${point.chosen_on ? ` That was chosen on ${point.chosen_on}.` : ""}`;
  return card(titled("Precision and recall", run), note, grid(["", ...RATES], rows));
}

function likelyWrongLabels(run) {
  if (!run.pictures?.suspects?.length) return null;
  const note = "The scored samples that the model is surest are of another class. mra-mm suspects checks training labels.";
  return card(titled("Likely wrong labels", run), note, gallery(run.pictures.suspects));
}

const chosenClass = html("div", { class: "row", id: "chosen" });

function classDetail(run, name) {
  const label = run.classes.name.indexOf(name);
  if (label < 0 || !run.samples) return "";
  const { kinds, by_class: own } = run.samples,
    shown = run.pictures?.by_class?.[label];
  const facts = [
    ...kinds.map((kind, index) => [kind, whole(own.errors[label][index])]),
    ...own.taken_for[label].map(([other, times]) => [`taken for ${other}`, whole(times)]),
    ...RATES.map((rate, index) => [rate, percent(own.rates[label][index])]),
    ["threshold", own.threshold[label]?.toPrecision(2) ?? "–"],
  ].filter(([, value]) => value !== "–");
  const part = (words, pictures) => (pictures?.length ? [html("p", {}, words), gallery(pictures)] : []);
  return card(
    titled(name, run),
    describeClass(run, label).split("\n").slice(-2).join("; "),
    ...part("Its worst mistakes", shown?.mistakes),
    ...part(
      "Training examples",
      shown?.examples.map((src) => [src]),
    ),
    run.pictures && !shown ? html("p", {}, "The page has pictures of the scored classes, the lowest first, up to 7 MB.") : "",
    grid(["", ""], facts),
  );
}

function showClass(name) {
  chosenClass.replaceChildren(...runs.map((run) => classDetail(run, name)));
  chosenClass.scrollIntoView({ block: "nearest" });
}
