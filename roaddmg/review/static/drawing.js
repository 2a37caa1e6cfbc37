// Drawing imagery and paths in a view.

const CASING = "rgb(10 14 20 / 75%)";
const MOST_SHRINKING = 3;

/** `sheets` run from coarse to fine; a finer one is drawn only where it adds detail. */
function drawSheets(context, view, sheets, onReady) {
  context.imageSmoothingQuality = "high";
  const shown = (sheet) => sheet.pixel * view.scale * view.density;
  sheets.forEach((sheet, level) => {
    if (!level || (shown(sheets[level - 1]) > 1 && shown(sheet) * MOST_SHRINKING > 1)) {
      drawSheet(context, view, sheet, onReady);
    }
  });
}

function drawSheet(context, view, { origin, pixel, side, tiles }, onReady) {
  const span = pixel * side;
  const [left, top, right, bottom] = view.box.map((value, at) =>
    Math.floor((value - origin[at % 2]) / span),
  );
  // Edges on whole device pixels leave no seam between tiles.
  const edge = (index, axis) =>
    Math.round((origin[axis] + index * span - view.box[axis]) * view.scale * view.density) /
    view.density;
  for (let row = Math.max(top, 0); row <= bottom; row++) {
    for (let column = Math.max(left, 0); column <= right; column++) {
      const index = tiles[`${column},${row}`];
      const image = index !== undefined && picture(index, onReady);
      if (!image) continue;
      const [x, y] = [edge(column, 0), edge(row, 1)];
      context.drawImage(image, x, y, edge(column + 1, 0) - x, edge(row + 1, 1) - y);
    }
  }
}

/** Paths as one shape in the view's pixels. A point becomes a dot when stroked. */
function traced(paths, { left, top, scale }) {
  const shape = new Path2D();
  for (const path of paths) {
    const [x, y] = [(path[0] - left) * scale, (path[1] - top) * scale];
    shape.moveTo(x, y);
    if (path.length === 2) shape.lineTo(x + 0.01, y);
    for (let at = 2; at < path.length; at += 2) {
      shape.lineTo((path[at] - left) * scale, (path[at + 1] - top) * scale);
    }
  }
  return shape;
}

function stroke(context, shape, strokeStyle, lineWidth, dashes = []) {
  const lineCap = dashes.length ? "butt" : "round";
  Object.assign(context, { strokeStyle, lineWidth, lineCap, lineJoin: "round" });
  context.setLineDash(dashes);
  context.stroke(shape);
}

/** Two thin lines `width` apart, which leave the road itself in sight. */
function strokeAround(context, shape, colour, width) {
  stroke(context, shape, CASING, width + 6);
  stroke(context, shape, colour, width + 4);
  context.globalCompositeOperation = "destination-out";
  stroke(context, shape, "#000", width);
  context.globalCompositeOperation = "source-over";
}

function distanceTo([x, y], path) {
  let least = Math.hypot(x - path[0], y - path[1]);
  for (let at = 2; at < path.length; at += 2) {
    const [px, py] = [x - path[at - 2], y - path[at - 1]];
    const [dx, dy] = [path[at] - path[at - 2], path[at + 1] - path[at - 1]];
    const along = Math.min(1, Math.max(0, (px * dx + py * dy) / (dx * dx + dy * dy) || 0));
    least = Math.min(least, Math.hypot(px - along * dx, py - along * dy));
  }
  return least;
}

function covers({ origin, pixel, side, tiles }, box) {
  const [x, y] = centreOf(box).map((value, axis) => (value - origin[axis]) / (pixel * side));
  return `${Math.floor(x)},${Math.floor(y)}` in tiles;
}
