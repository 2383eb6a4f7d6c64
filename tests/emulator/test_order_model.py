"""Random programs of accesses, barriers, flags and fences, against a plain model of happens-before.

One kernel interprets a script for each wave. A flag is set once and waited for only later in the script, so
which signal a wait reads does not depend on the schedule.
"""

import random
from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np

from support.cdna import Fault, compile_hip, launch

END, READ, WRITE, ADD, BARRIER, SET, WAIT, RELEASE, ACQUIRE = range(9)
GROUPS, WAVES, CELLS, LONGEST = 3, 2, 3, 128
KERNEL = f"""\
KERNEL k(const int* script, int* cells, int* flags, int* sums) {{
  const int wave = GROUP * {WAVES} + __builtin_amdgcn_readfirstlane(TID / 64);
  int sum = 0;
  for (const int* step = script + wave * {LONGEST} * 2; step[0] != {END}; step += 2) {{
    const int what = step[0], at = step[1];
    if (what == {BARRIER}) sync();
    if (TID % 64) continue;
    if (what == {READ}) sum += cells[at + TID % 64];
    if (what == {WRITE}) cells[at] = int(step - script + 1) << 8;
    if (what == {ADD}) __hip_atomic_fetch_add((float*)cells + at, 1.0f, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    if (what == {SET}) __hip_atomic_store(flags + at, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    if (what == {WAIT}) while (!__hip_atomic_load(flags + at, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)) {{}}
    if (what == {RELEASE}) __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    if (what == {ACQUIRE}) __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
  }}
  if (TID % 64 == 0) sums[wave] = sum;
}}
"""


class Step(NamedTuple):
    what: int
    group: int
    #: None for a barrier, which every wave of the group takes part in.
    wave: int | None
    at: int = 0


def random_program(rng):
    """Control passes from wave to wave, mostly with all that it takes."""
    steps, group, wave = [], 0, 0

    def mostly(*step):
        if rng.random() < 0.93:
            steps.append(Step(*step))

    for flag in range(rng.randint(2, 6)):
        for _ in range(rng.randint(1, 2)):
            steps.append(Step(rng.choice([READ, WRITE, WRITE, ADD]), group, wave, rng.randrange(CELLS)))
        if rng.random() < 0.4:
            mostly(BARRIER, group, None)
            wave = rng.randrange(WAVES)
        if rng.random() < 0.8:
            mostly(RELEASE, group, wave)
            steps.append(Step(SET, group, wave, flag))
            group, wave = rng.randrange(GROUPS), rng.randrange(WAVES)
            mostly(WAIT, group, wave, flag)
            mostly(ACQUIRE, group, wave)
    return steps


def faults_by_the_model(steps):
    before = []  # for each step, all that happen before it

    for step in steps:
        direct = [
            n
            for n, earlier in enumerate(steps[: len(before)])
            if (
                earlier.group == step.group
                and (None in (earlier.wave, step.wave) or earlier.wave == step.wave)
            )
            or (earlier.what, step.what, earlier.at) == (SET, WAIT, step.at)
        ]
        before.append(set(direct).union(*(before[n] for n in direct)))

    def follows_within_its_group(later, earlier):
        between = steps[earlier:later]
        same = steps[earlier].group == steps[later].group
        return same and (
            steps[earlier].wave == steps[later].wave or Step(BARRIER, steps[later].group, None) in between
        )

    def is_fenced(write, use):
        releases = [write]
        if steps[write].what == WRITE:
            releases = [
                n
                for n in range(write, use)
                if steps[n].what == RELEASE and follows_within_its_group(n, write)
            ]
        acquires = [use]
        if steps[use].what == READ:
            acquires = [
                n for n in range(use) if steps[n].what == ACQUIRE and follows_within_its_group(use, n)
            ]
        return any(release in before[acquire] for release in releases for acquire in acquires)

    found = set()
    accesses = [n for n, step in enumerate(steps) if step.what in (READ, WRITE, ADD)]
    for first, second in combinations(accesses, 2):
        a, b = steps[first], steps[second]
        if a.at != b.at or a.what == b.what != WRITE:
            continue
        overwritten = any(step.what == WRITE and step.at == a.at for step in steps[first + 1 : second])
        if first not in before[second]:
            found.add("global-race")
        elif a.group != b.group and a.what != READ and not overwritten and not is_fenced(first, second):
            found.add("missing-fence")
    return found


def faults_by_the_emulator(steps, **options):
    script = np.zeros((GROUPS, WAVES, LONGEST, 2), np.int32)
    for group, wave in np.ndindex(GROUPS, WAVES):
        own = [(step.what, step.at) for step in steps if step.group == group and step.wave in (None, wave)]
        script[group, wave, : len(own)] = np.reshape(own, (-1, 2))
    buffers = [(np.zeros(64, np.int32), "readwrite") for _ in range(3)]
    image = compile_hip(KERNEL, "gfx942", "-munsafe-fp-atomics")
    try:
        launch(image, (script, "read"), *buffers, groups=GROUPS, threads=64 * WAVES, **options)
    except Fault as fault:
        return {each.check for each in (fault, *fault.later)}
    return set()


def verdict(faults):
    """After a race, which write a later access meets is a matter of the schedule."""
    return "global-race" if "global-race" in faults else ", ".join(faults)


def test_the_detector_agrees_with_the_model():
    rng, seen = random.Random(15), Counter()
    for _ in range(1000):
        steps = random_program(rng)
        expected = verdict(faults_by_the_model(steps))
        seen[expected] += 1
        for reordered in (False, True):
            assert verdict(faults_by_the_emulator(steps, reordered=reordered)) == expected, steps
    assert min(seen[kind] for kind in ("", "global-race", "missing-fence")) >= 50, seen
