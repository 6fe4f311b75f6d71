"""The ladder of tests/burn_jobs in PyTorch. Writes a trace with stacks to the given path."""

import sys

import torch
from torch import nn

WIDTH, BATCH, HEAVY, STEPS = 1024, 4096, 2, 3


class Rung(nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.up = nn.Linear(WIDTH, hidden, bias=False)
        self.down = nn.Linear(hidden, WIDTH, bias=False)

    def forward(self, x):
        return self.down(self.up(x))


def loss_of(model, x):
    return model(x).square().mean()


def step(model, optimizer, x):
    loss_of(model, x).backward()
    optimizer.step()
    optimizer.zero_grad()


if __name__ == "__main__":
    ladder = nn.Sequential(*(Rung(WIDTH * (4 if n == HEAVY else 1)) for n in range(1, 5))).cuda()
    work = ladder, torch.optim.Adam(ladder.parameters()), torch.ones(BATCH, WIDTH).cuda()
    step(*work)
    with torch.profiler.profile(with_stack=True) as profiler:
        for _ in range(STEPS):
            step(*work)
        torch.cuda.synchronize()
    profiler.export_chrome_trace(sys.argv[1])
