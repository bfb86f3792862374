import shutil

from conftest import INPUTS

import ckptbench

FOLDER = INPUTS / "format1" / "bisect"


def test_the_answer_names_the_check_and_both_sides_of_the_change():
    (found,) = ckptbench.load(FOLDER).page().findings
    assert found.subject == "1.2.18" and "`stream_failed_task`" in found.evidence
    assert "compare 1.2.17 1.2.18" in found.remedy


def test_two_ends_that_are_alike_are_said_to_be(tmp_path):
    file = shutil.copytree(FOLDER, tmp_path / "bisect") / "bisect.csv"
    file.write_text(file.read_text().replace(",new,", ",old,"))
    result = ckptbench.load(file.parent)
    assert "does not change between langgraph 1.2.17 and 1.2.18" in result.markdown()
    assert result.plot().axes


def test_a_check_is_said_to_be_fixed_or_broken(tmp_path):
    (fixed,) = ckptbench.load(FOLDER).page().findings
    assert "1.2.18 fixed" in fixed.evidence and "stay" not in fixed.remedy.lower()
    file = shutil.copytree(FOLDER, tmp_path / "bisect") / "bisect.csv"
    file.write_text("release,side,detail\n1.2.17,old,a on b: pass\n1.2.18,new,a on b: fail\n")
    (broken,) = ckptbench.load(file.parent).page().findings
    assert "1.2.18 broke" in broken.evidence and broken.remedy.startswith("Stay on 1.2.17")
