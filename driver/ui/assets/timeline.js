// A job's tasks over time, a row for each core of each executor. It is a canvas,
// since 100,000 elements would be too slow.
import {duration, h, href, stageColor} from "./parts.js";

const stride = 7, left = 96, axis = 22, maxHeight = 420;
const stateColors = {failed: "#e5484d", superseded: "#a9b1bc", lost: "#a9b1bc"};

// zoom outlasts a redraw of the page, but not a move to another job.
let zoom = null;

export function timeline(app, job, {executors, states, bars}) {
  if (!bars.length) return h("p.dim", "No task has started.");
  const key = `${app}/${job.id}`;
  const names = executors.flatMap(executor => Array(executor.rows).fill(executor.name));
  const rowHeight = Math.min(22, maxHeight / names.length);
  const height = Math.ceil(axis + rowHeight * names.length);
  const canvas = h("canvas", {role: "img", ariaLabel: "Tasks over time", style: {height: `${height}px`}});
  const tip = h("div.tip", {hidden: true}), selection = h("div.selection", {hidden: true});

  // Times are microseconds since the application started.
  const range = () => zoom?.key === key ? zoom.range : [job.start * 1000, Math.max(job.end * 1000, job.start * 1000 + 1)];
  const scale = () => (canvas.clientWidth - left) / (range()[1] - range()[0]);
  const timeAt = x => range()[0] + (Math.max(x, left) - left) / scale();

  function draw() {
    const width = canvas.clientWidth, [from, to] = range(), perMicro = scale();
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d"), ink = getComputedStyle(canvas).color;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    pen.textBaseline = "middle";
    pen.fillStyle = ink;
    const rule = (...box) => { pen.globalAlpha = 0.18; pen.fillRect(...box); pen.globalAlpha = 1; };

    const rough = (to - from) / Math.max(2, width / 130), power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find(multiple => multiple * power >= rough), zero = job.start * 1000;
    for (let tick = Math.ceil((from - zero) / step) * step; zero + tick <= to; tick += step) {
      const x = Math.round(left + (zero + tick - from) * perMicro);
      rule(x, 0, 1, height);
      const label = tickLabel(tick, step);
      if (x + 4 + pen.measureText(label).width <= width) pen.fillText(label, x + 4, 8);
    }
    const planned = Math.min(width, left + (zero + job.planning * 1000 - from) * perMicro) - left;
    if (planned > 0) {
      pen.globalAlpha = 0.08;
      pen.fillRect(left, axis, planned, height);
      pen.globalAlpha = 1;
      const label = ["The driver plans, and uploads any local files", "Planning"].find(text => pen.measureText(text).width + 12 <= planned);
      if (label) pen.fillText(label, left + 6, axis + 11);
    }
    let y = axis, labelled = -Infinity;
    for (const executor of executors) {
      const tall = executor.rows * rowHeight;
      if (tall >= 8) rule(0, y, width, 1);
      if (y - labelled >= 13 && y + 12 <= height) {
        pen.fillText(`Executor ${executor.name}`, 0, y + Math.max(6, Math.min(tall, 22) / 2), left - 8);
        labelled = y;
      }
      y += tall;
    }

    const inset = rowHeight >= 8 ? 2 : 0;
    const paint = (i, leastWidth, leastHeight) => {
      const x0 = Math.max(left, left + (bars[i + 1] - from) * perMicro);
      const x1 = Math.min(width, left + (bars[i + 1] + bars[i + 2] - from) * perMicro);
      if (x1 < x0) return;
      const state = states[bars[i + 6]], color = stateColors[state] ?? stageColor(bars[i + 3]);
      if (color !== last) pen.fillStyle = last = color;
      pen.globalAlpha = state === "running" ? 0.5 : 1;
      pen.fillRect(Math.min(x0, width - leastWidth), axis + bars[i] * rowHeight + inset,
        Math.max(leastWidth, x1 - x0 - (x1 - x0 > 4)), Math.max(leastHeight, rowHeight - 1.5 * inset));
    };
    let last;
    // Among few tasks, a short one can be widened without hiding the others.
    const thinnest = bars.length / stride < width ? 2 : 0.5;
    for (let i = 0; i < bars.length; i += stride) paint(i, thinnest, 0.5);
    // Failures go on top, and are never too small to see.
    for (let i = 0; i < bars.length; i += stride) if (states[bars[i + 6]] === "failed") paint(i, 3, 3);
  }

  function barAt({offsetX, offsetY}) {
    const row = Math.floor((offsetY - axis) / rowHeight), time = timeAt(offsetX), slack = 2 / scale();
    for (let i = bars.length - stride; i >= 0 && offsetX >= left; i -= stride) {
      if (bars[i] === row && bars[i + 1] - slack <= time && time <= bars[i + 1] + bars[i + 2] + slack) return bars.slice(i, i + stride);
    }
  }

  let pressed = null;
  canvas.onpointerdown = event => {
    pressed = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = event => {
    const bar = pressed === null && barAt(event), x = event.offsetX;
    tip.hidden = !bar;
    selection.hidden = pressed === null;
    if (pressed !== null) Object.assign(selection.style, {left: `${Math.min(pressed, x)}px`, width: `${Math.abs(x - pressed)}px`});
    if (!bar) return;
    const [row, , micros, stage, partition, attempt, state] = bar;
    tip.textContent = `Stage ${stage}, task ${partition}.${attempt}: ${states[state]}\n${duration(micros / 1000)} on executor ${names[row]}`;
    Object.assign(tip.style, {left: `${Math.min(x + 12, canvas.clientWidth - tip.offsetWidth)}px`, top: `${event.offsetY + 16}px`});
  };
  canvas.onpointerup = event => {
    const from = pressed ?? event.offsetX, bar = barAt(event);
    const chosen = [timeAt(Math.min(from, event.offsetX)), timeAt(Math.max(from, event.offsetX))];
    pressed = null;
    selection.hidden = true;
    if (Math.abs(event.offsetX - from) <= 4) {
      if (bar) location.hash = href([app, "stages", bar[3]]);
    } else if (chosen[1] - chosen[0] >= 10) {
      setZoom({key, range: chosen});
    }
  };
  canvas.onpointerleave = () => { tip.hidden = true; };

  const reset = h("button", {hidden: zoom?.key !== key, onclick: () => setZoom(null)}, "Show the whole job");
  function setZoom(value) {
    zoom = value;
    reset.hidden = !value;
    draw();
  }
  new ResizeObserver(() => canvas.isConnected && draw()).observe(canvas);
  return [h("div.timeline", canvas, selection, tip), reset];
}

// tickLabel has as many decimals as tell one tick from the next.
function tickLabel(micros, step) {
  const [unit, name] = micros < 1e6 && step < 5e5 ? [1e3, "ms"] : [1e6, "s"];
  return `${(micros / unit).toFixed(Math.max(0, -Math.floor(Math.log10(step / unit))))} ${name}`;
}
