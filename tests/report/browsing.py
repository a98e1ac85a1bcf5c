"""Reading a page in a browser."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = "</script><b id=injected>[red]=1+1 &amp; $$x$$ <!--"


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def column(page, where, number=1):
    return texts(page, f"{where} td:nth-child({number})")


def words(page):
    return texts(page, "#words bdi")


def listed(page, part="name"):
    return texts(page, f"#choices .choice:visible .{part}")


def address(page):
    return page.evaluate("Object.fromEntries(new URLSearchParams(location.hash.slice(1)))")


def back(page):
    page.evaluate(
        "new Promise(done => { addEventListener('popstate', () => done()); history.back() })"
    )


def double_click(page, target):
    """Firefox's driver sends two single clicks for one, so there a single click stands in."""
    target.click(click_count=2 if page.engine == "chromium" else 1)


def downloaded(page):
    for _ in range(150):
        for path in page.downloads.iterdir():
            if path.suffix in ("", ".json") and path.stat().st_size:
                return path.read_bytes()
        page.wait_for_timeout(100)
    pytest.fail("nothing was downloaded")


def in_sight(page, selector):
    return page.locator(selector).evaluate(
        "e => { const r = e.getBoundingClientRect(); return r.height > 0 && r.top >= -1 && r.bottom <= innerHeight + 1 }"
    )


def drawn(page, name):
    chart = page.locator(name)
    chart.scroll_into_view_if_needed()
    page.wait_for_selector(f"{name}[data-drawn]")
    return chart


def draw_all(page):
    for chart in page.locator(".chart").all():
        drawn(page, f"#{chart.get_attribute('id')}")


def place_of(page, chart, frame, row):
    """Where a row with `x` and `y` lies on a square chart."""
    size, own = chart.bounding_box()["width"], page.evaluate(f"data.{frame}")
    return {"x": size * (1 + own["x"][row] / 1.02) / 2, "y": size * (1 - own["y"][row] / 1.02) / 2}
