import json

import pytest
from selenium.webdriver import ActionChains, Keys

from rsb.cli import main
from rsb_trees import load_tree
from tree_files import action, statement, tree_text, variable

CLAIMS = "INVARSPEC {(lt, x, 9)}\nLTLSPEC {(finally, (globally, (eq, x, 3)))}\nINVARSPEC {(lt, x, 2)}"
ROOT = "composite { top selector children { decorator { flip inverter child { odd {} } } idle {} } }"
ACTIONS = action("idle") + action("odd", returns="case {(eq, x, 1)} result {failure} result {success}")


def written(folder, step="(if, (eq, x, 3), 2, (add, x, 1))", name="t.tree", claims=CLAIMS, **sections):
    """x counts 0, 1, 2, 3, 2, 3 and so on."""
    variables = variable("x", "[0, 3]", "0") + variable("still", "BOOLEAN", "True")
    (folder / name).write_text(tree_text(variables, claims, statement("x", step), ACTIONS, **{"root": ROOT} | sections))
    return folder / name


class Page:
    def __init__(self, browser, folder, text):
        self.browser = browser
        (folder / "page.html").write_text(text, encoding="ascii")
        browser.get_log("browser")
        browser.get((folder / "page.html").as_uri())

    def texts(self, selector):
        visible = "[...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())"
        texts = self.browser.execute_script(f"return {visible}.map(one => one.innerText)", selector)
        assert self.browser.get_log("browser") == []
        return [" ".join(text.split()) for text in texts]

    def click(self, selector, place=0):
        self.browser.find_elements("css selector", selector)[place].click()
        return self.now()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()
        return self.now()

    def now(self):
        return "".join(self.texts("#now"))


def test_a_looping_counterexample_is_shown_tick_by_tick(browser, tmp_path):
    tree = load_tree(written(tmp_path))
    results = tree.verify()
    page, loop, last = Page(browser, tmp_path, tree.draw(results)), results[1].trace.repeats_from, 4
    assert (loop, len(results[1].trace.ticks)) == (3, last + 1)
    assert page.texts(".claim") == [
        "2. LTLSPEC in line 15: violated rounded arithmetic (finally, (globally, (eq, x, 3)))"
    ]
    assert page.texts("#ending, .loop-start") == ["Ticks 3 to 4 repeat for ever", "3"]
    assert (page.now(), page.texts(".changed")) == ("The start.", [])

    assert page.press(Keys.RIGHT) == "Tick 1 of 4."
    assert page.texts(".status") == ["success", "failure", "success", "success"]
    assert page.click("#next") == "Tick 2 of 4."
    assert page.texts(".status") == ["success", "success", "failure", ""]
    assert (page.texts("tbody tr"), page.texts(".changed")) == (["x 1 2", "still True True"], ["x 1 2"])

    assert page.press(Keys.END) == "Tick 4 of 4. Tick 3 comes next."
    assert page.press(Keys.RIGHT) == "Tick 3 of 4. The loop starts here."
    assert page.press(Keys.HOME, "l", Keys.LEFT) == "Tick 2 of 4."

    page.click("#results button", 2)
    assert page.texts(".claim p, #loop, .loop-start") == [
        "3. INVARSPEC in line 16: violated in the last tick rounded arithmetic"
    ]
    assert page.press(Keys.END, Keys.RIGHT) == "Tick 2 of 2."
    page.click("#results button", 0)
    assert page.texts("#player, #variables, [data-status]") == []


def test_a_long_run_on_a_deep_tree_can_be_narrowed(browser, tmp_path):
    root = "decorator { level repeat 1 child { " * 20 + ROOT + " } }" * 20
    tree = load_tree(written(tmp_path, root=root))
    page = Page(browser, tmp_path, tree.draw(tree.run(500)))
    assert browser.execute_script("return tree.scrollWidth <= tree.clientWidth")
    assert page.press(Keys.END) == "Tick 500 of 500."
    assert page.texts("#strip button") == [str(tick) for tick in range(480, 501)]
    assert page.click("tbody button") == "Tick 1 of 500."
    ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.RIGHT).key_up(Keys.SHIFT).perform()
    assert page.now() == "Tick 11 of 500."

    page.click("#only-changed")
    assert page.texts("tbody tr") == ["x 2 3"]
    page.click("#only-changed")
    page.click("#filter")
    assert (page.press("STILL", Keys.HOME), page.texts("tbody th")) == ("Tick 11 of 500.", ["still"])

    page.click("#strip button", 1)
    page.click("#only-ticked")
    assert page.texts("bdi")[-4:] == ["level#20", "top", "flip", "odd"]
    page.click(".node", 2)
    assert page.texts("bdi") == ["level", "level#2", "level#3"]


@pytest.mark.parametrize(
    ("changes", "remark"),
    [
        ({"step": "(add, x, 1)"}, "Tick 4 of 4. It fails."),
        ({"tick_prerequisite": "False", "claims": "INVARSPEC {False}"}, "The tree is not ticked"),
    ],
)
def test_a_tick_without_statuses_says_why(browser, tmp_path, changes, remark):
    tree = load_tree(written(tmp_path, **changes))
    assert remark in Page(browser, tmp_path, tree.draw(tree.verify()[0])).press(Keys.END)


def test_names_stay_text(browser, tmp_path):
    word, name = "</script><!--<img src=x onerror=alert(1)>&amp;é{{7*7}}", "<img src=x>&lt;é.tree"
    claim = f"(neq, __proto__, '{word}')"
    text = tree_text(variable("__proto__", "ENUM", f"'{word}'"), f"INVARSPEC {{{claim}}}", enumerations=f"'{word}'")
    (tmp_path / name).write_text(text, encoding="utf-8")
    tree = load_tree(tmp_path / name)
    page = Page(browser, tmp_path, tree.draw(tree.verify()))
    assert (browser.title, page.texts("h1, pre, tbody tr")) == (name, [name, claim, f"__proto__ '{word}'"])
    assert browser.find_elements("css selector", "img, [src], [href]") == []


def test_the_command_draws_what_the_api_does(tmp_path, capsys):
    def printed(*words):
        assert main(["tree", words[0], str(path), *map(str, words[1:])]) == 0
        return capsys.readouterr().out

    for step in "0, 1, 3", "(add, x, 1)":  # the second fails in tick 4
        tree = load_tree(path := written(tmp_path, step))
        (tmp_path / "v.json").write_text(printed("verify", "--json"))
        (tmp_path / "r.json").write_text(printed("run", "--json", "--ticks", 3))
        assert (
            printed("draw", "--verify") == printed("draw", "--replay", tmp_path / "v.json") == tree.draw(tree.verify())
        )
        assert printed("draw", "--replay", tmp_path / "r.json") == tree.draw(tree.run(3))
    assert printed("draw", "--out", tmp_path / "new/p.html") == ""
    assert (tmp_path / "new/p.html").read_text() == tree.draw()


@pytest.mark.parametrize(
    ("change", "out", "cause"),
    [
        (lambda saved: saved, "t.tree", "would overwrite an input"),
        (lambda saved: saved, "v.json", "would overwrite an input"),
        (lambda saved: saved[:2], "p.html", "does not fit"),
        (lambda saved: saved[1]["trace"]["ticks"][2]["variables"].update(x=0) or saved, "p.html", "does not fit"),
        (lambda saved: saved[1]["trace"] | {"repeats_from": 99}, "p.html", "not the JSON"),
        (lambda saved: saved[1]["trace"] | {"format": 99}, "p.html", "not the JSON"),
        (lambda saved: [1], "p.html", "not the JSON"),
    ],
)
def test_the_command_refuses_in_one_line_and_writes_nothing(tmp_path, capsys, change, out, cause):
    path, verdicts = str(written(tmp_path)), tmp_path / "v.json"
    assert main(["tree", "verify", path, "--json"]) == 0
    verdicts.write_text(json.dumps(change(json.loads(capsys.readouterr().out))))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert main(["tree", "draw", path, "--replay", str(verdicts), "--out", str(tmp_path / out)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and {file: file.read_bytes() for file in tmp_path.iterdir()} == before
