"""Memos of steps by the layouts of a call's arrays, which also answer for sizes that are new."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from syclprims._dispatch.templates import Family, pattern_of
from syclprims._tracing.layouts import ArrayLayout, remember

Memo: TypeAlias = dict[Any, Any]
"""A key has each array's layout, and whatever else the step depends on. A memo lives forever."""
Resize: TypeAlias = Callable[[ArrayLayout], ArrayLayout]

_families: dict[Hashable, Family] = {}


def _family_key(memo: Memo, key: Sequence[Hashable]) -> tuple[tuple[Any, ...], list[int]]:
    """It ends with the pattern of the layouts' numbers. Also the inputs of a template."""
    forms: list[Any] = [id(memo)]
    numbers: list[int] = []
    for item in key:
        if type(item) is ArrayLayout:
            forms.append(item.form)
            numbers += item.shape + item.strides
        else:
            forms.append(item)
    pattern, inputs = pattern_of(numbers)
    return (*forms, pattern), inputs


def derived(memo: Memo, key: tuple[Any, ...]) -> Any:
    """What a template gives for a key that the memo lacks, or None."""
    family_key, inputs = _family_key(memo, key)
    if (family := _families.get(family_key)) and (found := family.recall(inputs)) is not None:
        return remember(memo, key, found)
    return None


def learned(memo: Memo, key: tuple[Any, ...], make: Callable[[Resize], Any]) -> Any:
    """For a key that the memo lacks. `make` must see each layout through the function it gets."""
    if (found := derived(memo, key)) is not None:
        return found
    found = remember(memo, key, make(lambda layout: layout))
    family_key, inputs = _family_key(memo, key)

    def make_for(numbers: list[Any]) -> Any:
        resized = {}
        for layout in [item for item in key if type(item) is ArrayLayout]:
            rank = layout.ndim
            resized[layout] = layout.like(tuple(numbers[:rank]), tuple(numbers[rank : 2 * rank]))
            del numbers[: 2 * rank]
        return make(resized.__getitem__)

    if inputs and found is not None:
        family = _families.get(family_key) or remember(_families, family_key, Family())
        family.learn(family_key[-1], inputs, make_for, found)
    return found
