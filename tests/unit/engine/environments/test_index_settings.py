import pytest

from ckptbench import InputError
from ckptbench.engine.environments import index_settings
from ckptbench.engine.environments.dependencies import Dependencies


def test_only_index_settings_are_kept_and_the_nearer_file_wins(tmp_path, monkeypatch):
    for folder in ("app/src", "config/uv"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "app/src/pyproject.toml").write_text("[tool.ruff]")
    (tmp_path / "app/pyproject.toml").write_text(
        '[tool.uv]\nfind-links = ["wheels"]\noffline = true\noverride-dependencies = ["a"]\n'
        '[tool.uv.pip]\nresolution = "lowest"\nindex-url = "http://localhost/index"'
    )
    (tmp_path / "config/uv/uv.toml").write_text('find-links = ["/wheels"]\noffline = false')
    monkeypatch.chdir(tmp_path / "app/src")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("UV_CONSTRAINT", "constraints.txt")
    monkeypatch.setenv("UV_INDEX_OURS_USERNAME", "us")
    assert index_settings.settings() == {
        "find-links": [str(tmp_path / "app/wheels"), "/wheels"],
        "offline": True,
        "pip": {"index-url": "http://localhost/index"},
    }
    variables = index_settings.variables()
    assert "UV_CONSTRAINT" not in variables and variables["UV_INDEX_OURS_USERNAME"] == "us"


@pytest.mark.parametrize(("typed", "cause"), [("nowhere.txt", "no file"), ("-e.", "takes")])
def test_a_bad_with_is_refused(typed, cause):
    with pytest.raises(InputError, match=cause):
        Dependencies.read([typed])
