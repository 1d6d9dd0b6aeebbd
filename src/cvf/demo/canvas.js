// Drawing on a picture. `props.image` is its URL; `props.value` lists the paths as [x, y] from 0 to 1.
const COLOURS = ["#ff4040", "#40c8ff", "#ffd200", "#5ae66e", "#e66eff"];
const MIN_STEP = 4; // screen pixels; a press that moves less is a pin
const canvas = element.querySelector("canvas");
const pen = canvas.getContext("2d");
const picture = new Image();
let paths = [];
let stroke = null;

function draw() {
  if (!picture.naturalWidth) return;
  canvas.width = 900;
  canvas.height = Math.round((900 * picture.naturalHeight) / picture.naturalWidth);
  pen.drawImage(picture, 0, 0, canvas.width, canvas.height);
  pen.lineCap = pen.lineJoin = "round";
  [...paths, ...(stroke ? [stroke.points] : [])].forEach((path, index) => {
    const points = path.map(([x, y]) => [x * canvas.width, y * canvas.height]);
    for (const [colour, width] of [["black", 9], [COLOURS[index % COLOURS.length], 5]]) {
      pen.strokeStyle = colour;
      pen.lineWidth = width;
      pen.beginPath();
      points.forEach((point) => pen.lineTo(...point));
      pen.stroke();
      pen.beginPath();
      pen.arc(...points[0], 8, 0, 2 * Math.PI);
      pen.stroke();
    }
  });
}

function commit(next) {
  paths = next;
  props.value = paths.map((path) => [...path]);
  draw();
  trigger("input");
}

function extend(event) {
  const box = canvas.getBoundingClientRect();
  stroke.last = [event.clientX, event.clientY];
  stroke.points.push([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
  draw();
}

canvas.addEventListener("pointerdown", (event) => {
  if (stroke || event.button !== 0 || !picture.naturalWidth) return;
  canvas.setPointerCapture(event.pointerId);
  stroke = { pointer: event.pointerId, points: [] };
  extend(event);
});
canvas.addEventListener("pointermove", (event) => {
  if (stroke?.pointer !== event.pointerId) return;
  if (Math.hypot(event.clientX - stroke.last[0], event.clientY - stroke.last[1]) >= MIN_STEP) extend(event);
});
canvas.addEventListener("pointerup", (event) => {
  if (stroke?.pointer !== event.pointerId) return;
  const { points } = stroke;
  stroke = null;
  commit([...paths, points]);
});
canvas.addEventListener("pointercancel", () => {
  stroke = null;
  draw();
});
element.querySelector(".undo").addEventListener("click", () => commit(paths.slice(0, -1)));
element.querySelector(".clear").addEventListener("click", () => commit([]));

function load() {
  paths = [];
  picture.src = props.image;
}
picture.onload = draw;
watch("image", load);
watch("value", () => {
  if (props.value?.length) return;
  paths = [];
  draw();
});
load();
