"""What every kind of page does alike, in a browser."""

import pytest

from .browsing import address, back, double_click, draw_all, expect, in_sight

KEYS = {
    "news": "topic",
    "clusters": "cluster",
    "films": "item",
    "network": "community",
    "pictures": "part",
}
every_page = pytest.mark.parametrize("name", KEYS)


@every_page
def test_the_view_lives_in_the_address(visit, request, name):
    page, key = visit(request.getfixturevalue(name)), KEYS[name]
    rows, heading = page.locator("#choices a"), page.locator("#heading")
    assert page.locator("main > section").first.inner_text().startswith("Findings")
    seen = [heading.text_content()]
    for at in 1, 2:
        double_click(page, rows.nth(at))  # which is one step
        seen.append(heading.text_content())
    assert len(set(seen)) == 3
    assert list(address(page)) == [key]
    page.click("nav a >> nth=-1")
    page.reload()
    expect(heading).to_have_text(seen[2])
    for earlier in reversed(seen):
        back(page)
        expect(heading).to_have_text(earlier)

    # Nothing else stays on show when the address or a search names nothing.
    page.evaluate(f"location.hash = '{key}=580'")
    expect(page.locator("#nothing")).to_contain_text("580")
    expect(page.locator(".chosen:visible")).to_have_count(0)
    if name != "pictures":
        page.locator("#find").press_sequentially("Moana")
        expect(page.locator("#nothing")).to_contain_text("Moana")
        expect(page.locator(".chosen:visible, #choices a:visible")).to_have_count(0)
        back(page)  # one step for the whole word
        assert page.input_value("#find") == ""


@every_page
def test_a_phone_and_the_keyboard(visit, request, name):
    page = visit(request.getfixturevalue(name), width=360)
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.locator("#choices :focus").count():
            break
    first = page.text_content("#heading")
    for key in "ArrowDown", "End", "ArrowUp":
        page.keyboard.press(key)
        assert in_sight(page, "#choices :focus")
        expect(page.locator("#choices :focus")).to_have_attribute("aria-current", "true")
    assert page.text_content("#heading") != first
    page.keyboard.press("Enter")
    assert in_sight(page, "#heading")
    draw_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    # In the panel, what can be followed has the links' colour, and nothing else has.
    colours = page.evaluate("""() => [...document.querySelectorAll("#detail :is(td, .bar) bdi")]
        .map((name) => [Boolean(name.closest("a")), getComputedStyle(name).color])""")
    linked = page.locator("nav a").first.evaluate("a => getComputedStyle(a).color")
    assert all(is_link == (colour == linked) for is_link, colour in colours)


@every_page
def test_no_fault_of_accessibility_in_either_theme(visit, tab, request, name):
    if tab.engine != "chromium":
        pytest.skip("only Chromium can be told to change its theme")
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    views = {"news": "#word=debt", "clusters": "#document=5", "network": "#node=a1"}
    page = visit(request.getfixturevalue(name), views.get(name, ""))
    for scheme, only in ("dark", {"runOnly": ["color-contrast"]}), ("light", {}):
        page.emulate_media(color_scheme=scheme)
        found = axe.run(page, options={"resultTypes": ["violations"]} | only)
        assert not found.violations_count, found.generate_report()


def test_the_policy_stops_any_other_script(tab, page_of, topics, tmp_path):
    (tmp_path / "other.js").write_text("window.ran = 'file'")
    added = "<script>window.ran = 'inline'</script>"
    if tab.engine == "chromium":  # Firefox, as it is driven here, lets one local file load another
        added += "<script src=other.js></script>"
    page = page_of(topics).read_text("utf-8")
    assert "default-src 'none'; img-src data:;" in page
    (tmp_path / "page.html").write_text(page.replace("<main>", f"<main>{added}", 1), "utf-8")
    tab.goto((tmp_path / "page.html").as_uri())
    expect(tab.locator("#heading")).not_to_be_empty()
    assert tab.evaluate("window.ran") is None
