"""Models for pages, and browsers to read them. A browser test fails on any message or request."""

import os
import shutil
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import dyadica as dy

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# Firefox is slower to drive. It runs these, or all the tests if DYADICA_FIREFOX is set.
IN_FIREFOX = {
    "test_the_view_lives_in_the_address",
    "test_the_trend_has_a_period_gaps_intervals_and_a_peak",
    "test_typed_names_are_saved_as_a_file_that_rename_reads",
    "test_any_film_is_found_by_an_ordinary_query",
}
SUBJECTS = [
    "crude oil barrel refinery pipeline tanker debt",
    "wheat grain harvest farmer acre tonnes café",
    "bank loan creditor interest brazil lender debt",
]


def launched(playwright, name, downloads):
    if not (path := shutil.which(name) or shutil.which(f"{name}-esr")):
        pytest.skip(f"there is no {name} on PATH")
    options = {"executable_path": path, "downloads_path": downloads}
    if name == "firefox":  # an ordinary build, through WebDriver BiDi
        return playwright.firefox.launch(channel="moz-firefox", **options)
    root = hasattr(os, "geteuid") and os.geteuid() == 0  # for whom the sandbox will not start
    return playwright.chromium.launch(args=OFFLINE, chromium_sandbox=not root, **options)


@pytest.fixture(scope="package")
def playwright():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as started:
        yield started


def pytest_generate_tests(metafunc):
    if "tab" in metafunc.fixturenames:
        in_both = os.environ.get("DYADICA_FIREFOX") or metafunc.function.__name__ in IN_FIREFOX
        browsers = [
            pytest.param(name, marks=[pytest.mark.slow, pytest.mark.xdist_group(name)])
            for name in (["chromium", "firefox"] if in_both else ["chromium"])
        ]
        metafunc.parametrize("tab", browsers, indirect=True, scope="package")


@pytest.fixture(scope="package")
def tab(playwright, request, tmp_path_factory):
    """One for all tests, since a new one takes longer than most of them."""
    from playwright.sync_api import Error

    downloads = tmp_path_factory.mktemp("downloads")
    browser = launched(playwright, request.param, downloads)
    try:
        page = browser.new_page()
    except Error as error:
        if "unknown command" not in str(error):
            raise
        pytest.skip(
            "this Playwright is too new for this Firefox; the dev extra names one that works"
        )
    page.engine = request.param
    page.downloads = downloads
    page.faults = []
    page.set_default_timeout(15_000)
    page.on("console", lambda message: page.faults.append(message.text))
    page.on("pageerror", lambda error: page.faults.append(f"{error.message} {error.stack}"))
    local = "file:", "data:", "blob:", "about:"
    page.on("request", lambda sent: sent.url.startswith(local) or page.faults.append(sent.url))
    yield page
    browser.close()


@pytest.fixture(scope="package")
def page_of(tmp_path_factory):
    folder, written = tmp_path_factory.mktemp("pages"), {}

    def path(task, **options):
        key = task, repr(options)
        if key not in written:
            written[key] = folder / f"{len(written)}.html"
            task.report(written[key], **options)
        return written[key]

    return path


@pytest.fixture
def visit(tab, page_of):
    def opened(task, address="", width=1360, **options):
        tab.goto("about:blank")
        tab.set_viewport_size({"width": width, "height": 850 if width > 500 else 640})
        tab.goto(page_of(task, **options).as_uri() + address)
        return tab

    tab.faults.clear()
    yield opened
    assert tab.faults == []


@pytest.fixture(scope="package")
def topics(sample):
    return dy.Topics(6).fit(sample / "articles.csv").rename({2: "Baking"})


@pytest.fixture(scope="package")
def shop(sample):
    return dy.Recommender("plsa", n_components=4).fit(
        sample / "purchases.csv", titles=sample / "books.csv"
    )


@pytest.fixture(scope="package")
def wire():
    """Oil rises, from desk A. Banks' stories are long. June is empty, and two dates are amiss."""
    random, rows = np.random.default_rng(0), []
    for n in range(240):
        subject = 0 if random.random() < n / 300 else 1 + n % 2
        words = random.choice(SUBJECTS[subject].split(), 200 if subject == 2 else 12)
        day = date(2024, 3, 1) + timedelta(n * 90 // 200 + 32 * (n >= 200))
        desk = "A" if subject == 0 and n % 5 else "ABC"[n % 3]
        rows.append((f"d{n}", " ".join(words), {7: None, 8: date(1924, 3, 1)}.get(n, day), desk, n))
    return pl.DataFrame(rows, ["id", "text", "date", "desk", "urgency"], orient="row")


@pytest.fixture(scope="package")
def news(wire):
    return dy.Topics(3).fit(wire, keep_col=["desk", "urgency"], keep=["filler"], max_df=1.0)


@pytest.fixture(scope="package")
def clusters(wire):
    """Of texts that blend two subjects in every proportion, so that many are doubtful."""
    random, (oil, grain, _) = np.random.default_rng(0), map(str.split, SUBJECTS)
    mixed = [
        " ".join([*random.choice(oil, n % 7), *random.choice(grain, 6 - n % 7)]) for n in range(140)
    ]
    return dy.Clusters(3).fit([*wire["text"], *mixed], max_df=1.0)


@pytest.fixture(scope="package")
def films():
    """Two kinds of viewers. Only one has seen Obscure, and nobody Unseen."""
    saga = "Star Wars: Episode {} of the Very Long Saga That Goes On and On - Part {} (1980)"
    titles = ["Hamburger Hill (1987)", "WALL·E (2008)", "Misérables, Les (1998)", "Ham"]
    titles += [saga.format("V", part) for part in "AB"] + [f"Film {n}" for n in range(144)]
    random = np.random.default_rng(0)
    rows = [
        (f"viewer{user}", f"m{item}", 1.0 if random.random() < 0.2 else 5.0)
        for user in range(120)
        for item in range(user % 2, 150, 2)
        if random.random() < 0.9 * 0.985**item
    ]
    ratings = pl.DataFrame(
        [*rows, ("viewer0", "rare", 5.0)], ["user", "item", "rating"], orient="row"
    )
    catalogue = pl.DataFrame(
        {
            "item": [*(f"m{n}" for n in range(150)), "rare", "new"],
            "title": [*titles, "Obscure", "Unseen"],
            "genre": ["Western" if n == 9 else "Drama" for n in range(152)],
        }
    )
    task = dy.Recommender("neighbours").fit(ratings, items=catalogue)
    task.ratings = ratings
    return task


@pytest.fixture(scope="package")
def network():
    """Three cliques of 14, 6 and 5, with one double edge and one node whose only edge is a loop."""
    cliques = [[f"{x}{n}" for n in range(size)] for x, size in zip("abc", (14, 6, 5), strict=True)]
    edges = [(a, b) for own in cliques for a in own for b in own if a < b]
    return dy.Communities(3).fit([*edges, ("a1", "b0"), ("b0", "a1"), ("lone", "lone")])


@pytest.fixture(scope="package")
def pictures():
    return dy.Parts(4).fit(np.random.default_rng(0).random((30, 12, 10)), layout="images")
