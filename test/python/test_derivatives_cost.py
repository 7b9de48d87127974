"""A backward pass takes linear memory, sweeps no pairs for a minimum, and answers Ctrl-C."""

import select
import signal
import time

import pytest

from calculus import full
from support import finished, run_child, started

PEAK = """
    import resource
    peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
"""
REDUCE = {
    "sum": "(-8 * d2).exp().sum(1)",
    "log-sum-exp": "(-8 * d2).logsumexp(1)",
    "k-min": "d2.Kmin(4, axis=1)",
}


@pytest.mark.parametrize(
    ("name", "side"),
    [("sum", 20_000), full("sum", 100_000), full("log-sum-exp", 50_000), full("k-min", 100_000)],
)
def test_both_passes_take_linear_memory(name, side):
    code = f"""
    import torch
    def gradients(side):
        x, y = (torch.from_numpy(a).requires_grad_() for a in clouds(side, side, dtype=np.float32)[:2])
        d2 = kred.Vi(x).sqdist(kred.Vj(y))
        return torch.autograd.grad({REDUCE[name]}.sum(), [x, y])
    gradients(500)
    before = peak()
    of_x, of_y = gradients({side})
    print(peak() - before)
    # Moving both clouds together changes nothing, so their gradients cancel.
    size = of_x.double().abs().sum(0)
    assert (size > 0).all() and ((of_x.double().sum(0) + of_y.double().sum(0)).abs() < 1e-5 * size).all()
    """
    # A kilobyte a point; the pairs alone would take 80 to 400 times that.
    assert int(run_child(PEAK + code)) < side / 1000


@pytest.mark.parametrize("shared", ["x", "y"])
@pytest.mark.parametrize("reduction", ["Sum", "Min"])
def test_a_shared_operand_has_one_gradient_for_the_whole_batch(reduction, shared):
    # A gradient for each member of the batch would take 0.7 GB. The result is as small as the batched cloud.
    code = f"""
    axis = {int(shared == "y")}
    vjp = kred.compile("x | y", ["x=Vi(3)", "y=Vj(3)"], "{reduction}", axis).vjp(["{shared}"])
    rng = np.random.default_rng(0)
    small, large, e = rng.random((300, 1, 3)), 1 + rng.random((100_000, 3)), rng.random((300, 1, 1))
    large[77] = 0
    run = lambda batch: vjp(*[large, small[:batch]][:: -1 if axis else 1], e[:batch])[0]
    run(2)
    before = peak()
    got = run(300)
    print(peak() - before)
    takes = np.arange(100_000)[:, None] == 77 if "{reduction}" == "Min" else np.ones((100_000, 1))
    assert_close(got, takes * (e * small).sum(0))
    """
    assert int(run_child(PEAK + code)) < 100


@pytest.mark.parametrize(("reduction", "k"), [("Min", 0), ("Max", 0), ("KMin", 3)])
def test_the_backward_pass_of_an_extremum_visits_only_the_winners(reduction, k):
    # A small problem's winners stand in for a forward pass over 9e12 pairs, which no sweep would finish.
    run_child(f"""
        aliases = ["x=Vi(3)", "y=Vj(3)"]
        program = kred.compile("SqDist(x, y)", aliases, "{reduction}", k={k} or None)._routine.program
        forward = program.derive("forward", [], [])
        backward = forward.derive("backward", [0, 1], [0])
        x, y, _ = clouds(1000, 1000)
        results = forward.run([x, y])
        saved = [r for r, about in zip(results, json.loads(forward.signature())["results"]) if about["saved"]]
        cotangent = np.ones_like(results[0])
        want_x, want_y = program.derive("vjp", [0, 1], []).run([x, y, cotangent])

        repeated = [np.concatenate([array] * 3000) for array in (x, y, *saved, cotangent)]
        of_x, of_y = backward.run(repeated)
        assert_close(of_x[-1000:], want_x)
        assert_close(of_y[:1000] / 3000, want_y)
        assert not of_y[1000:].any()
    """)


ENDLESS = {
    "kernel": """
        x = np.ones((10**6, 3))
        vjp = gaussian().vjp(["x", "y", "b"])
        call = lambda rows: vjp(x[:rows], x[:rows], x[:rows, :1], 1.0, x[:rows, :1])
    """,
    # The rule makes the backward pass 100,000 times as long as the forward one.
    "autograd": """
        import torch
        formula = "WithDerivative(x * y, Sum(Sin(x * y * p)) * Tangent(x))"
        kernel = kred.compile(formula, ["x=Vi(1)", "y=Vj(1)", "p=Pm(100000)"])
        x, y, p = torch.ones(3000, 1, requires_grad=True), torch.ones(3000, 1), torch.ones(100_000)
        call = lambda rows: kernel(x[:rows], y[:rows], p).sum().backward()
    """,
}


@pytest.mark.parametrize(("job", "threads"), [full("kernel", 1), ("kernel", 2), full("autograd", 2)])
def test_ctrl_c_stops_a_backward_pass_and_the_next_one_works(job, threads):
    code = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        {ENDLESS[job].strip()}
        call(40)
        try:
            print("started", flush=True)
            call(None)
        except KeyboardInterrupt:
            print("interrupted", flush=True)
        call(40)
        check()
    """
    with started(code, OMP_NUM_THREADS=threads) as child:
        assert child.stdout.readline() == "started\n"
        time.sleep(0.7)
        child.send_signal(signal.SIGINT)
        assert select.select([child.stdout], [], [], 5)[0], "still running after Ctrl-C"
        assert finished(child) == "interrupted"
