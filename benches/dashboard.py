"""How long the dashboard's pages take to open, in a workspace of 5,000 runs of which one has 100,000 rows.

A time runs from the start of navigation until the page's content has been painted, in a new tab with an empty cache.
"""

import argparse
import math
import tempfile
from pathlib import Path

from browser import chromium, fill, serving
from playwright.sync_api import Browser
from table import print_header, print_row, spread

PAGE_SIZE = 50

# The second frame starts only when the first, which has the content, is painted.
STOPWATCH = """
window.painted = new Promise((resolve) => {
  new MutationObserver((_, observer) => {
    if (!document.querySelector(%r)) return;
    observer.disconnect();
    requestAnimationFrame(() => requestAnimationFrame(() => resolve(performance.now())));
  }).observe(document, { childList: true, subtree: true });
});
"""


def seconds_to_open(browser: Browser, url: str, content: str) -> float:
    with browser.new_context() as context:
        page = context.new_page()
        page.add_init_script(STOPWATCH % content)
        page.wait_for_timeout(500)  # Chromium is still starting the tab's process, on the same cores.
        page.goto(url, wait_until="commit")
        return page.evaluate("window.painted") / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5_000)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        run = f"#/run/{fill(Path(folder), options.runs, options.rows)}"
        pages = {
            "Overview, with every run charted": ("#/", "canvas"),
            "The run's summary": (run, "tbody tr"),
            "Its rows": (f"{run}/rows", "tbody tr"),
            "Their last page": (f"{run}/rows?page={math.ceil(options.rows / PAGE_SIZE)}", "tbody tr"),
            "Sorted by a field": (f"{run}/rows?sort=share&descending=true", "tbody tr"),
            "Searched": (f"{run}/rows?search=777", "tbody tr"),
            "A metric's series": (f"{run}/series", "canvas"),
        }
        print_header("Page", "First, on a new server (s)", "Again (s)")
        for name, (route, content) in pages.items():
            first, again = [], []
            for _ in range(options.repeats):
                with serving(Path(folder)) as address:
                    first.append(seconds_to_open(browser, address + route, content))
                    again.append(seconds_to_open(browser, address + route, content))
            print_row(name, spread(first), spread(again))


if __name__ == "__main__":
    main()
