"""Random chains of views. Each step is taken by the library, and by numpy or PyTorch."""

import errno
import math

import binding as lt
import numpy as np
import samples as s
from numpy.lib.stride_tricks import sliding_window_view


def any_dim(rng, rank):
    return int(rng.integers(-rank, rank))


def along(a, dim, index):
    return a[(slice(None),) * (dim % a.ndim) + (index, ...)]


def random_slice(rng, n):
    reach = n + 2 if s.chance(rng, 0.2) else n // 4
    start, cut = (int(rng.integers(reach + 1)) for _ in range(2))
    start, stop = s.pick(rng, [start, start - n, None]), s.pick(rng, [n - cut, -cut - 1, None])
    return slice(start, stop, s.pick(rng, [None, None, 1, 2, 3, 7]))


def narrow(rng, t, a, torch):
    dim = any_dim(rng, a.ndim)
    start = int(rng.integers(a.shape[dim] // 2 + 1))
    length = a.shape[dim] - start - int(rng.integers(a.shape[dim] // 2 + 1))
    twin = a.narrow(dim, start, length) if torch else along(a, dim, slice(start, start + length))
    return t.view("narrow", dim, start - a.shape[dim] * s.chance(rng, 0.3), length), twin


def select(rng, t, a, torch):
    dim = any_dim(rng, a.ndim)
    if not a.shape[dim]:
        return t, a
    at = any_dim(rng, a.shape[dim])
    return t.view("select", dim, at), a.select(dim, at) if torch else along(a, dim, at)


def stepped(rng, t, a, torch):
    dim = any_dim(rng, a.ndim)
    cut = random_slice(rng, a.shape[dim])
    stop = 2**63 - 1 if cut.stop is None else cut.stop
    return t.view("slice", dim, cut.start or 0, stop, cut.step or 1), along(a, dim, cut)


def index(rng, t, a, torch):
    def spell(term):
        if isinstance(term, slice):
            parts = [term.start, term.stop, term.step][: 3 if term.step else s.pick(rng, [2, 3])]
            return ":".join("" if part is None else str(part) for part in parts)
        return "..." if term is ... else str(term)

    terms = [any_dim(rng, n) if n and s.chance(rng, 0.2) else random_slice(rng, n) for n in a.shape]
    first, last = sorted(rng.integers(a.ndim + 1, size=2))
    terms[first:last] = [...]
    if s.chance(rng, 0.3):
        terms.insert(rng.integers(len(terms) + 1), None)
    spelt = terms[:-1] if terms[-1] is ... and s.chance(rng, 0.5) else terms
    text = s.pick(rng, [",", ", ", " , "]).join(map(spell, spelt))
    return t.view("index", s.pick(rng, ["{}", "[{}]", " [ {} ] "]).format(text)), a[tuple(terms)]


def share(rng, t, a, torch):
    dim, world = any_dim(rng, a.ndim), int(rng.integers(1, 5))
    rank = int(rng.integers(world))
    twin = (a.tensor_split(world, dim) if torch else np.array_split(a, world, dim))[rank]
    if s.chance(rng, 0.5):
        return t.view("share", dim, rank, world), twin
    return t.parts("split", world, dim, None)[rank], twin


def split(rng, t, a, torch):
    dim, which = any_dim(rng, a.ndim), int(rng.integers(3))
    sizes = rng.multinomial(a.shape[dim], [0.5, 0.1, 0.4]).tolist()
    twins = a.split(sizes, dim) if torch else np.split(a, np.cumsum(sizes[:-1]), dim)
    return t.parts("split", 3, dim, lt.counted(lt.I64, sizes)[0])[which], twins[which]


def unbind(rng, t, a, torch):
    dim = any_dim(rng, a.ndim)
    if not 0 < a.shape[dim] < 20:
        return t, a
    at = any_dim(rng, a.shape[dim])
    twin = a.unbind(dim)[at] if torch else along(a, dim, at)
    return t.parts("unbind", a.shape[dim], dim)[at], twin


def permute(rng, t, a, torch):
    dims = [int(d) - a.ndim * s.chance(rng, 0.3) for d in rng.permutation(a.ndim)]
    twin = a.permute(dims) if torch else a.transpose(dims)
    return t.view("permute", *lt.counted(lt.INT, dims)), twin


def transpose(rng, t, a, torch):
    dims = any_dim(rng, a.ndim), any_dim(rng, a.ndim)
    return t.view("transpose", *dims), a.swapaxes(*dims)


def regroup(rng, shape):
    """Another shape of as many elements, whose prime factors are mostly in the same order."""
    factors = []
    for n in shape:
        for p in (2, 2, 2, 3, 3, 5, 7):
            if n and n % p == 0:
                factors.append(p)
                n //= p
        factors.append(n)
    if s.chance(rng, 0.2):
        rng.shuffle(factors)
    cuts = [0, *sorted(rng.integers(len(factors) + 1, size=rng.integers(5))), len(factors)]
    return [math.prod(factors[cuts[i] : cuts[i + 1]]) for i in range(len(cuts) - 1)]


def reshape(rng, t, a, torch):
    shape = regroup(rng, a.shape)
    if 0 not in shape and s.chance(rng, 0.3):
        shape[rng.integers(len(shape))] = -1
    try:
        twin = a.view(shape) if torch else a.reshape(shape, copy=False)
    except (RuntimeError, ValueError):
        with s.refused(errno.ENOTSUP, "no view"):
            t.view("reshape", *lt.counted(lt.I64, shape))
        return t, a
    return t.view("reshape", *lt.counted(lt.I64, shape)), twin


def squeeze(rng, t, a, torch):
    if s.chance(rng, 0.5):
        return t.view("squeeze", None, 0), a.squeeze()
    dims = tuple(d for d in range(-a.ndim, 0) if a.shape[d] == 1 and s.chance(rng, 0.7))
    return t.view("squeeze", *lt.counted(lt.INT, dims)), a.squeeze(dims) if dims else a


def unsqueeze(rng, t, a, torch):
    dim = any_dim(rng, a.ndim + 1)
    return t.view("unsqueeze", dim), a.unsqueeze(dim) if torch else np.expand_dims(a, dim)


def diagonal(rng, t, a, torch):
    if a.ndim < 2:
        return t, a
    args = int(rng.integers(-3, 4)), *rng.permutation(a.ndim)[:2].tolist()
    return t.view("diagonal", *args), a.diagonal(*args)


def windows(rng, t, a, torch):
    dim, step = any_dim(rng, a.ndim), int(rng.integers(1, 5))
    size = min(s.pick(rng, [1, 2, 2, 3, 4]), a.shape[dim])
    if torch:
        return t.view("windows", dim, size, step), a.unfold(dim, size, step)
    # numpy's stride tricks lose some of the dtypes that ml_dtypes adds.
    every = sliding_window_view(a.view(f"V{a.itemsize}"), size, dim).view(a.dtype)
    twin = along(every, dim % a.ndim, slice(None, None, step))
    return t.view("windows", dim, size, step), twin


def expand(rng, t, a, torch):
    shape = [s.pick(rng, [1, 2, 3]) if n == 1 else n for n in (1,) * rng.integers(2) + a.shape]
    twin = a.expand(shape) if torch else np.broadcast_to(a, shape)
    if s.chance(rng, 0.5):
        kept = [d for d in range(-a.ndim, 0) if shape[d] == a.shape[d] and s.chance(rng, 0.5)]
        asked = [-1 if d in kept else shape[d] for d in range(-len(shape), 0)]
        return t.view("expand", *lt.counted(lt.I64, asked)), twin
    other = lt.wrap(np.zeros(1, np.uint8), "U8", shape, [0] * len(shape))
    out = (lt.P * 2)()
    lt.call("tensor_broadcast", out, *lt.counted(lt.P, [t, other]))
    assert lt.Tensor(lt.P(out[1])).shape == tuple(shape)
    return lt.Tensor(lt.P(out[0]), t.lent), twin


ANY_RANK = [index, permute, reshape, squeeze, unsqueeze, expand]
STEPS = [*ANY_RANK, narrow, select, stepped, share, split, unbind, transpose, diagonal, windows]


def follow(rng, tensor, array, torch=None, most=6):
    """Take up to so many steps from a tensor and an array of the same layout."""
    twin = array
    if torch:
        # Its layout must be kept, for the two to agree on which reshapes are views.
        twin = torch.from_numpy(array.view(f"i{array.itemsize}"))
    for _ in range(rng.integers(most + 1)):
        step = s.pick(rng, STEPS if twin.ndim else ANY_RANK)
        tensor, twin = step(rng, tensor, twin, torch)
        print(step.__name__, tensor.shape, tensor.strides)
        assert tensor.shape == tuple(twin.shape)
    return tensor, twin.numpy().view(array.dtype) if torch else twin
