// The legend with its totals, and the header's account of what has been reviewed.

function showLegend({ docket, decisions }) {
  const { verdicts, kind, noun } = docket.subject;
  const totals = verdicts.map(() => 0);
  for (const item of docket.items) totals[decisions.verdictOf(item)] += item.weight;
  const whole = totals.reduce((sum, total) => sum + total);
  const amount = (total) =>
    kind === "road" ? [formatNumber(total, 2), element("small", {}, " km")] : [formatNumber(total)];
  const entry = (total, ...label) =>
    element("li", {}, element("span", {}, ...label), element("b", {}, ...amount(total)));

  byId("legend").replaceChildren(
    ...verdicts.map((verdict, index) => entry(totals[index], swatch(verdict), verdict.label)),
    entry(whole, `All ${noun}`),
  );
  byId("shares").replaceChildren(
    ...verdicts.flatMap((verdict, index) => {
      const share = swatch(verdict);
      share.style.flexGrow = (100 * totals[index]) / whole;
      return totals[index] ? [share] : [];
    }),
  );
}

function showStatus({ docket, decisions }) {
  const { kind, noun } = docket.subject;
  const reviewed = (items) => items.filter((item) => decisions.isReviewed(item)).length;
  const [done, total] = [reviewed(docket.queue), docket.queue.length];
  const others = reviewed(docket.items) - done;
  const count = `${formatNumber(done)} of ${formatNumber(total)} ${kind === "road" ? "flagged" : noun}`;
  byId("status").textContent =
    (total ? `Reviewed ${count}` : "Nothing flagged") +
    (others ? ` · ${formatNumber(others)} more reviewed` : "");
  byId("remaining").textContent = total > done ? `${formatNumber(total - done)} to go` : "";
  Object.assign(byId("progress"), { max: total || 1, value: done });
  byId("unsaved").textContent = decisions.unsaved(docket) || "";
  byId("undo").disabled = !decisions.latest;
}
