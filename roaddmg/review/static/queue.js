// The queue, or the items whose names match a search.

const MOST_MATCHES = 300;

/** So that "samandag" finds "Samandağ", and "inonu" finds "İnönü". */
const folded = (text) =>
  text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("ı", "i");

class QueuePanel {
  #review;
  #docket;
  /** Each listed item's row, and the state that it shows. */
  #rows = new Map();
  #current;

  constructor(review) {
    this.#review = review;
    byId("search").oninput = () => {
      this.#list();
      this.update();
    };
  }

  update() {
    const { docket, decisions, selected } = this.#review;
    if (docket !== this.#docket) {
      this.#docket = docket;
      byId("search").value = "";
      byId("search").placeholder =
        docket.subject.kind === "road" ? "Find any street" : "Find by name";
      byId("queue").classList.toggle("sheet", docket.subject.kind !== "road");
      this.#list();
    }
    for (const [item, row] of this.#rows) {
      const [verdict, reviewed] = [this.#review.verdictOf(item), decisions.isReviewed(item)];
      if (row.verdict === verdict && row.reviewed === reviewed) continue;
      Object.assign(row, { verdict, reviewed });
      row.grade.replaceChildren(swatch(verdict), verdict.label);
      row.button.classList.toggle("reviewed", reviewed);
    }
    this.#current?.removeAttribute("aria-current");
    this.#current = this.#rows.get(selected)?.button;
    this.#current?.setAttribute("aria-current", true);
    if (this.#current) this.#scrollTo(this.#current);
  }

  /** Unlike scrollIntoView, this leaves the page itself where it is. */
  #scrollTo({ offsetTop, offsetHeight }) {
    const list = byId("queue");
    const least = offsetTop + offsetHeight + Math.min(offsetHeight, 40) - list.clientHeight;
    list.scrollTop = Math.min(Math.max(list.scrollTop, least), offsetTop);
  }

  #list() {
    const wanted = folded(byId("search").value.trim());
    const matches = wanted
      ? this.#docket.items.filter((item) => folded(item.title).includes(wanted))
      : this.#docket.queue;
    const listed = wanted ? matches.slice(0, MOST_MATCHES) : matches;
    this.#rows = new Map(listed.map((item) => [item, this.#makeRow(item)]));
    const rows = new DocumentFragment();
    for (const { button } of this.#rows.values()) rows.append(button);
    if (listed.length < matches.length || !listed.length) {
      const more = `${formatNumber(matches.length - listed.length)} more; type more of the name`;
      rows.append(element("p", {}, listed.length ? more : wanted ? "No such name" : "Empty"));
    }
    byId("queue").replaceChildren(rows);
  }

  #makeRow(item) {
    const grade = element("span", { className: "grade" });
    const shown = Object.values(item.pictures).at(-1);
    const button = element(
      "button",
      {
        onclick: () => this.#review.pick(item),
        tabIndex: item.rank > 0 && !byId("search").value ? -1 : 0,
      },
      element("span", { className: "name", dir: "auto" }, item.title),
      element("span", { className: "fact" }, item.facts[0] ?? ""),
      element("span", { className: "score" }, item.score?.toFixed(2) ?? ""),
      grade,
    );
    if (item.docket.subject.kind !== "road") {
      const thumbnail = element("span", { className: "thumbnail" });
      button.prepend(thumbnail);
      if (shown !== undefined) this.#thumbnails.observe(Object.assign(thumbnail, { shown }));
    }
    return { button, grade };
  }

  /** Thumbnails are decoded as they come into sight: a drive has thousands. */
  #thumbnails = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      target.append(element("img", { src: pictureUrl(target.shown), alt: "" }));
      this.#thumbnails.unobserve(target);
    }
  });
}
