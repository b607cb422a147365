import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from helpers import unavailable

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@contextmanager
def opened(path):
    """The page in Chromium. It must ask for nothing beyond itself, and raise no error or dialog."""
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("browser", "Chromium is not on the PATH")
    complaints = []
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as browser,
    ):
        page = browser.new_page(viewport={"width": 1060, "height": 900}, offline=True)
        page.on("pageerror", complaints.append)
        page.on("dialog", lambda dialog: complaints.append(dialog) or dialog.dismiss())
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:")) or complaints.append(request),
        )
        page.goto(path.absolute().as_uri())
        page.wait_for_selector("#fates .main-svg")
        yield page
    assert not complaints
