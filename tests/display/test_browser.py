"""The pages as a reader uses them, in headless Chromium."""

import pytest

from leanbn import Engine, Network, Node, Table, compress, save_report
from leanbn.labels import printable
from tests.display.specimens import AWKWARD, as_tables, awkward, clinic, wide


@pytest.fixture
def report(tmp_path, open_page):
    def written(thing, posterior=None, width=1300):
        save_report(thing, tmp_path / "page.html", posterior)
        return open_page(tmp_path / "page.html", width)

    return written


def node(page, number):
    return page.locator("#graph .nodes > g").nth(number)


def chosen(page):
    return page.text_content("#node-name")


def listed(page):
    return page.locator("#nodes tbody tr:visible th").all_text_contents()


def graph_width(page):
    return page.locator("#graph svg").bounding_box()["width"]


def test_clicking_a_node_shows_its_model_and_leads_to_its_family(report):
    net = clinic()
    page = report(net)
    node(page, net.index("Fever")).click()
    assert chosen(page) == "Fever"
    assert "Flu = yes" in page.inner_text("#node-model")
    assert page.locator("#graph .near").count() == 3
    page.click("#node-children button")
    assert "+3.00" in page.inner_text("#node-model")
    page.click("#nodes >> text=Relief")
    assert page.locator("#node-model em").all_text_contents() == ["reinforce", "undermine"]


def test_nodes_that_share_a_view_show_their_own_names(report):
    roots = [Node(name, ["0", "1"], model=Table([0.5, 0.5])) for name in ("A", "B")]
    noisy = [[0.9, 0.1], [0.2, 0.8]]
    copies = [Node(f"seen {r.name}", r.states, [r.name], model=Table(noisy)) for r in roots]
    page = report(Network(roots + copies))
    assert page.locator("template").count() == 2
    node(page, 3).click()
    assert set(page.locator("#node-model b").all_text_contents()) == {"B", "seen B"}


def test_the_table_sorts_by_number_and_by_name_and_filters(report):
    page = report(wide(1100))
    page.click("#nodes thead >> text=As a full table")
    assert page.text_content("#nodes tbody th") == "e"
    page.fill("#filter", "C109")
    page.click("#nodes thead >> text=Node")
    assert listed(page) == ["c109", *(f"c109{i}" for i in range(10))]
    page.click("#nodes thead >> text=Node")
    assert listed(page)[:2] == ["c1099", "c1098"]
    assert page.get_attribute("#nodes thead th", "aria-sort") == "descending"


def test_search_brings_each_match_into_view_at_a_legible_size(report):
    page = report(wide(400))
    page.fill("#search", "c19")
    assert (chosen(page), page.locator("#graph .match").count()) == ("c19", 11)
    page.press("#search", "Enter")
    assert chosen(page) == "c190"
    assert page.text_content("#matches").startswith("2 of 11")
    label = page.locator("#graph .chosen text").bounding_box()
    window = page.locator("#graph").bounding_box()
    assert label["height"] > 10
    assert 0 < label["x"] - window["x"] < window["width"]
    assert 0 < label["y"] - window["y"] < window["height"]
    page.fill("#search", "nothing")
    assert page.text_content("#matches") == "No match"


def test_zooming_and_dragging(report):
    page = report(clinic())
    fitted, first = graph_width(page), chosen(page)
    page.click("#zoom-in")
    page.click("#zoom-in")
    assert graph_width(page) > 1.5 * fitted
    before = page.locator("#graph svg").bounding_box()
    page.locator("#graph").hover()
    window = page.locator("#graph").bounding_box()
    page.mouse.down()
    page.mouse.move(window["x"] + window["width"] / 2 - 40, window["y"] + window["height"] / 2)
    page.mouse.up()
    assert page.locator("#graph svg").bounding_box()["x"] == pytest.approx(before["x"] - 40, abs=2)
    assert chosen(page) == first
    page.click("#zoom-fit")
    assert graph_width(page) == pytest.approx(fitted)


def test_the_keyboard_alone_is_enough(report):
    page = report(clinic())
    press = page.keyboard.press
    press("Tab")
    page.keyboard.type("fev")
    for _ in range(4):
        press("Tab")
    press("ArrowDown")
    assert chosen(page) == "Absent"
    width = graph_width(page)
    press("+")
    assert graph_width(page) > width
    press("Tab")
    press("Tab")
    press("Enter")
    assert chosen(page) == "Fever"
    page.focus("#filter")
    for key in ("Tab", "Tab", "Enter"):
        press(key)
    assert listed(page) == sorted(clinic().variables)


def test_a_query_marks_its_evidence_in_words(report):
    net = clinic()
    posterior = Engine(net).marginals({"Fever": "yes", "Rest": {"no": 1, "yes": 3}}, ["Flu"])
    page = report(net, posterior)
    assert page.locator("#graph .observed title").all_text_contents() == ["Rest", "Fever"]
    assert "observed: yes" in node(page, net.index("Fever")).text_content()
    assert chosen(page) == "Flu"
    assert f"{posterior['Flu']['yes']:.4f}" in page.inner_text("#node-bars")


def test_a_compression_shows_its_verdict_and_each_change(report):
    result = compress(as_tables(clinic()), tolerance=None, method="logistic")
    page = report(result)
    assert page.inner_text(".verdict h2") == "No promise was made"
    page.click("#nodes thead >> text=Worst row")
    worst = max(result.report.tables, key=lambda table: table.worst_row)
    page.click("#nodes tbody button")
    assert chosen(page) == worst.variable
    assert page.locator("#node-model .dots").count() == 1
    assert f"{100 * worst.worst_row:.3g} points" in page.inner_text(".worst li")


@pytest.mark.parametrize("kind", ["network", "query", "compression"])
def test_awkward_names_stay_text_and_fit_a_phone(report, kind):
    net = awkward()
    if kind == "compression":
        page = report(compress(as_tables(net), tolerance=None, method="logistic"), width=380)
    else:
        posterior = Engine(net).marginals({AWKWARD[0]: AWKWARD[2]}) if kind == "query" else None
        page = report(net, posterior, width=380)
    assert page.text_content("h1") == AWKWARD[0]
    assert sorted(listed(page)) == sorted(map(printable, AWKWARD))
    for number, name in enumerate(AWKWARD):
        page.click(f'#nodes [data-node="{number}"]')
        assert chosen(page) == printable(name)
        assert printable(name) in page.text_content("#node-model .sentence")
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_an_empty_network_has_a_page(report):
    assert listed(report(Network([]))) == []
