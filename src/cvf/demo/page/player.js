// A tab's result: the video, its captions and downloads, or why there is none.
const SLACK = 0.002; // seconds, by which a file may round a frame's time

export class Player {
  #panels = [];
  #urls = [];

  constructor(section) {
    const find = (selector) => section.querySelector(selector);
    this.stage = find(".result");
    this.fit = find(".result .fit");
    this.video = find(".result video");
    this.captions = find(".captions");
    this.status = find(".status");
    this.note = find(".note");
    this.videoLink = find(".video-file");
    this.pathsLink = find(".paths-file");
    this.pause = find(".pause");

    const { video } = this;
    video.onloadedmetadata = () => {
      this.fit.style.setProperty("--shape", video.videoWidth / video.videoHeight);
      this.fit.hidden = false;
    };
    video.onerror = () => this.say("This browser cannot play H.264 video, but you can download it.");
    video.onplay = video.onpause = () => (this.pause.textContent = video.paused ? "Play" : "Pause");
    this.pause.onclick = () => (video.paused ? this.play() : video.pause());
    const caption = (_, { mediaTime }) => {
      this.#caption(mediaTime);
      video.requestVideoFrameCallback(caption);
    };
    video.requestVideoFrameCallback(caption);
    this.clear();
  }

  // Show `text` over the video, and a bar if a `share` of the work is known.
  say(text, share) {
    const bar = this.status.querySelector("progress");
    this.status.querySelector("p").textContent = text;
    this.status.classList.remove("error");
    bar.hidden = share === undefined;
    bar.value = share ?? 0;
  }

  // The video stays, dimmed, until the next is there. It can no longer be downloaded.
  outdate() {
    this.stage.classList.add("outdated");
    this.videoLink.removeAttribute("href");
    this.pathsLink.hidden = true;
    this.note.textContent = "";
  }

  clear(text = "") {
    this.outdate();
    this.say(text);
    this.fit.hidden = this.pause.disabled = true;
    this.video.removeAttribute("src");
    this.video.load();
    this.#release();
  }

  fail(error) {
    this.clear(error.message);
    this.status.classList.add("error");
  }

  // Play `result`, whose downloads are called `title`.
  show(result, title) {
    this.#release();
    const address = (name) => {
      this.#urls.push(URL.createObjectURL(result.files[name]));
      return this.#urls.at(-1);
    };
    this.video.src = address(result.video);
    Object.assign(this.videoLink, { href: address(result.download), download: `${title}.mp4` });
    if (result.trajectories) {
      Object.assign(this.pathsLink, { href: address(result.trajectories), download: `${title}.json`, hidden: false });
    }
    this.#panels = result.panels.map((captions) => {
      const cell = document.createElement("div");
      cell.append(document.createElement("span"));
      return { captions, cell };
    });
    this.captions.replaceChildren(...this.#panels.map(({ cell }) => cell));
    this.captions.style.setProperty("--columns", result.columns);
    this.#caption(0);
    this.note.textContent = result.note;
    this.stage.classList.remove("outdated");
    this.pause.disabled = false;
    this.say("");
    this.play();
  }

  play() {
    // It is refused if the next video comes first, or by a phone that saves power. Then the button plays it.
    if (this.video.src && this.stage.offsetParent) this.video.play().catch(() => this.video.onpause());
  }

  #caption(seconds) {
    for (const { captions, cell } of this.#panels) {
      const now = captions.findLast((caption) => caption.start <= seconds + SLACK) ?? captions[0];
      cell.firstChild.textContent = now.text;
      cell.classList.toggle("predicted", now.is_predicted);
    }
  }

  #release() {
    for (const url of this.#urls.splice(0)) URL.revokeObjectURL(url);
  }
}
