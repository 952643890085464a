from nncourse.course import configure

c = get_config()  # noqa: F821
configure(c)

c.CourseDirectory.course_id = "nncourse"

# Your own settings go here: see docs/grading.md and docs/instructors.md.
