// A picture that pans and zooms, with marks on a canvas of their own above it.

const TAP_SLOP_PX = 5;
const SCALE_BAR_PX = 110;

class Viewport {
  #holder;
  #camera;
  #scene;
  #canvases = [element("canvas"), element("canvas", { className: "marks" })];
  #scaleBar = element("div", { className: "scale-bar" });
  #pointers = new Map();
  #travelled = 0;
  #frame = 0;
  #marksAreStale = true;

  /** `scene` has paint(context, view, onReady), mark(context, view), and optionally tap. */
  constructor(holder, camera, scene) {
    this.#holder = holder;
    this.#camera = camera;
    this.#scene = scene;
    camera.viewports.push(this);
    holder.append(...this.#canvases, this.#scaleBar);
    new ResizeObserver(() => this.draw()).observe(holder);
    holder.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    holder.ondblclick = (event) => camera.zoom(2, this.#pointOf(event));
    holder.onpointerdown = (event) => this.#down(event);
    holder.onpointermove = (event) => this.#drag(event);
    holder.onpointerup = holder.onpointercancel = (event) => this.#up(event);
  }

  get view() {
    return this.#camera.view(this.#holder.clientWidth, this.#holder.clientHeight);
  }

  redraw() {
    this.#marksAreStale = true;
    this.#repaint();
  }

  draw() {
    this.#marksAreStale = true;
    this.#render(devicePixelRatio);
  }

  drawForPaper(density) {
    this.#marksAreStale = true;
    this.#render(density);
    // Chromium prints a canvas's drawing commands a few percent off scale, but its pixels truly.
    for (const canvas of this.#canvases) {
      const context = canvas.getContext("2d");
      context.putImageData(context.getImageData(0, 0, canvas.width, canvas.height), 0, 0);
    }
  }

  #repaint = () => {
    this.#frame ||= requestAnimationFrame(() => this.#render(devicePixelRatio));
  };

  #render(density) {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    if (!this.#holder.clientWidth || !this.#holder.clientHeight) return;
    const view = { ...this.view, density };
    this.#scene.paint(this.#cleared(0, density), view, this.#repaint);
    if (!this.#marksAreStale) return;
    this.#marksAreStale = false;
    this.#scene.mark(this.#cleared(1, density), view);
    this.#drawScaleBar(view.scale * UNITS_PER_M);
  }

  #cleared(layer, density) {
    const canvas = this.#canvases[layer];
    const width = Math.round(this.#holder.clientWidth * density);
    const height = Math.round(this.#holder.clientHeight * density);
    // Setting the size also clears the canvas.
    const context = Object.assign(canvas, { width, height }).getContext("2d");
    context.scale(density, density);
    return context;
  }

  #drawScaleBar(pixelsPerMetre) {
    const most = Math.min(SCALE_BAR_PX, this.#holder.clientWidth / 3) / pixelsPerMetre;
    const power = 10 ** Math.floor(Math.log10(most));
    const metres = power * ([5, 2].find((step) => step * power <= most) ?? 1);
    this.#scaleBar.style.width = `${metres * pixelsPerMetre}px`;
    this.#scaleBar.textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  }

  #pointOf({ clientX, clientY }) {
    const { left, top, scale } = this.view;
    const corner = this.#holder.getBoundingClientRect();
    return [left + (clientX - corner.left) / scale, top + (clientY - corner.top) / scale];
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    // A touchpad reports a pinch as small wheel steps with Ctrl held.
    this.#camera.zoom(2 ** (-pixels / (event.ctrlKey ? 80 : 240)), this.#pointOf(event));
  }

  #down(event) {
    if (event.button) return;
    if (!this.#pointers.size) this.#travelled = 0;
    this.#pointers.set(event.pointerId, event);
    this.#holder.setPointerCapture(event.pointerId);
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    this.#pointers.set(event.pointerId, event);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.#travelled += apart(last, event);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      this.#camera.zoom(apart(event, other) / apart(last, other) || 1, this.#pointOf(other));
    } else {
      const [from, to] = [this.#pointOf(last), this.#pointOf(event)];
      this.#camera.pan(from[0] - to[0], from[1] - to[1]);
    }
  }

  #up(event) {
    const tapped = event.type === "pointerup" && this.#travelled < TAP_SLOP_PX;
    if (this.#pointers.delete(event.pointerId) && tapped) {
      this.#scene.tap?.(this.#pointOf(event), this.view);
    }
  }
}
