// What is particular to each tab. Each is made when it is first shown.
import { Tab } from "./tab.js";

class DragTab extends Tab {
  constructor(section, setup) {
    super(section, setup);
    this.find("canvas").classList.add("drawable");
    this.find(".without-sam").hidden = setup.has_sam;
    this.tools = [...section.querySelectorAll("[data-tool]")];
    for (const button of this.tools) button.onclick = () => this.choose(button.dataset.tool);
    this.find(".clear").addEventListener("click", () => this.choose("drag"));
  }

  choose(tool) {
    this.sketch.tool = tool;
    for (const button of this.tools) button.setAttribute("aria-pressed", button.dataset.tool === tool);
  }

  replaces(sample, mark) {
    return mark.tool === "drag";
  }

  opened() {
    this.choose("drag");
    this.source.prepare();
  }

  // An outline depends on where a drag starts, so any short drag from there has it found in the meantime.
  strokeStarted(marks) {
    const { tool, points } = marks.at(-1);
    const [x, y] = points[0];
    if (tool === "drag") this.source.prepare(marks.with(-1, { tool, points: [[x, y], [x + 0.01, y]] }));
  }
}

class Animate extends DragTab {
  constructor(section, setup) {
    super(section, setup);
    this.offerSources(setup.photos);
    this.openExample(setup.opening.source, setup.opening.marks);
  }

  missing() {
    const moves = this.sketch.marks.some((mark) => mark.tool === "drag") || this.controls.values().camera !== "still";
    return moves ? "" : "Drag on the photo, and its video plays here.";
  }
}

class Steer extends DragTab {
  constructor(section, setup) {
    super(section, setup);
    this.offerSources(["bunny"], { records: true });
    this.openExample("bunny");
  }
}

class Predict extends Tab {
  #isScrubbing = false;

  constructor(section, setup) {
    super(section, setup);
    this.slider = this.controls.inputs.moment;
    this.slider.addEventListener("input", () => {
      this.idle("Let go to predict from here.");
      this.#scrub();
    });
    this.slider.addEventListener("pointerup", () => this.changed()); // where it began, it fires no change
    this.offerSources(["bunny"], { records: true });
    this.openExample("bunny");
  }

  // A quarter of the way in. Motion takes two frames to see, so the first is not on offer.
  static firstMoment(source) {
    return Math.ceil((source.num_frames - 1) / 4);
  }

  async firstPicture(source, options) {
    return source.use(options, () => source.picture(options, Predict.firstMoment(source)));
  }

  opened() {
    const { num_frames, fps } = this.source;
    const describe = (frame) => `${(frame / fps).toFixed(2)} s`;
    Object.assign(this.slider, { min: Math.min(1, num_frames - 1), max: num_frames - 1, describe });
    this.controls.set("moment", Predict.firstMoment(this.source));
  }

  // Show the slider's frame, with one request under way at a time.
  async #scrub() {
    if (this.#isScrubbing || !this.source) return;
    const { source } = this;
    const frame = this.slider.value;
    this.#isScrubbing = true;
    const picture = await source.picture({}, frame).catch(() => null); // the prediction reports what is wrong
    this.#isScrubbing = false;
    if (picture && source === this.source) this.sketch.show(picture);
    if (frame !== this.slider.value) this.#scrub();
  }
}

// An edit takes long, so it waits to be asked.
class Edit extends Tab {
  constructor(section, setup) {
    super(section, setup);
    this.player.video.controls = true;
    this.find(".make").onclick = () => this.run();
    this.offerSources(["bunny"], { records: true });
    this.openExample("bunny");
  }

  missing() {
    const seconds = (this.source.num_frames / this.source.fps).toFixed(1);
    return `${this.source.title} is ${seconds} s long. Choose an edit, and press “Make the video”.`;
  }
}

class Digits extends Tab {
  constructor(section, setup) {
    super(section, setup);
    this.find("canvas").classList.add("drawable");
    this.find(".another").onclick = () => {
      this.controls.set("seed", this.controls.values().seed + 1);
      this.changed();
    };
    this.sketch.tool = "ink";
    this.sketch.show(null, setup.first_digits, { width: 2, height: 1 });
    this.changed();
  }

  static isLeft(mark) {
    return mark.points.reduce((sum, [x]) => sum + x, 0) < mark.points.length / 2;
  }

  replaces(sample, mark) {
    return Digits.isLeft(sample) === Digits.isLeft(mark);
  }

  missing() {
    return new Set(this.sketch.marks.map(Digits.isLeft)).size === 2 ? "" : "Draw a digit in each half.";
  }
}

export const TABS = { animate: Animate, predict: Predict, steer: Steer, edit: Edit, digits: Digits };
