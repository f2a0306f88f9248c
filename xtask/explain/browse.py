"""Uses the pages of `limpid explain` with a pointer and a keyboard, and compares what they show with its JSON.

Takes the folder that `cargo xtask page` has filled. Leaves screenshots there, and prints each check's name with its
failure, if any, as JSON.
"""

import json
import os
import re
import shutil
import sys
import traceback
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

FOLDER = Path(sys.argv[1])
MARKUP = (FOLDER / "markup.txt").read_text()
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync""".split()
# WCAG's level AA.
LEAST_CONTRAST = 4.5
MOST_ELEMENTS = 10_000
CAUSES = {
    "not-assigned": "not yet assigned",
    "partly-assigned": "only some of the paths",
    "dropped": "dropped by the optimiser",
    "overwritten": "overwritten by",
    "clobbered": "clobbered by",
    "paths-disagree": "paths disagree",
    "not-computed": "not computed",
    "stale-memory": "may be stale",
    "not-alive": "lifetime has ended",
    "epilogue": "released by the epilogue",
    "inexpressible": "cannot be expressed",
}
ADVICE = {"closes": "would close", "narrows": "would narrow", "leaves": "would not help"}


def start_browser():
    options = webdriver.ChromeOptions()
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
    driver.set_network_conditions(offline=True, latency=0, throughput=0)
    return driver


def visit(name, scheme="light", width=1280):
    """Opens a page, and returns its functions as the JSON has them."""
    metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
    browser.get((FOLDER / f"{name}.html").as_uri())
    return json.loads((FOLDER / f"{name}.json").read_text())["functions"]


def photograph(name):
    browser.save_screenshot(str(FOLDER / f"{name}.png"))


def find(selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def texts(selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
    return browser.execute_script(script, selector)


def press(*keys):
    ActionChains(browser, duration=0).send_keys(*keys).perform()


def point_at(element):
    ActionChains(browser, duration=0).move_to_element(element).perform()


def focused():
    return browser.switch_to.active_element.get_attribute("id")


def ranges(function):
    return [(variable, each) for variable in function["variables"] for each in variable["ranges"]]


def gaps(function):
    return [(variable, each) for variable, each in ranges(function) if each["kind"] == "gap"]


def shown_range(function):
    """The range that the page is telling of, having checked all that it says and marks."""
    [detail], [name, *_] = texts("#detail"), texts("#detail .headline code")
    start, end, line = re.search(r"0x(\w+)\.\.0x(\w+) · \w+ on line (\d+)", detail).groups()
    wanted = (name, int(line), int(start, 16), int(end, 16))
    found = {(of["name"], of["line"], each["start"], each["end"]): each for of, each in ranges(function)}[wanted]
    assert texts("#lanes .lane.chosen code") == [name] and len(find("#lanes .span.chosen")) == 1, detail
    if found["kind"] != "gap":
        assert found["place"] in detail and find(f"#lanes .span.chosen.{found['kind']}"), detail
        return found
    assert CAUSES[found["cause"]] in detail and ADVICE[found["keep_variables"]] in detail, detail
    if culprit := found["culprit"]:
        assert texts("#code .current .number") == [hex(culprit["address"])], detail
        assert texts("#code .current .text") == [culprit["instruction"]], detail
        assert culprit["line"] is None or texts("#source .current .number") == [str(culprit["line"])], detail
    for pane in ["#code", "#source"]:
        [box], [row] = (each.rect for each in find(pane)), (each.rect for each in find(f"{pane} .current"))
        assert box["y"] <= row["y"] <= box["y"] + box["height"] - row["height"], f"{pane} hides the row: {detail}"
    return found


def pointing_at_a_gap_shows_its_cause_line_and_instruction():
    seen = set()
    for index, function in enumerate(visit("causes")):
        Select(find("#functions")[0]).select_by_index(index)
        for number, (_, gap) in enumerate(gaps(function)):
            point_at(find("#lanes .span.gap")[number])
            assert shown_range(function) == gap, gap
            seen.add(gap["cause"])
    assert seen == set(CAUSES), seen


def a_click_stays_and_pointing_does_not():
    function = visit("example")[0]
    find("#lanes .span.register")[0].click()
    clicked = shown_range(function)
    point_at(find("#lanes .span.gap")[-1])
    assert shown_range(function) == gaps(function)[-1][1]
    point_at(find("footer")[0])
    assert shown_range(function) == clicked and clicked["kind"] == "register"


def the_keyboard_reaches_every_range():
    function = visit("example")[0]
    for index, variable in enumerate(function["variables"]):
        press(Keys.HOME, Keys.DOWN * index, Keys.LEFT * len(variable["ranges"]))
        for expected in variable["ranges"]:
            assert shown_range(function) == expected, expected
            press(Keys.RIGHT)
    press(Keys.HOME)
    for key, expected in [("n", gap) for _, gap in gaps(function)] + [("p", gaps(function)[-2][1])]:
        press(key)
        assert shown_range(function) == expected, expected


def the_keyboard_reaches_every_control():
    visit("example")
    for name in "functions theme filter causes zoom-out zoom-in zoom-all lanes source code".split():
        press(Keys.TAB)
        assert focused() == name, focused()
    press(Keys.HOME)
    assert texts("#code .current .number") == ["0x0"]
    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.TAB).key_up(Keys.SHIFT).send_keys(Keys.HOME).perform()
    assert "order.count * order.price" in texts("#source .current")[0]
    press("/", "disc", Keys.ENTER)
    assert focused() == "lanes" and texts("#lanes .label code") == ["discount"] * 2
    assert not find("#window")[0].is_displayed()
    press("+")
    assert find("#window")[0].is_displayed()
    find("#functions")[0].send_keys(Keys.DOWN)
    assert browser.title.startswith("main")


def brightness(selector, property):
    """Of the colour that an element has, or the nearest one around it that is not clear."""
    script = """
        const context = new OffscreenCanvas(1, 1).getContext("2d");
        for (let each = document.querySelector(arguments[0]); each; each = each.parentElement) {
          context.globalCompositeOperation = "destination-over";
          context.fillStyle = getComputedStyle(each)[arguments[1]];
          context.fillRect(0, 0, 1, 1);
        }
        return [...context.getImageData(0, 0, 1, 1).data]"""
    channels = [value / 255 for value in browser.execute_script(script, selector, property)]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def light_and_dark_are_both_legible():
    for scheme in ["light", "dark"]:
        visit("example", scheme)
        photograph(f"example-{scheme}")
        assert (brightness("body", "backgroundColor") > 0.5) == (scheme == "light")
        kinds = [f"#lanes .span.{kind}" for kind in ["register", "constant", "entry-value", "recipe", "pieces"]]
        others = ["#facts", "#detail .note", "#detail .closes", ".current .text", ".idle .text", ".tag", "footer"]
        for selector in kinds + others:
            low, high = sorted(brightness(selector, property) for property in ["color", "backgroundColor"])
            assert (high + 0.05) / (low + 0.05) >= LEAST_CONTRAST, f"{selector} in {scheme}"
        assert len({find(kind)[0].value_of_css_property("background-color") for kind in kinds}) == len(kinds)
        find("#theme")[0].send_keys(Keys.SPACE)
        assert (brightness("body", "backgroundColor") > 0.5) == (scheme == "dark")


def a_narrow_window_needs_no_sideways_scrolling():
    visit("markup", width=420)
    photograph("narrow")
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


def markup_stays_text():
    visit("example")
    tags = "return [...new Set([...document.querySelectorAll('*')].map((each) => each.tagName))]"
    usual, scripts = set(browser.execute_script(tags)), len(find("script"))
    function = visit("markup")[0]
    for _ in gaps(function):
        press("n")
        shown_range(function)
        assert set(browser.execute_script(tags)) <= usual and len(find("script")) == scripts
    photograph("markup")
    assert browser.title.startswith("bill" + MARKUP) and texts("#functions option")[0].startswith("bill" + MARKUP)
    assert "saved" + MARKUP in texts("#lanes .label code") and "in cost" + MARKUP in texts("#lanes .label small")
    assert "<img src=x" in texts("#facts")[0] and "<b onclick" in texts("#file")[0]
    assert any(MARKUP[:9] in text for text in texts("#code .text"))
    browser.execute_async_script("source.scrollTop = 0; requestAnimationFrame(() => setTimeout(arguments[0]))")
    lines = texts("#source .text")
    assert lines[0].startswith("// The source") and all(line.endswith(" // " + MARKUP) for line in lines), lines


def the_largest_function_of_sqlite_works():
    [function] = visit("sqlite", "dark")
    shown_range(function)
    photograph("sqlite")
    press("0")
    photograph("sqlite-whole")
    for key, variable in [(Keys.END, function["variables"][-1]), (Keys.HOME, function["variables"][0])]:
        press(key)
        assert shown_range(function) in variable["ranges"]
        assert browser.execute_script("return document.querySelectorAll('*').length") < MOST_ELEMENTS
    for cause in Select(find("#causes")[0]).options[1:]:
        cause.click()
        find("#lanes")[0].send_keys("+nnn")
        assert shown_range(function)["cause"] == cause.get_attribute("value")


CHECKS = [
    pointing_at_a_gap_shows_its_cause_line_and_instruction,
    a_click_stays_and_pointing_does_not,
    the_keyboard_reaches_every_range,
    the_keyboard_reaches_every_control,
    light_and_dark_are_both_legible,
    a_narrow_window_needs_no_sideways_scrolling,
    markup_stays_text,
    the_largest_function_of_sqlite_works,
]


def failure_of(check):
    try:
        check()
        assert not (messages := browser.get_log("browser")), messages
        assert not browser.execute_script("return performance.getEntriesByType('resource')"), "it loads a resource"
    except Exception:
        photograph(check.__name__)
        return traceback.format_exc()


with start_browser() as browser:
    print(json.dumps([(check.__name__.replace("_", " "), failure_of(check)) for check in CHECKS]))
