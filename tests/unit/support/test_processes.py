"""Work that is spread over forked processes."""

import os
import threading

import pytest

from ckptbench.support.errors import InputError
from ckptbench.support.processes import forking_cores, mapped


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_keep_their_order_and_the_work_need_not_be_picklable(jobs):
    with mapped(lambda number: (number**2, os.getpid()), range(9), jobs) as results:
        squares, processes = zip(*results, strict=True)
    assert squares == (0, 1, 4, 9, 16, 25, 36, 49, 64)
    assert (os.getpid() in processes) == (jobs == 1)


def test_an_error_reaches_the_caller():
    def refuse(name):
        raise InputError(f"no {name}")

    with pytest.raises(InputError, match="no plot"), mapped(refuse, ["plot"], 2) as results:
        list(results)


def test_nothing_is_forked_beside_another_thread():
    found = []
    thread = threading.Thread(target=lambda: found.append(forking_cores()))
    thread.start()
    thread.join()
    assert found == [1]
