// What all tabs share. A tab does one thing at a time, and starting the next cancels it, so that what is shown always
// belongs to the source, marks and settings beside it.
import { Source, runJob } from "./api.js";
import { Controls } from "./controls.js";
import { Player } from "./player.js";
import { record } from "./recorder.js";
import { Sketch } from "./sketch.js";

export class Tab {
  source = null;
  #work = new AbortController();
  #isOpening = false; // meanwhile nothing else starts: the new source is run with the settings of that time

  constructor(section, setup) {
    Object.assign(this, { section, setup });
    this.player = new Player(section);
    this.controls = new Controls(section, setup.fields[section.id], () => this.changed());
    this.sketch = new Sketch(this.find("canvas"), {
      brush: setup.brush,
      onStart: (marks) => this.strokeStarted(marks),
      onChange: () => this.changed(),
      replaces: (sample, mark) => this.replaces(sample, mark),
    });
    this.find(".undo")?.addEventListener("click", () => this.sketch.undo());
    this.find(".clear")?.addEventListener("click", () => this.sketch.clear());
  }

  find(selector) {
    return this.section.querySelector(selector);
  }

  // What the visitor has to do before there can be a result, if anything.
  missing() {
    return "";
  }

  // A new source's picture, and what the tab does once it has that.
  firstPicture(source, options) {
    return source.picture(options);
  }

  opened() {}

  strokeStarted() {}

  changed() {
    if (this.missing()) this.idle(this.missing());
    else this.run();
  }

  idle(text) {
    if (this.#isOpening) return;
    this.#work.abort();
    this.player.clear(text);
    this.sketch.showOutlines(null);
  }

  run() {
    if (this.#isOpening) return;
    this.player.outdate();
    this.#start(async (options) => {
      const form = { ...this.controls.values(), marks: this.sketch.marks };
      const result = await runJob(this.section.id, form, this.source, options);
      const outlines = result.outlines ? await createImageBitmap(result.files[result.outlines]) : null;
      options.signal.throwIfAborted();
      this.player.show(result, [this.source?.title, this.section.id].filter(Boolean).join("-"));
      this.sketch.showOutlines(outlines);
    });
  }

  // Change to the source that `choose` gives. If that fails, the old picture and its marks stay.
  open(choose, samples = []) {
    this.player.clear();
    this.#start(async (options) => {
      const source = await choose(options);
      const picture = await this.firstPicture(source, options);
      options.signal.throwIfAborted();
      this.source = source;
      this.sketch.show(picture, samples);
      this.#setOpening(false);
      this.opened();
      this.changed();
    });
    this.#setOpening(true);
  }

  openExample(name, samples) {
    this.open(() => new Source(name, { description: this.setup.examples[name] }), samples);
  }

  // Offer an upload, a recording if the tab `records`, and the examples of these `names`.
  offerSources(names, { records = false } = {}) {
    const chooser = this.find("[type=file]");
    this.find(".upload").textContent = names.length > 1 ? "Upload a photo" : "Upload a clip";
    this.find(".upload").onclick = () => chooser.click();
    chooser.onchange = () => {
      const [file] = chooser.files;
      chooser.value = ""; // so that the same file can be chosen again
      if (file) this.open(() => this.#fromFile(file));
    };
    if (records && navigator.mediaDevices) this.#offerRecording();
    for (const name of names) {
      const button = Object.assign(document.createElement("button"), { textContent: name });
      button.onclick = () => this.openExample(name);
      this.find(".sources").append(button);
    }
  }

  #offerRecording() {
    const button = this.find(".record");
    let stop = null;
    const recording = async ({ signal, onStatus }) => {
      stop = new AbortController();
      button.textContent = "Stop";
      onStatus("Recording. Press Stop when you are done.");
      try {
        return this.#fromFile(await record(this.find(".camera"), AbortSignal.any([signal, stop.signal])));
      } finally {
        stop = null;
        button.textContent = "Record";
      }
    };
    button.hidden = false;
    button.onclick = () => (stop ? stop.abort() : this.open(recording));
  }

  #fromFile(file) {
    const limit = this.setup.upload_limit;
    if (file.size > limit) throw new Error(`${file.name} is past the limit of ${limit / 1e6} MB.`);
    return new Source(file.name.replace(/\.[^.]*$/, ""), { file });
  }

  #setOpening(isOpening) {
    this.#isOpening = this.find("canvas").inert = isOpening;
  }

  async #start(task) {
    this.#work.abort();
    this.#work = new AbortController();
    const { signal } = this.#work;
    const onStatus = (text, share) => signal.aborted || this.player.say(text, share);
    try {
      await Promise.resolve().then(() => task({ signal, onStatus }));
    } catch (error) {
      if (signal.aborted) return;
      this.#setOpening(false);
      this.player.fail(error);
    }
  }
}
