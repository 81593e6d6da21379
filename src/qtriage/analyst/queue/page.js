// Laying out thousands of lines takes seconds, so the filter shows its matches a few at a time.
const STEP = 200;
const [words, verdict, count, more] = ["words", "verdict", "count", "more"].map((id) =>
  document.getElementById(id),
);
const lines = document.querySelector("tbody").rows;
const texts = new Map(
  [...lines].map((line) => [
    line,
    [...line.cells].map((cell) => cell.textContent.toLowerCase()).join(" "),
  ]),
);

function show(limit) {
  const wanted = words.value.toLowerCase().split(/\s+/);
  let matches = 0;
  for (const line of [...lines]) {
    const fits =
      (!verdict.selectedIndex || line.querySelector(".verdict").textContent === verdict.value) &&
      wanted.every((word) => texts.get(line).includes(word));
    if (fits) matches += 1;
    line.hidden = !fits || matches > limit;
  }
  const shown = Math.min(matches, limit).toLocaleString("en");
  count.value = matches ? `Showing ${shown} of ${matches.toLocaleString("en")}` : "Nothing matches";
  more.hidden = matches <= limit;
  more.onclick = () => show(2 * limit);
}

document.querySelector("form").addEventListener("input", () => show(STEP));
document.querySelector("form").addEventListener("submit", (event) => event.preventDefault());
document.querySelector("thead").addEventListener("click", () => show(STEP));
show(STEP);
