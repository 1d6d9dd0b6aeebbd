// A picture to draw on, with mouse or touch. A mark is a tool and its points, as [x, y] from 0 to 1.
const PATH_COLOURS = ["#ff4040", "#ffd200", "#5ae66e", "#e66eff", "#40c8ff"];
const BRUSH_COLOURS = { more: "#00c8ff80", less: "#ff404080" };
const MIN_STEP = 4; // screen pixels; a press that moves less is a pin
const LONG_SIDE = 1000; // of the canvas

export class Sketch {
  marks = [];
  tool = null; // without one, the picture is only shown
  #history = [];
  #picture = null;
  #outlines = null;
  #outlined = []; // the marks that the outlines already show
  #stroke = null;

  // `replaces(sample, mark)` says whether a visitor's new mark takes the place of one that the page came with.
  constructor(canvas, { brush, onStart, onChange, replaces }) {
    Object.assign(this, { canvas, brush, onChange, replaces });
    canvas.addEventListener("pointerdown", (event) => {
      if (!this.tool || this.#stroke || event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#stroke = { pointer: event.pointerId, mark: { tool: this.tool, points: [] } };
      this.#extend(event);
      onStart(this.#withStroke());
    });
    canvas.addEventListener("pointermove", (event) => {
      if (this.#stroke?.pointer !== event.pointerId) return;
      const { x, y } = this.#stroke.last;
      if (Math.hypot(event.clientX - x, event.clientY - y) >= MIN_STEP) this.#extend(event);
    });
    canvas.addEventListener("pointerup", (event) => {
      if (this.#stroke?.pointer !== event.pointerId) return;
      const marks = this.#withStroke();
      this.#stroke = null;
      this.#change(marks);
    });
    canvas.addEventListener("pointercancel", () => {
      this.#stroke = null;
      this.#draw();
    });
  }

  // Start anew on `picture`, or on a blank of `size`.
  show(picture, samples = [], size = picture) {
    const scale = LONG_SIDE / Math.max(size.width, size.height);
    this.canvas.width = Math.round(size.width * scale);
    this.canvas.height = Math.round(size.height * scale);
    this.canvas.style.setProperty("--shape", size.width / size.height);
    this.#picture = picture;
    this.#history = [];
    this.#stroke = null;
    this.marks = samples.map((mark) => ({ ...mark, isSample: true }));
    this.showOutlines(null);
  }

  // The `outlines` that belong to the present marks.
  showOutlines(outlines) {
    this.#outlines = outlines;
    this.#outlined = outlines ? this.marks : [];
    this.#draw();
  }

  clear() {
    if (this.marks.length) this.#change([]);
  }

  undo() {
    if (!this.#history.length) return;
    this.marks = this.#history.pop();
    this.#draw();
    this.onChange();
  }

  #change(marks) {
    this.#history.push(this.marks);
    this.marks = marks;
    this.#draw();
    this.onChange();
  }

  #withStroke() {
    const mark = this.#stroke?.mark;
    return mark ? [...this.marks.filter((old) => !(old.isSample && this.replaces(old, mark))), mark] : this.marks;
  }

  #extend(event) {
    const box = this.canvas.getBoundingClientRect();
    this.#stroke.last = { x: event.clientX, y: event.clientY };
    this.#stroke.mark.points.push([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
    this.#draw();
  }

  #draw() {
    const { width, height } = this.canvas;
    const pen = this.canvas.getContext("2d");
    const marks = this.#withStroke();
    pen.clearRect(0, 0, width, height);
    if (this.#picture) pen.drawImage(this.#picture, 0, 0, width, height);
    if (this.#outlines && this.#outlined.every((mark) => marks.includes(mark))) {
      pen.drawImage(this.#outlines, 0, 0, width, height);
    }
    pen.lineCap = pen.lineJoin = "round";

    let paths = 0;
    for (const mark of marks) {
      const points = mark.points.map(([x, y]) => [x * width, y * height]);
      if (mark.tool === "drag") drawPath(pen, points, PATH_COLOURS[paths++ % PATH_COLOURS.length]);
      else if (mark.tool === "ink") drawLine(pen, points, "white", 0.08 * height);
      else if (!this.#outlined.includes(mark)) drawLine(pen, points, BRUSH_COLOURS[mark.tool], this.brush * LONG_SIDE);
    }
  }
}

function drawLine(pen, points, colour, width) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.moveTo(points[0][0] + 0.01, points[0][1]); // so that one point is a dot
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

// A dot where it starts, and an arrowhead where it ends.
function drawPath(pen, points, colour) {
  const [x, y] = points.at(-1);
  const behind = points.findLast((point) => Math.hypot(point[0] - x, point[1] - y) > 20) ?? points[0];
  const back = Math.atan2(behind[1] - y, behind[0] - x);
  const barb = (turn) => [x + 26 * Math.cos(back + turn), y + 26 * Math.sin(back + turn)];
  for (const [paint, width] of [["black", 12], [colour, 7]]) {
    drawLine(pen, points, paint, width);
    drawLine(pen, points.slice(0, 1), paint, width + 16);
    if (points.length > 1) drawLine(pen, [barb(0.5), [x, y], barb(-0.5)], paint, width);
  }
}
