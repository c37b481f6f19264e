"""Runs a CLI on a terminal, to see what a person would."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
import time

from world import PROJECT, World

LIMIT_S = 120
ESCAPE = re.compile(r"\x1b(\[[0-9;?<>=]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")
# What a CLI asks of a terminal before it draws: the cursor's place, and the kind of terminal.
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def await_on_screen(world: World, command: list[str], words: str) -> None:
    """Fails unless the command draws these words. Spaces are not compared, since some are drawn as moves."""
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(PROJECT)
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 240, 0, 0))
        os.execvpe(command[0], command, world.env | {"TERM": "xterm-256color"})
    drawn, screen, deadline = b"", "", time.monotonic() + LIMIT_S
    try:
        while "".join(words.split()) not in "".join(screen.split()):
            assert time.monotonic() < deadline, f"{words!r} is not on the screen:\n{screen[-3000:]}"
            if select.select([terminal], [], [], 0.2)[0]:
                new = os.read(terminal, 65536)
                os.write(terminal, b"".join(answer for query, answer in ANSWERS.items() if query in new))
                drawn += new
                screen = ESCAPE.sub(" ", drawn.decode(errors="replace"))
    finally:
        world.keep("screen.txt", screen)
        os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(terminal)
