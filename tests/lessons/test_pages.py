"""The pages in a browser."""

from contextlib import contextmanager

import pytest

import bayes_uq as uq
from bayes_uq.lessons import EXPLORER, PAGES, data, sine
from bayes_uq.lessons.explorer import POOL
from bayes_uq.methods.result import Fit


@contextmanager
def opened(browser, path):
    """A page that must not complain or fetch anything, and must fit a narrow screen in the end."""
    page, events = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("request", lambda request: request.url.startswith(("data:", path.as_uri())) or events.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()
    assert not events and path.stat().st_size < 3_000_000


def test_the_index_leads_to_every_page(browser, built):
    with opened(browser, built[0] / "index.html") as page:
        links = [link.get_attribute("href") for link in page.locator("a").all()]
    assert links == [f"{name}.html" for name in PAGES] and all((built[0] / link).is_file() for link in links)


@pytest.mark.parametrize("name", [name for name in PAGES if name != EXPLORER])
def test_a_lesson_waits_for_a_guess_by_keyboard(name, browser, built):
    guess = built[1][name].guess
    with opened(browser, built[0] / f"{name}.html") as page:
        assert page.locator("main").is_hidden()
        page.keyboard.press("Tab")  # the link to the index
        for choice in guess.choices:
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            assert page.inner_text(".guess [open] .badge") == ("Yes" if choice == guess.right else "No")
        assert page.locator("main").is_visible()
        assert page.evaluate("document.images.length > 2 && [...document.images].every(i => i.naturalWidth && i.alt)")


def shown(page, name):
    return [float(page.inner_text(f"#{name}-{part}")) for part in ("mean", "aleatoric", "epistemic")]


def expected(fit, x):
    split = uq.split(fit, {"x": [x]}).iloc[0]
    return pytest.approx(split[["mean", "aleatoric_sd", "epistemic_sd"]].tolist(), rel=0.006, abs=1e-4)


def test_each_control_moves_by_keyboard_and_shows_the_products_split(browser, built):
    def check(page, rows, method, members, x):
        model = sine.model(data.growing_sine(rows), None)
        chosen = Fit(model, uq.fit(model, method, POOL).theta[:, members])
        assert shown(page, "ensemble") == expected(chosen, x)
        assert shown(page, "posterior") == expected(uq.fit(model), x)
        assert page.locator("#ensemble .member").count() == len(chosen)
        assert page.get_attribute("#posterior .rows", "d").count("M") == rows

    with opened(browser, built[0] / "explorer.html") as page:
        assert page.evaluate("document.getElementById('reading').getBoundingClientRect().bottom") <= 720
        check(page, 300, "bootstrap", slice(5), 2)
        for key, *state in [
            ("ArrowRight", 1000, "bootstrap", slice(5), 2),
            ("End", 1000, "bootstrap", slice(50), 2),
            ("End", 1000, "bootstrap", slice(50), 4.2),
            ("ArrowDown", 1000, sine.TWO_STAGE, slice(50), 4.2),
            ("Enter", 1000, sine.TWO_STAGE, slice(50, 100), 4.2),
            ("Space", 1000, sine.TWO_STAGE, slice(50, 100), 4.2),
        ]:
            before = page.inner_html("#ensemble")
            page.keyboard.press("Tab")
            page.keyboard.press(key)
            assert page.inner_html("#ensemble") != before
            check(page, *state)
        assert "outside the data" in page.inner_text("#reading") and not page.locator(".truth").count()
        assert page.get_attribute("#rows", "aria-valuetext") == "1,000"


def test_the_ends_of_the_sliders_draw_finite_figures(browser, built):
    with opened(browser, built[0] / "explorer.html") as page:
        for slider, key in [
            ("rows", "Home"),
            ("input", "Home"),
            ("members", "Home"),
            ("input", "End"),
            ("rows", "End"),
        ]:
            page.press(f"#{slider}", key)
            assert not any(word in page.inner_html("main") for word in ("NaN", "Infinity", "undefined"))
        assert page.inner_text("#rows-shown") == "3,000" and page.locator("#ensemble .member").count() == 2
