import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop.env.bits import pack_bits, unpack_bits


def test_the_lowest_bit_comes_first():
    bits = np.isin(np.arange(35), [0, 2, 31, 33])
    words = pack_bits(jnp.asarray(bits))
    assert words.dtype == jnp.uint32
    assert words.tolist() == [2**31 + 5, 2]


@pytest.mark.parametrize(("size", "words"), [(1, 1), (32, 1), (33, 2), (658, 21)])
def test_round_trip_with_batch_axes(size, words):
    bits = np.random.default_rng(size).random((3, 5, size)) < 0.5
    packed = jax.jit(pack_bits)(bits)
    assert packed.shape == (3, 5, words)
    np.testing.assert_array_equal(jax.jit(unpack_bits, static_argnums=1)(packed, size), bits)


def test_unpacking_gives_float32_unless_asked():
    words = jnp.array([0b101], jnp.uint32)
    assert unpack_bits(words, 3).dtype == jnp.float32
    assert unpack_bits(words, 3, bool).dtype == bool
