// The map: imagery, every road and frame in its verdict's colour, and the selection.

const TAP_REACH_PX = 14;
const PRINT_DENSITY = 2;
const PRINT_SIZE_PX = [970, 560];
const SETTLED_MS = 400;

class MapPanel {
  #review;
  #camera = new Camera();
  #viewport;
  #home;
  #date = 0;
  #pressDate;
  #settling;

  constructor(review) {
    this.#review = review;
    const { data } = review;
    this.#home = this.#homeBox();
    this.#viewport = new Viewport(byId("map"), this.#camera, {
      paint: (context, view, onReady) => this.#paint(context, view, onReady),
      mark: (context, view) => this.#mark(context, view),
      tap: (point, view) => this.#tap(point, view),
    });
    this.#pressDate = makeSwitch(byId("dates"), Object.keys(data.imagery), (date) =>
      this.#showDate(date),
    );
    this.#showDate(0);
    this.#showAll();
    byId("zoom-in").onclick = () => this.#camera.zoom(2);
    byId("zoom-out").onclick = () => this.#camera.zoom(0.5);
    byId("zoom-all").onclick = () => this.#showAll();
    byId("widen").onclick = () => press(byId("widen"), document.body.classList.toggle("wide-map"));
    // The browser prints without waiting for a frame, so the map is laid out and drawn at once.
    addEventListener("beforeprint", () => this.#layOut(true));
    addEventListener("afterprint", () => this.#layOut(false));
  }

  update() {
    const box = this.#review.selected?.box;
    if (box && byId("map").clientWidth && !overlaps(box, this.#viewport.view.box)) {
      this.#camera.centre(centreOf(box));
    }
    this.#viewport.redraw();
  }

  flipDate() {
    this.#showDate(Object.keys(this.#review.data.imagery).length > 1 ? 1 - this.#date : 0);
  }

  #showDate(date) {
    this.#date = date;
    this.#pressDate(date);
    this.#viewport.redraw();
  }

  #paint(context, view, onReady) {
    const sheets = Object.values(this.#review.data.imagery)[this.#date] ?? [];
    drawSheets(context, view, sheets, onReady);
    // Printing cannot wait for tiles, so those it would need are loaded once the map is still.
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      const onPaper = { ...this.#camera.view(...PRINT_SIZE_PX), density: PRINT_DENSITY };
      drawSheets({ drawImage() {} }, onPaper, sheets, null);
    }, SETTLED_MS);
  }

  #layOut(printing) {
    document.body.classList.toggle("printing", printing);
    if (printing) this.#viewport.drawForPaper(PRINT_DENSITY);
    else this.#viewport.draw();
  }

  /** The imagery and what was flagged, or else what was analysed: roads reach far beyond. */
  #homeBox() {
    const { data, mapped } = this.#review;
    const isSeen = (item) => !item.docket.subject.verdicts[item.verdict].dashed;
    const wanted = mapped.filter(data.ground ? (item) => item.rank !== undefined : isSeen);
    const boxes = (wanted.length || data.ground ? wanted : mapped).map((item) => item.box);
    const box = boxOf([...(data.ground ?? []), ...boxes]);
    return data.ground ? box : grown(box, 50 * UNITS_PER_M + (box[2] - box[0]) * 0.05);
  }

  #showAll() {
    const [left, top, right, bottom] = boxOf([
      this.#home,
      ...this.#review.mapped.map((i) => i.box),
    ]);
    this.#camera.look(this.#home, 30 * UNITS_PER_M, 2 * Math.max(right - left, bottom - top));
  }

  #mark(context, view) {
    const { data, mapped, decisions, selected } = this.#review;
    const inSight = grown(view.box, 20 / view.scale);
    const groups = data.dockets.map((docket) => docket.subject.verdicts.map(() => []));
    for (const item of mapped) {
      if (!overlaps(item.box, inSight)) continue;
      groups[item.docket.index][decisions.verdictOf(item)].push(...item.paths);
    }
    const roadWidth = Math.min(5, Math.max(1.6, 4.5 * Math.sqrt(view.scale * UNITS_PER_M)));
    const widthOf = ({ subject }) => (subject.kind === "road" ? roadWidth : roadWidth + 5);
    for (const docket of data.dockets) {
      const { verdicts, rejection, kind } = docket.subject;
      for (let verdict = verdicts.length - 1; verdict >= 0; verdict--) {
        const shape = traced(groups[docket.index][verdict], view);
        const { colour, dashed } = verdicts[verdict];
        const width = widthOf(docket);
        if (verdict < rejection || kind !== "road") {
          stroke(context, shape, dashed ? "#fff" : CASING, width + 2);
          stroke(context, shape, colour, width);
        } else {
          const thin = Math.max(1, width * 0.45);
          if (dashed || thin > 1.2) stroke(context, shape, dashed ? colour : CASING, thin + 1.2);
          stroke(context, shape, dashed ? "#fff" : colour, thin, dashed ? [4, 4] : []);
        }
      }
    }
    if (selected?.box && !document.body.classList.contains("printing")) {
      const shape = traced(selected.paths, view);
      const width = widthOf(selected.docket);
      stroke(context, shape, "rgb(56 189 248 / 55%)", width + 18);
      stroke(context, shape, "#fff", width + 6);
      stroke(context, shape, this.#review.verdictOf(selected).colour, width + 1);
    }
  }

  #tap(point, view) {
    let [nearest, least] = [null, TAP_REACH_PX / view.scale];
    const around = grown([...point, ...point], least);
    for (const item of this.#review.mapped.filter(({ box }) => overlaps(box, around))) {
      // A frame lies on its road, and must still be within reach.
      const lead = item.docket.subject.kind === "frame" ? 5 / view.scale : 0;
      const distance = Math.min(...item.paths.map((path) => distanceTo(point, path))) - lead;
      if (distance < least) [nearest, least] = [item, distance];
    }
    if (nearest) this.#review.pick(nearest);
  }
}
