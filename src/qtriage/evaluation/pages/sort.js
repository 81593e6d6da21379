const collator = new Intl.Collator(undefined, { numeric: true });
for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const header = button.parentElement;
    const table = header.closest("table");
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of table.querySelectorAll("th")) other.removeAttribute("aria-sort");
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
      return "value" in a.dataset
        ? a.dataset.value - b.dataset.value
        : collator.compare(a.textContent, b.textContent);
    };
    const body = table.tBodies[0];
    body.append(...[...body.rows].sort((first, second) => sign * compare(first, second)));
  });
}
