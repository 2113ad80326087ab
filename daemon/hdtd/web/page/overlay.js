// Drawing a frame's results, and a camera's zones and lines, over its picture.

const SURE = "#3ed495", UNSURE = "#f5b14c", ZONE = "#5cb3ff", EXCLUDED = "#ff7a84", LINE = "#ffd84d";

export class Overlay {
  constructor(canvas) {
    this.pen = canvas.getContext("2d");
    this.size = [canvas.width, canvas.height];
    this.unit = canvas.width / (canvas.clientWidth || canvas.width); // one pixel on the screen
    this.pen.lineJoin = "round";
    this.pen.font = `600 ${12 * this.unit}px system-ui, sans-serif`;
  }

  zone(name, { polygon, exclude }) {
    const points = this.scaled(polygon, [1, 1]), colour = exclude ? EXCLUDED : ZONE;
    this.path(points, colour, true);
    this.pen.fillStyle = `${colour}20`;
    this.pen.fill();
    this.label(name, points[0], colour);
  }

  line(name, { points, forward }) {
    const [[x1, y1], [x2, y2]] = this.scaled(points, [1, 1]);
    const reach = (22 * this.unit) / (Math.hypot(x2 - x1, y2 - y1) || 1);
    const x = (x1 + x2) / 2, y = (y1 + y2) / 2, dx = (y1 - y2) * reach, dy = (x2 - x1) * reach;
    const barb = (side) => [x + 0.65 * dx + (side * dy) / 4, y + 0.65 * dy - (side * dx) / 4];
    this.path([[x1, y1], [x2, y2]], LINE);
    this.path([[x, y], [x + dx, y + dy], barb(1), [x + dx, y + dy], barb(-1)], LINE);
    this.label(`${name}: ${forward}`, [x1, y1], LINE);
  }

  handles(points) {
    for (const point of this.scaled(points, [1, 1])) this.dot(point, 4, "#fff");
  }

  results(frame) {
    const place = (points) => this.scaled(points, [frame.width, frame.height]);
    const colour = (found) => (found.confidence >= 0.9 ? SURE : UNSURE);
    for (const plate of frame.plates ?? []) {
      this.path(place(plate.corners), colour(plate), true);
      this.label(plate.text, place([plate.box])[0], colour(plate));
    }
    for (const face of frame.faces ?? []) {
      place(face.landmarks).forEach((point, i) => this.dot(point, 1.4, face.visible[i] ? SURE : UNSURE));
      this.label(`#${face.track} yaw ${Math.round(face.yaw)}°`, place([face.box])[0], SURE);
    }
    for (const found of frame.objects ?? []) {
      const leaves = place(found.boundary);
      this.path(leaves, colour(found), true);
      leaves.forEach((point, i) => this.dot(point, 3, `hsl(${(360 * i) / leaves.length} 90% 60%)`));
      this.label(found.label, place([found.box])[0], colour(found));
    }
    (frame.regions ?? []).slice(0, 5).forEach(({ label, share }, row) => {
      this.label(`${label} ${Math.round(100 * share)}%`, [8 * this.unit, (30 + 22 * row) * this.unit], "#fff");
    });
  }

  scaled(points, [width, height]) {
    return points.map(([x, y]) => [(x / width) * this.size[0], (y / height) * this.size[1]]);
  }

  path(points, colour, closed = false) {
    this.pen.beginPath();
    points.forEach((point) => this.pen.lineTo(...point));
    if (closed) this.pen.closePath();
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: 2 * this.unit }).stroke();
  }

  dot([x, y], radius, colour) {
    this.pen.beginPath();
    this.pen.arc(x, y, radius * this.unit, 0, 2 * Math.PI);
    Object.assign(this.pen, { fillStyle: colour }).fill();
  }

  label(text, [x, y], colour) {
    const width = this.pen.measureText(text).width + 10 * this.unit, height = 18 * this.unit;
    const left = Math.max(0, Math.min(x, this.size[0] - width)), top = Math.max(0, y - height - 3 * this.unit);
    this.pen.beginPath();
    this.pen.roundRect(left, top, width, height, 4 * this.unit);
    Object.assign(this.pen, { fillStyle: colour }).fill();
    Object.assign(this.pen, { fillStyle: "#0a0e13" }).fillText(text, left + 5 * this.unit, top + 13 * this.unit);
  }
}
