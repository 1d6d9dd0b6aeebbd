// Record a clip with the visitor's camera.
const LONGEST = 15_000; // milliseconds

// Shows the camera in `preview` until `stop` is aborted, and gives the file.
export async function record(preview, stop) {
  const stream = await navigator.mediaDevices.getUserMedia({ video: true });
  try {
    stop.throwIfAborted();
    const recorder = new MediaRecorder(stream);
    const recorded = new Promise((resolve) => (recorder.ondataavailable = (event) => resolve(event.data)));
    const timer = setTimeout(() => recorder.stop(), LONGEST);
    stop.addEventListener("abort", () => recorder.stop());
    Object.assign(preview, { srcObject: stream, hidden: false });
    recorder.start();
    const data = await recorded;
    clearTimeout(timer);
    return new File([data], data.type.includes("mp4") ? "recording.mp4" : "recording.webm");
  } finally {
    for (const track of stream.getTracks()) track.stop();
    Object.assign(preview, { srcObject: null, hidden: true });
  }
}
