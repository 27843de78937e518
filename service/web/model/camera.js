// From points in space to places on the canvas.

const EYE_DISTANCE = 5;
const STEEPEST = 1.4;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The box around the points, less the furthest few, so that one stray row cannot shrink the rest. */
export function boundsOf(points) {
  const spare = Math.floor(points.length / 500);
  const ends = [0, 1, 2].map((axis) => {
    const values = Float64Array.from(points, (point) => point[axis] ?? 0).sort();
    return [values[spare], values.at(-1 - spare)];
  });
  const unit = Math.max(...ends.map(([low, high]) => (high - low) / 2)) || 1;
  return {
    half: ends.map(([low, high]) => Math.max((high - low) / 2 / unit, 0.3)),
    // A stray row is drawn at the edge, where it can still be seen.
    fit: (point) => ends.map(([low, high], axis) => clamp(((point[axis] ?? 0) - (low + high) / 2) / unit, -1.08, 1.08)),
  };
}

export class Camera {
  yaw = -0.35;
  pitch = 0.25;
  zoom = 1;
  /** 1 in three dimensions, 0 when flat, and between them while the view changes. */
  depth = 1;

  turn(right, down) {
    this.yaw = (this.yaw + right + 3 * Math.PI) % (2 * Math.PI) - Math.PI;
    this.pitch = clamp(this.pitch + down, -STEEPEST, STEEPEST);
  }

  zoomBy(factor) {
    this.zoom = clamp(this.zoom * factor, 0.5, 6);
  }

  /** A function from a point to `[x, y, nearness]`; nearness is 1 at the middle of the box. */
  projector(width, height, [wide, tall, deep]) {
    const { depth } = this;
    const [sinYaw, cosYaw] = [Math.sin(this.yaw * depth), Math.cos(this.yaw * depth)];
    const [sinPitch, cosPitch] = [Math.sin(this.pitch * depth), Math.cos(this.pitch * depth)];
    // Room for the box at any turn, so that it keeps its size as it goes round.
    const across = wide + depth * (Math.hypot(wide, deep) - wide);
    const upright = tall * cosPitch + across * Math.abs(sinPitch) * 0.9;
    const scale = this.zoom * Math.min((0.45 * width) / across, (0.44 * height) / upright);
    return ([x, y, z]) => {
      const forward = z * cosYaw - x * sinYaw;
      const nearness = EYE_DISTANCE / (EYE_DISTANCE - depth * (y * sinPitch + forward * cosPitch));
      return [
        width / 2 + scale * nearness * (x * cosYaw + z * sinYaw),
        height * (0.5 - 0.03 * depth) - scale * nearness * (y * cosPitch - forward * sinPitch),
        nearness,
      ];
    };
  }
}
