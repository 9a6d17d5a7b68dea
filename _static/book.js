// What the theme lacks: a cue on what scrolls sideways, figures that enlarge, and prose in search results.

function cueScrolling() {
  const cues = new Map();
  const scrolls = (box) =>
    /auto|scroll/.test(getComputedStyle(box).overflowX) && box.scrollWidth > box.clientWidth + 2;

  function update() {
    const cut = new Set();
    for (let box of document.querySelectorAll("article table, article mjx-container")) {
      while (!box.matches("article") && !scrolls(box)) box = box.parentElement;
      if (!box.matches("article")) cut.add(box.closest(".math") ?? box);
    }
    for (const box of cut) {
      if (cues.has(box)) continue;
      const cue = Object.assign(document.createElement("span"), { className: "scroll-cue" });
      cue.textContent = "Scroll sideways for the rest →";
      box.before(cue);
      cues.set(box, cue);
    }
    for (const [box, cue] of cues) cue.hidden = !cut.has(box);
  }

  // The article changes size when maths is set, a fold opens or the screen turns.
  new ResizeObserver(() => requestAnimationFrame(update)).observe(document.querySelector("article"));
  window.MathJax?.startup?.promise.then(update);
}

function enlargeFigures() {
  for (const image of document.querySelectorAll("article figure img")) {
    const button = Object.assign(document.createElement("button"), { className: "enlarge", title: "Enlarge" });
    image.replaceWith(button);
    button.append(image);
    button.onclick = () => {
      const view = Object.assign(document.createElement("dialog"), { className: "enlarged" });
      view.append(Object.assign(document.createElement("button"), { textContent: "Close" }), image.cloneNode());
      view.onclick = () => view.close();
      view.onclose = () => view.remove();
      document.body.append(view);
      view.showModal();
    };
  }
}

// Short maths as plain text. Anything with a command that is not listed here becomes an ellipsis.
function plainMaths(tex) {
  const signs = {
    alpha: "α", beta: "β", delta: "δ", Delta: "Δ", eta: "η", kappa: "κ", lambda: "λ", rho: "ρ", sigma: "σ",
    Sigma: "Σ", ell: "ℓ", le: "≤", ge: "≥", ne: "≠", times: "×", approx: "≈", mathrm: "", mathcal: "",
  };
  const text = tex.trim().slice(2, -2).replace(/\\([a-z]+)/gi, (command, name) => signs[name] ?? command);
  return /[\\^]/.test(text) ? "…" : text.replace(/[{}_]/g, "");
}

function searchProseOnly() {
  if (typeof Search === "undefined") return;
  Search.htmlToText = (html, anchor) => {
    const article = new DOMParser().parseFromString(html, "text/html").querySelector("article");
    const part = (anchor && article.querySelector(`[id="${anchor.slice(1)}"]`)) || article;
    const notProse = "h1, .headerlink, .toctree-wrapper, .cell_input, details.hide, pre, script, style";
    part.querySelectorAll(notProse).forEach((element) => element.remove());
    part.querySelectorAll("div.math").forEach((maths) => maths.replaceWith(" … "));
    part.querySelectorAll("span.math").forEach((maths) => maths.replaceWith(plainMaths(maths.textContent)));
    return part.textContent.replace(/\s+/g, " ");
  };
}

document.addEventListener("DOMContentLoaded", searchProseOnly);
window.addEventListener("load", () => {
  if (!document.querySelector("article")) return;
  cueScrolling();
  enlargeFigures();
});
