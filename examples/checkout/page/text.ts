/** Leaves equal text alone, or a screen reader would announce it again. */
export function setText(selector: string, text: string): void {
  const element = document.querySelector(selector);
  if (element && element.textContent !== text) element.textContent = text;
}
