// An evaluation: what the verifier gained, its ablations, and its costs.

const interval = (figure, text) => known(figure?.low) && `${text(figure.low)} to ${text(figure.high)}`;
const points = (value) => (value > 0 ? "+" : "") + fixed(100 * value, 1);
const twoPlaces = (value) => fixed(value, 2);
const figureCell = (figure, text = percent) =>
  figure ? [text(figure.value), h("small", interval(figure, text))] : "–";
const pValue = (test) => `p = ${Number(test.p_value.toPrecision(2))}`;
const testCell = (test) =>
  test?.difference ? [h("span.hint", pValue(test)), "  ", figureCell(test.difference, points)] : "–";
const card = (...parts) => h(".card", section(...parts));

function evaluationTiles({ figures, verifier, tasks, coverage }) {
  const share = (name, figure) => figure && tile(name, percent(figure.value), interval(figure, percent));
  const test = verifier?.against_baseline;
  return h(".tiles", [
    tile("Tasks", count(tasks), `the pick matters in ${count(coverage.mixed)}`),
    share("pass@1", figures.pass_at_1),
    share("Verifier's pick", verifier?.selected),
    share("Oracle", figures.oracle),
    share("Gap closed", verifier?.gap_closed),
    test?.difference && tile(`Points over ${test.name}`, points(test.difference.value), pValue(test)),
  ]);
}

function picksCard({ figures, baselines, verifier }) {
  const rows = [
    { name: "pass@1", figure: figures.pass_at_1, tone: "plain" },
    ...baselines.filter(({ name }) => name !== "random").map((b) => ({ name: b.name, figure: b.selected, tone: "plain" })),
    { name: "verifier", figure: verifier?.selected, tone: "accent" },
    { name: "oracle", figure: figures.oracle, tone: "good" },
  ].filter((row) => row.figure);
  const title = "Against free baselines";
  return rows.length && card(title, "selected, with 95% intervals", intervalChart(title, rows));
}

function costCard(evaluation, results) {
  const shown = results.filter((result) => result.selected && result.cost.per_task.calls);
  if (!shown.length) return null;
  const priced = shown.every((result) => result.cost.per_task.dollars?.value);
  const units = priced ? ["dollars"] : ["uncached_input_tokens", "output_tokens"];
  const marks = shown.map(({ name, selected, cost, tone }) => (
    { name, tone, figure: selected, cost: sum(units.map((unit) => cost.per_task[unit].value)) }));
  const best = evaluation.baselines.find(({ name }) => name === evaluation.best_baseline);
  const levels = [
    { name: "oracle", value: evaluation.oracle },
    { name: best.name, value: best.selected.value },
    { name: "pass@1", value: evaluation.pass_at_1 },
  ];
  const xName = priced ? "dollars a task" : "uncached input and output tokens a task";
  return card("Accuracy against cost", null, costChart(marks, levels, xName, priced ? dollars : count));
}

/** A chart for each option that was varied, with the main setting beside its variants. */
function ablationCards([main, ...variants]) {
  const varied = ({ name }) =>
    [...name.matchAll(/(?:^| )([\w-]+)=/g)].map((match) => match[1]).join(" × ");
  return [...Map.groupBy(variants, varied)].map(([option, group]) => {
    const rows = [main, ...group].map(({ name, tone, pairwise }) => ({ name, tone, figure: pairwise.accuracy }));
    const [title, shown] = [`Varying ${option}`, rows.filter((row) => row.figure)];
    return shown.length && card(title, "pairs right, with ties as half", intervalChart(title, shown));
  });
}

function figureTables(evaluation, results) {
  const grid = (columns) =>
    table(["setting", ...Object.keys(columns)], results.map((r) => [r.name, ...Object.values(columns).map((cell) => cell(r))]));
  const cost = (per, unit, text) => (result) => figureCell(result.cost[per][unit], text);
  return [
    section("Picks and pairs", null, grid({
      selected: (r) => figureCell(r.selected),
      "over best baseline": (r) => testCell(r.against_baseline),
      ...(results.length > 1 && { "over verifier": (r) => testCell(r.against_verifier) }),
      "pairs right": (r) => figureCell(r.pairwise.right),
      tied: (r) => figureCell(r.pairwise.tied),
      AUROC: (r) => figureCell(r.auroc, twoPlaces),
      SNR: (r) => figureCell(r.signal_to_noise, twoPlaces),
      "slot A bias": (r) => figureCell(r.slot_bias, fixed),
      judged: (r) => `${count(r.judged)} of ${count(r.judged + r.failed)}`,
    })),
    section("Cost a task", `each setting as if run alone; the run itself made ${count(evaluation.spent.calls)} calls`, grid({
      calls: cost("per_task", "calls", count),
      "uncached tokens": cost("per_task", "uncached_input_tokens", count),
      "output tokens": cost("per_task", "output_tokens", count),
      dollars: cost("per_task", "dollars", dollars),
      "calls a solved task": cost("per_solved_task", "calls", count),
      "dollars a solved task": cost("per_solved_task", "dollars", dollars),
    })),
  ];
}

function calibrationCard({ held_out: checks }) {
  const rows = Object.entries(checks).map(([name, check]) => [
    name.replaceAll("_", " "),
    ...[check.log_loss, check.brier, check.overconfidence].map((figure) => figureCell(figure, fixed)),
    figureCell(check.selected),
  ]);
  return card("Calibration", "on tasks left out", table(["", "log loss", "Brier", "overconfidence", "selected"], rows));
}

function evaluationView(evaluation) {
  const results = [evaluation.verifier, ...evaluation.variants].filter(Boolean)
    .map((result, place) => ({ ...result, tone: place ? "other" : "accent" }));
  return [
    evaluationTiles(evaluation),
    evaluation.notes.length && h("ul.hint", evaluation.notes.map((note) => h("li", note))),
    h(".columns", picksCard(evaluation), costCard(evaluation, results), ablationCards(results)),
    results.length && h("details.card.figures", h("summary", h("b", "All figures and costs")), figureTables(evaluation, results)),
    evaluation.calibration && calibrationCard(evaluation.calibration),
  ];
}
