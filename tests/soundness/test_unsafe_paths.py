import pytest

from soundness.isolation import run_python


@pytest.mark.parametrize("level", ["baseline", "avx2", "avx512"])
def test_the_valgrind_script_gives_numpys_answers(level):
    assert run_python("from soundness.unsafe_paths import main; main()", TORCH7RS_SIMD=level) == "done\n"
