"""Seeded random programs in the C that prelude.h sets up. They have no undefined behaviour.

Every assignment is folded into a running hash, so no value is dead and a NaN or a zero hides nothing.
"""

import random

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")
FLOATS = ("f16", "f32", "f64")
TYPES = INTEGERS + FLOATS
PHASES = 4

# {t} is the type, {w} an unsigned type that C does not promote, {f} the suffix of libm's functions and {m}
# the largest shift. A, B and C are operands of the type; I is a u32 and P a condition.
INTEGER_FORMS = (
    "({w})A + ({w})B", "({w})A - ({w})B", "({w})A * ({w})B", "({w})A * ({w})B + ({w})C", "-({w})A", "~A",
    "A & B", "A | B", "A ^ B", "A & ~B", "(A & B) | (~C & B)", "(A ^ B) | C", "({w})A + ({w})B + ({w})C",
    "({w})A << (I & {m})", "A >> (I & {m})", "(({w})A << {shift}) + ({w})B", "(A >> {shift}) & {mask}",
    "div_{t}(A, B)", "rem_{t}(A, B)", "A / {divisor}", "A % {divisor}", "min_{t}(A, B)", "max_{t}(A, B)",
    "min_{t}(max_{t}(A, B), C)", "max_{t}(max_{t}(A, B), C)", "add_sat_{t}(A, B, {low}, {high})",
    "__builtin_popcountll(({w})A)", "leading_zeros(({w})A)", "trailing_zeros(({w})A)", "rotate(A, I)",
    "__builtin_bswap32(A)", "(u64)(u32)A * (u32)B >> 32", "(i64)(i32)A * (i32)B >> 32",
    "((u32)A & 0xffffff) * ((u32)B & 0xffffff)", "(i64)((i32)A >> 8) * ((i32)B >> 8)", "P ? A : B", "P",
    "through_scratch(A, I)",
)  # fmt: skip
FLOAT_FORMS = (
    "A + B", "A - B", "A * B", "A / B", "A + B", "A * B", "-A", "__builtin_fabs{f}(A)", "min_{t}(A, B)",
    "max_{t}(A, B)", "max_{t}(min_{t}(A, B), C)", "__builtin_floor{f}(A)", "__builtin_ceil{f}(A)",
    "__builtin_trunc{f}(A)", "__builtin_rint{f}(A)", "__builtin_round{f}(A)", "__builtin_sqrt{f}(A)",
    "__builtin_copysign{f}(A, number_{t}(B))", "__builtin_ldexp{f}(A, (i8)I)", "__builtin_fma{f}(A, B, C)",
    "{t}_of_bits(({w})I * 2654435761u)", "P ? A : B",
)  # fmt: skip
CONDITIONS = (
    "A < B",
    "A <= B",
    "A == B",
    "A != B",
    "A > B",
    "!(A >= B)",
    "!(A < B)",
    "A < B && P",
    "A > B || P",
)
FLOAT_CONSTANTS = (
    "0.0",
    "-0.0",
    "0.5",
    "1.0",
    "-1.0",
    "2.0",
    "-4.0",
    "0.1",
    "3.0",
    "255.0",
    "-1000.5",
    "6e-8",
)


def limits(kind):
    bits = int(kind[1:])
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if kind[0] == "i" else (0, (1 << bits) - 1)


def program(seed):
    """The source of the program `program_SEED`."""
    return _Writer(seed).program()


class _Writer:
    def __init__(self, seed):
        self.name = f"program_{seed}"
        self.rng = random.Random(seed)
        # A few types a program make long chains in each, and keep the compile short.
        self.types = ["u32", *self.rng.sample(INTEGERS, 2), *self.rng.sample(FLOATS, self.rng.randint(0, 2))]
        self.shared = self.rng.sample(self.types, 2)
        self.phase, self.loops, self.uniform = 0, 0, False

    def program(self):
        text = ""
        for self.phase in range(PHASES):
            body = " ".join([self.block(depth=2), *self.exchange()])
            text += f"INLINE void {self.name}_{self.phase}(State *s, const Input *in, Shared *lds) {{\n{body}\n}}\n"
        return f"{text}PROGRAM({self.name})\n"

    def exchange(self):
        """What a phase leaves in LDS. The tally is set in phase 0, updated in 1 and read in 2."""
        if self.phase < PHASES - 1:
            for kind in dict.fromkeys(self.shared):
                yield f"lds->of_{kind}[{self.phase % 2}][s->thread] = {self.value(kind, 1)};\n"
        if self.phase == 0:
            yield f"lds->tally[s->thread] = {self.value('u32', 0)};\n"
        elif self.phase == 1:
            operation = self.rng.choice(("add", "and", "or", "xor", "min", "max"))
            place = f"&lds->tally[{self.value('u32', 1)} % THREADS]"
            yield f"if ({self.condition(1)}) ATOMIC({operation}, {place}, {self.value('u32', 1)});\n"
        elif self.phase == 2:
            yield "note(s, lds->tally[s->thread]);\n"

    def block(self, depth):
        return " ".join(self.statement(depth) for _ in range(self.rng.randint(1, 2)))

    def statement(self, depth):
        shapes = [self.assignment] * 4
        if depth:
            shapes += [self.branch, self.branch, self.loop, self.switch]
        if depth == 2:
            shapes += [self.uniform_assignment] * 2
        if self.loops:
            shapes.append(self.leave)
        return self.rng.choice(shapes)(depth)

    def assignment(self, _depth, variables="ab"):
        kind = self.rng.choice(self.types)
        variable = f"s->{self.rng.choice(variables)}_{kind}"
        return f"{variable} = {self.value(kind, 2)}; note(s, bits_{kind}({variable}));\n"

    def uniform_assignment(self, depth):
        self.uniform = True
        text = self.assignment(depth, ["same"])
        self.uniform = False
        return text

    def test(self):
        """A condition to branch on: one in four is the same for the whole workgroup."""
        self.uniform = self.rng.random() < 0.25
        text = self.condition(1)
        self.uniform = False
        return text

    def branch(self, depth):
        otherwise = f" else {{ {self.block(depth - 1)} }}" if self.rng.random() < 0.5 else ""
        return f"if ({self.test()}) {{ {self.block(depth - 1)} }}{otherwise}\n"

    def loop(self, depth):
        count = f"{self.value('u32', 0)} % 6"
        self.loops += 1
        counter, body = f"n{self.loops}", self.block(depth - 1)
        self.loops -= 1
        return f"for (u32 {counter} = {count}; {counter}; {counter}--) {{ {body} }}\n"

    def switch(self, _depth):
        arms = (f"case {n}: {self.assignment(0)} {self.rng.choice(('break;', ''))}" for n in range(3))
        return f"switch ({self.value('u32', 0)} % 4) {{ {' '.join(arms)} }}\n"

    def leave(self, _depth):
        return f"if ({self.test()}) {self.rng.choice(('break', 'continue'))};\n"

    def condition(self, depth):
        return self.fill(self.rng.choice(CONDITIONS), self.rng.choice(self.types), depth)

    def value(self, kind, depth):
        if depth <= 0:
            return self.leaf(kind)
        if self.rng.random() < 0.2:
            return self.conversion(kind, depth)
        forms = FLOAT_FORMS if kind in FLOATS else INTEGER_FORMS
        # libm has no fp16 fma, and one made from fmaf rounds twice.
        form = self.rng.choice([form for form in forms if kind != "f16" or "fma" not in form])
        return f"(({kind})({self.fill(form, kind, depth)}))"

    def fill(self, form, kind, depth):
        bits = int(kind[1:])
        low, high = limits(kind)
        form = form.format(
            t=kind,
            w="u64" if bits == 64 else "u32",
            f="" if bits == 64 else "f",
            m=bits - 1,
            shift=self.rng.randrange(bits),
            mask=(1 << self.rng.randrange(1, min(bits, 31))) - 1,
            divisor=self.rng.choice((3, 7, 10, 16, 100)),
            low=f"({kind}){low % (1 << 64)}ull",
            high=f"({kind}){high}ull",
        )
        return "".join(self.operand(letter, kind, depth - 1) for letter in form)

    def operand(self, letter, kind, depth):
        if letter in "ABC":
            return self.value(kind, depth - self.rng.randint(0, 1))
        if letter == "P":
            return f"({self.fill('A < B', self.rng.choice(self.types), depth)})"
        return self.leaf("u32") if letter == "I" else letter

    def conversion(self, kind, depth):
        source = self.rng.choice(self.types)
        value = self.value(source, depth - 1)
        if source in FLOATS and kind in INTEGERS:
            low, high = limits(kind)
            value = f"within_{source}({value}, {low - 1}.0, {high + 1}.0)"
        return f"(({kind}){value})"

    def leaf(self, kind):
        same = [
            f"s->same_{kind}",
            f"in->of_{kind}[s->group + {self.rng.randrange(200)}]",
            self.constant(kind),
        ]
        if self.uniform:
            return self.rng.choice(same)
        index = self.rng.choice(("s->a_u32", "s->hash", f"(s->thread + {self.rng.randrange(99)})"))
        own = [f"s->a_{kind}", f"s->b_{kind}"] * 2 + [f"in->of_{kind}[{index} % COLUMN]"]
        if self.phase and kind in self.shared:
            own += [f"lds->of_{kind}[{(self.phase - 1) % 2}][{index} % THREADS]"] * 2
        if self.loops:
            own.append(f"(({kind})n{self.loops})")
        return self.rng.choice(same + own)

    def constant(self, kind):
        if kind in FLOATS:
            return f"(({kind}){self.rng.choice(FLOAT_CONSTANTS)})"
        return f"(({kind}){self.rng.getrandbits(self.rng.choice((2, 6, 16, 32, 64)))}ull)"
