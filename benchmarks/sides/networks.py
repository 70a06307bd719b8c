"""A deep ensemble on one input, by us and in PyTorch. Each side answers with its held-out log score.

Both train the same network on the same objective by the same schedule. Each runs in its own environment, so
each imports its library only when it is prepared.
"""

import math

import numpy as np

UNITS = 16


def ours(train, test, members):
    import bayes_uq as uq

    network = uq.Network("y ~ x", train, "normal", hidden=UNITS)

    def run(seed):
        fit = uq.fit(network, "deep-ensemble", members, seed, to_mode=True)
        return lambda: uq.score(fit, test).table.loc["log score", "mean"]

    run(0)
    return run


def pytorch(train, test, members, schedule):
    """In single precision with fused Adam. `batched` stacks the members' weights, so each step serves them all."""
    import torch

    def standardised(table, name):
        return torch.tensor((table[name] - train[name].mean()) / train[name].std(), dtype=torch.float32)

    x, y = standardised(train, "x")[:, None], standardised(train, "y")
    precisions = [1.0, 1.0, float(UNITS), torch.tensor([2.5, 5.0]) ** -2]

    def forward(weights, inputs):
        out = torch.tanh(inputs * weights[0] + weights[1]) @ weights[2] + weights[3]
        return out[..., 0], out[..., 1]

    def trained(stack, steps):
        head = torch.randn(*stack, UNITS, 2) * torch.tensor([UNITS**-0.5, 0.0])
        weights = [torch.randn(*stack, 1, UNITS), torch.randn(*stack, 1, UNITS), head, torch.zeros(*stack, 1, 2)]
        weights = [array.requires_grad_() for array in weights]
        adam = torch.optim.Adam(weights, betas=schedule["betas"], fused=True)
        for step in range(steps):
            mean, log_sd = forward(weights, x)
            if step < schedule["warm_up"] * steps:
                loss = 0.5 * schedule["warm_weight"] * (y - mean).square().sum()
            else:
                log_sd = log_sd.clamp(-schedule["bound"], schedule["bound"])
                misfit = 0.5 * ((y - mean) * torch.exp(-log_sd)).square() + log_sd
                if step < schedule["beta_until"] * steps:
                    share = torch.exp(2 * schedule["beta"] * log_sd.detach())
                    misfit = share / share.mean(-1, keepdim=True) * misfit
                loss = misfit.sum()
            adam.zero_grad()
            loss.backward()
            for array, precision in zip(weights, precisions, strict=True):  # cheaper than through autograd
                array.grad += precision * array.detach()
            adam.param_groups[0]["lr"] = schedule["rate"] * 0.5 * (1 + math.cos(math.pi * step / steps))
            adam.step()
        return [array.detach() for array in weights]

    def log_score(weights):
        mean, log_sd = forward(weights, standardised(test, "x")[:, None])
        each = torch.distributions.Normal(mean, log_sd.exp()).log_prob(standardised(test, "y"))
        return float(each.logsumexp(0).mean()) - np.log(members * train["y"].std())

    def run(seed, batched):
        torch.manual_seed(seed)
        if batched:
            weights = trained((members,), schedule["steps"])
        else:
            each = [trained((), schedule["steps"]) for _ in range(members)]
            weights = [torch.stack(arrays) for arrays in zip(*each, strict=True)]
        return lambda: log_score(weights)

    trained((), 10), trained((members,), 10)
    return run
