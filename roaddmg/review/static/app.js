// The review: what is selected, what a key or a button does, and the panels that show it.

class Review {
  #panels;
  #map;
  #pressSubject;

  constructor(data) {
    this.data = { imagery: {}, ...data };
    data.dockets.forEach(link);
    this.mapped = data.dockets.flatMap((docket) => docket.items.filter((item) => item.box));
    this.debris = (data.debris ?? []).map((path) => ({ path, box: boxOf([path]) }));
    this.decisions = new Decisions(data.dockets, () => this.#update());

    byId("notes").textContent = data.notes.join(" ");
    byId("credits").textContent = data.credits.join(" · ");
    document.body.classList.remove("loading");
    document.body.classList.toggle("no-map", !this.mapped.length);
    this.#map = this.mapped.length ? new MapPanel(this) : null;
    this.#panels = [this.#map, new Inspector(this), new QueuePanel(this)];
    const nouns = data.dockets.map((docket) => docket.subject.noun);
    this.#pressSubject = makeSwitch(byId("subjects"), nouns, (at) => this.#open(data.dockets[at]));
    this.#listen();
    const { latest } = this.decisions;
    this.#open(latest?.docket ?? data.dockets[0], latest);
  }

  verdictOf(item) {
    return item.docket.subject.verdicts[this.decisions.verdictOf(item)];
  }

  /** Selects by a click, after which a phone scrolls to the pictures. */
  pick(item) {
    this.#select(item);
    byId("inspector").scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  decide(verdict) {
    const item = this.selected;
    if (!item || !this.docket.subject.verdicts[verdict]) return;
    this.decisions.decide(item, verdict);
    // Someone who picked a road off the queue is working there, and stays.
    const next = item.rank === undefined ? item : this.#nextOpen(item);
    toast(
      next ? `${this.verdictOf(item).label}: ${item.title}` : "The queue is done. Save your work.",
    );
    this.#select(next ?? item);
  }

  #open(docket, after) {
    this.docket = docket;
    this.selected = this.#nextOpen(after) ?? after ?? docket.queue[0];
    this.#update();
  }

  #select(item) {
    this.selected = item;
    this.docket = item.docket;
    this.#update();
  }

  #nextOpen(after) {
    const open = this.docket.queue.filter((item) => !this.decisions.isReviewed(item));
    return open.find((item) => item.rank > after?.rank) ?? open[0];
  }

  #step(by) {
    const { queue } = this.docket;
    const rank = this.selected?.rank;
    const item = rank === undefined ? this.#nextOpen() : queue.at((rank + by) % queue.length);
    if (queue.length) this.#select(item ?? queue[0]);
  }

  #confirm() {
    if (!this.selected) return;
    // For a sample the button says Accept, whatever the automatic screening found.
    this.decide(
      this.docket.subject.kind === "sample" ? 0 : this.decisions.verdictOf(this.selected),
    );
  }

  #undo() {
    const item = this.decisions.latest;
    if (!item) return;
    this.decisions.undo();
    toast(`Undone: ${item.title}`);
    this.#select(item);
  }

  #save() {
    const { kind, noun } = this.docket.subject;
    const name = kind === "road" ? "corrected.geojson" : `corrected-${noun}.geojson`;
    this.decisions.save(this.docket, name);
    toast(`Saving ${name}`);
    this.#update();
  }

  #update() {
    this.#pressSubject(this.docket.index);
    showLegend(this);
    showStatus(this);
    for (const panel of this.#panels) panel?.update();
  }

  #listen() {
    const actions = {
      confirm: () => this.#confirm(),
      reject: () => this.decide(this.docket.subject.rejection),
      undo: () => this.#undo(),
      save: () => this.#save(),
      previous: () => this.#step(-1),
      next: () => this.#step(1),
      print: () => print(),
    };
    for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;
    // Otherwise Enter would repeat the last click rather than confirm.
    addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  #onKey(event) {
    const key = event.key.toLowerCase();
    const modified = event.ctrlKey || event.metaKey;
    if (event.target === byId("search")) {
      if (key === "enter") byId("queue").querySelector("button")?.click();
      if (key === "escape" || key === "enter") event.target.blur();
      return;
    }
    if (event.altKey || (modified && (event.shiftKey || !["z", "s"].includes(key)))) return;
    if (key === "enter" && event.target.closest("button")) return;
    const button = BUTTON_OF_KEY[key];
    if (!button && !/^[1-9b]$/.test(key)) return;
    event.preventDefault();
    // A key held down must not decide on pictures that nobody saw.
    if (event.repeat && !key.startsWith("arrow")) return;
    if (button) byId(button).click();
    else if (key === "b") this.#map?.flipDate();
    else this.decide(Number(key) - 1);
  }
}

const BUTTON_OF_KEY = {
  enter: "confirm",
  c: "confirm",
  r: "reject",
  u: "undo",
  z: "undo",
  s: "save",
  h: "marks",
  m: "widen",
  arrowleft: "previous",
  arrowright: "next",
  "+": "zoom-in",
  "=": "zoom-in",
  "-": "zoom-out",
};

/** Gives each item its docket, its place in the stream and in the queue, and its box. */
function link(docket, index) {
  docket.index = index;
  docket.items.forEach((item, at) =>
    Object.assign(item, { docket, index: at, box: item.paths.length ? boxOf(item.paths) : null }),
  );
  docket.queue = docket.queue.map((at, rank) => Object.assign(docket.items[at], { rank }));
}

new Review(await readData());
