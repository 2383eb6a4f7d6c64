"""Random programs of streams, beside a plain model: a graph of what comes before what, and sets of words."""

import os
import random
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass

from support.programs import hip_program

SCRIPTS = 400 * int(os.environ.get("KERNELMATRIX_FUZZ", "1"))
#: As in scripted.hip.
WORDS, PAGEABLE, DEVICE, HOSTS = 3072, -1, (0, 1), (2, 3)
NULL, STREAMS, BLOCKING = 0, range(6), (1, 2, 3)
READ, WRITE, ADD = range(3)
#: The command, which also prints the script and the step of each report. It would give each cause only once.
NOTING = """
import struct
from kernelmatrix._cli import main
from kernelmatrix._device.hip.conversation import Conversation

def noting(conversation, question, in_words=Conversation._finding):
    finding = in_words(conversation, question)
    print(*struct.unpack("ii", open("position", "rb").read()) if finding.check == "stream-race" else [finding.check])
    return finding

Conversation._finding = noting
raise SystemExit(main())
"""


@dataclass(eq=False)
class Work:
    before: set
    touches: list


def words(buffer, first, stride, count, mode):
    return {(buffer, first + i * stride) for i in range(count) if buffer != PAGEABLE}, mode


class Model:
    def __init__(self):
        self.all, self.waited, self.nodes, self.raced = [], set(), [], False
        self.streams, self.events = defaultdict(set), defaultdict(set)

    def seen_by(self, stream):
        others = BLOCKING if stream == NULL else [NULL] * (stream in BLOCKING)
        return set().union(*(self.streams[each] for each in (stream, *others)))

    def compare(self, before, touches):
        for earlier in set(self.all) - before - self.waited:
            for (own, mode), (theirs, other) in ((a, b) for a in touches for b in earlier.touches):
                self.raced |= bool(own & theirs) and (mode != other or mode == WRITE)

    def do(self, before, *touches):
        self.compare(before, touches)
        self.all.append(work := Work(before, touches))
        return before | {work}

    def queue(self, stream, *touches, blocks=False):
        self.streams[stream] = self.do(self.seen_by(stream), *touches)
        self.waited |= self.streams[stream] if blocks else set()

    def kernel(self, stream, *touched):
        self.queue(stream, words(*touched))

    def copy(self, stream, to, to_first, source, first, count, blocks=False):
        touches = words(to, to_first, 1, count, WRITE), words(source, first, 1, count, READ)
        self.queue(stream, *touches, blocks=blocks or to == PAGEABLE)

    def plain_copy(self, to, to_first, source, first, count):
        self.copy(NULL, to, to_first, source, first, count, blocks=not (to in DEVICE and source in DEVICE))

    def set(self, stream, buffer, first, count, blocks=False):
        self.queue(stream, words(buffer, first, 1, count, WRITE), blocks=blocks)

    def plain_set(self, buffer, first, count):
        self.set(NULL, buffer, first, count, blocks=buffer in HOSTS or first > 0)

    def record(self, stream, event):
        self.events[event] = self.streams[stream] = self.seen_by(stream)

    def wait(self, stream, event):
        self.streams[stream] = self.seen_by(stream) | self.events[event]

    def stream_sync(self, stream):
        self.waited |= self.seen_by(stream) if stream == NULL else self.streams[stream]

    stream_query = stream_sync

    def event_sync(self, event):
        self.waited |= self.events[event]

    def device_sync(self):
        self.waited |= set(self.all)

    def callback(self, stream):
        self.queue(stream, blocks=True)

    def host(self, *touched):
        self.compare(set(), [words(*touched)])

    def node(self, *numbers):
        self.nodes.append((words(*numbers[:5]), numbers[5:]))

    def launch_graph(self, stream):
        start, ends = self.seen_by(stream), []
        for touched, earlier in self.nodes:
            ends.append(self.do(start.union(*(ends[i] for i in earlier)), touched))
        self.streams[stream], self.nodes = start.union(*ends), []


def random_steps(rng):
    def place(buffers=DEVICE + HOSTS):
        return rng.choice(buffers), rng.choice([0, 0, 1, 100, 101, 1000, 1024, 2048])

    def touched(buffers=DEVICE + HOSTS, modes=(READ, READ, WRITE, ADD)):
        return *place(buffers), rng.choice([1, 1, 2, 3]), rng.choice([3, 64, 100, 300]), rng.choice(modes)

    def copied():
        to, source = rng.sample([PAGEABLE, *DEVICE, *HOSTS], 2)
        return *place([to]), *place([source]), rng.choice([3, 100, 1024])

    stream, event = rng.choice(STREAMS), rng.randrange(3)
    graph = [("node", *touched(), *rng.sample(range(n), rng.randint(0, n))) for n in range(rng.randint(1, 4))]
    choices = [
        (8, [("kernel", stream, *touched())]),
        (3, [("copy", stream, *copied())]),
        (1, [("plain_copy", *copied())]),
        (2, [("set", stream, *place(), rng.choice([3, 1000]))]),
        (1, [("plain_set", *place(), rng.choice([3, 1000]))]),
        (4, [("record", stream, event)]),
        (4, [("wait", stream, event)]),
        (3, [("record", stream, event), ("wait", rng.choice(STREAMS), event)]),
        (1, [(rng.choice(["stream_sync", "stream_query", "callback"]), stream)]),
        (1, [("event_sync", event)]),
        (0.2, [("device_sync",)]),
        (1.5, [("host", *touched(HOSTS, (READ, WRITE)))]),
        (2, [*graph, ("launch_graph", stream)]),
    ]
    return rng.choices([steps for _, steps in choices], [weight for weight, _ in choices])[0]


def test_the_same_steps_race_as_in_the_model(tmp_path):
    rng, scripts, expected = random.Random(25), [], set()
    for number in range(SCRIPTS):
        model, steps = Model(), [step for _ in range(24) for step in random_steps(rng)]
        scripts.append("\n".join(" ".join(map(str, step)) for step in steps))
        for index, (name, *numbers) in enumerate(steps):
            model.raced = False
            getattr(model, name)(*numbers)
            if model.raced:
                expected.add((number, index))
            # After a report on the host, its memory goes unwatched until work next touches that.
            if model.raced and name == "host":
                scripts[-1] = "\n".join(scripts[-1].split("\n")[: index + 1])
                break
    (tmp_path / "scripts").write_text(";".join(scripts))
    (tmp_path / "position").touch()
    command = [sys.executable, "-c", NOTING, "run", "--", hip_program("scripted"), "scripts", "position"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "exited" in done.stderr) == (1, False), done.stderr
    found = {tuple(map(int, line.split())) for line in done.stdout.splitlines()}
    for number, index in sorted(found ^ expected)[:1]:
        steps = "\n".join(scripts[number].split("\n")[: index + 1])
        raise AssertionError(f"{steps}\nThe model says of the last: {(number, index) in expected}")
    assert SCRIPTS < len(expected) < 12 * SCRIPTS
