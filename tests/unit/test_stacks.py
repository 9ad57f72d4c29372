import subprocess
import sys

from support import ROOT

# Garbage whose finaliser lets the other thread in, and a collection at each new object.
TWO_LOOKERS = """
import gc, runpy, sys, threading, time
by_thread = runpy.run_path(sys.argv[1])["by_thread"]

class Cycle:
    def __init__(self):
        self.me = self

    def __del__(self):
        time.sleep(0.0001)

def look(depth):
    if depth:
        return look(depth - 1)
    Cycle()
    assert threading.get_ident() in by_thread()

gc.set_threshold(1, 1, 1)
threads = [threading.Thread(target=lambda: [look(n % 5) for n in range(200)]) for _ in range(2)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
assert gc.isenabled()
"""


def test_two_threads_may_look_while_garbage_is_collected():
    module = ROOT / "harness/targets/in_process/stacks.py"
    subprocess.run([sys.executable, "-S", "-c", TWO_LOOKERS, module], check=True, timeout=20)
