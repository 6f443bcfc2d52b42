"""In a process that has this folder on its path, SIGUSR1 steps the wall clock back an hour."""

import signal
import time


def step_back(*_):
    import time_machine

    time_machine.travel(time.time() - 3600).start()


signal.signal(signal.SIGUSR1, step_back)
