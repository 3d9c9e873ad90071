"""Elementary functions in plain arithmetic, so that a loop over runs that uses them is vectorised.

The C library's `exp` and `log` are calls, which a vectorised loop cannot make.
"""

import math

import numpy as np

from neuromod.kernels.decorator import kernel

# ln 2 in two pieces; the first has few enough bits that its product with an exponent is exact.
_LN2_HIGH = math.floor(math.log(2) * 2**32) / 2**32
_LN2_LOW = 1.9082149292705877e-10
_LOG2_E = 1 / math.log(2)
# Adding this rounds a small float to an integer, and leaves that integer in the lowest bits.
_ROUNDER = 1.5 * 2**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_LOWEST, _EXP_HIGHEST = -708.0, math.log(np.finfo(float).max)
_SMALLEST_NORMAL = float(np.finfo(float).tiny)
# Taylor series of exp r, doubled, and of artanh(s) / s in s².
_EXP_SERIES = tuple(2 / math.factorial(power) for power in range(14))
_ARTANH_SERIES = tuple(1 / (2 * power + 1) for power in range(11))


def fma(a: float, b: float, c: float) -> float:
    """a·b + c. Compiled code rounds it once, on every processor."""
    return a * b + c


@kernel
def clip(x: float, lowest: float, highest: float) -> float:
    """`x` held within bounds. NaN stays NaN, so that a bound cannot hide a divergence."""
    x = lowest if x < lowest else x
    return highest if x > highest else x


@kernel
def exp(x: float) -> float:
    """eˣ to within two units in the last place; 0 where it would be under 1e-307."""
    c = _EXP_SERIES
    rounded = fma(x, _LOG2_E, _ROUNDER)
    exponent = rounded - _ROUNDER
    r = fma(exponent, -_LN2_LOW, fma(exponent, -_LN2_HIGH, x))
    # Terms are paired so that they do not all wait for each other.
    r2 = r * r
    r4 = r2 * r2
    low = fma(fma(c[5], r, c[4]), r2, fma(c[3], r, c[2]))
    middle = fma(fma(c[9], r, c[8]), r2, fma(c[7], r, c[6]))
    high = fma(fma(c[13], r, c[12]), r2, fma(c[11], r, c[10]))
    doubled = fma(fma(fma(high, r4, middle), r4, low), r2, c[1] * r) + c[0]
    # Half the power of two, because the whole of it can overflow where the result does not.
    half_scale = np.int64((np.float64(rounded).view(np.int64) + 1022) << 52).view(np.float64)
    result = doubled * half_scale
    result = 0.0 if x < _EXP_LOWEST else result
    return math.inf if x > _EXP_HIGHEST else result


@kernel
def log(x: float) -> float:
    """The natural logarithm, to within two units in the last place."""
    tiny = x < _SMALLEST_NORMAL
    bits = np.float64(x * 2.0**54 if tiny else x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    exponent = np.int64(power + _ROUNDER_BITS).view(np.float64) - _ROUNDER - (54.0 if tiny else 0.0)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    c, z = _ARTANH_SERIES, s * s
    high = fma(fma(fma(fma(c[10], z, c[9]), z, c[8]), z, c[7]), z, c[6])
    series = fma(fma(fma(fma(fma(high, z, c[5]), z, c[4]), z, c[3]), z, c[2]), z, c[1])
    result = fma(exponent, _LN2_HIGH, 2.0 * s + fma(2.0 * s * z, series, exponent * _LN2_LOW))
    result = result if x < math.inf else x
    result = -math.inf if x == 0.0 else result
    return math.nan if x < 0.0 else result
