"""Objects with a `log_prob`: NumPyro's, PyTorch's, TFP's and a user's own.

PyTorch and TFP are too large to install for the tests. Stand-ins have the habits that matter, and
the real ones are tested wherever they are installed.
"""

import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import closedform as cf
from closedform.claims.distribution import adapt, independent
from closedform.claims.marginals import InvalidParameters

SIZE = (4, 2500)
ROWS = np.array([[0.25, 0.625, 0.125], [0.25, 0.25, 0.5]])
OUTSIDE = np.array([[-1.0]])


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


def verdicts(draws, *claims):
    return [cf.compare({"x": draws}, {"x": claim}).verdict for claim in claims]


def test_a_bare_log_prob_is_a_hand_written_density(rng):
    claims = (SimpleNamespace(log_prob=stats.norm(mean).logpdf) for mean in (0, 0.2))
    assert verdicts(rng.normal(size=SIZE), *claims) == ["agrees", "disagrees"]


@pytest.fixture(params=["numpyro", "torch", "tensorflow_probability.substrates.numpy"])
def library(request):
    """Its distributions, and how it takes an array."""
    module = pytest.importorskip(request.param)
    return module.distributions, getattr(module, "tensor", np.asarray)


def test_a_library_s_categories_are_marginals(library, rng):
    dist, array = library
    draws = np.stack([rng.choice(3, SIZE, p=row) for row in ROWS], axis=-1)
    claims = (dist.Categorical(probs=array(rows)) for rows in (ROWS, ROWS[::-1].copy()))
    assert verdicts(draws, *claims) == ["agrees", "disagrees"]


def test_only_independent_claims_independence(library, rng):
    dist, array = library
    each = dist.Bernoulli(probs=array([0.25, 0.25]))
    apart = rng.random((*SIZE, 2)) < 0.25
    assert verdicts(apart, dist.Independent(each, 1)) == ["agrees"]
    assert verdicts(apart[..., [0, 0]], each, dist.Independent(each, 1)) == ["agrees", "disagrees"]


def test_single_parameters_are_marked_and_computed_with_in_double(library, rng):
    dist, array = library
    claimed = adapt(dist.Exponential(array(np.float32(0.3))), [()], rng)
    points, same = np.array([[0.1], [1e4]]), stats.expon(scale=1 / float(np.float32(0.3)))
    assert (claimed.single, claimed.normalised) == (True, True)
    assert claimed.logpdf(points) == pytest.approx(same.logpdf(points[:, 0]), rel=1e-12)
    assert (claimed.logpdf(OUTSIDE), claimed.marginals[0].at_most(OUTSIDE)) == (-np.inf, 0)
    assert not adapt(dist.Exponential(array(np.float64(0.3))), [()], rng).single


def test_a_library_s_invalid_parameters_have_their_own_error(library, rng):
    dist, _ = library
    for family in (dist.Normal, dist.Laplace):
        with pytest.raises(InvalidParameters):
            adapt(family(0.0, -1.0, validate_args=False), [()], rng)


def test_real_pytorch_follows_our_seed_and_keeps_its_own(rng):
    torch = pytest.importorskip("torch")
    dist, state = torch.distributions, torch.get_rng_state()
    scale = dist.AffineTransform(0.0, torch.tensor(2.0, requires_grad=True))
    claim = dist.TransformedDistribution(dist.Normal(0, 1), [scale.inv, dist.ExpTransform()])
    claimed = adapt(claim, [()], rng)
    first, again, other = (claimed.rvs(5, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert claimed.logpdf(first) == pytest.approx(stats.lognorm(0.5).logpdf(first[:, 0]))
    assert torch.equal(torch.get_rng_state(), state)


class Tensor(np.ndarray):
    def numpy(self, force):
        return np.asarray(self)


@pytest.fixture
def torch(monkeypatch):
    """Float32 by default, one global generator, and an error outside the support."""

    @contextmanager
    def fork_rng(devices):
        before = module.generator
        yield
        module.generator = before

    def manual_seed(seed):
        module.generator = np.random.default_rng(seed)

    class Distribution:
        __module__ = "torch.distributions"
        batch_shape = event_shape = ()
        _validate_args = True

        def cdf(self, value):
            raise NotImplementedError

        icdf = cdf

    class Exponential(Distribution):
        __module__ = "torch.distributions"
        support = SimpleNamespace(check=lambda x: x >= 0, is_discrete=False)

        def __init__(self, rate):
            self.rate, self.arg_constraints = (
                module.tensor(np.float32(rate)),
                {"rate": self.support},
            )

        def log_prob(self, value):
            if self._validate_args and np.any(value < 0):
                raise ValueError("outside the support")
            return np.log(self.rate) - self.rate * value

        def sample(self, shape):
            return module.generator.exponential(1 / self.rate, shape)

    module = SimpleNamespace(
        Tensor=Tensor,
        tensor=lambda values: np.array(values).view(Tensor),
        no_grad=nullcontext,
        generator=np.random.default_rng(0),
        random=SimpleNamespace(fork_rng=fork_rng),
        default_generator=SimpleNamespace(manual_seed=manual_seed),
        Exponential=Exponential,
    )
    monkeypatch.setitem(sys.modules, "torch", module)
    return module


def test_a_stand_in_for_pytorch(torch, rng):
    claim, state = torch.Exponential(3), torch.generator.bit_generator.state
    claimed = independent(adapt(claim, [(2,)], rng))
    first, again = (claimed.rvs(5, np.random.default_rng(1)) for _ in range(2))
    assert first.tolist() == again.tolist()
    assert torch.generator.bit_generator.state == state
    assert claimed.logpdf(first) == pytest.approx(np.sum(np.log(3) - 3 * first, axis=1), abs=1e-12)
    assert claimed.logpdf(-first).max() == -np.inf
    assert (claimed.single, claim.rate.dtype, claim._validate_args) == (True, np.float32, True)
    with pytest.raises(InvalidParameters):
        adapt(torch.Exponential(-1), [()], rng)


class Distribution:
    __module__ = "tensorflow_probability.substrates.numpy.distributions"
    batch_shape = event_shape = ()


class Bernoulli(Distribution):
    """As TFP's, it states no support, and goes on with its formula unless it validates."""

    __module__ = Distribution.__module__

    def __init__(self, probs, validate_args=False):
        if validate_args and not 0 <= probs <= 1:
            raise ValueError("probs must be a probability")
        self.probs, self.parameters = probs, dict(probs=probs, validate_args=validate_args)

    def parameter_properties(self):
        return {"probs": SimpleNamespace(specifies_shape=False)}

    def copy(self, **changed):
        return Bernoulli(**self.parameters | changed)

    def experimental_default_event_space_bijector(self):
        return None

    def log_prob(self, k):
        return k * np.log(self.probs) + (1 - k) * np.log1p(-self.probs)

    def sample(self, count, seed):
        return np.random.default_rng(seed).random(count) < self.probs


def test_a_stand_in_for_tfp(rng):
    draws = rng.random(SIZE) < 0.3
    assert verdicts(draws, Bernoulli(0.3), Bernoulli(0.4)) == ["agrees", "disagrees"]
    assert independent(adapt(Bernoulli(0.3), [()], rng)).logpdf(2 * -OUTSIDE) == -np.inf
    with pytest.raises(InvalidParameters, match="must be a probability"):
        adapt(Bernoulli(1.2), [()], rng)
