import pytest

from bayes_uq.lessons import build


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder of all pages at the defaults, and the lessons that they were written from."""
    folder, lessons, computed = tmp_path_factory.mktemp("lessons"), {}, build.computed
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "computed", lambda name, setting: lessons.setdefault(name, computed(name, setting)))
        build.build_lessons(folder)
    return folder, lessons
