"""The script of Burn's pipeline: the program's threads, the fusion thread and the device thread."""

import numpy as np

from cubectl.profile.host.device import Excerpt
from cubectl.profile.host.from_calls import calls_in, driver_waits, full_queue
from cubectl.profile.host.queues import BATCH_SIZE
from cubectl.profile.host.script import (
    DEVICE,
    NOBODY,
    QUEUED,
    Actor,
    Coat,
    Role,
    State,
    Waits,
    waits,
)
from cubectl.profile.model.intervals import Intervals
from cubectl.profile.model.launches import Integers
from cubectl.profile.model.pipeline import Doing, Hooks
from cubectl.profile.model.trace import HostWork, Table, spans

# Of the launches. A thread that asks for fewer, such as the metrics', follows those that ask.
_LEADING_SHARE = 0.05
_MOSTLY = 0.9
# What CUPTI adds to the call of a launch, which it cannot time itself (docs/performance.md).
_TRACING_NS = 1300
# The hooks time their own library. Calling it, and the caches that it spoils, cost as much again.
_HOOKS_FACTOR = 2


class Pipeline:
    def __init__(self, excerpt: Excerpt, hooks: Hooks) -> None:
        self._excerpt, self._hooks = excerpt, hooks
        self.spans, self.launches, self._blocks = (
            table[(table["end"] > excerpt.start) & (table["start"] < excerpt.end)]
            for table in (hooks.spans, hooks.launches, hooks.blocks)
        )
        tasks = hooks.tasks
        self.tasks = tasks[(tasks["end"] > excerpt.start) & (tasks["sent"] < excerpt.end)]
        self._calls, self._queued = calls_in(excerpt), self._when_queued()
        active = np.union1d(
            np.union1d(self.spans["thread"], self.tasks["sender"]), self.tasks["thread"]
        )
        self.threads = [n for n in active.tolist() if hooks.threads[n].process == excerpt.process]

    def actors(self) -> dict[int, Actor]:
        actors = {thread: self._actor(thread) for thread in self.threads}
        for thread, actor in actors.items():
            if actor.role in ("fusion", "device"):
                self._add_queue(thread, actors)
        return actors

    def causes_of_calls(self, issued: Integers, system_ids: Integers) -> Integers:
        """That of the task in which each call was made."""
        causes = np.zeros(len(issued), np.int64)
        for thread in self.threads:
            own, tasks = system_ids == self._hooks.threads[thread].id, self._run_by(thread)
            causes[own] = np.append(tasks["cause"], 0)[
                tasks["start"].searchsorted(issued[own], "right") - 1
            ]
        return causes

    def _doing(self, thread: int, *kinds: Doing) -> Table:
        return self.spans.compress(
            (self.spans["thread"] == thread) & np.isin(self.spans["doing"], kinds)
        )

    def _run_by(self, thread: int) -> Table:
        return self.tasks.compress(self.tasks["thread"] == thread)

    def _sent_by(self, thread: int) -> Integers:
        own = np.flatnonzero(self.tasks["sender"] == thread)
        return own[np.argsort(self.tasks["sent"][own], kind="stable")]

    def _when_queued(self) -> Integers:
        """A task's `sent` is from before any wait for room."""
        queued = self.tasks["sent"].copy()
        for thread in np.unique(self.tasks["sender"]).tolist():
            own, held = self._sent_by(thread), self._doing(thread, Doing.WAITING_FOR_ROOM)
            at = self.tasks["sent"][own].searchsorted(held["start"], "right") - 1
            np.maximum.at(queued, own[at[at >= 0]], held["end"][at >= 0])
        return queued

    def _actor(self, thread: int) -> Actor:
        about, costs, excerpt = self._hooks.threads[thread], self._hooks.costs, self._excerpt
        role: Role = "loader" if self._only_loads(thread) else about.role
        is_during = (costs["time"] > excerpt.start) & (costs["time"] <= excerpt.end)
        cost = _HOOKS_FACTOR * int(costs["ns"][is_during & (costs["thread"] == thread)].sum())
        issued = np.flatnonzero(excerpt.work["issuer"] == about.id)
        cost += _TRACING_NS * len(issued) * (excerpt.trace.timer == "cuda")
        actor = Actor(self._name(thread), role, recording_ns=cost)
        (self._describe_program if about.role == "program" else self._describe_server)(
            thread, actor
        )
        blocked = self._calls[
            (self._calls["kind"] == HostWork.WAITING) & (self._calls["thread"] == about.id)
        ]
        actor.waits += [
            full_queue(excerpt, issued[np.argsort(excerpt.work["issued"][issued], kind="stable")]),
            self._for_replies(thread),
            self._for_the_device(thread),
        ]
        if about.role != "program":
            actor.waits.append(driver_waits(excerpt, blocked))
        return actor

    def _only_loads(self, thread: int) -> bool:
        """A loader without workers runs in the thread that trains, and may send most tasks."""
        loads, sent = self._doing(thread, Doing.LOAD), self.tasks["sent"][self._sent_by(thread)]
        loading = Intervals.union(spans(loads))
        results = self._doing(thread, Doing.BACKWARD, Doing.READ, Doing.SYNC)
        is_mostly = loading.hold(sent).sum() >= _MOSTLY * len(sent)
        return bool(len(loads) and is_mostly and loading.hold(results["start"]).all())

    def _name(self, thread: int) -> str:
        """A server's own name, such as `DSU-100-8192`, says little."""
        threads, about = self._hooks.threads, self._hooks.threads[thread]
        if about.role == "program":
            return about.name
        peers = [number for number in self.threads if threads[number].role == about.role]
        return f"{about.role} thread" + f" {peers.index(thread) + 1}" * (len(peers) > 1)

    def _describe_server(self, thread: int, actor: Actor) -> None:
        compiled = self.launches[(self.launches["thread"] == thread) & self.launches["compiled"]]
        tasks, blocks = self._run_by(thread), self._blocks[self._blocks["thread"] == thread]
        actor.resting = State.IDLE
        actor.states = [
            Coat(*spans(self._doing(thread, Doing.BATCH)), State.WORKING),
            Coat(*spans(compiled), State.COMPILING),
        ]
        launches = self.launches[self.launches["thread"] == thread]
        # A block is planned right before it runs, in the task of whichever operation came next.
        within = tasks["start"].searchsorted(blocks["start"], "right") - 1
        begun = np.append(tasks["start"], 0)[within]
        blocks["start"] = np.maximum(begun, np.append(self._excerpt.start, blocks["end"])[:-1])
        actor.causes = [Coat(*spans(one), one["cause"]) for one in (tasks, blocks, launches)]

    def _describe_program(self, thread: int, actor: Actor) -> None:
        """Its time up to each task is due to that task."""
        sent = self.tasks[self._sent_by(thread)]
        quiet = self._doing(thread, Doing.QUIET)
        asleep = quiet[2 * quiet["value"] > quiet["end"] - quiet["start"]]
        transfers = self._doing(thread, Doing.UPLOAD, Doing.READ, Doing.SYNC)
        actor.causes = [
            Coat(np.append(self._excerpt.start, sent["sent"])[:-1], sent["sent"], sent["cause"]),
            *(
                Coat(*spans(own), own["cause"])
                for one in (quiet, transfers)
                for own in [one[one["cause"] > 0]]
            ),
        ]
        actor.sampled = [self._sampled(thread, quiet)]
        leads = (
            (self.launches["asker"] == thread).mean() >= _LEADING_SHARE
            if len(self.launches)
            else True
        )
        if actor.role == "loader":
            # Between batches it waits until the learner has taken the last.
            loads = self._doing(thread, Doing.LOAD)
            actor.resting, actor.states = State.IDLE, [Coat(*spans(loads), State.WORKING)]
            actor.waits.append(self._for_its_start(loads[:1]))
        else:
            actor.states = [Coat(*spans(asleep), State.SLEEPING if leads else State.IDLE)]
            if not leads and len(sent):
                actor.states.append(
                    Coat(np.array([self._excerpt.start]), sent["sent"][:1], State.IDLE)
                )
        actor.waits += [self._for_loaders(thread), self._for_metrics(thread)]

    def _sampled(self, thread: int, quiet: Table) -> Coat:
        """Each sample stands for the part of its quiet span that is nearest to it."""
        samples = self._doing(thread, Doing.SAMPLE)
        samples = samples[Intervals.union(spans(quiet)).hold(samples["start"])]
        times = samples["start"]
        own = quiet[quiet["start"].searchsorted(times, "right") - 1]
        starts, ends, middles = (
            own["start"].copy(),
            own["end"].copy(),
            (times[1:] + times[:-1]) // 2,
        )
        is_shared = starts[1:] == starts[:-1]
        starts[1:][is_shared] = ends[:-1][is_shared] = middles[is_shared]
        return Coat(starts, ends, samples["cause"])

    def _for_replies(self, thread: int) -> Waits:
        held, own = self._doing(thread, Doing.WAITING_FOR_REPLY), self._sent_by(thread)
        held = held[held["value"] != thread]  # That is a plain call.
        at = self.tasks["sent"][own].searchsorted(held["start"], "right") - 1
        held, tasks = held[at >= 0], self.tasks[own[at[at >= 0]]]
        causes = np.where(held["cause"] > 0, held["cause"], tasks["cause"])
        return waits(State.FOR_REPLY, *spans(held), causes, tasks["thread"], tasks["end"])

    def _for_the_device(self, thread: int) -> Waits:
        held, work = self._doing(thread, Doing.WAITING_FOR_DEVICE), self._excerpt.work
        sources = self._excerpt.ended_by(held["end"], self._stream_of(thread))
        calls = self._doing(thread, Doing.READ, Doing.SYNC)
        before = np.append(calls["cause"], 0)[
            calls["start"].searchsorted(held["start"], "right") - 1
        ]
        causes = np.where(held["cause"] > 0, held["cause"], before)
        threads = np.where((sources >= 0) & (len(work) > 0), DEVICE, NOBODY)
        return waits(State.FOR_DEVICE, *spans(held), causes, threads, sources)

    def _stream_of(self, thread: int) -> int | None:
        """Where its launches go, if they go to one stream. The metrics read others' results."""
        trace, work = self._excerpt.trace, self._excerpt.work
        rows = getattr(trace, "hook_rows", None)
        if rows is None:
            return None
        own = work[work["launch"] >= 0]
        askers = np.append(self._hooks.launches["asker"], 0)[rows[own["launch"]]]
        streams = np.unique(own["stream"][askers == thread])
        return int(streams[0]) if len(streams) == 1 else None

    def _for_loaders(self, thread: int) -> Waits:
        held = self._doing(thread, Doing.WAITING_FOR_LOADER)
        loads = self.spans[self.spans["doing"] == Doing.LOAD]
        # Without workers, the thread makes each batch itself.
        if (loads["thread"] == thread).any():
            held = held[:0]
        loads = loads[np.argsort(loads["end"], kind="stable")]
        at = loads["end"].searchsorted(held["end"]) - 1
        threads, ends = (np.append(loads[field], NOBODY)[at] for field in ("thread", "end"))
        return waits(State.FOR_LOADER, *spans(held), 0, threads, ends)

    def _for_its_start(self, load: Table) -> Waits:
        """Each pass over the data starts its own loaders, whose first batch it then waits for."""
        held = self.spans[self.spans["doing"] == Doing.WAITING_FOR_LOADER]
        load = load[Intervals.union(spans(held)).hold(load["end"] - 1)]
        takers = held[held["start"].searchsorted(load["end"]) - 1]
        since = np.minimum(takers["start"], load["start"])
        return waits(State.IDLE, self._excerpt.start, load["start"], 0, takers["thread"], since)

    def _for_metrics(self, thread: int) -> Waits:
        held = self._doing(thread, Doing.WAITING_FOR_METRICS)
        reads = self.spans[
            (self.spans["doing"] == Doing.WAITING_FOR_DEVICE) & (self.spans["thread"] != thread)
        ]
        reads = reads[np.argsort(reads["end"], kind="stable")]
        at = reads["end"].searchsorted(held["end"]) - 1
        threads, ends = (np.append(reads[field], NOBODY)[at] for field in ("thread", "end"))
        return waits(State.FOR_METRICS, *spans(held), 0, threads, ends)

    def _queue(self, tasks: Integers, batches: Integers) -> Table:
        queue = np.zeros(len(tasks), QUEUED)
        for field in ("sender", "start", "cause"):
            queue[field] = self.tasks[field][tasks]
        queue["sent"] = self._queued[tasks]
        is_last = np.diff(batches, append=batches[-1:]) != 0
        queue["flushes"] = is_last & (np.bincount(batches)[batches] < BATCH_SIZE)
        return queue

    def _add_queue(self, server: int, actors: dict[int, Actor]) -> None:
        starts, ends = spans(self._doing(server, Doing.BATCH))
        own = np.flatnonzero(self.tasks["thread"] == server)
        batches = starts.searchsorted(self.tasks["start"][own], "right") - 1
        own, batches = own[batches >= 0], batches[batches >= 0]
        actors[server].queue = self._queue(own, batches)
        idle_since = np.append(self._excerpt.start, ends)[:-1]
        for sender, actor in actors.items():
            is_from = self.tasks["sender"][own] == sender
            if sender == server or not is_from.any():
                continue
            numbers, firsts, counts = np.unique(
                batches[is_from], return_index=True, return_counts=True
            )
            queued = self._queued[own[is_from]]
            awaited = idle_since[numbers], starts[numbers]
            actors[server].waits.append(
                waits(State.IDLE, *awaited, 0, sender, queued[firsts + counts - 1])
            )
            held = self._doing(sender, Doing.WAITING_FOR_ROOM)
            held = held[held["value"] == server]
            freed = starts[np.maximum(starts.searchsorted(held["end"]) - 1, 0)]
            actor.waits.append(waits(State.FOR_ROOM, *spans(held), 0, server, freed))
            # A sender that found room may not, once it is quicker.
            sent, earlier = (
                self.tasks["sent"][own[is_from]][firsts],
                starts[np.maximum(numbers - 1, 0)],
            )
            is_later = (numbers > 0) & (sent > earlier)
            sent, earlier = sent[is_later], earlier[is_later]
            actor.waits.append(waits(State.FOR_ROOM, sent, sent, 0, server, earlier))
