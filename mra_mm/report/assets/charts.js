// The charts. Each returns a card, or null when the run lacks its data.
const { runs, colours } = JSON.parse(document.getElementById("data").textContent);
const RUN_COLOURS = ["var(--first)", "#cc79a7", "#e69f00", "#56b4e9", "#7a52c7", "#8a9a2b"];
const hue = (index) => `hsl(${(index * 137.5) % 360} 65% ${36 + 9 * (index % 3)}%)`;
const RUN_SERIES = runs.map((run, index) => [run.name, RUN_COLOURS[index] ?? hue(index)]);
const MOST_CELLS = 100,
  MOST_NAMED = 200;

for (const [index, run] of runs.entries()) {
  const { count } = run.classes;
  run.colour = RUN_SERIES[index][1];
  run.byCount = [...count.keys()].sort((a, b) => count[b] - count[a]);
}

const card = (title, note, ...body) => html("section", {}, html("h2", {}, title), html("p", {}, note), ...body);
const titled = (title, run) => (runs.length > 1 ? `${title}: ${run.name}` : title);
const dotSize = (classes) => Math.max(2.2, Math.min(8, 65 / Math.sqrt(classes)));
const scoreAxis = (values, label) => linear(0, Math.min(100, 1.15 * Math.max(0.01, largest(values))) * 1.02, label);

function groupLegend({ groups, classes }) {
  const size = (group) => classes.group.filter((own) => own === group).length;
  return legend(groups.map((name, group) => [`${name} (${whole(size(group))})`, colours[group]]).reverse());
}

function describeClass({ classes, groups, score_name, samples }, label) {
  const { name, count, group, score } = classes,
    ends = samples?.by_class.interval[label];
  const size = `${whole(count[label])} training images, ${groups[group[label]]}`;
  const sure = ends ? ` (${range(ends)}, from ${whole(samples.by_class.tested[label])} samples)` : "";
  return `${name[label]}\n${size}\n${score_name} ${percent(score[label])}${sure}`;
}

const behind = ({ classes, samples }) => `${whole(classes)} classes, ${whole(samples)} samples`;

// Each point is [x, y, label].
function dotsByGroup(plot, run, points) {
  for (const group of [2, 1, 0]) {
    const own = points.filter((point) => run.classes.group[point[2]] === group);
    plot.dots(own, colours[group], dotSize(points.length), 0.75);
  }
}

function distribution(run, title = "Class distribution") {
  const { count, group } = run.classes,
    size = count.length;
  const most = largest(count),
    least = smallest(count.filter(Boolean));
  const plot = new Plot(title, linear(0, size, "classes, largest first", 1), logarithmic(most, "training images"));
  const width = size > 60 ? 1 : 0.85;
  for (const [index, colour] of colours.entries()) {
    const ranks = [...count.keys()].filter((rank) => group[run.byCount[rank]] === index);
    plot.bars(
      ranks.map((rank) => [rank, rank + width, count[run.byCount[rank]]]),
      colour,
    );
  }
  plot.onHover((x) => {
    const label = run.byCount[Math.floor((size * (x - LEFT)) / (RIGHT - LEFT))];
    return label === undefined ? null : describeClass(run, label);
  });
  const note = `${whole(size)} classes of ${whole(least)} to ${whole(most)} images: imbalance ${short(most / least)}.`;
  return card(title, note, plot.node, groupLegend(run));
}

function groupScores() {
  const [{ groups }] = runs,
    label = [...new Set(runs.map((run) => run.score_name))].join(" or ");
  const scores = runs.flatMap((run) => run.group_scores).filter((score) => score != null);
  if (!scores.length) return null;
  const highs = runs.flatMap((run) => run.group_keys.map((key) => run.samples?.intervals[key]?.[1] ?? 0));
  const plot = new Plot("Group scores", bare(linear(0, 3, "")), scoreAxis([...scores, ...highs], `${label}, %`));
  const bars = [];
  const width = Math.min(0.5, 0.84 / runs.length);
  for (const [group, name] of groups.entries()) {
    const middle = 2.5 - group;
    plot.text(plot.x(middle), BOTTOM + 15, name);
    for (const [index, run] of runs.entries()) {
      const left = middle + (index - runs.length / 2) * width,
        score = run.group_scores[group];
      if (score != null) plot.bars([[left, left + 0.92 * width, score]], runs.length > 1 ? run.colour : colours[group]);
      const key = run.group_keys[group],
        ends = run.samples?.intervals[key],
        centre = left + 0.46 * width;
      if (ends)
        plot.line(
          ends.map((end) => [centre, end]),
          "var(--ink)",
          { "stroke-width": 1.2 },
        );
      if (runs.length < 5) plot.text(plot.x(centre), plot.y(ends?.[1] ?? score ?? 0) - 4, percent(score));
      const sure = ends ? ` (${range(ends)})\n${behind(run.samples.support[key])}` : "";
      bars.push([left, left + width, `${run.name}\n${name}: ${percent(score)}${sure}`]);
    }
  }
  plot.onBars(bars, ([, , text]) => text);
  const note = "The mean over each group's classes. A line is the 95% interval.";
  return card("Group scores", note, plot.node, runs.length > 1 ? legend(RUN_SERIES) : "");
}

function curves(title, note, key, xLabel, yLabel) {
  const series = runs.flatMap((run) => {
    let offset = 0; // a second stage counts from 0 again
    return run.stages.map((stage, index) => {
      const points = stage[key].map(([x, y]) => [x + offset, y, run]);
      offset = points.at(-1)?.[0] ?? offset;
      return { run, points, dashes: index ? "5 3" : "none" };
    });
  });
  const all = series.flatMap(({ points }) => points);
  if (!all.length) return null;
  const xAxis = linear(0, 1.02 * largest(all.map(([x]) => x)), xLabel, 1);
  const plot = new Plot(title, xAxis, linear(0, 1.08 * largest(all.map(([, y]) => y)), yLabel));
  for (const { run, points, dashes } of series) {
    plot.line(points, run.colour, { "stroke-dasharray": dashes });
    if (points.length < 30) plot.dots(points, run.colour, 5);
  }
  plot.onNearest(all, ([x, y, run]) => `${run.name}\n${xLabel} ${whole(Math.round(x))}: ${y}`);
  const stages = runs.some((run) => run.stages.length > 1) ? " A second stage is dashed." : "";
  return card(title, note + stages, plot.node, runs.length > 1 ? legend(RUN_SERIES) : "");
}

const lossCurves = () => curves("Training loss", "The sum of each method's own terms.", "loss", "step", "loss");

function validationCurves() {
  const names = (values) => [...new Set(values)].join(" or ");
  const score = names(runs.map((run) => run.curve_name)),
    unit = names(runs.map((run) => run.stages[0].unit));
  return [
    curves("Validation", "The score at each validation during training.", "val", unit, `${score}, %`),
    curves("Validation loss", "Cross-entropy. It rises when the model grows too sure.", "val_loss", unit, "loss"),
  ];
}

function scoreAgainstCount(run) {
  const { count, score } = run.classes,
    title = titled("Score against count", run);
  const points = run.byCount
    .filter((label) => score[label] != null)
    .map((label) => [count[label], score[label], label]);
  if (!points.length) return null;
  const yAxis = scoreAxis(
    runs.map(({ classes }) => largest(classes.score)),
    `${run.score_name}, %`,
  );
  const plot = new Plot(title, logarithmic(largest(count), "training images"), yAxis);
  dotsByGroup(plot, run, points);
  plot.line(runningMean(points), "var(--ink)");
  plot.onNearest(points, ([, , label]) => describeClass(run, label));
  return card(
    title,
    "A dot is a class. The line joins the means of classes of like size.",
    plot.node,
    groupLegend(run),
  );
}

function runningMean(points) {
  const parts = Math.min(12, Math.floor(points.length / 8));
  return Array.from({ length: parts }, (_, part) => {
    const own = points.slice(
      Math.floor((part * points.length) / parts),
      Math.floor(((part + 1) * points.length) / parts),
    );
    return [own[own.length >> 1][0], own.reduce((sum, [, score]) => sum + score, 0) / own.length];
  });
}

function confusionMatrix(run) {
  if (!run.confusion) return null;
  const size = run.byCount.length,
    cells = Math.min(size, MOST_CELLS),
    title = titled("Confusion matrix", run);
  const members = Array.from({ length: cells }, () => []),
    cellOf = [];
  for (const [rank, label] of run.byCount.entries()) {
    cellOf[label] = Math.floor((rank * cells) / size);
    members[cellOf[label]].push(label);
  }
  const matrix = members.map(() => new Array(cells).fill(0)),
    totals = new Array(cells).fill(0),
    commonest = new Map();
  for (const [truth, guess, images] of run.confusion) {
    const place = cellOf[truth] * cells + cellOf[guess];
    if (images > (commonest.get(place)?.[2] ?? 0)) commonest.set(place, [truth, guess, images]);
    matrix[cellOf[truth]][cellOf[guess]] += images;
    totals[cellOf[truth]] += images;
  }
  const down = { ...bare(linear(0, cells, "true class, largest at the top")), share: (row) => 1 - row / cells };
  const plot = new Plot(title, bare(linear(0, cells, "predicted class, largest first")), down);
  shadeCells(
    plot,
    matrix.map((row, index) => row.map((images) => images / (totals[index] || 1))),
  );
  for (const [cell, [label]] of members.entries()) {
    const d = `M${plot.x(cell)} ${BOTTOM + 5}H${plot.x(cell + 1)}M${LEFT - 5} ${plot.y(cell)}V${plot.y(cell + 1)}`;
    plot.add("path", {
      d,
      stroke: colours[run.classes.group[label]],
      "stroke-width": 5,
      "shape-rendering": "crispEdges",
    });
  }
  const name = ([first, ...others]) => run.classes.name[first] + (others.length ? ` and ${others.length} more` : "");
  plot.onHover((x, y) => {
    const row = Math.floor((cells * (y - TOP)) / (BOTTOM - TOP)),
      column = Math.floor((cells * (x - LEFT)) / (RIGHT - LEFT));
    if (matrix[row]?.[column] === undefined) return null;
    const pair = size > cells && commonest.get(row * cells + column);
    const often = pair ? `\nmost often ${run.classes.name[pair[0]]} as ${run.classes.name[pair[1]]}` : "";
    return `true: ${name(members[row])}\npredicted: ${name(members[column])}\n${matrix[row][column]} of ${totals[row]} images${often}`;
  });
  const merged = size > cells ? ` A cell joins about ${Math.round(size / cells)} classes of like size.` : "";
  return card(title, `A stronger shade is a larger share of the row.${merged}`, plot.node, groupLegend(run));
}

// One path for each of 16 shades. The square root keeps small shares visible.
function shadeCells(plot, shares) {
  const paths = new Array(17).fill("");
  for (const [row, values] of shares.entries()) {
    for (const [column, share] of values.entries()) {
      const corner = `M${plot.place([column, row])}H${plot.x(column + 1).toFixed(1)}`;
      if (share)
        paths[Math.ceil(16 * Math.sqrt(share))] +=
          `${corner}V${plot.y(row + 1).toFixed(1)}H${plot.x(column).toFixed(1)}`;
    }
  }
  for (const [shade, d] of paths.entries()) if (d) plot.add("path", { d, fill: "var(--first)", opacity: shade / 16 });
}

function reliability(run) {
  if (!run.reliability) return null;
  const title = titled("Reliability", run),
    width = 100 / run.reliability.length;
  const bins = run.reliability
    .map((bin, index) => ({ ...bin, left: index * width, accuracy: (100 * bin.correct) / bin.count }))
    .filter((bin) => bin.count);
  const total = bins.reduce((sum, bin) => sum + bin.count, 0);
  const plot = new Plot(title, linear(0, 100, "confidence, %"), linear(0, 100, "%"));
  plot.bars(
    bins.map((bin) => [bin.left + 0.4, bin.left + width - 0.4, (100 * bin.count) / total]),
    "var(--axis)",
  );
  plot.line(
    [
      [0, 0],
      [100, 100],
    ],
    "#8b93a3",
    { "stroke-dasharray": "4 4", "stroke-width": 1 },
  );
  const points = bins.map((bin) => [(100 * bin.confidence_sum) / bin.count, bin.accuracy, bin.count]);
  plot.line(points, run.colour);
  plot.dots(points, run.colour, 6);
  plot.onBars(
    bins.map(({ left }, index) => [left, left + width, ...points[index]]),
    ([, , x, y, count]) => `${whole(count)} images\nconfidence ${percent(x)}, accuracy ${percent(y)}`,
  );
  const note = `The mean gap to the diagonal is the ECE, ${percent(run.scores.ECE)}%. Below it, the model is too sure.`;
  return card(
    title,
    note,
    plot.node,
    legend([
      ["accuracy", run.colour],
      ["share of the images", "var(--axis)"],
    ]),
  );
}

function weightMap(run, byCluster = false) {
  const { x, y, norm, cluster } = run.map ?? {};
  if (!x || (byCluster && !cluster)) return null;
  const title = titled(byCluster ? "AHRL's clusters" : "Class weights", run);
  const axis = (values) => {
    const low = smallest(values),
      high = largest(values),
      margin = 0.05 * (high - low);
    return bare(linear(low - margin, high + margin, ""));
  };
  const plot = new Plot(title, axis(x), axis(y)),
    points = x.map((_, label) => [x[label], y[label], label]);
  const extra = (label) => `\nweight norm ${norm[label]}${cluster ? `\ncluster ${cluster[label]}` : ""}`;
  plot.onNearest(points, ([, , label]) => describeClass(run, label) + extra(label));
  if (!byCluster) {
    dotsByGroup(plot, run, points);
    if (points.length <= MOST_NAMED) plot.name(points, (label) => run.classes.name[label]);
    return card(title, "t-SNE of the weights' directions: neighbours look alike.", plot.node, groupLegend(run));
  }
  const members = new Map(cluster.map((index) => [index, []]));
  for (const point of points) members.get(cluster[point[2]]).push(point);
  for (const [index, own] of members) plot.dots(own, hue(index), dotSize(points.length), 0.85);
  return card(title, `The same map, with a colour for each of the ${whole(members.size)} clusters.`, plot.node);
}
