"""Random programs of everyday kinds, without markers. Each gives its trace and its true steps."""

import random

from tests.profile.probe_files import TO_DEVICE, TO_HOST, Process

UPLOAD, READ = "upload", "read"


def recorded(events, chosen):
    process = Process()
    for event in events:
        if event == UPLOAD:
            process.copy(TO_DEVICE, 1 << 16, 500)
        elif event == READ:
            process.copy(TO_HOST, 4, 100)
            process.idle(20_000)
        else:
            process.idle(chosen.randint(500, 900))
            process.launch(event, 1000)
    return process


class Model:
    def __init__(self, chosen):
        names = [f"k{number}" for number in range(chosen.choice([4, 8, 20]))]
        self.layers = chosen.choice([2, 4, 8, 12, 24])
        self.layer = chosen.choices(names, k=chosen.randint(3, 9))
        self.layer_back = [
            f"{name}_back" for name in chosen.choices(names, k=chosen.randint(3, 12))
        ]
        self.forward = ["embed", *self.layer * self.layers, "head", "loss"]
        self.backward = ["loss_back", *self.layer_back * self.layers, "embed_back"]
        self.update = [chosen.choice(["adam", "apply"])] * chosen.choice([1, 2 * self.layers])
        self.setup = ["init"] * chosen.choice([0, 5, 40])


def logging_rarely(chosen):
    model, every = Model(chosen), chosen.choice([10, 20, 25])
    step = [UPLOAD] * chosen.randint(0, 1) + model.forward + model.backward + model.update
    logged = [*chosen.choice([[], ["mean"], ["mean", "cast"]]), READ]
    return model.setup + (step * every + logged) * (100 // every), 100


def epochs(chosen):
    model, batches, count = Model(chosen), chosen.choice([12, 20, 31]), chosen.choice([3, 5, 8])
    step = [UPLOAD, *model.forward, *model.backward, *model.update] + [READ] * chosen.randint(0, 1)
    validation = [UPLOAD, *model.forward, "argmax", READ] * chosen.randint(0, 3)
    epoch = ["shuffle"] * chosen.randint(0, 1) + step * batches + validation + ["mean", READ]
    return model.setup + epoch * count, batches * count


def accumulating(chosen):
    model, count = Model(chosen), chosen.choice([10, 24, 48])
    micro_batch = [UPLOAD, *model.forward, *model.backward]
    return model.setup + [
        *micro_batch * chosen.choice([2, 3, 4, 8]),
        *model.update,
        READ,
    ] * count, count


def recurrent(chosen):
    model, trains, events = Model(chosen), chosen.randint(0, 1), []
    for _ in range(40):
        length = chosen.randint(10, 60)
        events += [UPLOAD, "embed", *model.layer * length, "head"]
        events += [*model.layer_back * length, *model.update] * trains + [READ]
    return model.setup + events, 40


def of_a_few_lengths(chosen):
    shortest, spread = chosen.choice([2, 3, 6]), chosen.choice([1, 2, 4])
    layer, events = chosen.choice([["a"], ["a", "b"], ["a", "b", "c"]]), []
    for _ in range(30):
        events += ["embed", *layer * chosen.randint(shortest, shortest + spread), "head", READ]
    return events, 30


def decoding(chosen):
    model, count = Model(chosen), chosen.choice([16, 48, 100])
    layer = model.layer + ["max", READ] * chosen.randint(0, 1)
    return model.setup + ["embed", *layer * model.layers, "head", "argmax", READ] * count, count


KINDS = [logging_rarely, epochs, accumulating, recurrent, of_a_few_lengths, decoding]


def program(kind, seed):
    chosen = random.Random(seed)
    events, count = kind(chosen)
    return recorded(events, chosen).trace(), count
