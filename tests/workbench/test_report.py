import shutil
import subprocess

import pytest

from rsb_agents.evaluation.report import write_report
from rsb_agents.evaluation.results import Row, open_folder
from rsb_agents.evaluation.summary import summarise
from rsb_agents.evaluation.table import cells

SUITE, METHOD = r"[<b>&amp; $\bad{$ 100%_#^~", "_<img src=x onerror=document.title='run'>|日本"
INSTANCE = "</td><script>document.title='run'</script>"
ROWS = [
    Row(SUITE, name, method, verdict, error, 0, seconds / 2, seconds, size)
    for name, method, verdict, error, seconds, size in [
        (INSTANCE, "fsb", "unsat", "", 2, 100),
        (INSTANCE, METHOD, "unsat", "", 1, 20),
        ("other", "fsb", "timeout", "", 10, 3),
        ("other", METHOD, "error", "<i>lost</i>", 0, 0),
    ]
]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    plan = {"suites": {SUITE: "x"}, "methods": {"fsb": "Fsb()", METHOD: "y"}, "timeout": 10, "max_subproblems": None}
    open_folder(folder, plan, False, False)
    write_report(folder, ROWS, cells(summarise(ROWS, None), "fsb"), "fsb")
    return folder


def test_the_page_stands_alone_and_names_stay_text(out, browser, tmp_path):
    def texts(selector):
        return [element.text for element in browser.find_elements("css selector", selector) if element.is_displayed()]

    browser.get_log("browser")
    browser.get(shutil.copy(out / "report.html", tmp_path / "alone.html").as_uri())
    assert texts("#summary tbody tr:last-child td")[:3] == [SUITE, METHOD, "1/2"]
    assert "0.20 (0.20-0.20)" in texts("#summary td")
    assert {INSTANCE, "<i>lost</i>"} <= set(texts("#instances td"))
    assert "numba" in texts("#settings td")
    assert browser.execute_script("return [...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert (browser.title, browser.get_log("browser")) == ("Methods compared", [])

    browser.find_elements("css selector", "#instances th")[7].click()
    assert texts("#instances td:nth-child(8)") == ["0", "3", "20", "100"]
    browser.find_element("id", "filter").send_keys("FSB timeout")
    assert texts("#instances td:nth-child(2)") == ["other"]


def test_latex_and_markdown_keep_names_as_text(out):
    assert (
        r"{[}\textless{}b\textgreater{}\&amp; \$\textbackslash{}bad\{\$ 100\%\_\#"
        r"\textasciicircum{}\textasciitilde{} & fsb" in (out / "table.tex").read_text()
    )
    assert r"| \_\<img src=x onerror=document.title='run'\>\|日本 |" in (out / "table.md").read_text()


def test_the_plots_are_pdf_with_the_names_in_them(out):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    for name in "cactus", "scatter":
        text = subprocess.check_output(["pdftotext", out / f"{name}.pdf", "-"], text=True)
        assert r"$\bad{$" in text
        assert "_<img" in text


@pytest.mark.parametrize("verdict", ["timeout", "error"])
def test_a_report_of_nothing_solved(tmp_path, verdict):
    rows = [Row("s", "i", "upb", verdict)]
    open_folder(tmp_path, {"suites": {}, "methods": {}, "timeout": None, "max_subproblems": 5}, False, False)
    write_report(tmp_path, rows, cells(summarise(rows, 5), "upb"), "upb")
    assert "<td>0/1</td>" in (tmp_path / "report.html").read_text()
