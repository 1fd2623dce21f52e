// Short messages, and times in the reader's own terms.

let clearing;

export function say(text) {
  const toast = document.querySelector("#toast");
  toast.textContent = text;
  clearTimeout(clearing);
  clearing = setTimeout(() => toast.replaceChildren(), 3000 + 40 * text.length);
}

const UNITS = [["d", 86400], ["h", 3600], ["m", 60]];

export function updateTimes() {
  for (const time of document.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const ahead = (moment - Date.now()) / 1000;
    const [unit, size] = UNITS.find(([, size]) => Math.abs(ahead) >= 2 * size) ?? ["s", 1];
    const length = Math.round(Math.abs(ahead) / size) + unit;
    time.textContent = ahead > 0 ? `in ${length}` : `${length} ago`;
    time.title = moment.toLocaleString();
  }
}
