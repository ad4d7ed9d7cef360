"""The differences between TensorFlow's answers and ours. Each has a name, by which differences.toml can excuse it.

For an example the name is FAMILY-EXAMPLE/INPUTS/ASPECT, followed by `:N` if it concerns the Nth result. INPUTS is
`given`, `batch` (the first axis is unknown) or a key of `probes.VARIATIONS`. ASPECT is one of these:

    value, dtype, shape     of a result
    nonfinite               the results differ only in which of inf, -inf and NaN they have
    nan, our-nan            apart from that, they differ only where TensorFlow has NaN, or only where we have
    accepts, refuses        only TensorFlow raises an error, or only we do
    exception-CLASS         both do, but ours is not of TensorFlow's CLASS
    gradient, gradient-*    the same, of the gradient
    static, static-*        a traced shape contradicts TensorFlow's or says less; or tracing raises
"""

from typing import NamedTuple

import numpy as np

from parity.probes import Raised, Unanswered
from parity.surface import OPAQUE, REQUIRED

# Relative to an element or, to allow for cancellation, a tenth of it relative to the result's largest.
TOLERANCES = {
    "bfloat16": 4e-2,
    "float16": 5e-3,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-8,
    "complex128": 1e-8,
}
_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


class Difference(NamedTuple):
    name: str
    detail: str


def of_examples(theirs, ours):
    """Where the answers to the probes differ. What TensorFlow leaves unanswered cannot differ."""
    for key, mine in ours.items():
        example, inputs, aspect = key
        if inputs == "import":
            yield Difference(f"{example}/import/refuses", mine.message)
        reference = theirs.get(key)
        if reference is None or isinstance(reference, Unanswered):
            continue
        if (
            inputs != "given"
            and isinstance(reference, Raised)
            and isinstance(theirs[example, "given", "value"], Raised)
        ):
            continue  # TensorFlow cannot run the example at all, which is a difference of its own
        # If there is no value to agree on, that one difference says it all.
        values = [
            answers.get((example, "given" if inputs == "batch" else inputs, "value")) for answers in (theirs, ours)
        ]
        if aspect == "value" or all(isinstance(value, list) for value in values):
            for fault, result, detail in faults(reference, mine, aspect):
                name = fault if aspect == "value" else aspect if fault == "value" else f"{aspect}-{fault}"
                yield Difference(f"{example}/{inputs}/{name}{'' if result is None else f':{result}'}", detail)
    for (example, inputs, _), reference in theirs.items():
        if inputs == "import":
            yield Difference(f"{example}/import/accepts", f"TensorFlow cannot load these examples: {reference.message}")


def faults(theirs, ours, aspect):
    if isinstance(ours, Unanswered):
        yield "dies", None, ours.reason
    elif isinstance(theirs, Raised) and isinstance(ours, Raised):
        if theirs.kind != ours.kind:
            yield f"exception-{theirs.kind}", None, f"TensorFlow raises {': '.join(theirs)}; we raise {': '.join(ours)}"
    elif isinstance(theirs, Raised):
        yield "accepts", None, f"TensorFlow raises {': '.join(theirs)}"
    elif isinstance(ours, Raised):
        yield "refuses", None, f"we raise {': '.join(ours)}"
    elif len(theirs) != len(ours):
        yield "shape", None, f"TensorFlow has {len(theirs)} results, we have {len(ours)}"
    else:
        for at, pair in enumerate(zip(theirs, ours, strict=True)):
            if found := (_static_fault if aspect == "static" else _tensor_fault)(*pair):
                yield found[0], at, found[1]


def _static_fault(theirs, ours):
    if theirs is None:
        return None
    if ours is not None and len(ours) == len(theirs) and all(a in (None, b) for a, b in zip(theirs, ours, strict=True)):
        return None
    return "value", f"TensorFlow infers {theirs}, we infer {ours}"


def _tensor_fault(theirs, ours):
    (dtype, want), (our_dtype, got) = theirs, ours
    if dtype != our_dtype:
        return "dtype", f"TensorFlow has {dtype}, we have {our_dtype}"
    if want.shape != got.shape:
        return "shape", f"TensorFlow has {want.shape}, we have {got.shape}"
    want, got, fault = want.ravel(), got.ravel(), "value"
    if dtype in TOLERANCES:
        want, got = (x.astype(complex).view(float) if "complex" in dtype else x.astype(float) for x in (want, got))
        scale = np.abs(want).max(initial=1) if np.isfinite(want).all() else 1
        wrong = ~np.isclose(got, want, TOLERANCES[dtype], TOLERANCES[dtype] / 10 * scale, equal_nan=True)
        worse = wrong & (np.isfinite(want) | np.isfinite(got))
        kinds = {"nonfinite": ~worse, "nan": np.isnan(want), "our-nan": np.isnan(got)}
        fault = next((kind for kind, holds in kinds.items() if holds[worse].all()), fault)
    else:
        wrong = want != got
    if not wrong.any():
        return None
    places = np.flatnonzero(wrong)[:4]
    return fault, f"{wrong.sum()} of {wrong.size} differ; at {places} TensorFlow has {want[places]}, we {got[places]}"


def of_signatures(theirs, ours):
    """The names that we share with TensorFlow, but for which a call that it takes would fail or mean something else."""
    for name, reference in theirs.items():
        if isinstance(reference, list) and isinstance(ours.get(name), list):
            faults = list(_signature_faults(reference, ours[name], is_legacy=name.startswith("tf.compat.v1.")))
            if faults:
                yield Difference(f"signature/{name}", "; ".join(faults))


def _signature_faults(theirs, ours, is_legacy):
    by_name, kinds = {x.name: x for x in ours}, {x.kind for x in ours}
    for at, parameter in enumerate(theirs):
        name, mine = parameter.name, by_name.get(parameter.name)
        if parameter.kind.startswith("VAR_") or name.startswith("_"):
            continue
        if mine is None:
            if "VAR_KEYWORD" not in kinds and parameter.kind != "POSITIONAL_ONLY":
                yield f"no `{name}`"
        elif parameter.kind in _BY_POSITION and (mine.kind not in _BY_POSITION or ours.index(mine) != at):
            yield f"`{name}` is not argument {at + 1}"
        elif not _serves_as_default(mine.default, parameter.default, is_legacy):
            yield f"`{name}` defaults to {mine.default!r}, not {parameter.default!r}"
    if not any(x.kind.startswith("VAR_") for x in theirs):
        known = {x.name for x in theirs}
        yield from (
            f"needs `{x.name}`"
            for x in ours
            if x.default == REQUIRED and x.kind in ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY") and x.name not in known
        )


def _serves_as_default(ours, theirs, is_legacy):
    """None leaves the choice to the function: TensorFlow's, or one of ours that passes a TensorFlow 1 call on."""
    return theirs in (REQUIRED, ours) or (theirs in (None, OPAQUE) and ours != REQUIRED) or (is_legacy and ours is None)
