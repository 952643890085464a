"""nbgrader's commands reach nncourse even where nbgrader's own list of notebooks is empty."""

from tests import lab, support


def test_an_odd_course_folder_and_no_notebook_where_nbgrader_looks(tmp_path):
    root = lab.make_course(tmp_path / "[2027] ML")
    nobody = support.run(root, "nbgrader", "autograde", "lab", check=False)
    assert nobody.returncode == 1 and "Nothing has been handed in for lab" in nobody.stdout

    support.submit(root, "nested", "lab", lab.solved(), "work/mine.ipynb")
    support.submit(root, "paper", "lab", "a scan", "lab.pdf")
    graded = support.run(root, "nbgrader", "autograde", "lab", "--notebook", "lab", check=False)
    assert "nested: 10 automatic points" in graded.stdout
    assert "WARNING" not in graded.stdout
    assert "paper: There is no notebook" in graded.stdout and graded.returncode == 1

    support.run(root, "nbgrader", "generate_feedback", "lab", "--student", "nested")
    assert [page.parts[-3] for page in root.glob("feedback/*/lab/lab.html")] == ["nested"]
