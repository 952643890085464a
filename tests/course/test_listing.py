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


def test_the_instructors_own_layout_of_folders_is_kept(tmp_path):
    root = lab.make_course(tmp_path / "course")
    with open(root / "nbgrader_config.py", "a") as config:
        layout = "{student_id}/{nbgrader_step}/{assignment_id}"
        print(f"c.CourseDirectory.directory_structure = {layout!r}", file=config)
    handed_in = support.submit(root, "ann", "lab", lab.solved())
    (root / "ann/submitted").mkdir(parents=True)
    handed_in.parent.rename(root / "ann/submitted/lab")
    handed_in.parent.parent.rmdir()
    assert "ann: 10 automatic points" in support.run(root, "nbgrader", "autograde", "lab").stdout
    support.run(root, "nbgrader", "generate_feedback", "lab")
    assert (root / "ann/feedback/lab/lab.html").is_file()
