"""What every kind of page does alike, in a browser."""

import pytest

from .browsing import address, back, draw_all, expect, in_sight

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
        rows.nth(at).dblclick()  # which is one step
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


def test_the_policy_stops_any_other_script_and_any_load(visit, tab, topics, tmp_path):
    (tmp_path / "other.js").write_text("window.ran = true")
    page = visit(topics)
    stopped = page.evaluate(
        """(url) => new Promise((done) => {
            const stopped = [];
            addEventListener("securitypolicyviolation", (event) => stopped.push(event) === 3 && done(3));
            document.body.append(element("script", {}, "window.ran = true"),
                element("script", { src: url }), element("img", { src: url }));
            setTimeout(() => done(stopped.length), 5000);
        })""",
        (tmp_path / "other.js").as_uri(),
    )
    assert (stopped, page.evaluate("window.ran")) == (3, None)
    page.goto("about:blank")
    tab.faults.clear()
