// The tables.
const PAGE_ROWS = 25,
  CONFUSED_ROWS = 10;

const row = (tag, cells) =>
  html("tr", {}, ...cells.map((cell) => (cell.tagName === tag.toUpperCase() ? cell : html(tag, {}, cell))));
const table = (header, body, attributes = {}) =>
  html("div", { class: "scroll" }, html("table", attributes, html("thead", {}, row("th", header)), body));
const classCell = ({ classes }, label) =>
  html("td", { title: classes.name[label] }, swatch(colours[classes.group[label]]), classes.name[label]);

function scoreTable() {
  const keys = [...new Set(runs.flatMap((run) => Object.keys(run.scores)))];
  const best = (key) =>
    (key === "ECE" ? smallest : largest)(runs.map((run) => run.scores[key]).filter((v) => v != null));
  const cell = (key, value) =>
    html("td", runs.length > 1 && value === best(key) ? { class: "best" } : {}, percent(value));
  const rows = runs.map((run) =>
    row("td", [html("td", {}, swatch(run.colour), run.name), ...keys.map((key) => cell(key, run.scores[key]))]),
  );
  const unscored = runs.filter((run) => !run.scored).map((run) => ` ${run.name} has not been validated yet.`);
  const behind = runs
    .filter((run) => run.scored_checkpoint && run.scored_checkpoint !== run.checkpoint)
    .map((run) => ` ${run.name}: ${run.checkpoint ?? "no checkpoint"} has no scores, and these are of ${run.scored_checkpoint}.`);
  const note = `In percent, from the latest validation or test of each run's checkpoint.${[...unscored, ...behind].join("")}`;
  return card("Scores", note, table(["run", ...keys], html("tbody", {}, ...rows), { id: "scores" }));
}

function mostConfused(run) {
  if (!run.confusion) return null;
  const tested = [];
  for (const [truth, , images] of run.confusion) tested[truth] = (tested[truth] ?? 0) + images;
  const pairs = run.confusion
    .filter(([truth, guess]) => truth !== guess)
    .sort((a, b) => b[2] - a[2] || tested[a[0]] - tested[b[0]]);
  const rows = pairs
    .slice(0, CONFUSED_ROWS)
    .map(([truth, guess, images]) =>
      row("td", [classCell(run, truth), classCell(run, guess), `${images} of ${tested[truth]}`]),
    );
  const body = table(["true class", "taken for", "images"], html("tbody", {}, ...rows), { class: "confused" });
  return card(titled("Most confused", run), rows.length ? "The commonest mistakes." : "No mistakes.", body);
}

// Each of the first run's classes, with its score in every run that has a class of that name.
function classColumns() {
  const [first] = runs,
    { name, count, group } = first.classes;
  const scores = ({ classes }) => {
    if (name.every((own, label) => own === classes.name[label])) return classes.score;
    const byName = new Map(classes.name.map((own, label) => [own, classes.score[label]]));
    return name.map((own) => byName.get(own));
  };
  const title = (run) => (runs.length > 1 ? run.name : `${run.score_name}, %`);
  return [
    { title: "class", values: name, show: (_, label) => classCell(first, label) },
    { title: "images", values: count, show: whole },
    { title: "group", values: group, show: (index) => first.groups[index] },
    ...runs.map((run) => ({ title: title(run), values: scores(run), show: percent })),
  ];
}

function classTable() {
  const columns = classColumns(),
    names = columns[0].values,
    body = html("tbody"),
    status = html("span");
  const search = html("input", { type: "search", placeholder: "Find a class", "aria-label": "Find a class" });
  const [previous, next] = ["Previous", "Next"].map((text) => html("button", {}, text));
  const header = columns.map(({ title }) => html("th", {}, html("button", {}, title)));
  const collator = new Intl.Collator("en", { numeric: true });
  let order = [...runs[0].byCount],
    start = 0;

  function show(from) {
    const wanted = search.value.trim().toLowerCase();
    const found = order.filter((label) => names[label].toLowerCase().includes(wanted));
    const shown = found.slice((start = from), from + PAGE_ROWS);
    body.replaceChildren(
      ...shown.map((label) =>
        row(
          "td",
          columns.map(({ values, show }) => show(values[label], label)),
        ),
      ),
    );
    status.textContent = shown.length
      ? `${whole(from + 1)} to ${whole(from + shown.length)} of ${whole(found.length)}`
      : "No class";
    previous.disabled = from === 0;
    next.disabled = from + PAGE_ROWS >= found.length;
  }

  function sortBy(index) {
    const { values } = columns[index],
      sign = header[index].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const compare = index ? (a, b) => a - b : collator.compare;
    for (const cell of header) cell.removeAttribute("aria-sort");
    header[index].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // A class without a score goes last either way.
    order.sort((a, b) => (values[a] == null) - (values[b] == null) || sign * compare(values[a], values[b]) || 0);
    show(0);
  }

  for (const [index, cell] of header.entries()) cell.addEventListener("click", () => sortBy(index));
  search.addEventListener("input", () => show(0));
  previous.addEventListener("click", () => show(start - PAGE_ROWS));
  next.addEventListener("click", () => show(start + PAGE_ROWS));
  show(0);
  const controls = html("div", { class: "controls" }, search, previous, next, status);
  return card("Classes", "Click a heading to sort.", controls, table(header, body, { id: "classes" }));
}
