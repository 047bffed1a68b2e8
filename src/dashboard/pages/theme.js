// Light or dark: the system's choice, unless the user has picked the other one.

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

/** @type {(button: HTMLElement) => void} */
export function installTheme(button) {
  const ofSystem = () => (system.matches ? "dark" : "light");
  const apply = () => {
    root.dataset.theme = localStorage.getItem("theme") ?? ofSystem();
    button.setAttribute("aria-pressed", String(root.dataset.theme === "dark"));
    dispatchEvent(new Event("themechange"));
  };
  button.onclick = () => {
    const other = root.dataset.theme === "dark" ? "light" : "dark";
    if (other === ofSystem()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    apply();
  };
  system.onchange = apply;
  apply();
}

/**
 * A colour of the style sheet, resolved, since a canvas knows neither `var()` nor `light-dark()`.
 * @type {(name: string) => string}
 */
export function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}
