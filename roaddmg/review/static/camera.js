// What a viewport looks at. Boxes are [left, top, right, bottom]; y grows downwards.

const UNITS_PER_M = 10;

function boxOf(paths) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const path of paths) {
    path.forEach((value, at) => {
      const axis = at % 2;
      box[axis] = Math.min(box[axis], value);
      box[axis + 2] = Math.max(box[axis + 2], value);
    });
  }
  return box;
}

const grown = ([left, top, right, bottom], by) => [left - by, top - by, right + by, bottom + by];
const overlaps = (a, b) => a[0] <= b[2] && b[0] <= a[2] && a[1] <= b[3] && b[1] <= a[3];
const centreOf = (box) => [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];

/** Holds a box that must be in sight, so it serves viewports of any size, paper included. */
class Camera {
  box = [0, 0, 1, 1];
  viewports = [];
  #spans = [0, Infinity];

  /** `narrowest` and `widest` limit the box's longer side from now on. */
  look(box, narrowest, widest) {
    this.#spans = [narrowest, widest];
    this.#move(box);
  }

  pan(dx, dy) {
    this.#move(this.box.map((value, at) => value + (at % 2 ? dy : dx)));
  }

  centre([x, y]) {
    const [fromX, fromY] = centreOf(this.box);
    this.pan(x - fromX, y - fromY);
  }

  zoom(factor, about = centreOf(this.box)) {
    const span = Math.max(this.box[2] - this.box[0], this.box[3] - this.box[1]);
    const shrink = Math.min(Math.max(span / factor, this.#spans[0]), this.#spans[1]) / span;
    this.#move(this.box.map((value, at) => about[at % 2] + (value - about[at % 2]) * shrink));
  }

  /** The view in a viewport of this size. `scale` is CSS pixels per unit. */
  view(width, height) {
    const [left, top, right, bottom] = this.box;
    const scale = Math.min(width / (right - left), height / (bottom - top));
    const [x, y] = centreOf(this.box);
    const [dx, dy] = [width / 2 / scale, height / 2 / scale];
    return { scale, left: x - dx, top: y - dy, box: [x - dx, y - dy, x + dx, y + dy] };
  }

  #move(box) {
    this.box = box;
    for (const viewport of this.viewports) viewport.redraw();
  }
}
