"""Cases grow side by side, but not beside a timing."""

import threading
import time

from ckptbench.engine.measuring.coordination import TimingLock


def test_nothing_runs_beside_a_timing():
    lock, inside, seen = TimingLock(), [], []

    def case():
        for turn in range(40):
            timed = turn % 4 == 0
            with lock.alone() if timed else lock.shared():
                inside.append(timed)
                time.sleep(0.001)
                seen.append(list(inside))
                inside.remove(timed)

    threads = [threading.Thread(target=case) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert all(present == [True] for present in seen if True in present)
    assert any(len(present) > 1 for present in seen)
