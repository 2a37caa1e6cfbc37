// The selected item: its name, its pictures, and the buttons that decide on it.

const ROAD_MARGIN_M = 22;
const LEAST_ROAD_VIEW_M = 110;
const ROAD_OUTLINE_M = 16;
const MARK_COLOUR = "#22e3ff";

class Inspector {
  #review;
  #camera = new Camera();
  #panes;
  #item;

  constructor(review) {
    this.#review = review;
    this.#panes = [0, 1].map(() => this.#makePane());
    byId("marks").onclick = () => press(byId("marks"), document.body.classList.toggle("no-marks"));
  }

  update() {
    const { selected: item, decisions, docket } = this.#review;
    byId("inspector").classList.toggle("empty", !item);
    if (!item) {
      byId("name").textContent = "Nothing was flagged";
      byId("facts").textContent = "Choose any road on the map to look at it or to regrade it.";
      return;
    }
    if (item.docket !== this.#item?.docket) this.#makeButtons(docket.subject);
    if (item !== this.#item) this.#frame(item);
    this.#item = item;

    const verdict = this.#review.verdictOf(item);
    const reviewed = decisions.isReviewed(item);
    const model = docket.subject.verdicts.find(({ value }) => value === item.model_value);
    const facts = [...item.facts];
    if (item.score !== null) facts.push(`confidence ${item.score.toFixed(2)}`);
    if (reviewed && model && model !== verdict) facts.unshift(`was ${model.label}`);
    byId("name").textContent = byId("name").title = item.title;
    byId("facts").textContent = facts.join(" · ");
    byId("place").textContent = item.place;
    byId("verdict").replaceChildren(swatch(verdict), verdict.label);
    byId("verdict").classList.toggle("reviewed", reviewed);
    byId("position").textContent =
      item.rank === undefined
        ? "not queued"
        : [item.rank + 1, docket.queue.length].map((n) => formatNumber(n)).join(" / ");
    [...byId("verdicts").children].forEach((button, index) =>
      press(button, index === decisions.verdictOf(item)),
    );
    this.#camera.pan(0, 0);
  }

  #makeButtons({ verdicts, kind }) {
    byId("verdicts").replaceChildren(
      ...verdicts.map((verdict, index) =>
        element(
          "button",
          { onclick: () => this.#review.decide(index) },
          swatch(verdict),
          element("span", {}, verdict.label),
          element("kbd", {}, index + 1),
        ),
      ),
    );
    byId("confirm").firstChild.textContent = kind === "sample" ? "Accept" : "Confirm";
    byId("inspector").dataset.kind = kind;
  }

  #makePane() {
    const pane = {
      label: element("figcaption"),
      holder: element("figure", { className: "viewport" }),
    };
    new Viewport(pane.holder, this.#camera, {
      paint: (context, view, onReady) => pane.paint?.(context, view, onReady),
      mark: (context, view) => this.#item && this.#mark(context, view, pane.isLast),
    });
    pane.holder.append(pane.label);
    byId("pictures").append(pane.holder);
    return pane;
  }

  /** Gives each pane its picture, and points the camera at what is to be judged. */
  #frame(item) {
    const isRoad = item.docket.subject.kind === "road";
    const painters = isRoad ? this.#frameRoad(item) : this.#framePhotos(item);
    if (!painters.length) painters.push([isRoad ? "No imagery" : "The picture is missing"]);
    this.#panes.forEach((pane, index) => {
      const [label, paint] = painters[index] ?? [];
      Object.assign(pane, { paint, isLast: index === painters.length - 1 });
      pane.holder.hidden = !label;
      pane.label.textContent = label;
      if (isRoad && pane.isLast && this.#review.debris.length) {
        pane.label.append(element("small", {}, "◯ debris"));
      }
    });
  }

  #frameRoad({ box }) {
    if (!box) return [];
    const middle = centreOf(box);
    const least = grown([...middle, ...middle], (LEAST_ROAD_VIEW_M / 2) * UNITS_PER_M);
    const framed = boxOf([grown(box, ROAD_MARGIN_M * UNITS_PER_M), least]);
    const span = Math.max(framed[2] - framed[0], framed[3] - framed[1]);
    this.#camera.look(framed, 20 * UNITS_PER_M, span * 8);
    return Object.entries(this.#review.data.imagery)
      .reverse()
      .map(([label, sheets]) => [
        sheets.some((sheet) => covers(sheet, box)) ? label : `${label}: no imagery here`,
        (context, view, onReady) => drawSheets(context, view, sheets, onReady),
      ]);
  }

  #framePhotos({ size, pictures }) {
    if (!size) return [];
    this.#camera.look([0, 0, ...size], 32, Math.max(...size));
    return Object.entries(pictures).map(([label, index]) => [
      label,
      (context, { left, top, scale }, onReady) => {
        const image = picture(index, onReady);
        context.imageSmoothingQuality = "high";
        if (image)
          context.drawImage(image, -left * scale, -top * scale, size[0] * scale, size[1] * scale);
      },
    ]);
  }

  #mark(context, view, isLast) {
    const item = this.#item;
    if (item.docket.subject.kind === "road") {
      const { colour, dashed } = this.#review.verdictOf(item);
      const width = Math.max(8, ROAD_OUTLINE_M * UNITS_PER_M * view.scale);
      strokeAround(context, traced(item.paths, view), dashed ? "#fff" : colour, width);
      const debris = isLast ? this.#review.debris.filter(({ box }) => overlaps(box, view.box)) : [];
      stroke(
        context,
        traced(
          debris.map(({ path }) => path),
          view,
        ),
        MARK_COLOUR,
        1.2,
      );
    } else if (item.size) {
      stroke(context, traced(item.outline, view), MARK_COLOUR, 1.2, [5, 4]);
      if (item.heat) drawHeat(context, view, item);
    }
  }
}

function drawHeat(context, { left, top, scale }, { heat, size }) {
  const [width, height] = [size[0] / heat[0].length, size[1] / heat.length];
  heat.forEach((percents, row) =>
    percents.forEach((percent, column) => {
      if (!percent) return;
      const cell = [column * width - left, row * height - top, width, height].map((v) => v * scale);
      context.fillStyle = `rgb(255 60 0 / ${percent * 0.35}%)`;
      context.fillRect(cell[0] + 1, cell[1] + 1, cell[2] - 2, cell[3] - 2);
    }),
  );
}
