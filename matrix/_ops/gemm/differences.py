"""Our gate is that of CK 1.2.0. The builder in the user's checkout may list other instances."""

from collections.abc import Iterable, Iterator

from kernelmatrix._base.errors import KernelMatrixError
from kernelmatrix._base.words import count
from kernelmatrix._ops.ck import Checkout
from kernelmatrix._ops.tile_engine import Engine
from kernelmatrix.operation import Instance


def differences(checkout: Checkout, accepted: Iterable[Instance], config: str | None) -> Iterator[str]:
    """`accepted` are those of one target."""
    if not checkout.root or not (instances := list(accepted)):
        return
    target, ours = instances[0].target.name, {each.name.removeprefix("gemm_") for each in instances}
    types = list({(each["dtype"], each["layout"]) for each in instances})
    try:
        theirs = set(Engine(checkout, "gemm", target, config).names(types))
    except KernelMatrixError as error:
        why = str(error).splitlines()[-1]
        yield f"these instances are by CK 1.2.0's rules. The checkout's own builder gave no list: {why}"
        return
    kinds = {"that we leave out": theirs - ours, "fewer": ours - theirs}
    if said := [
        f"{count(len(names), 'instance')} {how}, such as gemm_{min(names)}"
        for how, names in kinds.items()
        if names
    ]:
        yield f"for {target}, the checkout's builder lists {', and '.join(said)}. `--suite ck-gemm` takes its list."
