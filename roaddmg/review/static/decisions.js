// A person's decisions: kept in the browser under the page's digest, and saved as a stream.

class Decisions {
  #key = `roaddmg-review-${byId("content").dataset.digest}`;
  #dockets;
  /** [docket, item, verdict], oldest first. */
  #log = [];
  /** For each docket, the verdicts that its last saved file holds. */
  #saved = [];
  #verdicts = new Map();

  constructor(dockets, onChangeElsewhere) {
    this.#dockets = dockets;
    this.#load();
    addEventListener("storage", (event) => {
      if (event.key !== this.#key) return;
      this.#load();
      onChangeElsewhere();
    });
  }

  verdictOf(item) {
    return this.#verdicts.get(item) ?? item.verdict;
  }

  isReviewed(item) {
    return item.reviewed || this.#verdicts.has(item);
  }

  /** The item that was decided last. */
  get latest() {
    const [docket, index] = this.#log.at(-1) ?? [];
    return this.#dockets[docket]?.items[index];
  }

  decide(item, verdict) {
    this.#log.push([item.docket.index, item.index, verdict]);
    this.#verdicts.set(item, verdict);
    this.#store();
  }

  undo() {
    this.#log.pop();
    this.#replay();
    this.#store();
  }

  unsaved(docket) {
    const saved = this.#saved[docket.index] ?? {};
    return docket.items.filter((item) => this.#verdicts.get(item) !== saved[item.index]).length;
  }

  save(docket, name) {
    const lines = docket.items.map((item) => this.#line(item));
    download(name, ['{"type":"FeatureCollection","features":[\n', lines.join(",\n"), "\n]}\n"]);
    const decided = docket.items.filter((item) => this.#verdicts.has(item));
    this.#saved[docket.index] = Object.fromEntries(
      decided.map((item) => [item.index, this.#verdicts.get(item)]),
    );
    this.#store();
  }

  #line(item) {
    const { property, model_property, verdicts } = item.docket.subject;
    const tail = { ...item.tail };
    if (this.#verdicts.has(item)) {
      const verdict = this.#verdicts.get(item);
      // A sample that stays rejected keeps its reason.
      const kept = verdict === item.verdict ? tail[property] : undefined;
      tail[property] = kept ?? verdicts[verdict].value;
      tail[model_property] = item.model_value;
      tail.reviewed = true;
    }
    const members = JSON.stringify(tail).slice(1, -1);
    return `${item.head}${members && !item.head.endsWith("{") ? "," : ""}${members}}}`;
  }

  #replay() {
    this.#verdicts = new Map(
      this.#log.map(([docket, index, verdict]) => [this.#dockets[docket].items[index], verdict]),
    );
  }

  #load() {
    this.#withStorage(() => {
      const stored = JSON.parse(localStorage.getItem(this.#key));
      this.#log = stored?.log ?? [];
      this.#saved = stored?.saved ?? [];
    });
    this.#replay();
  }

  #store() {
    const state = JSON.stringify({ log: this.#log, saved: this.#saved });
    this.#withStorage(() => localStorage.setItem(this.#key, state));
  }

  #withStorage(action) {
    try {
      action();
    } catch {
      byId("warning").hidden = false;
      byId("warning").textContent =
        "This browser is not keeping your decisions. Save before you reload or close the page.";
      window.onbeforeunload = () => this.#dockets.some((each) => this.unsaved(each)) || undefined;
    }
  }
}
