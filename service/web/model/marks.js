// The segments' numbers and names on the map.

const INK = "#14213d";
const RADIUS = 10;
const MOST_MARKS = 20;
const SHORT_NAME = 18;
const MOST_NAMES = 8;
const LIFT = 52;

/** Numbers at the centres. Names too, if they are few and short enough to hide no rows. */
export function paintMarks(pen, marks, opened, width) {
  const font = `700 12px ${getComputedStyle(pen.canvas).fontFamily}`;
  Object.assign(pen, { font, globalAlpha: 1, textAlign: "center", textBaseline: "middle" });
  const nameOf = ({ id }) => opened.segment(id).name;
  const chosen = marks.filter(({ id }) => id === opened.selected);
  const others = marks.length > MOST_MARKS ? [] : marks.filter(({ id }) => id !== opened.selected);
  for (const mark of [...others, ...chosen]) paintNumber(pen, mark, mark === chosen[0]);
  if (marks.length > MOST_NAMES || marks.some((mark) => nameOf(mark).length > SHORT_NAME)) return;
  const taken = [];
  for (const mark of [...chosen, ...others]) {
    const text = nameOf(mark);
    const half = pen.measureText(text).width / 2 + 9;
    const [x, y] = mark.place;
    const box = { x: Math.max(half + 2, Math.min(x, width - half - 2)), y: Math.max(y - LIFT, 14), half };
    if (taken.some((other) => Math.abs(other.y - box.y) < 24 && Math.abs(other.x - box.x) < other.half + half)) continue;
    taken.push(box);
    paintName(pen, text, box, mark.place, mark === chosen[0]);
  }
}

function paintName(pen, text, { x, y, half }, [fromX, fromY], chosen) {
  Object.assign(pen, { fillStyle: chosen ? INK : "#fff", strokeStyle: chosen ? INK : "#aab2c2", lineWidth: 1 });
  pen.beginPath();
  pen.roundRect(x - half, y - 11, 2 * half, 22, 6);
  pen.moveTo(fromX, y + 11);
  pen.lineTo(fromX, fromY - RADIUS);
  pen.fill();
  pen.stroke();
  Object.assign(pen, { fillStyle: chosen ? "#fff" : INK }).fillText(text, x, y + 0.5);
}

function paintNumber(pen, { id, place: [x, y], colour }, chosen) {
  Object.assign(pen, { fillStyle: chosen ? INK : "#fff", strokeStyle: chosen ? "#fff" : colour, lineWidth: 2.5 });
  pen.beginPath();
  pen.arc(x, y, RADIUS, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
  Object.assign(pen, { fillStyle: chosen ? "#fff" : INK }).fillText(id, x, y + 0.5, 1.6 * RADIUS);
}
