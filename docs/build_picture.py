"""Write report.png, the first screen of a report. Run as `build_picture.py REPORT.html`."""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

WIDTH, MARGIN = 960, 24

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 1_000}, device_scale_factor=1.5)
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    header = page.locator("header").bounding_box()
    top = {"x": 0, "y": 0, "width": WIDTH, "height": header["y"] + header["height"] + MARGIN}
    page.screenshot(path=Path(__file__).with_name("report.png"), clip=top)
